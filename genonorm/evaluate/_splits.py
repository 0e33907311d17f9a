"""The splits that every method in a comparison shares."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._numerics.folds import CV, folds_for, smallest_class, stratified_folds
from .._support.errors import InputError
from .._support.parameters import require_count


@dataclass(frozen=True)
class Split:
    repeat: int
    fold: int
    train: np.ndarray
    test: np.ndarray
    seed: int  # for the choices made inside the training samples
    train_size: int | None = None

    def of_training(self, groups: np.ndarray | None) -> np.ndarray | None:
        return None if groups is None else groups[self.train]


def make_splits(
    y: np.ndarray, groups: np.ndarray | None, cv: CV, n_repeats: int, seed: int, train_size: Any = None
) -> list[Split]:
    require_count("n_repeats", n_repeats)
    counted = "samples" if groups is None else "groups"
    if isinstance(cv, int | float | np.number):
        require_count("cv", cv, least=2)
        if (fewest := smallest_class(y, groups)) < cv:
            raise InputError(
                f"The smaller class has {fewest} {counted}, fewer than the {cv} folds.", "Lower {cv}."
            )
        deal = _folds if train_size is None else partial(_by_size, _sizes(train_size, len(y)))
        seeds = np.random.default_rng(seed).integers(2**32, size=n_repeats).tolist()
        splits = [
            split for repeat, own in enumerate(seeds) for split in deal(y, groups, int(cv), repeat, own)
        ]
    elif train_size is None:  # a splitter brings its own repeats
        splits = [Split(0, fold, *rows, seed) for fold, rows in enumerate(folds_for(cv, y, seed, groups))]
    else:
        raise InputError("train_size draws splits of its own.", "Give {cv} as a number.")
    for split in splits:
        has_both = all(len(set(y[rows])) == 2 for rows in (split.train, split.test))
        if not has_both or smallest_class(y[split.train], split.of_training(groups)) < 2:
            raise ValueError(
                f"Training on {len(split.train)} of {len(y)} samples leaves too few of one class: each needs two "
                f"{counted} to train on and one to test on. Change {'cv' if train_size is None else 'train_size'}."
            )
    return splits


def _folds(y: np.ndarray, groups: np.ndarray | None, count: int, repeat: int, seed: int) -> list[Split]:
    if len(folds := stratified_folds(y, count, seed, groups)) < count:
        raise InputError(
            f"These groups cannot be dealt into {count} folds that each hold both classes.", "Lower {cv}."
        )
    return [Split(repeat, fold, *rows, seed) for fold, rows in enumerate(folds)]


def _sizes(train_size: Any, n: int) -> list[int]:
    sizes = []
    for size in train_size if np.ndim(train_size) else [train_size]:
        if not isinstance(size, Real) or not 0 < float(size) < (n if isinstance(size, Integral) else 1):
            raise ValueError(
                f"train_size={size!r} must be a count below the {n} labelled samples, or a share."
            )
        sizes.append(int(size) if isinstance(size, Integral) else max(1, round(float(size) * n)))
    if not sizes:
        raise ValueError("train_size is empty. Give at least one size.")
    return sorted(set(sizes))


def _by_size(
    sizes: list[int], y: np.ndarray, groups: np.ndarray | None, count: int, repeat: int, seed: int
) -> list[Split]:
    """Random stratified splits. Each training set holds the smaller ones, and the rest is tested on."""
    dealt = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    like_first = np.bincount(dealt, y == y[0]) >= np.bincount(dealt) / 2
    rng, splits = np.random.default_rng(seed), []
    for fold in range(count):
        places = np.empty(len(like_first))
        for side in (like_first, ~like_first):  # each class is spread evenly over the queue
            places[side] = (rng.permutation(side.sum()) + rng.uniform(0.4, 0.6)) / max(1, side.sum())
        queue = places[dealt]
        for size in sizes:
            chosen = queue <= np.sort(queue)[size - 1]
            splits.append(Split(repeat, fold, np.flatnonzero(chosen), np.flatnonzero(~chosen), seed, size))
    return splits
