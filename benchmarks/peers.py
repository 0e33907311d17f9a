"""The selector beside its peers, warm, on simulated arrays. `ratio` is the peer's time over ours."""

import time
from collections.abc import Iterator
from functools import partial
from unittest import mock

import numpy as np

import genonorm as gn
from genonorm._numerics.mixed.lasso import admm
from genonorm._numerics.mixed.lasso import penalty as selection

from .large_cohorts import beside_glmnet
from .measure import arrays, best_of, require, row


def selector() -> Iterator[dict]:
    for options in ({}, {"lambda1": 1.0}):
        yield beside_glmnet(arrays(), 3, **options)


def solvers() -> Iterator[dict]:
    """ADMM at its best is the quickest of the balanced rho and a grid of fixed ones."""
    adata = arrays()
    model = gn.models.CorrelatedProbit(lambda1=1.0, structure=False, alpha=0.3)
    ours = _timed_fit(model, adata, "by_alpha", 5)
    expected, peers = model.coef_, []
    for rho in (None, 30.0, 100.0, 300.0, 1000.0):
        with mock.patch.object(selection, "solve_admm", partial(admm.solve_admm, rho=rho)):
            peers.append(_timed_fit(model.set_params(solver="admm"), adata, "by_admm", 1))
        require(np.abs(model.coef_ - expected).max() < 0.01 * np.abs(expected).max(), "the weights")
    jobs = ("One probit fit, 286 x 22,283", "Its solver alone, without the kinship and the scores")
    for job, own, best in zip(jobs, ours, np.min(peers, axis=0), strict=True):
        yield row(job, "our ADMM at its best", own, best)


def _timed_fit(model, adata, solver: str, repeats: int) -> tuple[float, float]:
    """The time of the public call, and of the solver within it."""
    solve, inner = getattr(selection, solver), []

    def timed(*arguments: object) -> object:
        start = time.perf_counter()
        choice = solve(*arguments)
        inner.append(time.perf_counter() - start)
        return choice

    with mock.patch.object(selection, solver, timed):
        return best_of(repeats, lambda: model.fit(adata.X, adata.obs["label"]))[0], min(inner)
