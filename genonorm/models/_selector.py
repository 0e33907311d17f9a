"""The fit and the prediction that the correlated probit model shares with its baselines."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from .._numerics.folds import stratified_folds
from .._numerics.genes import Genes
from .._numerics.mixed import selection
from .._numerics.mixed.cohort import Cohort, noise_cross, predicted_noise
from .._numerics.mixed.covariance import DenseWhitening, LowRankWhitening
from .._numerics.mixed.ep import Posterior, propagate
from .._numerics.mixed.kinships import Cross, Kinship, LinearKinship
from .._numerics.mixed.noise import Term, estimate_terms, leading_axes
from .._numerics.mixed.path import PenaltyPath
from .._numerics.mixed.scores import gene_scores
from .._support.matrix import Matrix
from .._support.messages import warn
from .._support.parallel import serial_blas
from .._support.parameters import as_seed
from ._base import BinaryClassifier, Model, two_classes
from ._checks import note_if_few_genes, require_values, warn_if_confounded, warn_if_linear, warn_if_off_scale
from ._covariates import Encoding, as_table, check_design
from ._kernels import checked_pairs, given_kinship, listed
from ._settings import Settings
from ._state import State


class Selector(BinaryClassifier, Model):
    _stored = (
        *("classes_", "coef_", "intercept_", "alpha_", "lambda_max_", "lambda1_", "structure_weight_"),
        *(
            "log_evidence_",
            "converged_",
            "z_",
            "z_unadjusted_",
            "confounding_",
            "_path",
            "_predictor",
            "_kinships",
        ),
    )
    # For each kinship, by its number: "own" if it is built from X, its "training" data, and tl's "recipe".
    _kinships: dict[str, dict[str, Any]]

    def _settings(self) -> Settings:
        return Settings(**self.get_params())

    def _state(self) -> State:
        state = super()._state()
        if np.ndim(weights := self._settings().lambda1):
            state["params"]["lambda1"] = np.array(weights, dtype=float)  # None becomes NaN
        return state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        kernels: Sequence[ArrayLike] = (),
        covariates: ArrayLike | None = None,
    ) -> Self:
        """Fit on the samples in the rows of `X`.

        Parameters
        ----------
        X
            Samples by genes. A missing value counts as its gene's mean.
        y
            Two classes, of which the later in sorted order is the positive one.
        kernels
            Further kinships, each training by training samples.
        covariates
            Unpenalised terms: an array, or a DataFrame whose columns may be categorical.
        """
        settings, matrix = self._settings(), self._training_matrix(X)
        two_classes(y, matrix.shape[0])
        genes = Genes.standardize(matrix.values if matrix.lazy else np.array(matrix.values, order="C"))
        kinships: list[Kinship] = [LinearKinship(genes)] if settings.linear_kinship else []
        stored: list[dict[str, Any]] = [{"own": True, "training": genes.values} for _ in kinships]
        for number, kernel in enumerate(listed(kernels)):
            kinships.append(given_kinship(kernel, matrix.shape[0], f"kernels[{number}]"))
            stored.append({"own": False})
        self._fit(matrix, genes, y, kinships, stored, covariates)
        return self

    def _fit(
        self,
        matrix: Matrix,
        genes: Genes,
        y: Any,
        kinships: Sequence[Kinship],
        stored: Sequence[dict[str, Any]],
        covariates: Any,
        groups: np.ndarray | None = None,
    ) -> None:
        settings = self._settings()
        given = settings.given_weights(len(kinships))
        classes, signs = two_classes(y, len(genes.rows))
        table = as_table(covariates, len(signs))
        encoding = Encoding.learn(table)
        cohort = Cohort(genes, signs, encoding.design(table), kinships, settings.gaussian)
        check_design(cohort.design, encoding, signs)
        _check_genes(genes, settings.n_genes)
        require_values(matrix, genes.rows)
        warn_if_linear(genes)

        with serial_blas():
            independent = cohort.problem(None)
            terms, rough = estimate_terms(
                independent, kinships, given, settings.structure, settings.linear_weights
            )
            problem = cohort.problem(terms)
            null = propagate(problem, cavity=rough.cavity)
            axes = leading_axes(terms, kinships, len(signs))
            if settings.warns_of_confounding:
                warn_if_confounded(signs, axes, terms, null)
                note_if_few_genes(genes, terms, kinships)
            scores = gene_scores(genes, null, propagate(independent), axes)
            path = PenaltyPath(problem, genes, null)
            choice = _sparse_fit(settings, path, cohort, terms, groups)
        if not (converged := choice.converged and null.converged):
            warn(f"{type(self).__name__} has not converged, so its results may be off. Try a larger alpha.")

        unit = np.sqrt(settings.lambda0)
        self.classes_, self.converged_, self.log_evidence_ = classes, converged, choice.posterior.log_evidence
        self.coef_ = np.zeros(len(genes.means))
        self.coef_[choice.solution.genes] = unit * choice.solution.weights
        self.intercept_ = float(unit * choice.posterior.fixed[0])
        self.alpha_, self.lambda_max_ = choice.solution.alpha, float(path.lambda_max / unit)
        self.lambda1_ = settings.lambda0 * np.array([term.weight for term in terms])
        self.structure_weight_ = np.array([term.structure for term in terms])
        self.z_, self.z_unadjusted_, self.confounding_ = scores
        self._path = selection.path_table(choice, unit)
        self._predictor = _predictor(genes, encoding, terms, choice.posterior, unit)
        self._kinships = {str(number): entry for number, entry in enumerate(stored)}
        self._remember_genes(matrix)

    def decision_function(
        self, X: ArrayLike, *, kernels: Sequence[Any] = (), covariates: ArrayLike | None = None
    ) -> np.ndarray:
        """The z for which the probability of ``classes_[1]`` is Phi(z). Takes what `predict_proba` takes."""
        matrix, state = self._new_matrix(X), self._predictor
        n, n_training = matrix.shape[0], len(state["dual"])
        design = Encoding(**state["encoding"]).design(as_table(covariates, n))
        terms = [Term(**state["terms"][str(number)]) for number in range(len(self._kinships))]
        pairs = checked_pairs(
            kernels, sum(not entry["own"] for entry in self._kinships.values()), n, n_training
        )
        new = Genes(matrix.values, np.arange(n), state["means"], state["scales"])
        require_values(matrix, new.rows)
        warn_if_off_scale(new)

        with serial_blas():
            crosses: list[Cross | None] = []
            for number, term in enumerate(terms):
                if not (entry := self._kinships[str(number)])["own"]:
                    crosses.append(pairs.pop(0))
                elif term.unused:
                    crosses.append(None)
                else:
                    crosses.append(
                        LinearKinship(Genes.standardize(entry["training"])).cross((matrix.values, None))
                    )
            whitening = (DenseWhitening if "root" in state["whitening"] else LowRankWhitening)(
                **state["whitening"]
            )
            shift, spread = predicted_noise(noise_cross(terms, crosses), state["dual"], whitening)
            chosen = np.flatnonzero(self.coef_)
            margins = design @ state["fixed"] + new.columns(chosen) @ self.coef_[chosen] / state["unit"]
        return (margins + shift) / (spread * np.sqrt(state["noise"]))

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


def _check_genes(genes: Genes, n_genes: int | None) -> None:
    if not genes.varying.size:
        raise ValueError("Every gene is constant or missing in the training samples. Check the layer.")
    if n_genes is not None and n_genes > (most := min(len(genes.varying), len(genes.rows) - 1)):
        raise ValueError(
            f"n_genes={n_genes} is more than the {most:,} that these samples and genes can support."
        )


def _sparse_fit(
    settings: Settings, path: PenaltyPath, cohort: Cohort, terms: Sequence[Term], groups: np.ndarray | None
) -> selection.Choice:
    if settings.n_genes is not None:
        choice = selection.by_count(path, settings.n_genes)
        if (found := len(choice.solution.genes)) != settings.n_genes:
            warn(f"No penalty gives exactly n_genes={settings.n_genes}, so the fit has {found}.")
    elif settings.alpha is None:
        weights = np.array([(term.weight, term.structure) for term in terms])
        choice = selection.by_cross_validation(
            path, cohort, weights, stratified_folds(cohort.y, 5, as_seed(settings.rng), groups)
        )
    elif settings.solver == "newton":
        choice = selection.by_alpha(path, settings.alpha)
    else:
        return selection.by_admm(path, settings.alpha, None)
    return choice if settings.solver == "newton" else selection.by_admm(path, choice.solution.alpha, choice)


def _predictor(genes: Genes, encoding: Encoding, terms: Sequence[Term], fit: Posterior, unit: float) -> State:
    return {
        "means": genes.means,
        "scales": genes.scales,
        "encoding": vars(encoding),
        "terms": {str(number): vars(term) for number, term in enumerate(terms)},
        "whitening": vars(fit.projection.whitening),
        "dual": fit.dual,
        "fixed": fit.fixed,
        "noise": fit.noise,
        "unit": unit,
    }
