"""The real cohorts that the statistical benchmarks run on, each on a log scale and with its label set."""

import os
from pathlib import Path

import anndata as ad
import numpy as np

import genonorm as gn

LABELS = {
    "GSE2034_top1000": ("relapse_6y", None),
    "berry_array_119": ("tb", None),
    "berry_wholeblood_159": ("tb", None),
    "berry_rnaseq_101": ("tb", None),
    "singh_prostate": ("class", "Tumor"),
    "cifar10_airplane_horse": ("class", "horse"),
}
EXPRESSION = ("leukemia", *list(LABELS)[:5])


def load(name: str) -> ad.AnnData:
    """The labelled samples of the shipped cohort, or of a file in $GENONORM_TEST_DATA/cohorts."""
    if name == "leukemia":
        adata, (label, positive) = gn.datasets.leukemia(), ("bcr_abl", None)
    elif folder := os.environ.get("GENONORM_TEST_DATA"):
        adata, (label, positive) = ad.read_h5ad(Path(folder, "cohorts", f"{name}.h5ad")), LABELS[name]
    else:
        raise SystemExit(f"Set GENONORM_TEST_DATA to the folder that holds cohorts/{name}.h5ad.")
    adata = adata[adata.obs[label].notna()].copy()
    adata.obs["label"] = (adata.obs[label] == (positive or 1)).to_numpy(bool)
    adata.uns["label"] = "label"
    if name == "berry_rnaseq_101":
        adata.X = np.log2(1 + 1e6 * adata.X / adata.X.sum(axis=1, keepdims=True))
    elif name in ("GSE2034_top1000", "singh_prostate"):
        adata.X = gn.pp.log2(adata, copy=True).layers["log2"]
    return adata
