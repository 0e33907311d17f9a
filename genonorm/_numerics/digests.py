"""Recognising the samples that a model was fitted on, under any name, without keeping their values.

A bit of a sample's digest says whether two comparisons, each between two genes of like mean, came out alike.
It tells nothing of either gene, and survives rounding, logarithms, quantile normalisation and the loss of other
genes. A hash of the exact values serves where there are too few genes for that.
"""

import hashlib
from typing import Any

import numpy as np

Digest = dict[str, Any]

_BITS = 1024
_NEIGHBOURS = 8  # how far apart in the order of the means two compared genes may be
_MOST_HASHED = 4096
_FEWEST_GENES = 10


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
    return alike | np.isin(_hashes(values), stored["hashes"])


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
