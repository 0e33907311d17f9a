"""Does choosing the list from the data cost anything? The chosen list against `differs`, without confounding.

Hidden factors are noise here: they are drawn apart from the label. DRAWS in the environment makes it shorter.
"""

import logging
import os
from itertools import product

import anndata as ad
import numpy as np
import pandas as pd

import genonorm as gn

DRAWS, GENES, CHANGED = int(os.environ.get("DRAWS", 40)), 2000, 100


def study(n_samples: int, n_factors: int, rng: np.random.Generator) -> ad.AnnData:
    """The first genes change, by as much as gives the standard test some power at this size."""
    is_case, spread = np.arange(n_samples) % 2 == 0, 0.4 * np.sqrt(8 / rng.chisquare(8, GENES))
    values = rng.normal(size=(n_samples, GENES))
    values += rng.normal(size=(n_samples, n_factors)) @ rng.normal(0, 0.5, (n_factors, GENES))
    values[is_case, :CHANGED] += (
        rng.choice([-1, 1], CHANGED) * rng.uniform(5, 11, CHANGED) / np.sqrt(n_samples)
    )
    obs = pd.DataFrame({"case": is_case}, [f"s{number}" for number in range(n_samples)])
    return ad.AnnData(rng.normal(8, 1.5, GENES) + spread * values, obs=obs)


def rates(listed: pd.Series) -> tuple[float, float]:
    true = (listed.index[listed].astype(int) < CHANGED).sum()
    return (listed.sum() - true) / max(listed.sum(), 1), true / CHANGED


def against_differs() -> pd.DataFrame:
    logging.getLogger("genonorm").setLevel(logging.ERROR)
    rows = []
    for n_samples, n_factors, draw in product((6, 12, 20, 50, 100), (0, 4), range(DRAWS)):
        adata = study(n_samples, n_factors, np.random.default_rng([n_samples, n_factors, draw]))
        gn.tl.differential(adata, "case")  # the last two steps only grade the list
        result = gn.Result(adata)
        genes = result.genes
        found = (*rates(genes["listed"]), *rates(genes["qvalue_differs"] <= 0.1))
        rows.append((n_samples, n_factors, result.list_name != "differs", *found))
    names = ["samples", "factors", "switched", "FDR", "power", "FDR of differs", "power of differs"]
    return pd.DataFrame(rows, columns=names).groupby(["samples", "factors"], as_index=False).mean()
