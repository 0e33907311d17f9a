"""False discoveries and power of tl.differential under hidden confounding, beside its peers on the same draws.

GENONORM_DRAWS sets the draws in each cell (48). The peers' p-values are kept in the folder named by
GENONORM_BENCHMARK_CACHE, if there is one, since sva takes most of the time.
"""

import hashlib
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn
from genonorm._numerics.pvalues import qvalues

from . import cohorts
from .measure import rscript

FDR, GENES = 0.1, 4000
MATRICES = ("leukemia", "berry_rnaseq_101", "berry_array_119", "singh_prostate")
CELLS = list(product((6, 20, 100), (0.0, 1.5), (0.0, 0.002, 0.05, 0.3)))
COMPARED = [
    (6, 0.0, 0.05),
    (6, 1.5, 0.05),
    *((20, 1.5, share) for share in (0.002, 0.05, 0.3)),
    (100, 0.0, 0.3),
    *((100, 1.5, share) for share in (0.05, 0.3)),
]
TRUTHS = (
    "sex_gse5859_subset",
    "sex_gtex_brain",
    "sex_lcl_three_studies",
    "spike_u133a_latin",
    "spike_golden_choe",
)
R_PEERS = ("limma", "sva", "ten PCs")

# Where sva finds no surrogate variable, or fails, its user is left with limma.
_PEERS = """
suppressMessages({library(limma); library(sva)})
for (file in list.files(commandArgs(TRUE)[1], "[.]in$", full.names = TRUE)) {
  set.seed(1)
  raw <- readBin(file, "double", file.size(file) / 8)
  x <- matrix(raw[-1], ncol = raw[1]); design <- cbind(1, x[1, ]); x <- x[-1, ]
  test <- function(more) eBayes(lmFit(x, cbind(design, more)))$p.value[, 2]
  capture.output(found <- tryCatch(sva(x, design, design[, 1, drop = FALSE]), error = function(e) list(n.sv = 0)))
  axes <- eigen(crossprod(x - rowMeans(x)), TRUE)$vectors[, seq_len(min(10, (ncol(x) - 2) %/% 2))]
  writeBin(unname(c(test(NULL), test(if (found$n.sv > 0) found$sv), test(axes))), sub("in$", "out", file))
}
cat("\\n0\\n")
"""


@cache
def _matrix(name: str) -> np.ndarray:
    values = np.asarray(cohorts.load(name).X, float)
    return values[:, (values > 1).mean(axis=0) > 0.25] if "rnaseq" in name else values


def planted(values: np.ndarray, n: int, confounding: float, share: float, seed: int) -> ad.AnnData:
    """Real samples and genes, a label tied to their main axes, and an effect added to a share of the genes."""
    rng = np.random.default_rng([n, round(10 * confounding), round(1000 * share), seed])
    values = values[rng.choice(len(values), n, replace=False)]
    values = values[:, rng.choice(np.flatnonzero(np.ptp(values, axis=0) > 0), GENES, replace=False)]
    centred, mix = values - values.mean(axis=0), rng.normal(size=3)
    axis = np.linalg.eigh(centred @ centred.T)[1][:, -3:]
    axis = axis * np.sign(axis[0]) @ mix * np.sqrt(n / (mix @ mix))
    liability = confounding * axis + rng.normal(size=n)
    label, true = liability > np.median(liability), np.arange(GENES) < share * GENES
    values += np.outer(label, true * values.std(axis=0) * rng.normal(0, np.sqrt(64 / n), GENES))
    return ad.AnnData(values, obs={"label": label}, var={"true": true}, uns={"label": "label"})


def _cached(name: str, studies: Sequence[ad.AnnData], compute: Callable[..., np.ndarray]) -> np.ndarray:
    if not (folder := os.environ.get("GENONORM_BENCHMARK_CACHE")):
        return compute(studies)
    digest = hashlib.blake2b(b"".join(np.float32(a.X[:, 0]).tobytes() for a in studies), digest_size=8)
    if not (path := Path(folder, f"{name}-{digest.hexdigest()}.npy")).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, compute(studies))
    return np.load(path)


def _in_r(studies: Sequence[ad.AnnData]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as name:
        for number, adata in enumerate(studies):
            table = np.column_stack([adata.obs["label"], adata.X]).astype(float)
            np.append(adata.n_obs, table).tofile(Path(name, f"{number}.in"))
        rscript(_PEERS, Path(name))
        return np.array([np.fromfile(Path(name, f"{i}.out")).reshape(3, -1) for i in range(len(studies))])


def _score_tests(studies: Sequence[ad.AnnData]) -> np.ndarray:
    fitted = (gn.tl.correlated_probit(adata, n_genes=1, copy=True) for adata in studies)
    return np.array([adata.varm["correlated_probit"]["pvalue"] for adata in fitted])


def _ours(studies: Sequence[ad.AnnData]) -> np.ndarray:
    fitted = (gn.tl.differential(adata, copy=True) for adata in studies)
    return np.array([adata.varm["differential"]["pvalue_factors"] for adata in fitted])


def lists(studies: Sequence[ad.AnnData]) -> dict[str, np.ndarray]:
    """For each method, which genes it lists in each study."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pvalues = dict(zip(R_PEERS, _cached("r", studies, _in_r).swapaxes(0, 1), strict=True))
        pvalues["score test"] = _cached("score", studies, _score_tests)
        pvalues["genonorm"] = _ours(studies)
    return {name: np.array([qvalues(row) <= FDR for row in rows]) for name, rows in pvalues.items()}


def draws(cell: tuple[int, float, float]) -> list[ad.AnnData]:
    seeds = range(int(os.environ.get("GENONORM_DRAWS", "48")))
    return [planted(_matrix(MATRICES[seed % len(MATRICES)]), *cell, seed) for seed in seeds]


def _rates(listed: np.ndarray, studies: Sequence[ad.AnnData]) -> dict[str, float]:
    true = studies[0].var["true"].to_numpy()
    false_shares = listed[:, ~true].sum(axis=1) / np.maximum(listed.sum(axis=1), 1)
    error = false_shares.std(ddof=1) / np.sqrt(len(listed))
    return {
        "fdr": false_shares.mean(),
        "se": error,
        "power": listed[:, true].mean() if true.any() else np.nan,
    }


def calibration() -> Iterator[dict[str, object]]:
    """genonorm alone, in every cell."""
    for cell in CELLS:
        studies = draws(cell)
        listed = np.array([qvalues(row) <= FDR for row in _ours(studies)])
        yield dict(zip(("samples", "confounding", "changed"), cell, strict=True)) | _rates(listed, studies)


def unbalanced(seeds: int = 100) -> Iterator[dict[str, object]]:
    """Random labels on the leukaemia arrays: the share of runs in which each step lists any gene."""
    values = _matrix("leukemia")
    for cases, controls in ((3, 3), (3, 15), (3, 60), (10, 50), (10, 100), (30, 30)):
        label, listed = np.arange(cases + controls) < cases, []
        for seed in range(seeds):
            rows = np.random.default_rng(seed).permutation(len(values))[: len(label)]
            adata = ad.AnnData(values[rows], obs={"label": label})
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                gn.tl.differential(adata, "label")
            listed.append((adata.varm["differential"][["qvalue", "qvalue_factors"]] <= FDR).any())
        yield {"cases": cases, "controls": controls} | pd.DataFrame(listed).mean().to_dict()


def peers() -> Iterator[dict[str, object]]:
    """Every method's FDR and power. sva makes this take about twenty minutes."""
    for cell in COMPARED:
        studies = draws(cell)
        rates = {name: _rates(listed, studies) for name, listed in lists(studies).items()}
        row: dict[str, object] = dict(zip(("samples", "confounding", "changed"), cell, strict=True))
        yield row | {name: "{fdr:.2f}, {power:.2f}".format(**rate) for name, rate in rates.items()}


def truth() -> Iterator[dict[str, object]]:
    """True and other genes listed in studies whose answer is known. The peers get counts as filtered log CPM."""
    for name in TRUTHS:
        adata = ad.read_h5ad(Path(os.environ["GENONORM_TEST_DATA"], "truth", f"{name}.h5ad"))
        column = adata.obs[adata.uns["label"]]
        adata.obs["label"], adata.uns["label"] = (column == column.iloc[0]).to_numpy(bool), "label"
        if adata.uns["scale"] == "raw counts":
            gn.pp.filter_counts(adata)
            gn.pp.log_cpm(adata)
            adata = adata[:, adata.var["expressed"]].copy()
            adata.X = adata.layers["log_cpm"]
        var = adata.var
        marks = [var[mark] for mark in ("spiked", "cross_hyb", "is_de") if mark in var]
        true = np.any(marks, axis=0) if marks else var["chrom"].isin(["X", "Y"]).to_numpy()
        listed = {method: rows[0] for method, rows in lists([adata]).items()}
        yield {"study": name} | {k: f"{(v & true).sum()} + {(v & ~true).sum()}" for k, v in listed.items()}
