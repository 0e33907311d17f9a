"""The estimator that the correlated probit model shares with its baselines.

A fit has three steps: the null model, the gene test, and the sparse predictor.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._numerics.genes import Genes
from ..._numerics.mixed.kinship.cross_covariance import Cross
from ..._numerics.mixed.kinship.kinds import Kinship, LinearKinship
from ..._support.errors import LabelError
from ..._support.levels import level_names
from ..._support.matrix import Matrix
from ..._support.messages import examples, warn
from ..._support.parallel import serial_blas
from ..._support.parameters import require_number
from .._base import BinaryClassifier, Model, two_classes, unmasked
from .._state import State
from .covariates import as_table
from .design import Design, as_codes
from .gene_test import GeneTest, listed, score_genes
from .predictor import Predictor, checked_crosses, fit_sparse, warn_if_off_scale
from .settings import Settings
from .training import SOURCE, KinshipSource, Training, given_kinship, kernel_list, require_values


class Selector(BinaryClassifier, TransformerMixin, Model):
    _fixed: ClassVar[dict[str, Any]] = {}  # the `Settings` that make it this estimator
    _stored = (
        *("classes_", "coef_", "intercept_", "alpha_", "lambda_max_", "lambda1_", "structure_weight_"),
        *("log_evidence_", "converged_", "z_", "z_unadjusted_", "confounding_"),
        *("_path", "_predictor", "_kinships"),
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def to_state(self) -> State:
        state = super().to_state()
        if np.ndim(weights := settings_of(self).lambda1):
            state["params"]["lambda1"] = np.array(weights, dtype=float)  # None becomes NaN
        return state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        kernels: Sequence[ArrayLike] = (),
        covariates: ArrayLike | None = None,
        paired: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit on the samples in the rows of `X`.

        Parameters
        ----------
        X
            Samples by genes. A missing or masked value counts as its gene's mean.
        y
            Two classes, of which the later in sorted order is the positive one.
        kernels
            Further kinships, each training by training samples.
        covariates
            Unpenalised terms: an array, or a DataFrame whose columns may be categorical.
        paired
            Each sample's pair. `z_` then compares the classes within pairs, and a pair stays in one fold.
        groups
            Each sample's group, which stays in one fold.
        """
        settings, matrix = settings_of(self), self._training_matrix(X)
        n = matrix.shape[0]
        classes, signs = two_classes(y, n)
        design = Design(
            signs > 0, as_table(covariates, n), as_codes("paired", paired, n), as_codes("groups", groups, n)
        )
        design.check()
        genes = Genes.standardize(matrix.values if matrix.lazy else np.array(matrix.values, order="C"))
        kinships: list[Kinship] = [LinearKinship(genes)] if settings.linear_kinship else []
        sources = [KinshipSource(from_x=True, training=genes.values) for _ in kinships]
        for number, kernel in enumerate(kernel_list(kernels)):
            kinships.append(given_kinship(kernel, n, f"kernels[{number}]"))
            sources.append(KinshipSource())
        training = Training(genes, design, kinships, sources, settings.gaussian).checked(matrix)
        fit_tested(self, training, score_genes(training, settings), matrix, classes)
        return self

    @property
    def path_(self) -> dict[str, np.ndarray]:
        """The penalties tried, ``alphas``; the ``genes`` that ever had a weight; their ``coefs``; ``cv_loss``."""
        return dict(self._path)

    def gene_scale(self) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's training mean, and 1 over its standard deviation, or 0 for a gene that was left out."""
        predictor = predictor_of(self)
        return predictor.means, predictor.scales

    def covariate_names(self) -> list[str]:
        """The covariates that a prediction needs."""
        return list(pd.unique(predictor_of(self).encoding.names))

    def get_support(self, indices: bool = False, *, fdr: float | None = None) -> np.ndarray:
        """A mask of the genes that the sparse fit gave a weight, which are those that `transform` keeps.

        Parameters
        ----------
        indices
            Give the genes' numbers in place of a mask.
        fdr
            Give instead the genes that the score test lists at this false discovery rate.
        """
        check_is_fitted(self)
        if fdr is not None:
            require_number("fdr", fdr, most=1)
        support = self.coef_ != 0 if fdr is None else listed(self.z_, fdr)
        return np.flatnonzero(support) if indices else support

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The values of the genes in `get_support`, as they came. A DataFrame's genes are matched by name."""
        values, support = self.matched(X).values, self.get_support(indices=True)
        if not support.size:
            warn("No gene has a weight, so none is kept. Fit with a smaller alpha, or with n_genes.")
        return np.asarray(values[:, support])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the genes that `transform` keeps."""
        support, names = self.get_support(), getattr(self, "feature_names_in_", None)
        if input_features is not None:
            given = np.asarray(input_features, object)
            if given.shape != support.shape or (names is not None and (given != names).any()):
                raise ValueError("input_features is not equal to feature_names_in_, the fitted genes.")
            names = given
        numbered = np.array([f"x{number}" for number in np.flatnonzero(support)], object)
        return numbered if names is None else names[support]

    def decision_function(
        self, X: ArrayLike, *, kernels: Sequence[Any] = (), covariates: ArrayLike | None = None
    ) -> np.ndarray:
        """The z for which the probability of ``classes_[1]`` is Phi(z). Takes what `predict_proba` takes."""
        matrix, predictor, sources = self.matched(X), predictor_of(self), sources_of(self)
        n = matrix.shape[0]
        design = predictor.encoding.design(as_table(covariates, n))
        given = checked_crosses(kernels, sum(not source.from_x for source in sources), n, len(predictor.dual))
        new = Genes(matrix.values, np.arange(n), predictor.means, predictor.scales)
        require_values(matrix, new.rows)
        warn_if_off_scale(new)
        with serial_blas():
            crosses: list[Cross | None] = []
            for term, source in zip(predictor.terms, sources, strict=True):
                if source.from_x:
                    crosses.append(None if term.unused else source.linear().cross((matrix.values, None)))
                else:
                    crosses.append(given.pop(0))
            return predictor.scores(new, self.coef_, design, crosses)

    def predict_proba(
        self, X: ArrayLike, *, kernels: Sequence[Any] = (), covariates: ArrayLike | None = None
    ) -> np.ndarray:
        """Each class's probability, from the genes and from the kinship with the training samples.

        Parameters
        ----------
        X
            New samples, normalised as the training samples were. A DataFrame's genes are matched by name.
        kernels
            For each kernel given to `fit`, a pair: new by training samples, and the new samples' diagonal.
        covariates
            The covariates given to `fit`, for the new samples.
        """
        z = self.decision_function(X, kernels=kernels, covariates=covariates)
        return np.column_stack([ndtr(-z), ndtr(z)])

    def predict(
        self, X: ArrayLike, *, kernels: Sequence[Any] = (), covariates: ArrayLike | None = None
    ) -> np.ndarray:
        """The more probable class. Takes what `predict_proba` takes."""
        positive = self.decision_function(X, kernels=kernels, covariates=covariates) > 0
        return self.classes_[positive.astype(int)]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of samples whose class is predicted rightly.

        A model from :func:`genonorm.get.model` predicts `True` for a case. It takes as `y` either that, or the
        classes as the label's column names them.
        """
        check_is_fitted(self)
        if names := self._predictor.get("class_names"):
            y = _is_case(y, names)
        return float(super().score(X, y, sample_weight))


def _is_case(y: Any, names: dict[str, str]) -> np.ndarray:
    levels = level_names(pd.Series(np.ravel(unmasked(y))))
    found = set(levels)
    others = found - set(names.values())
    if not others:
        return np.asarray(levels == names["positive"])
    if found <= {"True", "False"}:
        return np.asarray(levels == "True")
    if "negative" not in names and len(others) == 1 and "" not in others:
        return np.asarray(levels == names["positive"])
    if found <= {"0", "1"}:
        return np.asarray(levels == "1")
    raise LabelError(
        f"y has {examples(sorted(level or 'missing' for level in others))}, and the model's classes are "
        f"{examples(names.values())}.",
        "Score the samples of those classes only.",
    )


# The rest is how the package itself fits and reads a selector.


def settings_of(model: Selector) -> Settings:
    return Settings(**model._fixed, **model.get_params(deep=False))


def predictor_of(model: Selector) -> Predictor:
    check_is_fitted(model)
    return Predictor.from_state(model._predictor)


def sources_of(model: Selector) -> list[KinshipSource]:
    return SOURCE.load_each(model._kinships)


def set_training_data(model: Selector, number: int, values: Any) -> None:
    sources = sources_of(model)
    sources[number] = replace(sources[number], training=values)
    model._kinships = SOURCE.dump_each(sources)


def name_classes(model: Selector, positive: str, negative: str | None) -> None:
    names = {"positive": positive} | ({} if negative is None else {"negative": negative})
    model._predictor = model._predictor | {"class_names": names}


def fit_tested(
    model: Selector, training: Training, test: GeneTest, matrix: Matrix, classes: np.ndarray
) -> None:
    """Add the sparse predictor to a gene test, and make `model` hold both."""
    settings = settings_of(model)
    null = test.null if training.design.pairs is None else settings.fit_null(training.for_prediction())
    fit = fit_sparse(null, training.design, settings)
    point, scale = fit.choice.point, fit.predictor.coef_scale

    model.classes_, model.log_evidence_ = classes, point.posterior.log_evidence
    model.converged_ = bool(point.converged and null.posterior.converged and test.null.posterior.converged)
    model.coef_, model.intercept_ = fit.coef, float(scale * point.fixed[0])
    model.alpha_, model.lambda_max_ = point.alpha, fit.lambda_max
    model.lambda1_, model.structure_weight_ = settings.lambda0 * null.weights[:, 0], null.weights[:, 1].copy()
    model.z_, model.z_unadjusted_, model.confounding_ = test.z, test.z_unadjusted, test.confounding
    model._path, model._predictor = fit.choice.table(scale), fit.predictor.to_state()
    model._kinships = SOURCE.dump_each(training.sources)
    model._remember_genes(matrix)
