"""Several classes beside limma with voom, and the error rate and power of unequal classes, on real data."""

import os
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

import genonorm as gn
from genonorm._numerics.pvalues import qvalues
from genonorm._store.results.gene_tables import read_classes
from genonorm._support.messages import held_warnings

from .cohorts import load
from .measure import best_of, rscript

_STUDIES = {
    "GSE60450": ("GSE60450_Lactation-GenewiseCounts.txt", "targets.txt", ["CellType", "Status"]),
    "fission": ("fission_counts.tsv", "fission_samples.tsv", ["strain", "minute"]),
    "hypoxia_molidustat": ("counts.tsv", "samples.tsv", ["oxygen", "treatment"]),
    "GSE197067_tcell": ("counts.tsv.gz", "samples.tsv", ["Condition", "Timepoint"]),
}
_DESIGNS = (
    *((small, large, 1) for small, large in ((3, 3), (3, 4), (3, 15), (2, 60), (3, 60), (10, 90))),
    *((10, 50, 2), (30, 60, 1.5), (30, 30, 1)),
    *((60, 0, f"{shape} number") for shape in ("skewed", "very skewed", "normal")),
)
# With weights, topTable's F is an approximation that changes with the baseline. The exact one compares two fits.
_LIMMA = """
suppressMessages({library(limma); library(edgeR)})
setwd(commandArgs(TRUE)[1])
cells <- factor(scan("cells", quiet = TRUE)); design <- model.matrix(~ 0 + cells)
counts <- matrix(readBin("counts", "double", file.size("counts") / 8), ncol = length(cells))
contrasts <- unname(t(as.matrix(read.table("contrasts"))))
seconds <- system.time({
  v <- voom(calcNormFactors(DGEList(counts)), design); fit <- lmFit(v, design)
  tests <- eBayes(contrasts.fit(fit, contrasts))
})[["elapsed"]]
none <- lmFit(v, rep(1, length(cells)))
squares <- function(fit) fit$sigma^2 * fit$df.residual
exact <- (squares(none) - squares(fit)) / (ncol(design) - 1) / tests$s2.post
rough <- function(cells) topTable(eBayes(lmFit(v, model.matrix(~cells))), 2:ncol(design), Inf, sort.by = "none")$F
same <- lmFit(voom(counts, design, lib.size = scan("libraries", quiet = TRUE)), design)
writeBin(c(exact, rough(cells), rough(factor(cells, rev(levels(cells)))), tests$t,
           eBayes(contrasts.fit(same, contrasts))$t), "out")
cat(seconds, "\\n")
"""


def _study(name: str) -> tuple[AnnData, list[str]]:
    folder, (counts, samples, label) = Path(os.environ["GENONORM_TEST_DATA"], "designs", name), _STUDIES[name]
    obs = pd.read_csv(folder / samples, sep="\t").reset_index(drop=True).rename(index=str)
    adata = AnnData(pd.read_csv(folder / counts, sep="\t").iloc[:, -len(obs) :].to_numpy(float).T.copy(), obs)
    adata.obs["cell"] = obs[label[0]].astype(str) + " " + obs[label[1]].astype(str)
    gn.pp.filter_counts(adata, "cell")
    gn.pp.log_cpm(adata)
    return adata, label


def _gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The largest difference: relative, or absolute for a statistic under 1."""
    return float(np.max(np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)))


def limma() -> Iterator[dict[str, object]]:
    for name in _STUDIES:
        adata, label = _study(name)
        seconds, _ = best_of(
            1, lambda a=adata, by=label: gn.tl.differential(a, by, layer="log_cpm", n_factors=0)
        )
        kept, cells = (
            adata.var["expressed"].to_numpy(),
            read_classes(adata, "differential").cat.codes.to_numpy(),
        )
        keys = [key for key in gn.get.comparisons(adata).values() if adata.uns[key]["test"] == "t"]
        first = np.unique(cells, return_index=True)[1]
        signs = [np.round(adata.uns[key]["directions"][first, 0], 9) for key in keys]
        with tempfile.TemporaryDirectory() as folder:
            adata.X[:, kept].copy().tofile(Path(folder, "counts"))
            np.savetxt(Path(folder, "libraries"), adata.obs["log_cpm_library_size"])
            np.savetxt(Path(folder, "cells"), cells)
            np.savetxt(Path(folder, "contrasts"), np.sign(signs))
            theirs = rscript(_LIMMA, Path(folder))[0]
            exact, rough, reversed_rough, *t = np.fromfile(Path(folder, "out")).reshape(-1, kept.sum())
        f = adata.varm["differential"]["F"].to_numpy()[kept]
        ours = np.array([adata.varm[key]["t"][kept] for key in keys])
        yield {
            "study": name,
            "comparisons": len(gn.get.comparisons(adata)),
            "guarded": sum(adata.uns[key]["guarded"] for key in keys),
            "t": _gap(ours, np.array(t[: len(keys)])),
            "t, same TMM": _gap(ours, np.array(t[len(keys) :])),
            "F": _gap(f, exact),
            "topTable's F": _gap(f, rough),
            "topTable's two baselines": _gap(rough, reversed_rough),
            "limma s / ours": theirs / seconds,
        }


def fifteen() -> Iterator[dict[str, object]]:
    """Six classes: all pairs against one pair, with hidden factors."""
    adata, _ = _study("GSE60450")
    one, _ = best_of(
        3, lambda: gn.tl.differential(adata, contrast=["cell", "L virgin", "B virgin"], layer="log_cpm")
    )
    every, _ = best_of(3, lambda: gn.tl.differential(adata, "cell", layer="log_cpm"))
    yield {"comparisons": len(gn.get.comparisons(adata)), "s": every, "one, s": one, "ratio": every / one}


def _matrix(name: str, genes: int) -> np.ndarray:
    adata = load(name)
    values = gn.pp.quantile_normalize(adata, target="median", copy=True).layers["qn_median"]
    varied = np.flatnonzero((adata.X.min() < adata.X).mean(axis=0) > 0.9)
    return np.asarray(values[:, np.random.default_rng(0).choice(varied, genes, replace=False)], float)


def _lists(values: np.ndarray, label: np.ndarray) -> list[np.ndarray]:
    """By the moderated t alone, which is limma's; by the first step; and beyond factors."""
    adata = AnnData(values, obs={"label": label})
    with held_warnings():  # of logged counts
        gn.tl.differential(adata, "label", groups="none")
    table, record = adata.varm["differential"], adata.uns["differential"]
    pooled = qvalues(2 * stats.t.sf(table["t"].abs(), record["residual_df"] + record["prior_df"]))
    return [np.asarray(q <= 0.1) for q in (pooled, table["qvalue"], table["qvalue_factors"])]


def unequal(draws: int = 12, genes: int = 2000, designs: tuple = _DESIGNS) -> Iterator[dict[str, object]]:
    """The share of null runs that list a gene; then FDR and power with 5% of genes changed by 1 to 3 sd."""
    names = ("leukemia", "berry_array_119", "berry_rnaseq_101", "singh_prostate")
    matrices, rng = [_matrix(name, genes) for name in names], np.random.default_rng(0)
    for small, large, spread in designs:
        null, false, power = [], [], []
        for matrix in matrices * draws:
            values = matrix[rng.choice(len(matrix), small + large, replace=False)]
            if isinstance(spread, str):
                label = rng.normal(size=small)
                label = (
                    label if spread == "normal number" else np.exp(label * (1.5 if "very" in spread else 1))
                )
                effect = label / label.std() / 3
            else:
                effect = label = np.arange(small + large) < small
                values[:small] = matrix.mean(axis=0) + spread * (values[:small] - matrix.mean(axis=0))
            null.append([listed.any() for listed in _lists(values, label)])
            count = genes // 20
            sizes = rng.uniform(1, 3, count) * rng.choice([-1, 1], count) * matrix[:, :count].std(axis=0)
            values[:, :count] += np.outer(effect, sizes)
            lists = _lists(values, label)
            false.append([listed[count:].sum() / max(listed.sum(), 1) for listed in lists])
            power.append([listed[:count].mean() for listed in lists])
        yield {"design": spread if isinstance(spread, str) else f"{small} v {large}, sd x{spread}"} | {
            f"{what} {test}": value
            for what, results in (("null", null), ("FDR", false), ("power", power))
            for test, value in zip(("limma", "differs", "factors"), np.mean(results, axis=0), strict=True)
        }


def _repeated_designs(draws: int) -> Iterator[tuple[str, np.ndarray, pd.DataFrame]]:
    """Real repeats, with an arbitrary label of the individuals."""
    cells, _ = _study("GSE197067_tcell")
    for condition, partner in product(("act", "ctr"), ("D2", "D3", "D4")):
        own = cells[cells.obs["Condition"] == condition, cells.var["expressed"]]
        obs = pd.DataFrame({"individual": own.obs["Replicates"], "condition": own.obs["Timepoint"]})
        label = obs["individual"].isin(["D1", partner])
        yield "T cells, 2 a side", np.array(own.layers["log_cpm"]), obs.assign(label=label)
    liver = gn.io.read_geo(
        Path(os.environ["GENONORM_TEST_DATA"], "geo", "GSE14520-GPL571_series_matrix.txt.gz")
    )
    parts = liver.obs["title"].str.extract(r"LCS-(?P<individual>\d+)(?P<condition>[AB])").dropna()
    parts, rng = parts[parts.duplicated("individual", keep=False)], np.random.default_rng(0)
    for size, _ in product((2, 4, 9), range(draws)):
        chosen = rng.choice(parts["individual"].unique(), 2 * size, replace=False)
        obs = parts[parts["individual"].isin(chosen)]
        label = obs["individual"].isin(chosen[:size])
        yield f"liver, {size} a side", np.array(liver[obs.index].X), obs.assign(label=label)


def repeats(genes: int = 3000, draws: int = 15) -> Iterator[dict[str, object]]:
    """The share of null comparisons that list a gene; then power, with 5% of genes changed by 2 to 6 residual sd."""
    rng, count, rows = np.random.default_rng(0), genes // 20, []
    for study, values, obs in _repeated_designs(draws):
        values = values[:, rng.choice(values.shape[1], genes, replace=False)].astype(float)
        spread = pd.DataFrame(values).groupby(obs["condition"].to_numpy()).var().mean().to_numpy() ** 0.5
        planted = values.copy()
        planted[:, :count] += np.outer(obs["label"], rng.uniform(2, 6, count) * spread[:count])
        null, changed = AnnData(values, obs.copy()), AnnData(planted, obs.copy())
        with held_warnings():
            for adata in (null, changed):
                gn.tl.differential(adata, ["label", "condition"], groups="individual")
        for name, key in gn.get.comparisons(null).items():
            if name.startswith(("True vs False", "interaction")):
                row = {"study": study, "comparison": "interaction" if "interaction" in name else "between"}
                for test, column in (("differs", "qvalue"), ("factors", "qvalue_factors")):
                    row[f"null {test}"] = (null.varm[key][column] <= 0.1).any()
                    row[f"power {test}"] = (changed.varm[key][column][:count] <= 0.1).mean()
                rows.append(row)
    groups = pd.DataFrame(rows).groupby(["comparison", "study"])
    yield from groups.mean().assign(n=groups.size()).reset_index().to_dict("records")
