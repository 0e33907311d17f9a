"""Which samples are closer to each other than separate specimens come."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree
from scipy.spatial.distance import squareform
from scipy.special import stdtrit

from ..centring import known_means
from ..replicates import merge_rows
from .likeness import EXACT, to_unit_length

TIGHT = 0.5  # of the distance between specimens
_LOOSE = 0.85
_LARGEST_SET = 24
_ENOUGH_COMPLETE = 200  # genes
_COUNTING_NOISE = 1.5  # times the Poisson variance; the closest biological replicates have 2 or more
_MEDIAN_CHI_SQUARE = 0.455
_MOST_COMPARED = 400  # samples
_ALIKE = 0.002  # a p-value


@dataclass(frozen=True)
class CloseSet:
    members: np.ndarray
    width: float  # the longest step that links its members
    gap: float  # to the nearest other sample


def without_blanks(values: np.ndarray) -> np.ndarray:
    """The complete genes if they are many, since filling in blanks makes samples alike."""
    known = ~np.isnan(values)
    if (complete := known.all(axis=0)).sum() >= min(_ENOUGH_COMPLETE, len(complete)):
        return values if complete.all() else values[:, complete]
    return np.where(known, values, known_means(values))[:, known.any(axis=0)]


def distances(values: np.ndarray) -> np.ndarray:
    """sqrt(1 - correlation) between the rows, and infinity from a row to itself."""
    unit = values.astype(np.float64)
    to_unit_length(unit)
    apart = unit @ unit.T
    np.subtract(1, apart, out=apart)
    np.sqrt(apart.clip(0, out=apart), out=apart)
    np.fill_diagonal(apart, np.inf)
    return np.asarray(apart)


def may_have_copies(values: np.ndarray) -> bool:
    """False only if no two rows are copies. A few of the columns tell that without a square matrix."""
    unit = values.astype(np.float64)
    to_unit_length(unit)
    some = unit[:, :: max(1, unit.shape[1] // 8)]
    nearest = KDTree(some).query(some, k=2, distance_upper_bound=2 * EXACT)[0][:, 1]
    return bool(np.isfinite(nearest).any())


def copies(apart: np.ndarray) -> np.ndarray:
    """A code for each sample, which it shares with those that differ from it by rounding alone."""
    return np.asarray(fcluster(_tree(apart), EXACT, "distance"))


def close_sets(apart: np.ndarray) -> list[CloseSet]:
    """The sets that stand apart from all other samples. No two overlap: the tight come first, then the small."""
    tree, n = _tree(apart), len(apart)
    children = tree[:, :2].astype(int)
    widths, sizes = (np.r_[np.full(n, np.inf), tree[:, column]][children] for column in (2, 3))

    def members(node: int) -> list[int]:
        return [node] if node < n else [row for child in children[node - n] for row in members(child)]

    found = [
        CloseSet(np.sort(members(children[parent, side])), widths[parent, side], tree[parent, 2])
        for parent, side in np.argwhere((sizes <= _LARGEST_SET) & (widths < _LOOSE * tree[:, 2:3]))
    ]
    chosen, taken = [], np.zeros(len(apart), bool)
    for each in sorted(found, key=lambda each: (each.width >= TIGHT * each.gap, len(each.members))):
        if not taken[each.members].any():
            chosen.append(each)
            taken[each.members] = True
    return chosen


def relative_widths(sets: list[CloseSet], apart: np.ndarray) -> np.ndarray:
    """Each set's width over its gap, or over the usual gap if that is less: two odd samples are no replicates."""
    alone = np.delete(apart.min(axis=1), np.concatenate([each.members for each in sets]))
    usual = np.median([*alone, *(each.gap for each in sets)])
    return np.array([each.width / min(each.gap, usual) for each in sets])


def closeness(apart: np.ndarray, codes: np.ndarray) -> float:
    """For most samples that share a code, the distance to the nearest of those over that to any other is below this."""
    same = codes[:, None] == codes
    rows = np.bincount(codes)[codes] > 1
    inside, outside = (np.where(side[rows], apart[rows], np.inf).min(axis=1) for side in (same, ~same))
    return float(np.quantile(inside / np.maximum(outside, EXACT), 0.8))


def differ_by_counting_alone(counts: np.ndarray) -> bool:
    """Whether the rows vary as draws of reads from one library do, in the genes where more would show."""
    counts = np.nan_to_num(counts)
    totals = counts.sum(axis=0)
    counts = counts[:, totals >= max(np.quantile(totals, 0.75), 20)]
    if counts.size == 0 or not counts.any(axis=1).all():
        return False
    shares = counts.sum(axis=1, keepdims=True) / counts.sum()
    expected = shares * counts.sum(axis=0)
    return bool(
        np.median((counts - expected) ** 2 / (expected * (1 - shares))) < _COUNTING_NOISE * _MEDIAN_CHI_SQUARE
    )


def are_alike(values: np.ndarray, codes: np.ndarray, classes: np.ndarray) -> bool:
    """Whether samples that share a code resemble each other more than others of the same classes do.

    The measure is their partial correlation given all the rest, which a tissue or a treatment does not hide.
    """
    rows = np.lexsort((codes, np.bincount(codes)[codes] == 1))[:_MOST_COMPARED]
    genes = values[rows] - values[rows].mean(axis=0)
    spread = genes.std(axis=0)
    genes /= spread + np.median(spread) + 1e-12
    to_unit_length(genes)
    precision = np.linalg.inv(genes @ genes.T + 0.2 * np.eye(len(rows)) + 1)  # the 1 undoes the centring
    first, second = np.triu_indices(len(rows), 1)
    partial = -precision[first, second] / np.sqrt(precision[first, first] * precision[second, second])
    same, kinds = codes[rows][first] == codes[rows][second], classes[rows][first] == classes[rows][second]
    for kind in (kinds, ~kinds):
        if (others := kind & ~same).any():
            partial[kind] -= partial[others].mean()
    if not same.any() or (~same).sum() < 4:
        return False
    error = partial[~same].std(ddof=2) * np.sqrt(1 / same.sum() + 1 / (~same).sum())
    return bool(partial[same].mean() > -stdtrit((~same).sum() - 2, _ALIKE) * error)


def differ_within(values: np.ndarray, units: np.ndarray, levels: np.ndarray) -> bool:
    """Whether these indicator columns explain what varies within units twice as well as chance would."""
    values, levels = (each - merge_rows(each, units)[units] for each in (values, levels))
    fitted, _, df, _ = np.linalg.lstsq(levels, values, rcond=1e-8)
    explained, left = np.sum((levels @ fitted) ** 2), len(units) - len(set(units)) - df
    return bool(df > 0 and left > 1 and explained / df > 2 * (np.sum(values**2) - explained) / left)


def _tree(apart: np.ndarray) -> np.ndarray:
    return np.asarray(linkage(squareform(apart, checks=False), "single"))
