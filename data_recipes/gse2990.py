"""GSE2990, Sotiriou et al. (2006): breast cancer, on GPL96.

Source: https://ftp.ncbi.nlm.nih.gov/geo/series/GSE2nnn/GSE2990/matrix/GSE2990_series_matrix.txt.gz
Licence: public GEO record; NCBI places no restriction on its use. Nothing is shipped with genonorm.
Checksum: none is pinned, because GEO rewrites a series' files whenever its record changes. The loader
checks that each file is whole, and warns if the counts below differ.
Label: `relapse_6y` is true for an event at six years or less, false for a time beyond six years, even
with a later event, and otherwise missing. The time is `time rfs`, in days of which 365.25 make a
year, and the event `distant rfs`. Text in those fields counts as missing. That labels 106 samples, 32 of
them positive. The series' supplementary table gives other counts and is not used.

Usage: python data_recipes/gse2990.py OUT.h5ad
"""

import argparse

import genonorm as gn

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out")
    arguments = parser.parse_args()
    adata = gn.datasets.gse2990()
    adata.write_h5ad(arguments.out)
    print(adata.obs[adata.uns["label"]].value_counts(dropna=False))
