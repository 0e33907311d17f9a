"""False discoveries, power and speed of combining cohorts.

GENONORM_DRAWS sets the draws in each cell (40). Each cohort has 50 real samples and 4,000 real genes, with a
simulated label and planted effects.
"""

import os
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn
from genonorm._numerics.pvalues import qvalues, two_sided
from genonorm._workflow.h5ad import write_h5ad
from genonorm._workflow.tables import write_table

from .hidden_factors import FDR, GENES, MATRICES, _matrix
from .measure import best_of, named_arrays, row

SAMPLES, DRAWS = 50, int(os.environ.get("GENONORM_DRAWS", 40))
# Parts of one matrix share its patterns gene by gene, so what the factors miss in one they miss in all.
SOURCES = ("five matrices", "one matrix")
CELLS = ((1.5, 0.05), (1.5, 0.0), (0.0, 0.05))  # the confounding, and the share of genes that change


@cache
def _scanb() -> np.ndarray:
    file = Path(os.environ["GENONORM_TEST_DATA"], "validation", "breast_gse96058_scanb.h5ad")
    return np.asarray(ad.read_h5ad(file).X, float)


@cache
def _named() -> ad.AnnData:
    gn.io.add_symbols(adata := named_arrays(2, GENES))
    return adata


def _parts(source: str, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    if source == "one matrix":
        values = _scanb()[:, rng.choice(_scanb().shape[1], GENES, replace=False)]
        yield from values[rng.choice(len(values), (count, SAMPLES), replace=False)]
        return
    matrices = [*map(_matrix, MATRICES), _scanb()]
    for at in rng.permutation(len(matrices))[:count]:
        values = matrices[at][rng.choice(len(matrices[at]), SAMPLES, replace=False)]
        yield values[:, rng.choice(np.flatnonzero(np.ptp(values, axis=0) > 0), GENES, replace=False)]


def cohorts(
    source: str, effects: np.ndarray, confounding: float, rng: np.random.Generator
) -> list[gn.Result]:
    """`effects` has a row for each cohort, in sd. Each label is tied to its own mix of its cohort's main axes."""
    results, genes = [], _named().var
    for values, effect in zip(_parts(source, len(effects), rng), effects, strict=True):
        centred, mix = values - values.mean(axis=0), rng.normal(size=3)
        axis = np.linalg.eigh(centred @ centred.T)[1][:, -3:] @ mix * np.sqrt(SAMPLES / (mix @ mix))
        liability = confounding * axis + rng.normal(size=SAMPLES)
        label = liability > np.median(liability)
        adata = ad.AnnData(
            values + np.outer(label, effect * values.std(axis=0)), obs={"label": label}, var=genes
        )
        adata.uns["gene_names"] = _named().uns["gene_names"]
        gn.tl.differential(adata, "label", groups="none")
        results.append(gn.Result(adata))
    return results


def _effects(share: float, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.tile(
        (np.arange(GENES) < share * GENES) * rng.normal(0, np.sqrt(64 / SAMPLES), GENES), (count, 1)
    )


def _lists(combined: gn.Combined) -> dict[str, np.ndarray]:
    genes = combined.genes.reindex(_named().var["symbol"].astype(str))
    effects, weights = genes.filter(like="effect_").to_numpy(), genes.filter(like="se_").to_numpy() ** -2
    fixed = (effects * weights).sum(axis=1) / np.sqrt(weights.sum(axis=1))
    q = {
        "fixed effects": qvalues(two_sided(fixed)),
        "random effects": qvalues(two_sided((genes["effect"] / genes["se"]).to_numpy())),
        "replicates": genes["qvalue"].to_numpy(),
        "beyond factors": genes["qvalue_factors"].to_numpy(),
    }
    return {name: values <= FDR for name, values in q.items()}


def _draw(source: str, confounding: float, share: float, rng: np.random.Generator) -> Iterator[dict]:
    true = (effects := _effects(share, 5, rng))[0] != 0
    results = cohorts(source, effects, confounding, rng)
    for count in (2, 3, 5):
        combined = gn.combine(results[:count])
        said = {"cohorts": count, "said_reversed": any("wrong way" in text for text in combined.warnings)}
        for test, listed in _lists(combined).items():
            fdr, power = (
                (listed & ~true).sum() / max(listed.sum(), 1),
                listed[true].mean() if share else np.nan,
            )
            yield said | {"test": test, "fdr": fdr, "power": power}


def calibration() -> Iterator[dict]:
    """Where nothing changed, the FDR is the share of runs that list."""
    for number, (source, (confounding, share)) in enumerate(product(SOURCES, CELLS)):
        generators = (np.random.default_rng([number, seed]) for seed in range(DRAWS))
        with warnings.catch_warnings(action="ignore"):
            draws = pd.DataFrame(
                each for rng in generators for each in _draw(source, confounding, share, rng)
            )
        for means in draws.groupby(["cohorts", "test"], sort=False, as_index=False).mean().to_dict("records"):
            yield {"source": source, "confounding": confounding, "changed": share} | means


def one_cohort_alone() -> Iterator[dict]:
    """Four cohorts share 5% of changed genes, and another 5% change by 3 sd in one cohort each."""
    alone = np.arange(GENES - GENES // 20, GENES)
    for confounding in (0.0, 1.5):
        shares = []
        for seed in range(DRAWS // 4):
            rng = np.random.default_rng(seed)
            effects = _effects(0.05, 4, rng)
            effects[alone % 4, alone] = rng.choice([-3, 3], len(alone))
            with warnings.catch_warnings(action="ignore"):
                lists = _lists(gn.combine(cohorts(SOURCES[0], effects, confounding, rng)))
            shares.append(
                {test: listed[alone].sum() / max(listed.sum(), 1) for test, listed in lists.items()}
            )
        yield {"confounding": confounding} | pd.DataFrame(shares).mean().to_dict()


def write_runs(folder: Path, count: int = 20, samples: int = 60) -> list[Path]:
    """Of 20,000 named genes, with their pathways."""
    whole, folders = (
        named_arrays(count * samples, 20_000, "float32"),
        [folder / f"run{n}" for n in range(count)],
    )
    for number, home in enumerate(folders):
        adata = whole[number::count].copy()
        gn.io.add_symbols(adata)
        gn.tl.differential(adata, groups="none")
        gn.tl.pathways(adata)
        home.mkdir()
        write_h5ad(adata, home / "result.h5ad")
        write_table(gn.Result(adata).genes, home / "genes.tsv")
    return folders


def speed() -> Iterator[dict]:
    """In CPU seconds, from twenty folders to the tables of genes and pathways. A ratio of 0.5 is the aim."""
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        folders = write_runs(Path(name))

        def combine() -> object:
            combined = gn.combine(folders)
            return combined.genes, combined.pathways

        ours = best_of(1, combine, time.process_time)[0]
        tracemalloc.start()
        combine()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        for peer, read in (
            ("pandas.read_table(genes.tsv)", lambda folder: pd.read_table(folder / "genes.tsv")),
            ("load_result(folder).genes", lambda folder: gn.load_result(folder).genes),
        ):
            start = time.process_time()
            for folder in folders:
                read(folder)
            yield row("20 cohorts of 20,000 genes", peer, ours, time.process_time() - start) | {
                "peak_MB": peak / 1e6
            }
