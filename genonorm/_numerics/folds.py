"""Folds for cross-validation: stratified ones that keep each group whole, or a user's own, checked."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from .._support.errors import DesignError, InputError
from .._support.parameters import require_count
from .replicates import first_rows

Fold = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows
CV = Any  # a number of folds, a scikit-learn splitter, or a list of (training, held-out) rows


def require_cv(cv: CV) -> None:
    if isinstance(cv, str | type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        require_count("cv", cv, least=2)


def folds_for(cv: CV, y: np.ndarray, seed: int, groups: np.ndarray | None = None) -> list[Fold]:
    """The folds that `cv` stands for. Each trains on both classes, and on nothing that it holds out."""
    require_cv(cv)
    if isinstance(cv, Integral):
        return stratified_folds(y, int(cv), seed, groups)
    everyone = np.arange(len(y))
    if hasattr(cv, "split"):
        # A splitter that takes no groups warns of them. Whether it keeps them whole is checked below.
        request = (
            cv.get_metadata_routing().split.requests if hasattr(cv, "get_metadata_routing") else ["groups"]
        )
        cv = cv.split(everyone[:, None], (y > 0).astype(int), groups if "groups" in request else None)
    try:
        folds = [
            (everyone[np.asarray(training)], everyone[np.asarray(held_out)]) for training, held_out in cv
        ]
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"cv cannot split the {len(y):,} labelled samples: {error}",
            "Pass a number of folds, a scikit-learn splitter, or a list of (training, test) rows.",
        ) from error
    _check_folds(folds, y, everyone if groups is None else groups)
    return folds


def folds_in_order(
    cv: CV, y: np.ndarray, seed: int, groups: np.ndarray | None, key: np.ndarray
) -> list[Fold]:
    """As `folds_for`, but dealt in the order of `key`, a number from each sample's values, and not of the rows."""
    if not isinstance(cv, Integral):
        return folds_for(cv, y, seed, groups)
    order = np.lexsort((y, np.round(key / (np.abs(key).max() or 1), 10)))
    folds = folds_for(cv, y[order], seed, None if groups is None else first_rows(groups[order]))
    return [(np.sort(order[training]), np.sort(order[held_out])) for training, held_out in folds]


def _check_folds(folds: list[Fold], y: np.ndarray, units: np.ndarray) -> None:
    if not folds or not all(len(held_out) for _, held_out in folds):
        raise InputError("cv holds nothing out.", "A generator can be read only once: pass a list of folds.")
    for training, held_out in folds:
        if len(np.unique(y[training])) < 2:
            raise DesignError("A fold of cv trains on one class only.", "Use a stratified splitter.")
        if np.isin(units[held_out], units[training]).any():
            raise DesignError(
                "A fold of cv trains on samples, pairs or groups that it also holds out, so its score would leak.",
                "Use a splitter that keeps groups whole, such as StratifiedGroupKFold.",
            )


def smallest_class(y: np.ndarray, groups: np.ndarray | None) -> int:
    """How many samples, or groups, the rarer class has."""
    units = np.arange(len(y)) if groups is None else groups
    return min(len(np.unique(units[y == label])) for label in np.unique(y))


def stratified_folds(y: np.ndarray, n_folds: int, seed: int, groups: np.ndarray | None = None) -> list[Fold]:
    """At most `n_folds` folds, each training on both classes. Swapping the classes gives the same folds."""
    n_folds = min(n_folds, smallest_class(y, groups))
    if n_folds < 2:
        raise DesignError(
            "All samples of one class are in one group, so no fold can hold them out.",
            "Name another column as {groups}.",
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
