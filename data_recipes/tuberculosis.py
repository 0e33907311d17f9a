"""GSE19491, Berry et al. (2010): blood in tuberculosis, on GPL6947.

Source: https://ftp.ncbi.nlm.nih.gov/geo/series/GSE19nnn/GSE19491/matrix/GSE19491_series_matrix.txt.gz
Licence: public GEO record; NCBI places no restriction on its use. Nothing is shipped with genonorm.
Checksum: none is pinned, because GEO rewrites a series' files whenever its record changes. The loader
checks that each file is whole, and warns if the counts below differ.
Label: `tb` is true where `illness` is `PTB` (103 samples), false where it is `Control (BCG+)` or
`Control (BCG-)` (40), and otherwise missing. These include sorted cells and repeat samples, so `patient`
and `cell_type` are taken from each sample's title.
Values: deposited on a linear scale, with negatives. X is their log2, floored at 1.

Usage: python data_recipes/tuberculosis.py OUT.h5ad
"""

import argparse

import genonorm as gn

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out")
    arguments = parser.parse_args()
    adata = gn.datasets.tuberculosis()
    adata.write_h5ad(arguments.out)
    print(adata.obs[adata.uns["label"]].value_counts(dropna=False))
