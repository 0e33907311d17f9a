"""The normalisations beside their peers, warm, on simulated arrays. `ratio` is the peer's time over ours."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import qnorm
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__
from scipy import stats
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import genonorm as gn

from .measure import arrays, best_of, python, require, row, rscript

R_QUANTILES = """
folder <- commandArgs(TRUE)[1]
x <- matrix(readBin(file.path(folder, "x.bin"), "double", {size}), ncol = {n})
writeBin(as.vector({call}(x)), file.path(folder, "out.bin"))
cat(min(replicate(3, system.time({call}(x))[["elapsed"]])))
"""
QNORM = """
import qnorm
from benchmarks.measure import arrays, best_of
x = arrays().X
print(best_of(5, lambda: qnorm.quantile_normalize(x, axis=0))[0])
"""


def _in_r(call: str, values: np.ndarray) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as name:
        values.tofile(Path(name, "x.bin"))
        code = R_QUANTILES.format(call=call, n=len(values), size=values.size)
        seconds = rscript(code, Path(name), reference_blas="preprocessCore" in call)[-1]
        return seconds, np.fromfile(Path(name, "out.bin"))


def quantiles() -> Iterator[dict]:
    adata, job = arrays(), "Quantile normalisation, 286 x 22,283"
    ours = best_of(15, lambda: gn.pp.quantile_normalize(adata))[0]
    result = adata.layers["qn_mean"]
    for cores in (1, 2):
        seconds, values = best_of(5, partial(qnorm.quantile_normalize, adata.X, axis=0, ncpus=cores))
        require(np.allclose(values, result, rtol=0, atol=1e-9), "qnorm's values")
        yield row(job, f"qnorm, ncpus={cores}", ours, seconds)
    if wide := [
        name for name in __cpu_dispatch__ if ("AVX512" in name or name == "X86_V4") and __cpu_features__[name]
    ]:
        yield row(
            job, "qnorm, without AVX-512", ours, python(QNORM, NPY_DISABLE_CPU_FEATURES=" ".join(wide))[0]
        )
    for call in ("limma::normalizeQuantiles", "preprocessCore::normalize.quantiles"):
        seconds, values = _in_r(call, adata.X)
        require(np.allclose(values.reshape(result.shape), result, rtol=0, atol=1e-9), f"{call}'s values")
        yield row(job, call, ours, seconds)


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
        yield row("A whole bnd fit, 271 x 22,283", name, ours, seconds)


def large_suquan() -> Iterator[dict]:
    """The default fit needs three Gram products of this size, so a ratio of 1/3 is about the limit."""
    adata = arrays(2000, 20_000)
    with threadpool_limits(os.cpu_count()):
        gram = best_of(3, lambda: adata.X @ adata.X.T)[0]
    ours = best_of(2, lambda: gn.pp.suquan(adata))[0]
    require(gn.get.model(adata, "suquan").converged_, "the fit has not converged")
    yield row("The default SUQUAN, 2,000 x 20,000", "one Gram product, on every core", ours, gram)
