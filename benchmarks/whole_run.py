"""The default `gn.run`, with pathways, on simulated arrays that carry the names of human genes."""

import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import genonorm as gn

from .measure import ANNOTATION, best_of, named_arrays, peak_bytes, require, row, rscript

R_RUN = """
suppressMessages({{library(limma); library(sva); library(glmnet); library(doParallel)}})
registerDoParallel({cores})
setwd(commandArgs(TRUE)[1])
label <- scan("label", quiet = TRUE); design <- cbind(1, label)
x <- matrix(readBin("x", "double", {size}), ncol = length(label), dimnames = list(readLines("genes")))
sets <- lapply(strsplit(unlist(lapply(c({sets}), readLines)), "\t"), tail, -2)
names(sets) <- seq_along(sets)
seconds <- function(job) system.time(capture.output(job))[["elapsed"]]
folds <- function(parallel) seconds(cv.glmnet(
  t(x), label, family = "binomial", nfolds = 5, nlambda = 30, lambda.min.ratio = 0.1, parallel = parallel
))
times <- c(
  seconds(fit <- eBayes(lmFit(x, design))),
  seconds(eBayes(lmFit(x, cbind(design, sva(x, design, design[, 1])$sv)))),
  seconds(camera(x, ids2indices(sets, rownames(x)), design)),
  min(folds(TRUE), folds(FALSE))
)
writeBin(unname(fit$t[, 2]), "t")
cat("\\n", times, "\\n")
"""


def large(n: int = 2000, p: int = 20_000) -> Iterator[dict]:
    """The run and its saving, in units of one float64 Gram matrix of the input on every core."""
    adata = named_arrays(n, p)
    with threadpool_limits(os.cpu_count()):
        gram = best_of(3, lambda: adata.X @ adata.X.T)[0]
    with tempfile.TemporaryDirectory() as folder:
        gn.run(named_arrays(60, 3000)).save(Path(folder, "warm"))
        start = time.perf_counter()
        result = gn.run(adata)
        ran = time.perf_counter()
        result.save(Path(folder, "large"))
        times = {"The whole run": ran - start, "Saving it": time.perf_counter() - ran}
    require(len(result.pathways) > 0 and result.genes["pip"].idxmax() in adata.var_names[:5], "the genes")
    for job, seconds in times.items():
        yield {"job": f"{job}, {n:,} x {p:,}", "seconds": seconds, "gram_s": gram, "grams": seconds / gram}


def memory(n: int = 2000, p: int = 20_000) -> Iterator[dict]:
    """The peak of the run and its saving beyond the imports, as a multiple of the input, which it includes."""
    with tempfile.TemporaryDirectory() as folder:
        named_arrays(n, p).write_h5ad(Path(folder, "study.h5ad"))
        setup = f"from benchmarks.measure import named_arrays\ngn.run(named_arrays(60, 3000)).save('{folder}/warm')"
        rise, before, _ = peak_bytes(setup, f"gn.run('{folder}/study.h5ad').save('{folder}/large')")
    yield {"job": f"{n:,} x {p:,}", "process_gb": (before + rise) / 1e9, "inputs": rise / (8 * n * p)}


def beside_r(n: int = 286, p: int = 22_283) -> Iterator[dict]:
    """R tests the same gene sets. It takes a minute or two, nearly all in sva."""
    adata = named_arrays(n, p)
    ours, result = best_of(2, partial(gn.run, adata))
    sets = ", ".join(f'"{ANNOTATION / name}.gmt.gz"' for name in ("hallmark", "reactome"))
    with tempfile.TemporaryDirectory() as name:
        adata.X.tofile(Path(name, "x"))
        np.savetxt(Path(name, "label"), adata.obs["label"], "%d")
        np.savetxt(Path(name, "genes"), adata.var_names, "%s")
        times = rscript(R_RUN.format(cores=os.cpu_count(), size=n * p, sets=sets), Path(name))
        t = np.fromfile(Path(name, "t"))
    change = result.genes["log2fc_differs"][adata.var_names]
    require(
        np.corrcoef(t, change)[0, 1] > 0.8, "the genes"
    )  # we normalise first, and R takes the values as they are
    parts = dict(zip(("limma_s", "sva_s", "camera_s", "glmnet_s"), times, strict=True))
    yield row(f"The whole run, {n:,} x {p:,}", "limma, sva, camera, cv.glmnet", ours, sum(times)) | parts
