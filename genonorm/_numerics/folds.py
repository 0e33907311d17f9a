"""Stratified folds that keep each group whole."""

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

Fold = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows


def smallest_class(y: np.ndarray, groups: np.ndarray | None) -> int:
    """How many samples, or groups, the rarer class has."""
    units = np.arange(len(y)) if groups is None else groups
    return min(len(np.unique(units[y == label])) for label in np.unique(y))


def stratified_folds(y: np.ndarray, n_folds: int, seed: int, groups: np.ndarray | None = None) -> list[Fold]:
    """At most `n_folds` folds, each training on both classes. Swapping the classes gives the same folds."""
    n_folds = min(n_folds, smallest_class(y, groups))
    if n_folds < 2:
        raise ValueError(
            "All samples of one class are in one group, so no fold can hold them out. Use other groups."
        )
    like_first = y == y[0]
    if groups is None:
        return list(StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(y, like_first))
    # Shuffled here, because before scikit-learn 1.8 its own shuffle loses the stratification.
    codes = np.unique(groups, return_inverse=True)[1]
    rng = np.random.default_rng(seed)
    for _ in range(20):
        shuffled = rng.permutation(codes.max() + 1)[codes]
        folds = list(StratifiedGroupKFold(n_folds).split(y, like_first, shuffled))
        if all(len(np.unique(y[held_out])) == 2 for _, held_out in folds):
            return folds
    return stratified_folds(y, n_folds - 1, seed, groups)
