"""Do the default settings invent genes? Whole runs on real matrices, with labels that mean nothing.

It uses only `genonorm.run`, so an earlier release can be measured by putting that on PYTHONPATH and running
this file. DRAWS, GENES and CASES in the environment make it shorter.
"""

import inspect
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn

DRAWS, GENES = int(os.environ.get("DRAWS", 40)), int(os.environ.get("GENES", 2000))
QUICK = {"tests_only": True} | (
    {"pathways": None} if "pathways" in inspect.signature(gn.run).parameters else {}
)
MATRICES = {
    "leukaemia": None,
    "prostate": "cohorts/singh_prostate",
    "blood counts": "cohorts/berry_rnaseq_101",
    "breast RNA-seq": "validation/breast_gse96058_scanb",
}

# The log2 values, the columns of obs with the label as "case", and the options of the run.
Draw = tuple[np.ndarray, dict[str, np.ndarray], dict[str, str]]
Rng = np.random.Generator


def _read(path: str) -> ad.AnnData:
    if not (folder := os.environ.get("GENONORM_TEST_DATA")):
        raise SystemExit(f"Set GENONORM_TEST_DATA to the folder that holds {path}.h5ad.")
    return ad.read_h5ad(Path(folder, f"{path}.h5ad"))


def _log_values(name: str) -> np.ndarray:
    path = MATRICES[name]
    values = np.asarray((gn.datasets.leukemia() if path is None else _read(path)).X, float)
    if name == "blood counts":
        return np.log2(values[:, np.median(values, axis=0) >= 10] + 0.5)
    return np.log2(np.maximum(values, 1)) if name == "prostate" else values


def _halves(n: int) -> np.ndarray:
    return np.arange(n) % 2 == 0


def _measured(values: np.ndarray, times: int, rng: Rng) -> np.ndarray:
    """With technical noise of 0.15 in log2."""
    repeated = np.repeat(values, times, axis=0)
    return repeated + rng.normal(0, 0.15, repeated.shape)


def _plain(values: np.ndarray, rng: Rng) -> Draw:
    return values[:20], {"case": _halves(20)}, {}


def _unnamed(values: np.ndarray, rng: Rng) -> Draw:
    return _measured(values[:12], 3, rng), {"case": np.repeat(_halves(12), 3)}, {}


def _undeclared(values: np.ndarray, rng: Rng) -> Draw:
    measured, obs, _ = _unnamed(values, rng)
    return measured, obs | {"patient": np.repeat([f"P{number}" for number in range(12)], 3)}, {}


def _declared(values: np.ndarray, rng: Rng) -> Draw:
    return *_undeclared(values, rng)[:2], {"groups": "patient"}


def _lanes(values: np.ndarray, rng: Rng) -> Draw:
    """Four draws of reads from each of eight libraries, with 200 reads for a typical gene."""
    means = 200 * 2 ** np.minimum(values[:8] - np.median(values), 12)
    names = [f"M{mouse}_L00{lane}" for mouse in range(8) for lane in range(1, 5)]
    return (
        rng.poisson(np.repeat(means, 4, axis=0)),
        {"case": np.repeat(_halves(8), 4), "name": np.array(names)},
        {},
    )


def _pairs(values: np.ndarray, rng: Rng) -> Draw:
    obs = {"case": np.repeat(_halves(16), 2), "patient": np.repeat([f"P{number}" for number in range(8)], 4)}
    return _measured(values[:16], 2, rng), obs, {"paired": "patient"}


def _lopsided(values: np.ndarray, rng: Rng) -> Draw:
    return values[:63], {"case": np.arange(63) < 3}, {}


def _noisy(values: np.ndarray, rng: Rng) -> Draw:
    """Ten against fifty, and the ten have twice the standard deviation."""
    case, noise = np.arange(60) < 10, rng.normal(size=values[:60].shape) * np.sqrt(3) * values.std(axis=0)
    return values[:60] + case[:, None] * noise, {"case": case}, {}


def _brighter(values: np.ndarray, rng: Rng) -> Draw:
    return values[:40] + np.log2(1.09) * _halves(40)[:, None], {"case": _halves(40)}, {}


def _batch(values: np.ndarray, rng: Rng) -> Draw:
    """The codes 1, 2 and 3 are in the sheet, and the user names none."""
    case = _halves(40)
    codes = np.where(case, rng.choice(3, 40, p=[0.1, 0.8, 0.1]), rng.choice(3, 40, p=[0.4, 0.2, 0.4]))
    return (
        values[:40] + rng.normal(0, 0.6, (3, values.shape[1]))[codes],
        {"case": case, "batch": codes + 1},
        {},
    )


CASES: dict[str, Callable[[np.ndarray, Rng], Draw]] = {
    "plain": _plain,
    "replicates, declared": _declared,
    "replicates, in a column": _undeclared,
    "replicates, unrecorded": _unnamed,
    "lanes": _lanes,
    "pairs with replicates": _pairs,
    "3 against 60": _lopsided,
    "noisy small class": _noisy,
    "brighter class": _brighter,
    "coded batch": _batch,
}


def _listed(values: np.ndarray, case: str, *, as_counts: bool, seed: int) -> list[int]:
    """How many genes each of the first two steps lists."""
    rng = np.random.default_rng([seed, list(CASES).index(case)])
    values = values[rng.permutation(len(values))[:63]][:, rng.permutation(values.shape[1])[:GENES]]
    values, columns, options = CASES[case](values, rng)
    if as_counts and values.dtype.kind == "f":
        values = np.rint(2**values - 0.5).clip(0)
    obs = pd.DataFrame(columns, index=columns.pop("name", [f"s{row}" for row in range(len(values))]))
    with warnings.catch_warnings(action="ignore"):
        genes = gn.run(ad.AnnData(values, obs=obs), "case", **QUICK, **options).genes
    return [int((genes[column] <= 0.1).sum()) for column in ("qvalue_differs", "qvalue_factors")]


def null_runs() -> Iterator[dict[str, object]]:
    """The share of runs that list any gene at an FDR of 0.1, and the most genes that one lists."""
    logging.getLogger("genonorm").setLevel(logging.ERROR)
    for name in MATRICES:
        values = _log_values(name)
        for case in os.environ["CASES"].split(";") if "CASES" in os.environ else CASES:
            counts = np.array(
                [_listed(values, case, as_counts="counts" in name, seed=seed) for seed in range(DRAWS)]
            )
            differs, beyond = (counts > 0).mean(axis=0)
            yield {
                "matrix": name,
                "case": case,
                "differs": differs,
                "beyond_factors": beyond,
                "most": counts.max(),
            }


if __name__ == "__main__":
    for row in null_runs():
        print(*row.values(), sep="\t", flush=True)
