"""The selector beside cv.glmnet and GEMMA, on simulated cohorts. `ratio` is the peer's time over ours.

Each peer gets the system's tuned BLAS and every core. cv.glmnet, which needs R's doParallel for that, is timed
with its folds in turn and side by side, and the quicker counts.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import bed_reader
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

import genonorm as gn

from .measure import arrays, best_of, require, row, rscript

R_GLMNET = """
suppressMessages({{library(glmnet); library(doParallel)}})
registerDoParallel({cores})
folder <- commandArgs(TRUE)[1]
x <- t(matrix(readBin(file.path(folder, "x.bin"), "double", {n} * {p}), ncol = {n}))
y <- scan(file.path(folder, "y.txt"), quiet = TRUE)
run <- function(parallel) {{
  set.seed(1)
  system.time(fit <<- cv.glmnet(
    x, y, family = "binomial", nfolds = 5, nlambda = 30, lambda.min.ratio = 0.1, parallel = parallel
  ))[["elapsed"]]
}}
invisible(glmnet(x[, 1:10], y, family = "binomial"))
seconds <- sapply(rep(c(TRUE, FALSE), {repeats}), run)
writeBin(as.vector(coef(fit, s = "lambda.min"))[-1], file.path(folder, "out.bin"))
cat(min(seconds))
"""


def beside_glmnet(adata: AnnData, repeats: int, **options: object) -> dict:
    """`adata` comes from `arrays`, whose first five genes are causal."""
    (n, p), said = adata.shape, "".join(f", {name}={value}" for name, value in options.items())
    ours, table = best_of(repeats, partial(_fresh_selector, adata, **options))
    with tempfile.TemporaryDirectory() as name:
        adata.X.tofile(Path(name, "x.bin"))
        np.savetxt(Path(name, "y.txt"), adata.obs["label"], "%d")
        seconds = rscript(R_GLMNET.format(n=n, p=p, cores=os.cpu_count(), repeats=repeats), Path(name))[-1]
        coef = np.fromfile(Path(name, "out.bin"))
    best = np.argmax(np.abs(table["z"].to_numpy()))
    require(best < 5 and coef[best] * table["z"].iloc[best] > 0, "the leading gene")
    model = gn.get.model(adata, "correlated_probit")
    require(model.converged_, "convergence")
    require(model.alpha_ == 1 or coef[best] * model.coef_[best] > 0, "the leading gene's weight")
    return row(f"The default selector, {n:,} x {p:,}{said}", "cv.glmnet", ours, seconds) | _weight(adata)


def _weight(adata: AnnData) -> dict:
    """Above 0, the whole kinship is in the model, and not only its leading axes, which would be quicker."""
    return {"kinship_weight": float(adata.uns["correlated_probit"]["weights"]["weight"][0])}


def _fresh_selector(adata: AnnData, **options: object) -> pd.DataFrame:
    adata.obsp.clear()
    gn.tl.correlated_probit(adata, **options)
    return adata.varm["correlated_probit"]


def wide(n: int = 2000, p: int = 20_000) -> Iterator[dict]:
    result = beside_glmnet(arrays(n, p), 1)
    require(result["kinship_weight"] > 0, "the kinship is not dense")
    yield result


def tall(n: int = 12_000, p: int = 150) -> Iterator[dict]:
    yield beside_glmnet(arrays(n, p), 3)


def genotypes(n: int = 1400, p: int = 12_000) -> Iterator[dict]:
    """Both sides start from the same PLINK files, and form the kinship of standardised variants."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_genotypes(folder / "study.bed", n, p)
        theirs = best_of(2, partial(_gemma, folder))[0]
        kinship = np.loadtxt(folder / "kinship.sXX.txt")
        scores = stats.norm.isf(pd.read_table(folder / "scores.assoc.txt")["p_score"] / 2)
        for how, loaded in (("read in chunks", False), ("loaded first", True)):
            ours, adata = best_of(3, partial(_tests_alone, folder, loaded))
            require(np.allclose(adata.obsp["kinship"], kinship, rtol=0, atol=1e-6), "the kinship")
            z = np.abs(adata.varm["correlated_probit"]["z"])
            require(np.corrcoef(z, scores)[0, 1] > 0.95, "the scores")  # GEMMA takes the label as Gaussian
            job = f"Kinship and score tests, {n:,} x {p:,} genotypes, {how}"
            yield row(job, "gemma -gk 2, -lmm 3", ours, theirs) | _weight(adata)


def write_genotypes(path: Path, n: int, p: int) -> None:
    """Four populations, and a label that follows them, ten variants and a small effect of every variant."""
    rng, population = np.random.default_rng(0), np.arange(n) % 4
    shares = np.clip(rng.uniform(0.1, 0.9, p) + rng.normal(0, 0.08, (4, p)), 0.05, 0.95)
    counts = rng.binomial(2, shares[population]).astype(np.int8)
    effects = rng.normal(0, np.sqrt(2 / p), p) + 0.3 * (np.arange(p) % (p // 10) == 0)
    liability = stats.zscore(counts) @ effects + 0.4 * (population - 1.5) + rng.normal(size=n)
    bed_reader.to_bed(path, counts, properties={"pheno": (1 + (liability > 0)).astype(str)})


def _gemma(folder: Path) -> None:
    steps = (["-gk", "2", "-o", "kinship"], ["-k", "kinship.sXX.txt", "-lmm", "3", "-o", "scores"])
    for step in steps:
        subprocess.run(
            ["gemma", "-bfile", "study", "-outdir", ".", *step],
            cwd=folder,
            env=os.environ | {"OPENBLAS_NUM_THREADS": str(os.cpu_count())},
            check=True,
            capture_output=True,
        )


def _tests_alone(folder: Path, loaded: bool) -> AnnData:
    adata = gn.io.read_plink(folder / "study.bed")
    if loaded:
        adata.X = adata.X.compute()
    gn.tl.correlated_probit(adata, predictor=False)
    return adata
