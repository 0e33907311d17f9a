"""A classifier on all genes, made to be used on other cohorts and platforms."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._numerics.auc import auc
from ..._numerics.digests import digest
from ..._numerics.folds import Fold, smallest_class, stratified_folds
from ..._numerics.ranks.targets import DATA_TARGETS, TARGETS
from ..._numerics.signature.classifier import FEWEST_TO_HOLD_OUT
from ..._numerics.signature.fitting import Training
from ..._numerics.signature.scoring import Rule
from ..._support.errors import DataWarning, DesignError, InputError, LabelError
from ..._support.levels import group_codes, level_name, level_names
from ..._support.matrix import Matrix
from ..._support.messages import examples, note, progress, require_choice, warn
from ..._support.parallel import serial_blas
from ..._support.parameters import Seed, as_seed, require_number
from ..._support.symbols import symbol_texts
from .._base import BinaryClassifier, Model, two_classes
from .._normalizers.ranking import rank_samples
from .sample_fitness import Scores
from .transfer import describe_training, matched_values, score_samples

NORMALIZATIONS = ("suquan", *TARGETS, "none")


class Signature(BinaryClassifier, Model):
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
        The mean of `cv_aucs_`. NaN when a class has fewer than five samples or groups.
    cv_aucs_ : numpy.ndarray
        The AUC of each held-out fold, or of each held-out study, with every step fitted without it.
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

    _stored = (
        *("classes_", "coef_", "intercept_", "target_", "means_", "scales_", "symbols_", "alpha_"),
        *("cv_auc_", "cv_aucs_", "converged_", "_training"),
    )
    _fewest_genes = 2
    _training: dict[str, Any]  # see `describe_training`

    def __init__(
        self, normalization: str = "suquan", *, alpha: float | None = None, cv: bool = True, rng: Seed = 0
    ) -> None:
        self.normalization = normalization
        self.alpha = alpha
        self.cv = cv
        self.rng = rng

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
        symbols
            For each gene, its symbol, by which it is found on another platform.
        """
        self.fit_held_out(X, y, positive=positive, groups=groups, study=study, symbols=symbols)
        return self

    def fit_held_out(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        positive: Any = None,
        groups: ArrayLike | None = None,
        study: ArrayLike | None = None,
        symbols: ArrayLike | None = None,
    ) -> np.ndarray:
        """As `fit`, and return each sample's probability from the fold that left it out, or NaN without folds."""
        require_choice("normalization", self.normalization, NORMALIZATIONS)
        if self.alpha is not None:
            require_number("alpha", self.alpha)
        matrix = self._training_matrix(X).in_memory("Fit on fewer samples or genes.")
        (n, p), seed = matrix.shape, as_seed(self.rng)
        classes, signs = _ordered_classes(y, n, positive)
        studies, texts = _study_codes(study, signs), symbol_texts(symbols, p)
        ranks = None if self.normalization == "none" else rank_samples(matrix)[0]
        training = Training(matrix.values, ranks, signs, studies, _group_codes(groups, n))
        if self.normalization in ("suquan", "none", *DATA_TARGETS) and training.looks_linear:
            warn(
                DataWarning(
                    "These values look linear, not logged, so a few of the highest genes would decide the signature.",
                    "Run pp.log2 first and pass {layer:log2}; for counts, pp.log_cpm.",
                    run_remedy="Pass {scale:linear}.",
                )
            )

        folds, margins = _folds(training, seed) if self.cv else [], np.full(n, np.nan)
        with serial_blas():
            for rows, held_out in progress(folds, "Signature"):
                rule = training.fit(rows, self.normalization, self.alpha, seed).rule
                margins[held_out] = training.held_out_margins(rule, held_out, align=bool(studies.any()))
            fit = training.fit(np.arange(n), self.normalization, self.alpha, seed)
        if not fit.converged:
            warn("The signature has not converged, so its weights may be off. Try a larger alpha.")

        rule, unshared = fit.rule, ~pd.Index(texts).duplicated(keep=False) & (texts != "")
        self._training = describe_training(training, rule) | {
            "digest": digest(matrix.values, rule.means, unshared)
        }
        self.classes_, self.symbols_, self.alpha_, self.converged_ = classes, texts, fit.alpha, fit.converged
        self.target_, self.coef_, self.intercept_ = rule.target, rule.coef, rule.intercept
        self.means_, self.scales_ = rule.means, rule.scales
        self.cv_aucs_ = np.array([auc(signs[rows] > 0, margins[rows]) for _, rows in folds])
        self.cv_auc_ = float(self.cv_aucs_.mean()) if folds else np.nan
        self._remember_genes(matrix)
        return expit(margins)

    def weights(self) -> pd.DataFrame:
        """Each gene's ``symbol``, ``coef`` and ``share`` of the squared weights, the largest first.

        Correlated genes divide a weight between them, so this is no list of associated genes.
        """
        shares = self._rule().weights
        table = pd.DataFrame(
            {"symbol": self.symbols_, "coef": self.coef_, "share": shares},
            index=getattr(self, "feature_names_in_", None),
        )
        return table.sort_values("share", ascending=False, kind="stable")

    def assess(self, X: ArrayLike, *, align: str | None = None, symbols: ArrayLike | None = None) -> Scores:
        """Score new samples, and check them. Takes what `predict_proba` takes.

        The result has each sample's ``margins``, ``probabilities``, ``reasons`` for not being scored and whether
        it was ``trained_on``, and the cohort's ``facts``: the genes and weight that were found, and its shift.
        """
        rule, matrix = self._rule(), self._read(X, 1).in_memory("Score fewer samples at a time.")
        if matrix.genes is None or not hasattr(self, "feature_names_in_"):
            values, by_name = self.matched(matrix).values, len(rule.coef)
            found = np.ones(len(rule.coef), bool)
        else:
            new_symbols = symbol_texts(symbols, matrix.shape[1])
            values, found, by_name = matched_values(
                rule, self.feature_names_in_, self.symbols_, matrix, new_symbols
            )
        return score_samples(rule, self._training, Matrix(values, matrix.samples), found, by_name, align)

    def decision_function(
        self, X: ArrayLike, *, align: str | None = None, symbols: ArrayLike | None = None
    ) -> np.ndarray:
        """The log odds of ``classes_[1]``. Takes what `predict_proba` takes."""
        return self.assess(X, align=align, symbols=symbols).margins

    def predict_proba(
        self, X: ArrayLike, *, align: str | None = None, symbols: ArrayLike | None = None
    ) -> np.ndarray:
        """Each class's probability. A sample that cannot be scored is named in a warning, and gets NaN.

        Parameters
        ----------
        X
            New samples, not normalised. A DataFrame's genes are matched by name or else by symbol, and many may
            be lacking.
        align
            `None` gives a sample the same value alone or in any batch. ``"cohort"`` gives each gene the training
            mean and spread over these samples, which assumes a similar share of cases.
        symbols
            The symbol of each column of `X`.
        """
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

    def _rule(self) -> Rule:
        check_is_fitted(self)
        return Rule(
            self.target_, self.coef_, self.intercept_, self.means_, self.scales_, self._training["spread"]
        )


def _ordered_classes(y: Any, n: int, positive: Any) -> tuple[np.ndarray, np.ndarray]:
    classes, signs = two_classes(y, n)
    names = [level_name(value) for value in classes]
    if positive is None or positive == classes[1] or level_name(positive) == names[1]:
        return classes, signs
    if positive == classes[0] or level_name(positive) == names[0]:
        return classes[::-1], -signs
    raise LabelError(f"{positive!r} is not one of the classes, {examples(names)}.", "Correct {positive}.")


def _names(option: str, values: ArrayLike, n: int) -> np.ndarray:
    if np.shape(values) != (n,):
        raise ValueError(
            f"{option} has shape {np.shape(values)}, but needs one value for each of {n:,} samples."
        )
    return level_names(pd.Series(np.asarray(values, object)))


def _group_codes(groups: ArrayLike | None, n: int) -> np.ndarray | None:
    return None if groups is None else group_codes(_names("groups", groups, n))


def _study_codes(study: ArrayLike | None, signs: np.ndarray) -> np.ndarray:
    if study is None:
        return np.zeros(len(signs), int)
    names = _names("study", study, len(signs))
    if absent := np.count_nonzero(names == ""):
        raise DesignError(f"{absent:,} of the samples have no study.", "Give each one, or drop them.")
    if alike := [name for name in pd.unique(names) if np.ptp(signs[names == name]) == 0]:
        raise DesignError(
            f"The studies {examples(alike)} hold only one class, which cannot be told from the study itself.",
            "Leave them out.",
        )
    return group_codes(names)


def _folds(training: Training, seed: int) -> list[Fold]:
    studies, groups = training.studies, training.groups
    if studies.any():
        if groups is not None and len(set(zip(groups, studies, strict=True))) > len(set(groups)):
            raise DesignError(
                "Some groups have samples in several studies, so leaving a study out would not leave them out.",
                "Keep each group in one study. If the studies merely reuse names, make those distinct.",
            )
        return [
            (np.flatnonzero(studies != own), np.flatnonzero(studies == own)) for own in np.unique(studies)
        ]
    if (fewest := smallest_class(training.y, groups)) < FEWEST_TO_HOLD_OUT:
        note(
            f"The signature has no cross-validated AUC: that takes {FEWEST_TO_HOLD_OUT} "
            f"{'samples' if groups is None else 'groups'} of each class, and one class has {fewest}. "
            "Its accuracy is unknown."
        )
        return []
    return stratified_folds(training.y, 5, seed, groups)
