"""GSE1456, Pawitan et al. (2005): breast cancer, on GPL96.

Source: https://ftp.ncbi.nlm.nih.gov/geo/series/GSE1nnn/GSE1456/matrix/GSE1456-GPL96_series_matrix.txt.gz
Licence: public GEO record; NCBI places no restriction on its use. Nothing is shipped with genonorm.
Checksum: none is pinned, because GEO rewrites a series' files whenever its record changes. The loader
checks that each file is whole, and warns if the counts below differ.
Label: `relapse_6y` is true for an event at six years or less, false for a time beyond six years, even
with a later event, and otherwise missing. The time is `SURV_RELAPSE`, in years, and the event
`RELAPSE`. That labels 141 samples, 37 of them positive.
Values: they appear to be deposited as natural logs. The loader tells that from the values, and X is in log2.

Usage: python data_recipes/gse1456.py OUT.h5ad
"""

import argparse

import genonorm as gn

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out")
    arguments = parser.parse_args()
    adata = gn.datasets.gse1456()
    adata.write_h5ad(arguments.out)
    print(adata.obs[adata.uns["label"]].value_counts(dropna=False))
