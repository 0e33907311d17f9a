"""GSE2034, Wang et al. (2005): breast cancer, on GPL96.

Source: https://ftp.ncbi.nlm.nih.gov/geo/series/GSE2nnn/GSE2034/matrix/GSE2034_series_matrix.txt.gz
and the patient table near the top of ../soft/GSE2034_family.soft.gz. The series matrix records only
relapse to the bone, which is another outcome.
Licence: public GEO record; NCBI places no restriction on its use. Nothing is shipped with genonorm.
Checksum: none is pinned, because GEO rewrites a series' files whenever its record changes. The loader
checks that each file is whole, and warns if the counts below differ.
Label: `relapse_6y` is true for an event at six years or less, false for a time beyond six years, even
with a later event, and otherwise missing. The time is `time to relapse or last follow-up (months)`
and the event `relapse (1=True)`. That labels 271 samples, 104 of them positive.
Values: deposited on a linear scale. X is their log2, floored at 1.

Usage: python data_recipes/gse2034.py OUT.h5ad
"""

import argparse

import genonorm as gn

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out")
    arguments = parser.parse_args()
    adata = gn.datasets.gse2034()
    adata.write_h5ad(arguments.out)
    print(adata.obs[adata.uns["label"]].value_counts(dropna=False))
