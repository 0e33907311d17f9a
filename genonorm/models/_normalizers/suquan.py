"""Supervised quantile normalisation as an estimator."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ..._numerics.folds import CV, require_cv
from ..._numerics.ranks.ranking import Ranks, with_half_ranks
from ..._numerics.ranks.targets import is_flat, standardized
from ..._numerics.scales import looks_linear
from ..._numerics.suquan.bounded import bounded_step
from ..._numerics.suquan.losses import LOSSES
from ..._numerics.suquan.rank_operator import RankOperator
from ..._numerics.suquan.ridge import Ridge, fit_ridge, linear_margins
from ..._numerics.suquan.target_steps import anchored_step, smooth_step, svd_step
from ..._support.errors import InputError
from ..._support.matrix import Matrix
from ..._support.messages import progress, require_choice, warn
from ..._support.parallel import serial_blas
from ..._support.parameters import Seed, as_seed, require_count, require_number
from .._base import BinaryClassifier, two_classes
from .._selector.design import as_codes
from .quantile import RankNormalizer, resolve_target
from .ranking import normalized, rank_samples

METHODS = ("anchored", "spav", "bnd", "svd")
_DEFAULT_GAMMA = {"anchored": 0.03, "spav": 1e-4}


class Suquan(BinaryClassifier, RankNormalizer):
    """Learn the target distribution together with a linear classifier (Le Morvan and Vert, 2017).

    With ``Pi_i`` the rank operator of sample i, this minimises
    ``mean loss(y_i, w' Pi_i f + b) + alpha |w|^2`` over the classifier ``w, b`` and the target ``f``.

    Parameters
    ----------
    method
        What the target may be. ``"anchored"``: non-decreasing and close to `start`. ``"spav"``:
        non-decreasing and smooth. ``"bnd"``: non-decreasing. ``"svd"``: anything, found in one step.
    start
        The first target: any `target` of :class:`QuantileNormalizer`.
    alpha
        The ridge penalty. `None` takes the least held-out loss over the folds of `cv`: at the start for
        ``"anchored"``, and afresh for each target otherwise.
    gamma
        The penalty on the target: 0.03 for ``"anchored"`` and 1e-4 for ``"spav"`` unless given.
    n_iter
        How many times the classifier and then the target are fitted. ``"svd"`` does not alternate.
    loss
        ``"logistic"`` or ``"squared"``.
    rng
        Seed for the folds that choose `alpha`.
    cv
        Those folds: how many, any scikit-learn splitter, or a list of (training, test) rows. A splitter or a
        list is not saved with the model.

    Attributes
    ----------
    target_ : numpy.ndarray
        The value of each rank, with mean 0 and variance 1.
    start_ : numpy.ndarray
        The first target, on the same scale.
    coef_ : numpy.ndarray
        Each gene's weight in the classifier of normalised values.
    intercept_ : float
        Its intercept.
    alpha_ : float
        The penalty used.
    classes_ : numpy.ndarray
        The two classes; the second is the positive one.
    converged_ : bool
        Whether every step reached its tolerance.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> model = gn.models.Suquan().fit(adata.X[::2], adata.obs["lineage"][::2])
    >>> model.score(adata.X[1::2], adata.obs["lineage"][1::2]) > 0.95
    True
    """

    _stored = (
        "target_",
        "start_",
        "coef_",
        "intercept_",
        "alpha_",
        "classes_",
        "converged_",
        "_means",
        "_seen",
    )

    def __init__(
        self,
        method: str = "anchored",
        *,
        start: str | ArrayLike = "median",
        alpha: float | None = None,
        gamma: float | None = None,
        n_iter: int = 1,
        loss: str = "logistic",
        rng: Seed = 0,
        cv: CV = 5,
    ) -> None:
        self.method = method
        self.start = start
        self.alpha = alpha
        self.gamma = gamma
        self.n_iter = n_iter
        self.loss = loss
        self.rng = rng
        self.cv = cv

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # the checks' two features leave one bit of rank
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Learn the target and the classifier. Samples of one of the `groups` stay in one fold of `cv`."""
        matrix = self._training_matrix(X)
        self._fit(matrix, y, None, as_codes("groups", groups, matrix.shape[0]))
        return self

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit and transform, ranking the samples only once."""
        matrix = self._training_matrix(X)
        return self._fit_on_some(matrix, y, None, as_codes("groups", groups, matrix.shape[0]))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The classifier's margin for samples that are not yet normalised; positive for ``classes_[1]``."""
        matrix = self.matched(X)
        values = np.asarray(normalized(matrix, self.target_))
        return linear_margins(values, self.coef_, self._means) + self.intercept_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each sample."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def _check_parameters(self) -> None:
        require_choice("method", self.method, METHODS)
        require_choice("loss", self.loss, LOSSES)
        require_count("n_iter", self.n_iter)
        require_cv(self.cv)
        for name in ("alpha", "gamma"):
            if getattr(self, name) is not None:
                require_number(name, getattr(self, name))

    def _fit(
        self, matrix: Matrix, y: Any, rows: np.ndarray | None, groups: np.ndarray | None = None
    ) -> Ranks:
        self._check_parameters()
        classes, signs = two_classes(y, matrix.shape[0] if rows is None else len(rows))
        if matrix.lazy:
            subset = matrix if rows is None else matrix.take(rows)
            matrix, rows = subset.in_memory("Or name fewer samples with train=."), None
        ranks, start = self._rank(matrix, rows)
        steps = 2 if self.method == "svd" else 2 * self.n_iter + 1
        with serial_blas(), progress(None, "SUQUAN", total=steps) as bar:
            target, ridge, converged = self._alternate(ranks, signs, start, matrix.values.dtype, groups, bar)
        if not converged:
            cause = "SUQUAN has not converged, so its target may be off the optimum."
            warn(cause, "Try a larger alpha or gamma.", run_remedy="")

        self.target_, self.start_, self.classes_, self.converged_ = target, start, classes, converged
        self.coef_ = ridge.coef
        self.intercept_ = ridge.intercept
        self.alpha_ = ridge.alpha
        self._means = ridge.means
        self._seen = fingerprints(matrix.values)[slice(None) if rows is None else rows]
        self._remember_genes(matrix)
        return ranks

    def _rank(self, matrix: Matrix, rows: np.ndarray | None) -> tuple[Ranks, np.ndarray]:
        start = resolve_target("start", self.start, matrix.shape[1])
        ranks, from_data = rank_samples(matrix, start if isinstance(start, str) else None, rows)
        values = from_data if isinstance(start, str) else start
        if is_flat(values):
            raise InputError(
                "The start target is constant.",
                "Use {start:gaussian}, or check that the genes differ.",
                run_remedy="Check that the genes differ.",
            )
        if self.method != "svd" and looks_linear(values):
            warn(
                "These values look linear, not logged, so a few top ranks would hold most of the start "
                "target's variance.",
                "Run pp.log2 first and pass {layer:log2}, or use {start:gaussian}.",
                run_remedy="If they are, run again with {scale:linear}.",
            )
        return ranks, standardized(values)

    def _alternate(
        self,
        ranks: Ranks,
        y: np.ndarray,
        start: np.ndarray,
        dtype: np.dtype,
        groups: np.ndarray | None,
        bar: Any,
    ) -> tuple[np.ndarray, Ridge, bool]:
        operator, loss, seed = RankOperator(ranks), LOSSES[self.loss], as_seed(self.rng)
        gamma = self.gamma or _DEFAULT_GAMMA.get(self.method, 0.0)
        target, alpha, converged = start, self.alpha, True
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv  # each target needs the folds again

        def classifier() -> Ridge:
            columns = partial(ranks.gather_genes, with_half_ranks(target))
            weighted_sum = partial(operator.over_samples, target)
            ridge = fit_ridge(columns, len(target), y, loss, alpha, seed, groups, cv, weighted_sum)
            bar.update()
            return ridge

        for _ in range(1 if self.method == "svd" else self.n_iter):
            if self.method == "svd":
                proposal, solved = svd_step(operator, y)
            else:
                ridge = classifier()
                converged = converged and ridge.converged
                if self.method == "anchored":  # it stays near the start, where no label has shaped the folds
                    alpha = ridge.alpha
                if not ridge.coef.any():
                    proposal, solved = np.zeros(len(target)), True
                elif self.method == "bnd":
                    proposal, solved = bounded_step(operator, ridge.coef, y, loss, target)
                elif self.method == "spav":
                    proposal, solved = smooth_step(operator, ridge.coef, y, loss, gamma, dtype)
                else:
                    proposal, solved = anchored_step(operator, ridge.coef, y, loss, gamma, start, dtype)
            bar.update()
            converged = converged and solved
            if is_flat(proposal):
                warn("The labels gave no signal for a target, so SUQUAN keeps the previous one.")
                break
            target = standardized(proposal)
        ridge = classifier()
        return target, ridge, converged and ridge.converged


def has_seen(model: Suquan, matrix: Matrix) -> np.ndarray:
    """Which of these samples, with the fitted genes, it was fitted on. Lazy ones cannot be ruled out."""
    if matrix.lazy:
        return np.ones(matrix.shape[0], bool)
    return np.isin(fingerprints(matrix.values), model._seen)


def fingerprints(values: np.ndarray) -> np.ndarray:
    """A number that tells each sample from others under any name, and reveals none of its values."""
    genes = np.unique(np.linspace(0, values.shape[1] - 1, 256).astype(int))
    order = np.argsort(values[:, genes].astype(np.float32), axis=1, kind="stable").astype(np.uint64)
    multipliers = np.cumprod(np.full(len(genes), 0x9E3779B97F4A7C15, np.uint64))
    return (order * multipliers).sum(axis=1).view(np.int64)
