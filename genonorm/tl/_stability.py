"""The stability selection step."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from .._numerics.folds import folds_in_order
from .._numerics.mixed.lasso.refits import first_to_enter
from .._store.results.gene_tables import read_gene_table
from .._store.results.selectors import stored_predictor, stored_training
from .._store.samples.labels import read_groups
from .._store.values.layers import placed, store
from .._support.messages import warn
from .._support.parallel import run_jobs
from .._support.parameters import Seed, as_seed, require_count


def stability_selection(
    adata: AnnData,
    *,
    key: str = "correlated_probit",
    n_pairs: int = 50,
    groups: str | ArrayLike | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Count how often each gene is among the first to enter the sparse fit on half of the samples.

    Each pair is two complementary stratified halves. In each half the kinships are rebuilt, their weights are
    kept, and the first ``min(sqrt(0.2 p), n / 4)`` genes to enter are counted; fewer, if the penalty falls to
    0.05 of its maximum first.

    Parameters
    ----------
    adata
        Data on which :func:`correlated_probit` has been run, with its predictor.
    key
        The key of that result.
    n_pairs
        How many pairs of halves.
    groups
        An obs column whose samples stay in one half. `None` takes the groups of the fit, if it had any.
        The pairs of a paired fit always stay together.
    n_jobs
        How many halves to fit at once; `None` is every core, or what ``joblib.parallel_config`` sets.
    rng
        Seed for the halves.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Fills the ``stability`` column of ``varm[key]`` with the share of halves, and records
    the settings in ``uns[key]["stability"]``.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(120, 300, confounding=1.0, rng=0)
    >>> gn.tl.correlated_probit(adata, alpha=0.5)
    >>> gn.tl.stability_selection(adata, n_pairs=3, n_jobs=1)
    >>> bool(gn.get.top_genes(adata)["stability"].between(0, 1).all())
    True
    """
    require_count("n_pairs", n_pairs)
    stored = stored_training(adata, key)
    record, table = stored.record, read_gene_table(adata, key, checked=True).frame
    model = stored_predictor(record, key)
    weights = np.column_stack([model.lambda1_ / model.lambda0, model.structure_weight_])
    cohort, design, seed = stored.training.for_prediction(), stored.training.design, as_seed(rng)
    if groups is not None:
        design = replace(design, groups=read_groups(adata, groups, stored.rows))
    y, codes = cohort.y, design.fold_groups
    seeds = np.random.default_rng(seed).integers(2**32, size=n_pairs)
    norms = cohort.genes.squared_norms()
    halves = [half for pair in seeds for half in folds_in_order(2, y, int(pair), codes, norms)[0]]
    count = max(1, int(min(np.sqrt(0.2 * len(cohort.genes.varying)), len(y) / 4)))
    task, lazy = (cohort, weights, count), cohort.genes.lazy
    results = run_jobs(first_to_enter, task, halves, "Stability selection", n_jobs=n_jobs, lazy=lazy)
    if not (converged := all(done for _, done in results)):
        warn("Some halves have not converged, so the stability column may be off.")

    entered = np.concatenate([genes for genes, _ in results])
    shares = np.bincount(entered, minlength=len(stored.positions)) / len(halves)
    table["stability"] = placed(shares, stored.positions, adata.n_vars)
    settings = {"n_pairs": int(n_pairs), "n_genes": count, "rng": seed, "converged": converged}
    return store(adata, "varm", key, table, record | {"stability": settings}, copy=copy)
