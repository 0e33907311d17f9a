"""The speed and memory of tl.differential, beside limma, sva and edgeR on the same matrix."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from anndata import AnnData

import genonorm as gn

from .measure import arrays, best_of, peak_bytes, require, rscript

_PEER = """
suppressMessages({{library(limma); {libraries}}})
folder <- commandArgs(TRUE)[1]
label <- scan(file.path(folder, "label"), quiet = TRUE); design <- cbind(1, label)
x <- matrix(readBin(file.path(folder, "x"), "double", {size}), ncol = length(label))
job <- function() {{ {job} }}
seconds <- min(replicate({repeats}, system.time(capture.output(fit <<- job()))[["elapsed"]]))
writeBin(unname(fit$t[, 2]), file.path(folder, "t"))
cat("\\n", seconds, "\\n")
"""


def _in_r(adata: AnnData, job: str, libraries: str = "", repeats: int = 3) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.asarray(adata.X, float).tofile(folder / "x")
        np.savetxt(folder / "label", adata.obs["label"].astype(int))
        code = _PEER.format(libraries=libraries, size=adata.X.size, job=job, repeats=repeats)
        return rscript(code, folder)[0], np.fromfile(folder / "t")


def _row(job: str, peer: str, ours: float, theirs: float) -> dict[str, object]:
    return {"job": job, "peer": peer, "genonorm s": ours, "peer s": theirs, "ratio": theirs / ours}


def reads(n: int = 286, p: int = 22_283) -> AnnData:
    adata = arrays(n, p)
    adata.X = np.random.default_rng(0).poisson(np.exp2(1.3 * adata.X - 3)).astype(float)
    return adata


def from_counts(adata: AnnData) -> None:
    gn.pp.filter_counts(adata)
    gn.pp.log_cpm(adata)
    gn.tl.differential(adata, layer="log_cpm", n_factors=0)


def speed(n: int = 286, p: int = 22_283) -> Iterator[dict[str, object]]:
    """Without factors, on arrays and on counts."""
    adata = arrays(n, p)
    ours, _ = best_of(5, lambda: gn.tl.differential(adata, n_factors=0))
    theirs, t = _in_r(adata, "eBayes(lmFit(x, design))")
    require(np.allclose(adata.varm["differential"]["t"], t, atol=1e-6), "the moderated t")
    yield _row("without factors", "lmFit, eBayes", ours, theirs)

    adata = reads(n, p)
    ours, _ = best_of(3, lambda: from_counts(adata))
    job = "eBayes(lmFit(voom(calcNormFactors(DGEList(x[filterByExpr(x, group = label), ])), design), design))"
    theirs, t = _in_r(adata, job, "library(edgeR)", repeats=1)
    require(np.allclose(adata.varm["differential"]["t"].dropna(), t, atol=0.01), "the weighted t")
    yield _row("counts, without factors", "filter, TMM, voom, limma", ours, theirs)


def factors(n: int = 286, p: int = 22_283) -> Iterator[dict[str, object]]:
    adata = arrays(n, p)
    ours, _ = best_of(5, lambda: gn.tl.differential(adata))
    job = "eBayes(lmFit(x, cbind(design, sva(x, design, design[, 1, drop = FALSE])$sv)))"
    yield _row("with factors", "sva, limma", ours, _in_r(adata, job, "library(sva)", repeats=1)[0])


def growth(
    shapes: tuple[tuple[int, int], ...] = ((286, 22_283), (2860, 22_283), (286, 222_830)),
) -> Iterator[dict[str, object]]:
    """Seconds, and the rise in memory over the size of the input, with factors."""
    for (n, p), options in [*((shape, "") for shape in shapes), (shapes[0], "paired='pair'")]:
        setup = (
            "from benchmarks.measure import arrays\n"
            "gn.tl.differential(arrays(20, 500))\n"
            f"a = arrays({n}, {p})\n"
            "a.obs['pair'] = a.obs.groupby('label').cumcount()"
        )
        rise, _, seconds = peak_bytes(setup, f"gn.tl.differential(a, {options})")
        yield {
            "shape": f"{n:,} x {p:,}",
            "options": options,
            "s": seconds,
            "memory / input": rise / (8 * n * p),
        }
