"""Small simulated cohorts under real symbols, in which interferon's genes go up."""

from functools import cache

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn
from genonorm._annotation.collections import collections_of
from genonorm._workflow.h5ad import write_h5ad

GENES, CHANGED, INTERFERON = 900, 40, "HALLMARK_INTERFERON_ALPHA_RESPONSE"


@cache
def symbols():
    (hallmark,) = collections_of("hallmark")
    changed = [hallmark.genes[at] for at in hallmark.members[[list(hallmark.sets).index(INTERFERON)]].indices]
    return [*changed[:CHANGED], *[gene for gene in hallmark.genes if gene not in changed][: GENES - CHANGED]]


def study(seed, n=24, shift=1.5):
    rng, ill = np.random.default_rng(seed), np.arange(n) % 2 == 1
    values = rng.normal(rng.uniform(6, 10, GENES), 1, (n, GENES)) + shift * np.outer(
        ill, np.arange(GENES) < CHANGED
    )
    obs = {"status": np.where(ill, "ill", "well"), "dose": ill + rng.normal(0, 0.3, n), "died": True}
    obs["months"] = rng.exponential(np.where(ill, 1, 20))
    return ad.AnnData(values, pd.DataFrame(obs, [f"s{i}" for i in range(n)]), pd.DataFrame(index=symbols()))


def analysed(adata, label="status", *, sets=None, **options):
    if label == "months":
        gn.tl.survival(adata, "months", "died")
    else:
        gn.tl.differential(adata, label, **({"positive": "ill"} if label == "status" else {}) | options)
    if sets:
        gn.tl.pathways(adata, "survival" if label == "months" else "differential", sets=sets)
    return gn.Result(adata)


def saved(result, folder):
    folder.mkdir(parents=True)
    write_h5ad(result.adata, folder / "result.h5ad")
    return folder
