"""Simulated cohorts of one disease, as different platforms would measure them."""

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn

N_GENES = 400
_truth = np.random.default_rng(99)
LEVELS = _truth.normal(7, 2, N_GENES)
EFFECTS = np.where(np.arange(N_GENES) % 8 == 0, _truth.choice([-0.35, 0.35], N_GENES), 0)
SYMBOLS = [f"GENE{j}" for j in range(N_GENES)]


def cohort(n=60, seed=0, *, shift=0.0, probes=None, effect=1.0, cases=0.5):
    """`shift` is the sd of each gene's offset on this platform. With `probes`, a prefix, symbols move to var."""
    rng = np.random.default_rng(seed)
    case = rng.permutation(np.arange(n) < cases * n)
    values = LEVELS + rng.normal(0, 0.5, (n, N_GENES)) + effect * np.outer(case, EFFECTS)
    values += rng.normal(0, 0.3, (n, 1)) + shift * (rng.normal(size=N_GENES) + 3 * EFFECTS)
    var = pd.DataFrame(index=SYMBOLS)
    if probes is not None:
        var = pd.DataFrame({"symbol": SYMBOLS}, index=[f"{probes}{j}" for j in range(N_GENES)])
    obs = pd.DataFrame({"state": np.where(case, "ill", "well")}, index=[f"S{i}" for i in range(n)])
    return ad.AnnData(values, obs=obs, var=var, uns={"label": "state", "positive": "ill"})


def signature_of(adata, **options):
    return gn.get.model(gn.tl.signature(adata, copy=True, **options), "signature")


def selector_of(adata, **options):
    return gn.get.model(gn.tl.correlated_probit(adata, alpha=0.3, copy=True, **options), "correlated_probit")


def predicted(adata, model, **options):
    return gn.tl.predict(adata, model, copy=True, **options).obs["prediction"].to_numpy()
