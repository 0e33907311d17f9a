"""The unpenalised part of the model: an intercept, numeric covariates and the levels of categorical ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._support.errors import DesignError
from ..._support.levels import level_names
from ..._support.messages import examples
from .._base import unmasked

_MOST_NUMBERED_CATEGORIES = 5  # as in the stages 0 to 4, beside 3a
_AS_KINSHIP = "as a kinship (kind='group' or 'rbf')"


def as_table(covariates: Any, n_samples: int) -> pd.DataFrame:
    if covariates is None:
        return pd.DataFrame(index=range(n_samples))
    if isinstance(covariates, pd.DataFrame | pd.Series):
        table = pd.DataFrame(covariates).rename(columns=str)
    else:
        table = pd.DataFrame(np.asarray(unmasked(covariates))).infer_objects().add_prefix("covariate ")
    if len(table) != n_samples:
        raise DesignError(f"covariates has {len(table):,} rows for {n_samples:,} samples.")
    if not table.columns.is_unique:
        raise DesignError(
            f"The covariates {examples(table.columns[table.columns.duplicated()])} are given twice."
        )
    spans = table.select_dtypes("timedelta")
    return table.assign(**{name: values.dt.total_seconds() for name, values in spans.items()})


def _is_numeric(values: pd.Series) -> bool:
    return pd.api.types.infer_dtype(values) in ("floating", "integer", "mixed-integer-float", "boolean")


@dataclass(frozen=True)
class Encoding:
    """One entry for each column of Z after the intercept."""

    names: np.ndarray  # the covariate
    levels: np.ndarray  # the level that the column marks, or "" for a number
    baselines: np.ndarray  # the level that has no column
    means: np.ndarray
    sds: np.ndarray

    @classmethod
    def learn(cls, table: pd.DataFrame) -> "Encoding":
        columns = []
        for name, values in table.items():
            _require_complete(str(name), values)
            if len(set(level_names(values))) < 2:
                raise DesignError(
                    f"The covariate {name!r} is constant, so collinear with the intercept. Drop it."
                )
            if _is_numeric(values):
                columns.append((name, "", "", values.astype(float).mean(), values.astype(float).std()))
            else:
                baseline, *others = _levels(str(name), values)
                columns += [(name, level, baseline, 0.0, 1.0) for level in others]
        fields = np.array(columns, dtype=object).reshape(-1, 5).T
        return cls(fields[0], fields[1], fields[2], fields[3].astype(float), fields[4].astype(float))

    def design(self, table: pd.DataFrame) -> np.ndarray:
        needed = pd.unique(self.names)
        if absent := [name for name in needed if name not in table.columns]:
            raise DesignError(
                f"The model was fitted with the covariates {examples(absent)}, which are missing here."
            )
        if not needed.size and table.columns.size:
            raise DesignError("The model was fitted without covariates, so it cannot use any.")
        columns = [np.ones((len(table), 1))]
        for name in needed:
            values, marked = table[name], self.names == name
            _require_complete(name, values)
            if self.levels[marked][0] == "":
                if not _is_numeric(values):
                    raise DesignError(f"The covariate {name!r} was numeric when fitted, and is not here.")
                columns.append((values.to_numpy(float)[:, None] - self.means[marked]) / self.sds[marked])
                continue
            levels = level_names(values)
            if unknown := sorted(set(levels) - {*self.levels[marked], *self.baselines[marked]}):
                raise DesignError(
                    f"The covariate {name!r} has the levels {examples(unknown)}, which no training sample has.",
                    "A kinship with kind='group' can predict for a new batch; a covariate cannot.",
                    run_remedy="A run with {batch} can predict for a new batch; a covariate cannot.",
                )
            columns.append(levels[:, None] == self.levels[marked])
        return np.hstack(columns, dtype=float)


def _levels(name: str, values: pd.Series) -> np.ndarray:
    """One stray word makes a column of ages text, and each age would then be fitted as a category."""
    levels = np.unique(level_names(values))
    as_numbers = pd.to_numeric([level.replace(",", ".") for level in levels], errors="coerce")
    words = levels[np.isnan(as_numbers)]
    if words.size and len(levels) - len(words) > max(_MOST_NUMBERED_CATEGORIES, 2 * len(words)):
        raise DesignError(
            f"The covariate {name!r} holds {examples(words)} among numbers.",
            f"Correct those cells; or, if its values are categories, model it {_AS_KINSHIP}.",
            run_remedy="Correct those cells; or, if its values are categories, pass {batch:{column}}.",
            column=name,
        )
    # A reader makes categories out of text only, so numbers are categories because the user said so.
    declared = isinstance(values.dtype, pd.CategoricalDtype) and _is_numeric(values.cat.categories)
    if (
        not words.size
        and len(levels) > (len(values) / 2 if declared else 0)
        and len(levels) > max(10, len(values) / 5)
    ):
        raise DesignError(
            f"The covariate {name!r} holds {len(levels)} different numbers as text or categories.",
            f"Make it numeric; or, if its values are categories, model it {_AS_KINSHIP}.",
            run_remedy="Make it numeric; or, if its values are categories, pass {batch:{column}}.",
            column=name,
        )
    return levels


def _require_complete(name: str, values: pd.Series) -> None:
    if _is_numeric(values):
        bad = ~np.isfinite(values.astype("Float64").to_numpy(float, na_value=np.nan))
    else:
        bad = level_names(values) == ""
    if bad.any():
        raise DesignError(
            f"The covariate {name!r} is missing or infinite for {bad.sum():,} sample(s): "
            f"{examples(values.index[bad])}. Fill those in, or leave the samples out."
        )
