"""The test of gene sets beside limma's camera and fry, and gseapy's preranked test, on the same draws.

Hallmark and Reactome, at an FDR of 0.1 within each. Each matrix keeps 5,000 random genes. $GENONORM_DRAWS, by
default "40 10 1", gives the draws for each matrix and cell: ours, and how many of those go to R and to gseapy.
"""

import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import false_discovery_control

import genonorm as gn
from genonorm._store.gene_names import gene_names
from genonorm._store.results.pathways import read_pathways

from .measure import arrays, best_of, rscript

FDR, GENES, PERMUTATIONS = 0.1, 5000, 200
OURS, IN_R, IN_GSEAPY = map(int, os.environ.get("GENONORM_DRAWS", "40 10 1").split())
MATRICES = (
    "leukemia",
    "cohorts/berry_rnaseq_101",
    "cohorts/berry_array_119",
    "validation/breast_gse96058_scanb",
)
R_PEERS = ("camera", "camera, estimated", "fry")
_PEERS = """
suppressMessages({library(limma); library(edgeR)}); folder <- commandArgs(TRUE)[1]
for (file in list.files(folder, "rows$", full.names = TRUE)) {
  stem <- sub("rows$", "", file); rows <- read.delim(file); sets <- readLines(paste0(stem, "sets"))
  sets <- lapply(strsplit(sets, " "), as.integer); names(sets) <- seq_along(sets)
  y <- matrix(readBin(paste0(stem, "values"), "double", 1e8), ncol = nrow(rows))
  design <- if (any(rows$pair > 0)) model.matrix(~ factor(pair) + label, rows) else model.matrix(~ label, rows)
  if (rows$counts[1]) y <- voom(calcNormFactors(DGEList(y)), design)
  p <- cbind(camera(y, sets, design, sort = FALSE)$PValue,
             camera(y, sets, design, inter.gene.cor = NA, sort = FALSE)$PValue,
             fry(y, sets, design, sort = "none")$PValue)
  writeBin(as.vector(p), paste0(stem, "p"))
}
cat(0)
"""


def _read(name: str) -> ad.AnnData:
    if name == "leukemia":
        return gn.datasets.leukemia()
    return ad.read_h5ad(Path(os.environ["GENONORM_TEST_DATA"], f"{name}.h5ad"))


@cache
def _matrix(name: str, counts: bool = False) -> ad.AnnData:
    adata = _read(name)
    names = gene_names(adata)
    values, symbols = np.asarray(adata.X, float), np.array(names.species.to_human(names.current), object)
    usable = (symbols != "") & (values.std(axis=0) > 0) & ~pd.Index(symbols).duplicated()
    if values.max() > 100:
        usable &= np.median(values, axis=0) >= 10
        values = values if counts else np.log2((values + 0.5) / values.sum(axis=1, keepdims=True) * 1e6)
    genes = np.random.default_rng(0).permutation(np.flatnonzero(usable))[:GENES]
    return ad.AnnData(values[:, genes], var=pd.DataFrame(index=symbols[genes]))


@dataclass
class Tested:
    """Our table, in the order of `members`, and what a peer needs for the same study."""

    table: pd.DataFrame
    members: sparse.csr_array
    values: np.ndarray
    obs: pd.DataFrame
    t: np.ndarray
    symbols: np.ndarray
    order: pd.Index


def _tested(adata: ad.AnnData, label: np.ndarray, pair: np.ndarray | int = 0, counts: bool = False) -> Tested:
    adata.obs = pd.DataFrame({"label": 1 * label, "pair": pair, "counts": 1 * counts}, adata.obs_names)
    with warnings.catch_warnings(action="ignore"):
        if counts:
            gn.pp.filter_counts(adata, "label")
            gn.pp.log_cpm(adata)
        options = {"paired": "pair" if np.any(pair) else None, "layer": "log_cpm" if counts else None}
        gn.tl.differential(adata, "label", groups="none", **options)
        gn.tl.pathways(adata)
    found = read_pathways(adata, "pathways", checked=True)
    t, values = adata.varm["differential"]["t"].to_numpy()[found.genes], adata.X[:, found.genes]
    return Tested(
        found.stored, found.members, values, adata.obs, t, found.record["symbols"], found.table(FDR).index
    )


def _qvalues(studies: list[Tested], in_r: int, in_gseapy: int) -> list[pd.DataFrame]:
    """For each study, sets by methods. The peers get the first few."""
    ours = {"qvalue": "genonorm", "qvalue_differs": "as it differs", "qvalue_factors": "beyond factors"}
    found = [study.table[list(ours)].rename(columns=ours) for study in studies]
    with tempfile.TemporaryDirectory() as name:
        for number, study in enumerate(studies[:in_r]):
            study.obs.to_csv(Path(name, f"{number}.rows"), sep="\t", index=False)
            np.ascontiguousarray(study.values, float).tofile(Path(name, f"{number}.values"))
            Path(name, f"{number}.sets").write_text(
                "".join(" ".join(map(str, s + 1)) + "\n" for s in _sets(study.members))
            )
        if in_r:
            rscript(_PEERS, Path(name))
        for number, study in enumerate(studies[:in_r]):
            p = pd.DataFrame(
                np.fromfile(Path(name, f"{number}.p")).reshape(3, -1).T, study.table.index, R_PEERS
            )
            found[number] = found[number].join(
                p.groupby(study.table["collection"]).transform(false_discovery_control)
            )
    for study, table in zip(studies[:in_gseapy], found, strict=False):
        sets = pd.Series([study.symbols[genes].tolist() for genes in _sets(study.members)], study.table.index)
        ranking = pd.Series(study.t, study.symbols)
        table["gseapy"] = pd.concat(
            _prerank(ranking, own.to_dict(), PERMUTATIONS)
            for _, own in sets.groupby(study.table["collection"])
        )
    return found


def _sets(members: sparse.csr_array) -> list[np.ndarray]:
    return np.split(members.indices, members.indptr[1:-1])


def _prerank(ranking: pd.Series, sets: dict, permutations: int) -> pd.Series:
    import gseapy

    options = {"permutation_num": permutations, "min_size": 10, "threads": 1, "seed": 0, "outdir": None}
    result = gseapy.prerank(ranking.sort_values(ascending=False), sets, **options).res2d
    return result.set_index("Term")["FDR q-val"].astype(float)


def _draw(matrix: ad.AnnData, n: int, rng: np.random.Generator) -> ad.AnnData:
    return ad.AnnData(matrix.X[rng.choice(matrix.n_obs, n, replace=False)], var=matrix.var)


def _null_study(name: str, kind: str, n: int, rng: np.random.Generator) -> Tested:
    adata = _draw(_matrix(name, kind == "counts"), n, rng)
    label = np.arange(n) < (3 if kind == "3 against 60" else n // 2)
    if kind == "confounded":
        standardized = (adata.X - adata.X.mean(axis=0)) / np.maximum(adata.X.std(axis=0), 1e-9)
        mix = np.linalg.eigh(standardized @ standardized.T)[1][:, -3:] @ rng.normal(size=3)
        liability = 1.5 * mix / mix.std() + rng.normal(size=n)
        label = liability > np.median(liability)
    return _tested(adata, label, np.arange(n) % (n // 2) if kind == "pairs" else 0, kind == "counts")


def null() -> Iterator[dict]:
    """The share of runs that list any set, averaged over the two collections."""
    cells = [("random", 6), ("random", 20), ("random", 80), ("pairs", 12), ("counts", 6), ("counts", 20)]
    for kind, n in (*cells, ("3 against 60", 63), ("confounded", 80)):
        rng, runs = np.random.default_rng(n), []
        for name in (MATRICES[1], "validation/tb_gse101705") if kind == "counts" else MATRICES:
            studies = [_null_study(name, kind, n, rng) for _ in range(OURS)]
            for study, q in zip(studies, _qvalues(studies, IN_R, IN_GSEAPY), strict=True):
                runs.append(
                    (q <= FDR).groupby(study.table["collection"]).any().astype(float).assign(matrix=name)
                )
        runs = pd.concat(runs)
        detail = {
            "ours in Hallmark": runs.loc["hallmark", "genonorm"].mean(),
            "ours, worst matrix": runs.groupby("matrix")["genonorm"].mean().max(),
            "ours on R's draws": runs.dropna(thresh=5)["genonorm"].mean(),
        }
        yield {"label": kind, "samples": n} | runs.mean(numeric_only=True).to_dict() | detail


def planted() -> Iterator[dict]:
    """Half the genes of 3 Hallmark and 7 Reactome sets move by 5 sd / sqrt(n), and 5% of all by N(0, 36 / n) sd.

    A listed set is false if under 15% of its genes are in a planted one.
    """
    for n in (6, 20, 80):
        rng, rows = np.random.default_rng(n), []
        for name in MATRICES:
            matrix, label = _matrix(name), np.arange(n) < n // 2
            known = _tested(_draw(matrix, n, rng), label)
            sets = {
                key: known.symbols[genes]
                for key, genes in zip(known.table.index, _sets(known.members), strict=True)
            }
            pools = [
                known.table.query(text).index
                for text in ("collection == 'hallmark'", "collection == 'reactome' and 20 <= size <= 100")
            ]
            studies, truths = [], []
            for _ in range(max(IN_R, 1)):
                chosen = [*rng.choice(pools[0], 3, replace=False), *rng.choice(pools[1], 7, replace=False)]
                effects = np.where(rng.random(matrix.n_vars) < 0.05, rng.normal(0, 6, matrix.n_vars), 0)
                for key in chosen:
                    effects[matrix.var_names.isin(sets[key]) & (rng.random(matrix.n_vars) < 0.5)] = (
                        rng.choice([-5, 5])
                    )
                adata = _draw(matrix, n, rng)
                adata.X += np.outer(label, effects * matrix.X.std(axis=0) / np.sqrt(n))
                studies.append(study := _tested(adata, label))
                inside = pd.Index(study.symbols).isin(np.concatenate([sets[key] for key in chosen]))
                truths.append((chosen, study.members @ inside / study.table["size"] < 0.15))
            for q, (chosen, is_false) in zip(_qvalues(studies, IN_R, IN_GSEAPY), truths, strict=True):
                listed = q <= FDR
                false_share = listed[is_false].sum() / listed.sum().clip(lower=1)
                rows.append(
                    pd.DataFrame(
                        {"FDR": false_share, "power": listed.reindex(chosen, fill_value=False).mean()}
                    ).T
                )
        for measure, means in pd.concat(rows).groupby(level=0).mean().iterrows():
            yield {"samples": n, "measure": measure} | means.to_dict()


def _known_studies() -> Iterator[tuple[str, Tested, str]]:
    for name in (
        "hypoxia_fibroblast",
        "tcell_activation_24h",
        "influenza_69h",
        "renal_cancer_gse781",
        "p53_nci60",
    ):
        adata = _read(f"pathways/{name}")
        about, obs = dict(adata.uns), adata.obs
        adata.X = np.log2(np.maximum(adata.X, 1)) if about["values"] == "intensity" else adata.X
        pair = pd.factorize(obs[about["block"]])[0] if about["block"] else 0
        yield (
            name,
            _tested(adata, obs["label"] == about["case"], pair, about["values"] == "counts"),
            about["expected"],
        )
    adata = _read(MATRICES[1])
    yield (
        "berry_rnaseq_101",
        _tested(adata, adata.obs["tb"] == 1, counts=True),
        "INTERFERON_ALPHA_RESPONSE+ INTERFERON_GAMMA_RESPONSE+",
    )
    adata = _read(MATRICES[3])
    status = pd.to_numeric(adata.obs["er_status"], errors="coerce").dropna()
    yield (
        "scanb, ER",
        _tested(adata[status.index].copy(), status == 1),
        "ESTROGEN_RESPONSE_EARLY+ ESTROGEN_RESPONSE_LATE+",
    )


def known() -> Iterator[dict]:
    """Each expected set's rank and q-values, with all genes."""
    names, studies, expectations = zip(*_known_studies(), strict=True)
    results = _qvalues(list(studies), len(studies) * bool(IN_R), len(studies) * bool(IN_GSEAPY))
    for name, study, expected, q in zip(names, studies, expectations, results, strict=True):
        table = study.table.loc[study.order]
        for key, sign in ((f"HALLMARK_{word[:-1]}", word[-1]) for word in expected.split()):
            yield {
                "study": name,
                "set": table.at[key, "name"],
                "direction right": (table.at[key, "score"] > 0) == (sign == "+"),
                "rank": table.index.get_loc(key) + 1,
                "in Hallmark": table.query("collection == 'hallmark'").index.get_loc(key) + 1,
            } | q.loc[key].to_dict()


def speed() -> Iterator[dict]:
    """2,000 sets on 100 x 20,000, warm. Ours has both tests, and starts from the gene test, as gseapy does."""
    adata, rng = arrays(100, 20_000), np.random.default_rng(0)
    adata.var_names = [f"gene{at}" for at in range(adata.n_vars)]
    places = [rng.choice(20_000, size, replace=False) for size in np.geomspace(10, 300, 2000).astype(int)]
    sets = {f"set{at}": adata.var_names[genes].tolist() for at, genes in enumerate(places)}
    gene_test = best_of(2, lambda: gn.tl.differential(adata))[0]
    ours = best_of(3, lambda: gn.tl.pathways(adata, sets=sets))[0]
    with tempfile.TemporaryDirectory() as name:
        adata.X.tofile(Path(name, "values"))
        Path(name, "label").write_text(" ".join(map(str, 1 * adata.obs["label"])) + "\n")
        Path(name, "sets").write_text("".join(" ".join(genes) + "\n" for genes in sets.values()))
        cameras = rscript(
            """library(limma); setwd(commandArgs(TRUE)[1]); design <- cbind(1, scan("label", quiet = TRUE))
            y <- matrix(readBin("values", "double", 2e6), ncol = 100, dimnames = list(paste0("gene", 0:19999)))
            sets <- strsplit(readLines("sets"), " "); names(sets) <- seq_along(sets)
            best <- function(job) min(replicate(3, system.time(job())[["elapsed"]]))
            index <- ids2indices(sets, rownames(y))
            cat(best(function() camera(y, ids2indices(sets, rownames(y)), design)),
                best(function() camera(y, index, design)),
                best(function() camera(y, index, design, inter.gene.cor = NA)))""",
            Path(name),
        )
    peers = dict(
        zip(
            ("camera, from names", "camera, from indices", "camera, estimated, from indices"),
            cameras,
            strict=True,
        )
    )
    if IN_GSEAPY:
        start = time.perf_counter()
        _prerank(adata.varm["differential"]["t"], sets, 1000)
        peers["gseapy, 1,000 permutations"] = time.perf_counter() - start
    for peer, seconds in peers.items():
        yield {
            "peer": peer,
            "seconds": seconds,
            "ours": ours,
            "ratio": seconds / ours,
            "our gene test": gene_test,
        }
