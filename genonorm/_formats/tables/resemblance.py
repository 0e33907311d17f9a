"""Telling by its name and its values whether what no shape explains is like the samples, or like the genes."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._support.messages import examples, warn
from .shapes import Kind, outline
from .table import Table

_GENES_JUDGED, _SAMPLES_JUDGED = 1000, 50
_WORD = re.compile(r"\D*[a-z]{2}\D*")
_FEWEST_GENES, _FEWEST_SAMPLES = 20, 4
# The rank correlations with the typical column. Samples of one study agree on which genes are high.
_ALIKE, _UNRELATED = 0.7, 0.45
# What rounding leaves of a computed column, as a share of the spread between columns. Replicates leave more.
_ROUNDING = 0.01
_MOST_COLUMNS = 200


def judge_columns(table: Table, source: object) -> None:
    """A column that the sheet lacks stays only if it is like the samples. Without a sheet, an odd one is named."""
    named = [column.name for column in table.columns if column.in_sheet]
    if len(named) == len(table.columns):
        return
    is_odd = _unlike_in_values(table.values)
    usual = list(compress(table.column_names, ~is_odd))
    # A failed array is odd in its values only.
    odd = [column for column in compress(table.columns, is_odd) if not _one_of_a_series(column.name, usual)]
    made = list(compress(table.columns, made_from_others(table.values)))
    if len(named) > 1:
        outlines = set(map(outline, named))
        absent = {column for column in table.columns if not column.in_sheet}
        unlike = [
            c for c in absent if outline(c.name) not in outlines and not get_close_matches(c.name, named, 1)
        ]
        table.set_aside(absent & {*unlike, *odd, *made}, Kind.NOT_IN_SHEET)
        return
    remedy = "If they are not samples, name those that are with {sample_columns} or in a sample sheet."
    for columns, reason in (
        (odd, "their names and values are unlike the others'"),
        (made, "they are means or multiples of other columns"),
    ):
        if names := [column.name for column in columns]:
            warn(f"In {source}, the columns {examples(names, 8)} are read as samples, but {reason}.", remedy)


def _unlike_in_values(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each column of genes x columns, whether the others agree with each other and it does not."""
    if len(values) < _FEWEST_GENES or values.shape[1] < _FEWEST_SAMPLES:
        return np.zeros(values.shape[1], bool)
    some = pd.DataFrame(values[:: len(values) // _GENES_JUDGED + 1])
    ranks = (some.rank(pct=True) - 0.5).fillna(0).to_numpy()
    ranks = ranks - ranks.mean(axis=0)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-12)
    typical = ranks.sum(axis=1)
    # Each column is compared with the sum of the others.
    shared = typical @ ranks
    correlations = (shared - 1) / np.sqrt(np.maximum(typical @ typical - 2 * shared + 1, 1e-12))
    within_unit = ((some.min() >= 0) & (some.max() <= 1) & (some.max() > 0)).to_numpy()
    probabilities = within_unit & (np.quantile(some.max().fillna(0).clip(0, 10), 0.75) > 5)
    return probabilities | ((correlations < _UNRELATED) & (np.quantile(correlations, 0.6) > _ALIKE))


def made_from_others(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each column of genes x columns, whether it is a mean of others or a multiple of an earlier one."""
    count = values.shape[1]
    made = np.zeros(count, bool)
    if not _FEWEST_SAMPLES <= count <= _MOST_COLUMNS:
        return made
    sizes = np.abs(values).mean(axis=1)
    usable = np.flatnonzero(sizes > 0)
    high = usable[np.argsort(-sizes[usable])[: min(len(usable) // 2, _GENES_JUDGED)]]  # the least rounded
    if len(high) < _FEWEST_GENES + count:
        return made
    some = values[high] / sizes[high, None]
    some /= np.maximum(np.abs(some).mean(axis=0), 1e-12)
    tolerance = _ROUNDING**2 * some.var(axis=1).mean()
    products = some.T @ some / (len(high) - count)
    if tolerance < 1e-12 or np.sum(np.linalg.eigvalsh(products) > 100 * tolerance) < max(3, count / 3):
        return made
    while True:
        left = np.flatnonzero(~made)
        inverse = np.linalg.inv(products[np.ix_(left, left)] + tolerance / 100 * np.eye(len(left)))
        # Row i holds the regression of column i on the others. A mean gives none of them a negative weight.
        weights = np.eye(len(left)) - inverse / np.diag(inverse)[:, None]
        exact = np.flatnonzero((1 / np.diag(inverse) < tolerance) & (weights.min(axis=1) > -0.05))
        if not exact.size:
            return made
        made[left[exact[-1]]] = True


def like_a_label(values: NDArray[np.float64], names: Sequence[str]) -> list[str]:
    """The one row of genes x samples, if there is one, that has a word for a name and two codes for values."""
    if len(values) < _FEWEST_GENES or values.shape[1] < 2 * _FEWEST_SAMPLES:
        return []
    few = np.flatnonzero(np.isin(values[:, :_SAMPLES_JUDGED], (-1, 0, 1, 2)).all(axis=1))
    coded = [int(row) for row in few if len(np.unique(values[row])) > 1] if len(few) < 100 else []
    is_label = len(coded) == 1 and len(np.unique(values[coded[0]])) == 2 and _WORD.fullmatch(names[coded[0]])
    return [names[coded[0]]] if is_label else []


def _one_of_a_series(name: str, samples: Sequence[str]) -> bool:
    """Whether a name is numbered as the samples are, as K07 is and V9 is not."""
    alike = [sample for sample in samples if outline(sample) == outline(name)]
    return "0" in outline(name) and bool(get_close_matches(name, alike, 1, cutoff=0.5))
