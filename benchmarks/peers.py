"""Public calls beside their peers, warm, on simulated arrays. `ratio` is the peer's time over ours."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import qnorm
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__
from scipy import stats
from sklearn.linear_model import LogisticRegression

import genonorm as gn
from genonorm._numerics.mixed import admm, selection

from .large_cohorts import beside_glmnet
from .measure import arrays, best_of, python, require, rscript

R_SETUP = """
folder <- commandArgs(TRUE)[1]
x <- matrix(readBin(file.path(folder, "x.bin"), "double", 286 * 22283), ncol = 286)
best <- function(job) min(replicate(3, system.time(job())[["elapsed"]]))
"""
R_QUANTILES = """
run <- function() {call}(x)
writeBin(as.vector(run()), file.path(folder, "out.bin"))
cat(best(run))
"""
QNORM = """
import qnorm
from benchmarks.measure import arrays, best_of
x = arrays().X
print(best_of(5, lambda: qnorm.quantile_normalize(x, axis=0))[0])
"""


def _row(job: str, peer: str, ours: float, theirs: float) -> dict:
    return {"job": job, "peer": peer, "ours_s": ours, "peer_s": theirs, "ratio": theirs / ours}


def _in_r(code: str, adata) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as name:
        adata.X.tofile(Path(name, "x.bin"))
        np.savetxt(Path(name, "y.txt"), adata.obs["label"], "%d")
        return rscript(R_SETUP + code, Path(name))[-1], np.fromfile(Path(name, "out.bin"))


def quantiles() -> Iterator[dict]:
    adata, job = arrays(), "Quantile normalisation, 286 x 22,283"
    ours = best_of(15, lambda: gn.pp.quantile_normalize(adata))[0]
    result = adata.layers["qn_mean"]
    for cores in (1, 2):
        seconds, values = best_of(5, partial(qnorm.quantile_normalize, adata.X, axis=0, ncpus=cores))
        require(np.allclose(values, result, rtol=0, atol=1e-9), "qnorm's values")
        yield _row(job, f"qnorm, ncpus={cores}", ours, seconds)
    if wide := [
        name for name in __cpu_dispatch__ if ("AVX512" in name or name == "X86_V4") and __cpu_features__[name]
    ]:
        yield _row(
            job, "qnorm, without AVX-512", ours, python(QNORM, NPY_DISABLE_CPU_FEATURES=" ".join(wide))[0]
        )
    for call in ("limma::normalizeQuantiles", "preprocessCore::normalize.quantiles"):
        seconds, values = _in_r(R_QUANTILES.format(call=call), adata)
        require(np.allclose(values.reshape(result.shape), result, rtol=0, atol=1e-9), f"{call}'s values")
        yield _row(job, call, ours, seconds)


def suquan() -> Iterator[dict]:
    adata, alpha = arrays(271), 1.0
    y, (n, p) = adata.obs["label"].to_numpy(), adata.shape

    def plain_pipeline(solver: str) -> LogisticRegression:
        return LogisticRegression(C=1 / (2 * n * alpha), solver=solver, max_iter=1000).fit(
            stats.norm.ppf(stats.rankdata(adata.X, axis=1) / (p + 1)), y
        )

    ours = best_of(7, lambda: gn.pp.suquan(adata, method="bnd", alpha=alpha))[0]
    model = gn.get.model(adata, "suquan")
    check = LogisticRegression(C=1 / (2 * n * alpha), solver="newton-cg", tol=1e-8).fit(
        adata.layers["suquan"], y
    )
    require(model.converged_ and np.allclose(check.coef_[0], model.coef_, atol=1e-6), "the last classifier")
    for solver in ("lbfgs", "newton-cg", "liblinear"):
        seconds, peer = best_of(2, partial(plain_pipeline, solver))
        require(np.corrcoef(peer.coef_[0], model.coef_)[0, 1] > 0.5, "the classifiers point different ways")
        name = f"rankdata, norm.ppf, LogisticRegression ({solver})"
        yield _row("A whole bnd fit, 271 x 22,283", name, ours, seconds)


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
        yield _row(job, "our ADMM at its best", own, best)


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
