"""Recognising the samples that a model was fitted on, under any name, without keeping their values.

A bit of a sample's digest says whether two comparisons, each between two genes of like mean, came out alike.
It tells nothing of either gene, and survives rounding, logarithms, quantile normalisation and the loss of other
genes. A hash of the exact values serves where there are too few genes for that.

TPM, z-scores and batch correction move each gene by its own amount. What survives them is a sample's pattern: where
it stands in its cohort, gene by gene. So further bits say whether two genes lie on the same side of their medians.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .scales import looks_linear

Digest = dict[str, Any]

_BITS = 1024
_NEIGHBOURS = 8  # how far apart in the order of the means two compared genes may be
_MOST_HASHED = 4096
_FEWEST_GENES = 10
_FEWEST_FOR_PATTERN = 4, 200  # samples and genes
_FEWEST_FOR_SIDES = 10, 1000  # a bit says less than a rank
PATTERN_GENES = 2048
_SAME = 0.7  # correlation of two patterns. Different people seldom pass 0.5
_ALIKE = 0.3


def digest(values: Any, means: np.ndarray, preferred: np.ndarray | None = None) -> Digest:
    """Of the samples in the rows. The bits come from the `preferred` genes, if those are many."""
    if values.shape[1] < _FEWEST_GENES:
        return {}
    genes = np.arange(len(means)) if preferred is None or preferred.sum() < 500 else np.flatnonzero(preferred)
    genes, rng = genes[np.argsort(means[genes], kind="stable")], np.random.default_rng(0)
    lower = rng.integers(len(genes) - _NEIGHBOURS, size=8 * _BITS)
    pairs = np.unique(
        np.c_[genes[lower], genes[lower + rng.integers(1, _NEIGHBOURS + 1, len(lower))]], axis=0
    )
    pairs = rng.permutation(pairs)[: 4 * _BITS]
    first, second = _columns(values[:: max(1, len(values) // 200)], pairs)
    balance = np.minimum((first > second).mean(axis=0), (second > first).mean(axis=0))
    pairs = pairs[balance >= 0.15]
    quartets = pairs[: min(len(pairs) // 2, _BITS) * 2].reshape(-1, 4)
    signs = _signs(values, quartets)
    return {
        "quartets": quartets,
        "bits": np.packbits(signs > 0, axis=1),
        "chance": _agreement_of_neighbours(signs),
        "hashes": np.unique(_hashes(values)[_distinctive(values)]),
        "pattern_genes": (some := rng.permutation(genes)[:PATTERN_GENES]),
        "pattern_bits": np.packbits(_sides(values, some) > 0, axis=1),
    }


def recognised(values: Any, stored: Digest) -> np.ndarray:
    """Which rows are among the digested samples. The genes are in the same order, with NaN for one that is lacking."""
    if not stored:
        return np.zeros(len(values), bool)
    signs = _signs(values, stored["quartets"])
    known = 2 * np.unpackbits(stored["bits"], axis=1, count=signs.shape[1]).astype(np.float32) - 1
    usable = np.maximum(np.abs(signs).sum(axis=1), 1)
    excess = 0.5 + (signs @ known.T).max(axis=1) / (2 * usable) - stored["chance"]
    # Three quarters of the way from a close stranger to a copy, and six standard errors clear of the stranger.
    alike = (excess > 0.75 * (1 - stored["chance"])) & (excess * np.sqrt(usable) > 3)
    if min(len(values), len(stored.get("pattern_bits", ()))) >= _FEWEST_FOR_SIDES[0]:
        sides = _sides(values, stored["pattern_genes"])
        known = 2 * np.unpackbits(stored["pattern_bits"], axis=1, count=sides.shape[1]).astype(np.float32) - 1
        usable = np.abs(sides).sum(axis=1, keepdims=True)
        agreement = _best_two(sides @ known.T) / np.maximum(usable, 1)
        # Signs of variables with correlation r agree by 2 asin(r) / pi, and their products by its square.
        correlations = np.sin(np.pi / 2 * np.sqrt(np.maximum(agreement, 0)))
        alike |= _stand_out(correlations) & (usable[:, 0] >= _FEWEST_FOR_SIDES[1])
    return alike | np.isin(_hashes(values), stored["hashes"])


def same_patterns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each row of `second`, the row of `first` that has its pattern, or -1. Both have the same genes."""
    if np.less([first.shape, second.shape], _FEWEST_FOR_PATTERN).any():
        return np.full(len(second), -1)
    correlations = _patterns(second) @ _patterns(first).T
    return np.where(_stand_out(_best_two(correlations)), correlations.argmax(axis=1), -1)


@dataclass(frozen=True)
class Sketch:
    """What is kept of one cohort, among many that are each compared with all the others."""

    has: np.ndarray  # a mask of its genes, among those of all the cohorts
    digest: Digest
    patterns: np.ndarray
    whitening: np.ndarray  # turns down what many samples share, which leaves what is each person's own

    @classmethod
    def of(cls, values: np.ndarray) -> "Sketch":
        own = values[:, (has := np.isfinite(values).any(axis=0))]
        bits = digest(own, np.nan_to_num(own).mean(axis=0))
        bits.pop("pattern_bits", None)  # the patterns themselves say more
        patterns = _patterns(values)
        variances, axes = np.linalg.eigh(patterns @ patterns.T)
        whitening = axes / np.sqrt(variances.clip(max(np.median(variances), 0.01))) @ axes.T
        whitening /= np.linalg.norm(whitening @ patterns, axis=1, keepdims=True).clip(1e-6)
        return cls(has, bits, patterns.astype(np.float32), whitening.astype(np.float32))

    def finds(
        self, values: np.ndarray, other: "Sketch", namesakes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which of another cohort's samples are among these, and which seem to be of the same people.

        `namesakes` has the row here of each one's name, or -1.
        """
        found, genes = recognised(values[:, self.has], self.digest), self.has & other.has
        old, new = (_unit_rows(each.patterns[:, genes]) for each in (self, other))
        if np.less([old.shape, new.shape], _FEWEST_FOR_PATTERN).any():
            return found, found
        correlations, rows = new @ old.T, np.flatnonzero(namesakes >= 0)
        # Namesakes that are at all alike are compared by themselves, as the rest of each cohort shifts its patterns.
        if np.any(correlations[rows, namesakes[rows]] > _ALIKE):
            found[rows] |= same_patterns(old[namesakes[rows]], new[rows]) == np.arange(len(rows))
        second, best = _best_two(other.whitening @ correlations @ self.whitening.T).T
        same_people = (best > _ALIKE) & (best > 2.5 * second) & (best * np.sqrt(genes.sum()) > 6)
        return found | _stand_out(_best_two(correlations)), same_people & (len(old) >= _FEWEST_FOR_SIDES[0])


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))


def _best_two(matches: np.ndarray) -> np.ndarray:
    return np.array([np.partition(row, -2)[-2:] for row in matches])


def _stand_out(correlations: np.ndarray) -> np.ndarray:
    """A strong class effect makes a whole class alike, so a row's best match must be well clear of the next."""
    second, best = correlations.T
    return np.asarray((best > _SAME) & (3 * (1 - best) < 1 - second))


def _levelled(values: np.ndarray) -> np.ndarray:
    """In log, without each gene's level and spread or each sample's level. A blank is at its gene's mean."""
    known = np.isfinite(values)
    values = np.where(known, values, 0).astype(float)
    if known.any() and looks_linear(values[known]):
        values = np.log1p(np.maximum(values, 0))
    values = known * (values - values.sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    varying = (spreads := values.std(axis=0)) > 1e-9
    values = varying * values / np.where(varying, spreads, 1)
    return np.asarray(varying * (values - values.mean(axis=1, keepdims=True)))


def _patterns(values: np.ndarray) -> np.ndarray:
    """Unit rows of each gene's ranks over the samples."""
    return _unit_rows(rankdata(_levelled(values), axis=0) - (len(values) + 1) / 2)


def _sides(values: Any, genes: np.ndarray) -> np.ndarray:
    """+1 where two neighbours among these genes lie on one side of their medians, -1 where not, 0 if open."""
    levelled = _levelled(_columns(values, genes[:, None])[0])
    signs = np.sign(levelled - np.median(levelled, axis=0), dtype=np.float32)
    return np.asarray(signs[:, 1:] * signs[:, :-1])


def _columns(values: Any, genes: np.ndarray) -> list[np.ndarray]:
    """The values of each column of `genes`. A Dask array is read once, and only in those genes."""
    wanted, places = np.unique(genes, return_inverse=True)
    some = np.asarray(values[:, wanted])
    return [some[:, column] for column in places.reshape(genes.shape).T]


def _signs(values: Any, quartets: np.ndarray) -> np.ndarray:
    """+1 or -1 for each bit, and 0 where a tie or a missing value leaves it open."""
    a, b, c, d = _columns(values, quartets)
    return np.nan_to_num(np.sign(a - b) * np.sign(c - d)).astype(np.float32)


def _agreement_of_neighbours(signs: np.ndarray) -> float:
    """The share of its bits that a sample typically has in common with the nearest other one."""
    signs = signs[:1000]
    agreement = signs @ np.where(signs > 0, 1, -1).astype(np.float32).T
    agreement /= np.maximum(np.abs(signs).sum(axis=1, keepdims=True), 1)
    np.fill_diagonal(agreement, 0)
    return float(0.5 + max(0, np.quantile(agreement.max(axis=1), 0.75)) / 2)


def _distinctive(values: Any) -> np.ndarray:
    """Two people may well have the same genotypes at a few variants."""
    if values.shape[1] >= 500:
        return np.ones(len(values), bool)
    return np.array([len(np.unique(row)) >= _FEWEST_GENES for row in np.asarray(values)])


def _hashes(values: Any) -> np.ndarray:
    some = np.asarray(values[:, :: max(1, values.shape[1] // _MOST_HASHED)], np.float32) + np.float32(0)
    some[np.isnan(some)] = np.inf  # NaNs differ in sign
    digests = b"".join(hashlib.blake2b(row.astype("<f4").tobytes(), digest_size=8).digest() for row in some)
    return np.frombuffer(digests, "<i8").astype(np.int64)
