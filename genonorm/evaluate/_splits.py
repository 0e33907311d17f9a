"""The splits that every method in a comparison shares."""

from __future__ import annotations

from dataclasses import dataclass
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


def make_splits(
    y: np.ndarray, groups: np.ndarray | None, cv: CV, n_repeats: int, seed: int, train_size: Any = None
) -> list[Split]:
    require_count("n_repeats", n_repeats)
    counted = "samples" if groups is None else "groups"
    if isinstance(cv, Real):
        splits = _repeated(y, groups, cv, n_repeats, seed, train_size, counted)
    elif train_size is None:  # a splitter brings its own repeats
        splits = [Split(0, fold, *rows, seed) for fold, rows in enumerate(folds_for(cv, y, seed, groups))]
    else:
        raise InputError("train_size draws splits of its own.", "Give {cv} as a number.")
    for split in splits:
        inner = None if groups is None else groups[split.train]
        if (
            min(len(set(y[rows])) for rows in (split.train, split.test)) < 2
            or smallest_class(y[split.train], inner) < 2
        ):
            raise ValueError(
                f"Training on {len(split.train)} of {len(y)} samples leaves too few of one class: each needs two "
                f"{counted} to train on and one to test on. Change {'cv' if train_size is None else 'train_size'}."
            )
    return splits


def _repeated(
    y: np.ndarray,
    groups: np.ndarray | None,
    cv: Any,
    n_repeats: int,
    seed: int,
    train_size: Any,
    counted: str,
) -> list[Split]:
    require_count("cv", cv, least=2)
    if (fewest := smallest_class(y, groups)) < cv:
        raise InputError(
            f"The smaller class has {fewest} {counted}, fewer than the {cv} folds.", "Lower {cv}."
        )
    splits, seeds = [], np.random.default_rng(seed).integers(2**32, size=n_repeats).tolist()
    for repeat, repeat_seed in enumerate(seeds):
        if train_size is not None:
            splits += _by_size(y, groups, _sizes(train_size, len(y)), repeat, cv, repeat_seed)
        elif len(folds := stratified_folds(y, cv, repeat_seed, groups)) == cv:
            splits += [Split(repeat, fold, *rows, repeat_seed) for fold, rows in enumerate(folds)]
        else:
            raise InputError(
                f"These groups cannot be dealt into {cv} folds that each hold both classes.", "Lower {cv}."
            )
    return splits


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
    y: np.ndarray, groups: np.ndarray | None, sizes: list[int], repeat: int, count: int, seed: int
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
