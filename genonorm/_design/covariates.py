"""Covariates as every gene test takes them: which samples have them, and which are codes of batches."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from .._support.columns import column_names
from .._support.errors import DesignError
from .._support.levels import level_names
from .._support.messages import examples, note
from ..models._selector.covariates import as_table
from .batches import MOST_CLASSES, holds_batch_codes

_MOST_MISSING = 0.25


def holds_numbers(values: pd.Series) -> bool:
    return pd.api.types.infer_dtype(values) in ("floating", "integer", "mixed-integer-float")


def are_few_whole_numbers(values: pd.Series) -> bool:
    """Three or more, each in two samples on average, as grades and codes are."""
    numbers = values.dropna().to_numpy(float) if holds_numbers(values) else np.empty(0)
    return (
        3 <= len(set(numbers)) <= min(MOST_CLASSES, len(numbers) / 2) and (numbers == numbers.round()).all()
    )


def with_batch_codes(table: pd.DataFrame, numeric: Collection[str] = ()) -> pd.DataFrame:
    """With each column of batch codes as categories, unless `numeric` names it."""
    coded = [name for name, values in table.items() if name not in numeric and holds_batch_codes(values)]
    for name in coded:
        cause = f"{name!r} is named like a batch, so its numbers are fitted as categories."
        note(cause, "If they are a quantity, pass {numeric:{column}}.", column=name)
    return table.astype(dict.fromkeys(coded, "category"))


def covariate_table(obs: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    return as_table(obs[column_names(obs, names)], len(obs))


def rows_with_covariates(obs: pd.DataFrame, names: Sequence[str], rows: np.ndarray) -> np.ndarray:
    """Without the few samples that lack a covariate."""
    complete = np.ones(len(rows), bool)
    for name, values in covariate_table(obs, names).iloc[rows].items():
        if not (missing := level_names(values) == "").any():
            continue
        lacking = examples(values.index[missing], 20)
        if missing.mean() > _MOST_MISSING:
            raise DesignError(
                f"The covariate {name!r} is missing for {missing.sum():,} of the {len(rows):,} samples: {lacking}.",
                "Fill those in, leave the samples out, or drop it from {covariates}.",
            )
        note(f"{missing.sum():,} sample(s) have no {name!r}, and are left out: {lacking}.")
        complete &= ~missing
    return rows[complete]


def read_covariates(
    obs: pd.DataFrame, names: Sequence[str], rows: np.ndarray | slice, numeric: Collection[str] = ()
) -> pd.DataFrame:
    """Of these samples. Categories that hold finer ones, as sites hold plates, are fitted by way of those."""
    table = with_batch_codes(covariate_table(obs, names).iloc[rows], numeric)
    for name, values in table.items():
        if name not in numeric and are_few_whole_numbers(values):
            note(
                f"The covariate {name!r} holds {values.nunique()} whole numbers, and is fitted as a straight line.",
                'If they are codes, convert it: adata.obs[{column!r}].astype("category").',
                run_remedy="If they are codes, pass {categorical:{column}}.",
                column=name,
            )
    categories = {name: level_names(values) for name, values in table.items() if not holds_numbers(values)}
    for name, coarse in categories.items():
        for other, fine in categories.items():
            if 1 < len(set(coarse)) < len(set(fine)) == len(set(zip(fine, coarse, strict=True))):
                note(f"Each value of {other!r} lies within one of {name!r}, so fitting it allows for both.")
                table = table.drop(columns=name)
                break
    return table
