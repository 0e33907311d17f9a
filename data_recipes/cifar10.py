"""CIFAR-10, Krizhevsky (2009): two classes as grey images.

Source: https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz
Licence: the publisher states none and asks for the citation. Nothing is shipped with genonorm.
Checksum: the archive's MD5 is c32a1d4ab5d03f1284b67883e8d87530. The loader checks gzip's own checksum and
the records of all six batches, so that a repacked copy also works.
Label: `class`, with the second class positive. `train` marks the five training batches.
Values: 0.299 red + 0.587 green + 0.114 blue, rounded.

Usage: python data_recipes/cifar10.py FIRST SECOND OUT.h5ad
"""

import argparse

import genonorm as gn

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("classes", nargs=2)
    parser.add_argument("out")
    arguments = parser.parse_args()
    adata = gn.datasets.cifar10(*arguments.classes)
    adata.write_h5ad(arguments.out)
    print(adata.obs[adata.uns["label"]].value_counts(dropna=False))
