import numpy as np
import pytest
from matplotlib.figure import Figure

import genonorm as gn


@pytest.fixture
def ax():
    return Figure(figsize=(5.6, 4.2), layout="constrained").add_subplot()


@pytest.fixture(scope="package")
def _fitted():
    adata = gn.datasets.simulate_confounded(120, 600, n_causal=3, effect=1.5, confounding=1.0, rng=1)
    adata.X[:, 5] = 1.0
    adata.X[::9, 7] = np.nan
    adata.var["symbol"] = [name.upper() for name in adata.var_names]
    adata.obs["age"] = np.r_[np.nan, np.linspace(20, 80, 119)]
    gn.pp.suquan(adata, alpha=1.0)
    gn.tl.correlated_probit(adata, n_genes=8)
    gn.tl.stability_selection(adata, n_pairs=3, n_jobs=1)
    return adata


@pytest.fixture
def fitted(_fitted):
    """Simulated data after every step. Gene 5 is constant, and gene 7 has missing values."""
    return _fitted.copy()
