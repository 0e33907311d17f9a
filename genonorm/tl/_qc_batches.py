"""Warning when the classes were processed apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.batches import MOST_CLASSES, Batch, as_matrix, indicators, recorded_batches, share_compared
from .._numerics.quality.ties import tie
from .._store.samples.labels import users_column
from .._support.levels import level_names
from .._support.messages import warn

_RARE = 0.01
_STRONG = 0.1  # the share of the classes' variance that is explained, beyond what chance explains


def warn_if_tied(adata: AnnData, label: str, named: Sequence[str]) -> list[str]:
    """Warn of each column that is tied to the label, among `named` and the batches and dates found in obs."""
    phenotype = adata.obs[label]
    classes, label = level_names(phenotype), users_column(adata, str(phenotype.name))
    if not 2 <= len(set(classes) - {""}) <= MOST_CLASSES:
        return []
    tied = []
    for batch in recorded_batches(adata.obs.drop(columns=[label, phenotype.name]), named):
        known = (classes != "") & (batch.levels != "")
        if _is_tied(batch, classes[known], known):
            _warn(batch.column, label, batch.levels[known], classes[known], named=batch.column in named)
            tied.append(batch.column)
    return tied


def _is_tied(batch: Batch, classes: np.ndarray, known: np.ndarray) -> bool:
    """As groups, or because some class came earlier."""
    if len(set(levels := batch.levels[known])) < 2 or len(set(classes)) < 2:
        return False
    ways = [indicators(levels)]
    if batch.days is not None:
        ways.append(as_matrix(batch.days[known].rank().to_frame("order")))
    ties = [tie(indicators(classes), way, np.ones((len(classes), 1))) for way in ways]
    return _decides(levels, classes) or any(each.pvalue < _RARE and each.share >= _STRONG for each in ties)


def _decides(levels: np.ndarray, classes: np.ndarray) -> bool:
    """Whether no batch holds two classes. That says nothing where nearly every sample has a batch of its own."""
    return 2 * len(set(levels)) <= len(levels) and share_compared(levels, classes) == 0


def _warn(name: str, label: str, levels: np.ndarray, classes: np.ndarray, *, named: bool) -> None:
    start = f"The column {name!r} is tied to the label {label!r}"
    cause = f"{start}: {_example(levels, classes)}. A gene that differs may be following the batch."
    if _decides(levels, classes):
        warn(
            f"{start}: none of its {len(set(levels))} values has samples of two classes. No method can tell a "
            "difference between the classes from one between these batches.",
            "Confirm the genes in samples that were processed together.",
        )
    elif named:
        warn(f"{cause} Allowing for the batch takes some of the real difference with it.")
    elif 2 * len(set(levels)) > len(levels):
        warn(cause, "Group its values into a few batches, such as months, and allow for those.")
    else:
        warn(cause, "Pass {batch:{column}} to allow for it.", column=name)


def _example(levels: np.ndarray, classes: np.ndarray) -> str:
    """The level that is most lopsided or, where levels are too small to show that, the earlier half."""
    if 2 * len(set(levels)) > len(levels):
        middle = np.sort(levels)[(len(levels) - 1) // 2]
        levels = np.where(levels <= middle, f"{middle} or before", f"after {middle}")
    table = pd.crosstab(levels, classes)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(levels)
    row, side = np.unravel_index(np.argmax((table.to_numpy() - expected) / np.sqrt(expected)), table.shape)
    inside, size = int(table.iat[row, side]), int(table.iloc[row].sum())
    return (
        f"{inside} of the {size} samples with {str(table.index[row])!r} are {str(table.columns[side])!r}, against "
        f"{table.iloc[:, side].sum() - inside} of the other {len(levels) - size}"
    )
