"""Small simulated cohorts, and a check that a failed call changed nothing."""

from contextlib import contextmanager

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn


def expression(n=40, p=60, seed=0, missing=0.0, ties=False):
    """Log-scale values whose first three genes are higher in the cases."""
    rng = np.random.default_rng(seed)
    case = np.arange(n) % 5 < 2
    values = rng.normal(7, 1.5, p) + rng.normal(0, 1, (n, p)) + rng.normal(0, 0.2, (n, 1))
    values[:, :3] += 1.5 * case[:, None]
    if ties:
        values = np.round(values * 3)
    values[rng.random((n, p)) < missing] = np.nan
    obs = pd.DataFrame(
        {
            "case": case,
            "batch": pd.Categorical(np.array(["a", "b", "c"])[np.arange(n) % 3]),
            "age": rng.normal(50, 10, n),
            "train": np.arange(n) < 0.75 * n,
        },
        index=[f"s{seed}_{i}" for i in range(n)],
    )
    return ad.AnnData(
        values, obs=obs, var=pd.DataFrame(index=[f"g{j}" for j in range(p)]), uns={"label": "case"}
    )


def confounded(n=90, p=200, seed=0, **options):
    adata = gn.datasets.simulate_confounded(n, p, rng=seed, **{"confounding": 1.0, "n_causal": 3} | options)
    adata.obs["age"] = np.random.default_rng(seed).normal(50, 10, n) + 5 * adata.obs["confounder"]
    adata.obs["train"] = np.arange(n) < 0.8 * n
    adata.var["control"] = ~adata.var["causal"] & (np.arange(p) % 2 == 0)
    return adata


def through_h5ad(adata, folder):
    adata.write_h5ad(folder / "saved.h5ad")
    return ad.read_h5ad(folder / "saved.h5ad")


def through_file(model, folder):
    model.save(folder / "saved.model")
    return gn.load_model(folder / "saved.model")


@contextmanager
def refused(adata, match, error=ValueError):
    def slots():
        return [
            sorted(map(str, slot)) for slot in (adata.layers, adata.uns, adata.obsp, adata.varm, adata.obs)
        ]

    before, values = slots(), adata.X.copy()
    with pytest.raises(error, match=match):
        yield
    assert slots() == before
    np.testing.assert_array_equal(adata.X, values)
