"""tl.survival beside coxph, its false lists on real cohorts, and the prognostic signature beside glmnet."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import anndata as ad
import numpy as np

import genonorm as gn
from genonorm._numerics.survival.concordance import concordance

from .measure import arrays, best_of, peak_bytes, require, rscript

COHORTS = ("dlbcl_lenz_chop", "dlbcl_lenz_rchop", "breast_hatzis_desmedt")

_READ = """
suppressMessages(library(survival))
at <- function(name) file.path(commandArgs(TRUE)[1], name)
follow_up <- read.table(at("follow_up")); y <- Surv(follow_up[[1]], follow_up[[2]])
values <- function(name, ...) matrix(readBin(at(name), "double", file.size(at(name)) / 8), byrow = TRUE, ...)
x <- values("x", nrow = nrow(y))
"""
_COXPH = """
seconds <- system.time(fits <- apply(x, 2, function(gene) coef(coxph(y ~ gene))))[["elapsed"]]
cat(seconds, fits, "\\n")
"""
_GLMNET = """
suppressMessages(library(glmnet)); set.seed(1); new <- values("new", ncol = ncol(x))
risks <- sapply(0:1, function(a) predict(cv.glmnet(x, y, family = "cox", alpha = a), new, s = "lambda.min"))
cat(risks, "\\n")
"""


def load(name: str) -> ad.AnnData:
    if not (folder := os.environ.get("GENONORM_TEST_DATA")):
        raise SystemExit(f"Set GENONORM_TEST_DATA to the folder that holds survival/{name}.h5ad.")
    return ad.read_h5ad(Path(folder, "survival", f"{name}.h5ad"))


def followed(n: int = 286, p: int = 22_283) -> ad.AnnData:
    adata, rng = arrays(n, p), np.random.default_rng(0)
    wait, end = rng.exponential(np.where(adata.obs["label"], 8, 20)), rng.uniform(2, 12, n)
    adata.obs["time"], adata.obs["event"] = np.minimum(wait, end).round(2), wait < end
    return adata


def _in_r(code: str, adata: ad.AnnData, new: ad.AnnData | None = None) -> np.ndarray:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, each in (("x", adata), ("new", adata if new is None else new)):
            np.asarray(each.X, float).tofile(folder / file)
        times = np.maximum(adata.obs["time"], 1e-6)  # glmnet refuses 0
        np.savetxt(folder / "follow_up", np.c_[times, adata.obs["event"]])
        return np.array(rscript(_READ + code, folder))


def speed(n: int = 286, p: int = 22_283, looped: int = 2000) -> Iterator[dict[str, object]]:
    """coxph's time is that of the first genes, scaled to all."""
    adata = followed(n, p)
    seconds, *coefficients = _in_r(_COXPH, adata[:, :looped])
    setup = (
        "from benchmarks.survival import followed\n"
        f"gn.tl.survival(followed(60, 500), 'time', 'event')\na = followed({n}, {p})"
    )
    for job, n_factors in (("Cox models", 0), ("with hidden factors", None)):
        ours, _ = best_of(3, lambda k=n_factors: gn.tl.survival(adata, "time", "event", n_factors=k))
        found = adata.varm["survival"]["log2hr"][:looped] * np.log(2)
        require(np.allclose(found, coefficients, atol=1e-6), "the Cox coefficients")
        rise = peak_bytes(setup, f"gn.tl.survival(a, 'time', 'event', n_factors={n_factors})")[0]
        theirs = seconds * p / looped
        yield {
            "job": job,
            "genonorm s": ours,
            "coxph s": theirs,
            "ratio": theirs / ours,
            "memory / input": rise / (8 * n * p),
        }


def permuted(draws: int = 100) -> Iterator[dict[str, object]]:
    """The share of runs that list a gene at an FDR of 0.1, when patients are given each other's outcomes."""
    for name in COHORTS:
        whole = load(name)
        for n in (40, 80, whole.n_obs):
            lists, rng = [], np.random.default_rng(n)
            for _ in range(draws):
                adata = ad.AnnData(whole.X[rng.permutation(whole.n_obs)[:n]])
                for column, values in whole.obs[["time", "event"]].sample(n, random_state=rng).items():
                    adata.obs[column] = values.to_numpy()
                gn.tl.survival(adata, "time", "event", groups="none")
                lists.append((adata.varm["survival"][["qvalue", "qvalue_factors"]] <= 0.1).any())
            first, second = np.mean(lists, axis=0)
            yield {"cohort": name, "patients": n, "differs": first, "beyond factors": second}


def glmnet() -> Iterator[dict[str, object]]:
    """Harrell's C in patients that no model saw."""
    breast = load(COHORTS[2])
    half = np.random.default_rng(0).permutation(breast.n_obs) % 2 == 0
    for name, old, new in [
        ("lymphoma, CHOP to R-CHOP", load(COHORTS[0]), load(COHORTS[1])),
        ("breast, first half to second", breast[half].copy(), breast[~half].copy()),
        ("breast, second half to first", breast[~half].copy(), breast[half].copy()),
    ]:
        gn.tl.signature(old, time="time", event="event")
        gn.tl.predict(new, model := gn.get.model(old, "signature"))
        new = new[~new.obs_names.isin(new.uns["prediction"]["trained_on"])].copy()  # one array is there twice
        ours = gn.evaluate.validate(model, new).concordance
        follow_up = new.obs["time"].to_numpy(), new.obs["event"].to_numpy(bool)
        ridge, lasso = (
            concordance(*follow_up, risks).value for risks in _in_r(_GLMNET, old, new).reshape(2, -1)
        )
        yield {"cohorts": name, "genonorm": ours, "glmnet ridge": ridge, "glmnet lasso": lasso}


def signature_speed(n: int = 2000, p: int = 20_000) -> Iterator[dict[str, object]]:
    """With its five folds, in float64 Gram matrices of the input."""
    adata = followed(n, p)
    gram, _ = best_of(1, lambda: adata.X @ adata.X.T)
    for job, options in (("two classes", {}), ("survival", {"time": "time", "event": "event"})):
        seconds, _ = best_of(1, lambda options=options: gn.tl.signature(adata, groups="none", **options))
        yield {"signature": job, "s": seconds, "Gram matrices": seconds / gram}
