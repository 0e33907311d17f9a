"""What `tl.sample_qc` flags in real cohorts, as they are and with faults planted in them."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn

from .measure import arrays, best_of, rscript

COUNTS = ("berry_rnaseq_101", "pasilla", "sex_gtex_brain", "sex_lcl_three_studies", "tb_gse101705")
LINEAR = ("GSE2034_top1000", "golub_leukemia", "singh_prostate", "GSE20437", "GDS507")
DRAWS = 3


def cohorts() -> Iterator[tuple[str, ad.AnnData]]:
    """Every expression study in $GENONORM_TEST_DATA, as it was deposited."""
    yield "leukemia", gn.datasets.leukemia()
    if not (folder := os.environ.get("GENONORM_TEST_DATA")):
        raise SystemExit("Set GENONORM_TEST_DATA to the folder that holds the cohorts.")
    for path in sorted(Path(folder).glob("*/*.h5ad")):
        if "cifar" not in path.name:
            yield path.stem, ad.read_h5ad(path)
    counts = pd.read_csv(Path(folder, "cohorts", "pasilla_gene_counts.tsv"), sep="\t", index_col=0)
    yield "pasilla", ad.AnnData(counts.T.astype(float))
    for name in ("GSE20437", "GSE42872", "GSE14520-GPL571"):
        yield name, gn.io.read_geo(Path(folder, "geo", f"{name}_series_matrix.txt.gz"))
    yield "GDS507", gn.io.read_geo(Path(folder, "geo", "GDS507.soft.gz"))


def checked(name: str, adata: ad.AnnData) -> ad.AnnData:
    """A copy after the check, on the layer that a run would give it. An empty library has no log CPM."""
    adata, layer = adata.copy(), None
    with warnings.catch_warnings(action="ignore"):
        if name in COUNTS and adata.X.sum(axis=1).all():
            gn.pp.filter_counts(adata)
            gn.pp.log_cpm(adata)
            layer = "log_cpm"
        elif name in LINEAR:
            gn.pp.log2(adata)
            layer = "log2"
        gn.tl.sample_qc(adata, layer=layer)
    return adata


def untouched() -> Iterator[dict]:
    for name, adata in cohorts():
        after = checked(name, adata)
        reasons = after.obs.loc[after.obs["qc_flag"], "qc_reason"].astype(str)
        yield {
            "cohort": name,
            "samples": adata.n_obs,
            "flagged": len(reasons),
            "share": len(reasons) / adata.n_obs,
            "sex checked": "sex" in after.uns["sample_qc"],
            "tied": ", ".join(after.uns["sample_qc"]["tied"]),
            "which": ", ".join(f"{sample} ({reason.split(':')[0]})" for sample, reason in reasons.items()),
        }


def planted() -> Iterator[dict]:
    """Of `DRAWS` faults of each kind, one at a time in a random sample, how many are named with that reason."""
    for name, adata in cohorts():
        rng, before = np.random.default_rng(0), checked(name, adata)
        clean, sex = np.flatnonzero(~before.obs["qc_flag"]), before.uns["sample_qc"].get("sex")
        row, others = {"cohort": name}, 0
        for fault, (reason, plant) in _faults(name, sex, rng).items():
            row[fault] = 0
            for _ in range(DRAWS):
                pool = clean[adata.obs[sex].iloc[clean].notna()] if fault == "sex" else clean
                spoiled, pair = adata.copy(), rng.choice(pool, 2, replace=False)
                plant(spoiled, *pair)
                obs = checked(name, spoiled).obs
                row[fault] += any(
                    reason in text for text in obs["qc_reason"].iloc[pair[: 1 + (fault == "copy")]]
                )
                others += int(obs["qc_flag"].iloc[np.setdiff1d(clean, pair)].sum())
        yield row | {"of": DRAWS, "others flagged": others}


def _faults(name: str, sex: str | None, rng: np.random.Generator) -> dict[str, tuple[str, Callable]]:
    def row(values: Callable) -> Callable:
        return lambda adata, sample, other: adata.X.__setitem__(
            sample, values(adata.X[sample], adata.X[other])
        )

    def swap_sex(adata: ad.AnnData, sample: int, _: int) -> None:
        values = adata.obs[sex].dropna()
        adata.obs.loc[adata.obs_names[sample], sex] = values[values != adata.obs[sex].iloc[sample]].iloc[0]

    faults = {
        "shuffled": ("scrambled", row(lambda own, _: rng.permutation(own))),
        "zero": ("failed", row(lambda *_: 0)),
        "copy": ("duplicate", row(lambda _, other: other)),
    }
    if name in COUNTS:
        faults["5% of reads"] = "shallow", row(lambda own, _: rng.binomial(own.astype(int), 0.05))
    return faults | ({"sex": ("wrong sex", swap_sex)} if sex else {})


def small_studies() -> Iterator[dict]:
    """Samples that pass in their cohort, drawn in small studies: how many are then flagged, and how many faults."""
    rng = np.random.default_rng(0)
    passed = [
        (name, adata[~checked(name, adata).obs["qc_flag"]]) for name, adata in cohorts() if adata.n_obs > 20
    ]
    for size in (4, 6, 10):
        flagged, named = [], []
        for name, adata in passed * 3:
            study = adata[rng.choice(adata.n_obs, size, replace=False)].copy()
            flagged += list(checked(name, study).obs["qc_flag"])
            study.X[0] = rng.permutation(study.X[0])
            named.append("scrambled" in checked(name, study).obs["qc_reason"].iloc[0])
        yield {
            "samples": size,
            "studies": len(named),
            "flagged": np.mean(flagged),
            "shuffled named": np.mean(named),
        }


def speed() -> Iterator[dict]:
    """Beside the least that one would do in R: the samples' correlations, and their relative log expression."""
    for n, p in ((100, 12_625), (286, 22_283)):
        adata = arrays(n, p, "float32")
        with warnings.catch_warnings(action="ignore"):
            ours = best_of(3, lambda adata=adata: gn.tl.sample_qc(adata))[0]
        with tempfile.TemporaryDirectory() as folder:
            adata.X.astype(np.float64).tofile(Path(folder, "x"))
            (theirs,) = rscript(
                f"""x <- matrix(readBin(file.path(commandArgs(TRUE), "x"), "double", {n * p}), {p})
                library(matrixStats)
                cat(system.time({{cor(x); colQuantiles(x - rowMedians(x))}})[["elapsed"]], "\\n")""",
                Path(folder),
            )
        yield {"samples": n, "genes": p, "genonorm s": ours, "R s": theirs, "ratio": theirs / ours}
