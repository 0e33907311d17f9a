"""A classifier on all genes, made to be used on other cohorts and platforms."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils import Tags

from ..._numerics.signature.labels import Classes
from ..._support.errors import InputError, LabelError
from ..._support.levels import level_name
from ..._support.messages import examples
from .._base import BinaryClassifier, two_classes
from .base import NORMALIZATIONS, BaseSignature


class Signature(BinaryClassifier, BaseSignature):
    """A frozen normalisation, then ridge logistic regression on all genes (Le Morvan and Vert, 2017).

    It minimises ``weighted mean log(1 + exp(-y (w' (x - means) + b))) + alpha |w|^2`` over the normalised
    samples ``x``. The two classes weigh the same, so a probability is that of a patient who was as likely to be
    a case as not. The fitted model and its file hold no sample's values.

    Parameters
    ----------
    normalization
        ``"suquan"``, any named `target` of :class:`QuantileNormalizer`, or ``"none"``.
    alpha
        The ridge penalty. `None` takes the least five-fold held-out loss.
    cv
        Whether to measure `cv_auc_`, which takes five more fits.
    rng
        Seed for the folds.

    Attributes
    ----------
    cv_auc_ : float
        The mean of `cv_aucs_`, within any batches. NaN when a class has fewer than five samples or groups.
    cv_aucs_ : numpy.ndarray
        The AUC of each held-out fold, or of each held-out study, from a fit that never saw its labels.
    coef_, intercept_
        Each gene's weight ``w``, and ``b``.
    target_ : numpy.ndarray
        The value of each rank, with mean 0 and variance 1. Empty without a normalisation.
    means_, scales_ : numpy.ndarray
        Each gene's mean and spread in the normalised training samples.
    symbols_ : numpy.ndarray
        Each gene's symbol, or an empty string.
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
    >>> adata = adata[adata.obs["bcr_abl"].notna()]
    >>> X, y = adata.to_df(), adata.obs["bcr_abl"].astype(bool)
    >>> model = gn.models.Signature(cv=False).fit(X[::2], y[::2])
    >>> model.predict_proba(X.iloc[1::2, :9000]).shape  # other patients, without a quarter of the genes
    (55, 2)
    """

    _stored = (*BaseSignature._stored, "classes_", "cv_auc_", "cv_aucs_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # the checks' two features leave one bit of rank
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        positive: Any = None,
        groups: ArrayLike | None = None,
        study: ArrayLike | None = None,
        batch: ArrayLike | None = None,
        depths: ArrayLike | None = None,
        symbols: ArrayLike | None = None,
    ) -> Self:
        """Fit on the samples in the rows of `X`.

        Parameters
        ----------
        X
            Samples by genes, on a log scale. A DataFrame's columns name the genes.
        y
            Two classes.
        positive
            The class of the cases; by default the later in sorted order.
        groups
            For each sample, such as its patient: a group's samples stay in one fold.
        study
            For each sample, its study. Each is standardised by itself, weighs the same, and is one fold.
        batch
            For each sample, its batch. It is fitted beside the genes, and earns nothing in `cv_auc_`.
        depths
            Each sample's library size, if `X` is log2 CPM. Where it follows `y`, the libraries are thinned.
        symbols
            For each gene, its symbol, by which it is found on another platform.
        """
        self.fit_held_out(
            X, y, positive=positive, groups=groups, study=study, batch=batch, depths=depths, symbols=symbols
        )
        return self

    def fit_held_out(self, X: ArrayLike, y: ArrayLike, *, positive: Any = None, **options: Any) -> np.ndarray:
        """As `fit`, and return each sample's probability from the fold that left it out, or NaN without folds."""
        matrix = self._checked_matrix(X, NORMALIZATIONS)
        classes, signs = _ordered_classes(y, matrix.shape[0], positive)
        labels = Classes(y=signs, studies=np.zeros(len(signs), int))
        margins, self.cv_aucs_, self.cv_auc_ = self._fit(matrix, labels, **options)
        self.classes_ = classes
        return expit(margins)

    def predict_proba(
        self, X: ArrayLike, *, align: str | None = None, symbols: ArrayLike | None = None
    ) -> np.ndarray:
        """Each class's probability, or NaN if a sample cannot be scored. Takes what `decision_function` takes."""
        margins = self.decision_function(X, align=align, symbols=symbols)
        return np.column_stack([expit(-margins), expit(margins)])

    def predict(
        self, X: ArrayLike, *, align: str | None = None, symbols: ArrayLike | None = None
    ) -> np.ndarray:
        """The more probable class, or an error if a sample cannot be scored. Takes what `predict_proba` takes."""
        margins = self.decision_function(X, align=align, symbols=symbols)
        if np.isnan(margins).any():
            raise InputError(
                f"The rows {examples(np.flatnonzero(np.isnan(margins)))} cannot be scored, so they have no class.",
                "Drop them, or use predict_proba, which gives them NaN.",
            )
        return self.classes_[(margins > 0).astype(int)]


def _ordered_classes(y: Any, n: int, positive: Any) -> tuple[np.ndarray, np.ndarray]:
    classes, signs = two_classes(y, n)
    names = [level_name(value) for value in classes]
    if positive is None or positive == classes[1] or level_name(positive) == names[1]:
        return classes, signs
    if positive == classes[0] or level_name(positive) == names[0]:
        return classes[::-1], -signs
    raise LabelError(f"{positive!r} is not one of the classes, {examples(names)}.", "Correct {positive}.")
