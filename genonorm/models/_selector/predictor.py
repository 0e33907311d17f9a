"""The sparse predictor: choosing its penalty, what is saved of it, and its scores for new samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._numerics.folds import folds_in_order
from ..._numerics.genes import Genes
from ..._numerics.mixed.ep.covariance import DenseWhitening, LowRankWhitening, Whitening
from ..._numerics.mixed.kinship.cross_covariance import Cross, unexplained
from ..._numerics.mixed.kinship.weights import Term, noise_cross
from ..._numerics.mixed.lasso import penalty as selection
from ..._numerics.mixed.lasso.path import PenaltyPath
from ..._numerics.mixed.lasso.path_point import Point
from ..._numerics.mixed.lasso.penalty import Choice
from ..._numerics.mixed.null_model import NullModel
from ..._support.errors import InputError
from ..._support.messages import warn
from ..._support.parallel import serial_blas
from ..._support.parameters import as_seed
from .._base import unmasked
from .._state import Schema, State
from .covariates import Encoding
from .design import Design
from .settings import Settings
from .training import kernel_list


@dataclass(frozen=True)
class Predictor:
    """All that a prediction needs besides the genes' weights and the kinships' training data."""

    means: np.ndarray
    scales: np.ndarray
    encoding: Encoding
    terms: list[Term]
    whitening: Whitening
    dual: np.ndarray
    fixed: np.ndarray
    noise: float
    coef_scale: float  # sqrt(lambda0): the fit is solved at lambda0 = 1
    gaussian: bool = False

    def to_state(self) -> State:
        return _PREDICTOR.dump(self) | {
            "encoding": Schema(Encoding).dump(self.encoding),
            "terms": Schema(Term).dump_each(self.terms),
            "whitening": Schema(type(self.whitening)).dump(self.whitening),
        }

    @staticmethod
    def from_state(state: State) -> "Predictor":
        whitening: Any = DenseWhitening if "root" in state["whitening"] else LowRankWhitening
        return replace(
            _PREDICTOR.load(state),
            encoding=Schema(Encoding).load(state["encoding"]),
            terms=Schema(Term).load_each(state["terms"]),
            whitening=Schema(whitening).load(state["whitening"]),
        )

    def scores(
        self, new: Genes, coef: np.ndarray, design: np.ndarray, crosses: Sequence[Cross | None]
    ) -> np.ndarray:
        """The z for which a case has probability Phi(z)."""
        chosen = np.flatnonzero(coef)
        margins = design @ self.fixed + new.columns(chosen) @ coef[chosen] / self.coef_scale
        if cross := noise_cross(self.terms, crosses):  # their correlated noise, given the training labels
            margins = (margins + cross[0] @ self.dual) / np.sqrt(1 + unexplained(cross, self.whitening))
        return np.asarray(margins / np.sqrt(self.noise))


_PREDICTOR = Schema(Predictor, coef_scale="unit")


@dataclass(frozen=True)
class SparseFit:
    predictor: Predictor
    coef: np.ndarray
    choice: Choice
    lambda_max: float


def fit_sparse(null: NullModel, design: Design, settings: Settings) -> SparseFit:
    genes, scale = null.cohort.genes, float(np.sqrt(settings.lambda0))
    if (settings.n_genes or 0) > (most := min(len(genes.varying), len(genes.rows) - 1)):
        raise InputError(
            f"n_genes={settings.n_genes} is more than the {most:,} that these samples and genes can support."
        )
    with serial_blas():
        path = PenaltyPath(null.problem, genes, Point.of(null.posterior))
        choice = _choose_penalty(path, null, design, settings)
    if not choice.point.converged:
        warn(
            "The sparse fit has not converged, so its weights and predictions may be off.",
            "Try a larger alpha.",
            run_remedy="",
        )
    coef, fit = scale * choice.point.weights_of(np.arange(len(genes.means))), choice.point.posterior
    predictor = Predictor(
        genes.means,
        genes.scales,
        design.encoding,
        null.terms,
        fit.projection.whitening,
        fit.dual,
        fit.fixed,
        fit.noise,
        scale,
        null.cohort.gaussian,
    )
    return SparseFit(predictor, coef, choice, path.lambda_max / scale)


def _choose_penalty(path: PenaltyPath, null: NullModel, design: Design, settings: Settings) -> Choice:
    if settings.n_genes is not None:
        choice = selection.by_count(path, settings.n_genes)
        if (found := len(choice.point.genes)) != settings.n_genes:
            warn(f"No penalty gives exactly n_genes={settings.n_genes}, so the fit has {found}.")
    elif settings.alpha is None:
        folds = folds_in_order(
            settings.cv, design.signs, as_seed(settings.rng), design.fold_groups, path.genes.squared_norms()
        )
        choice = selection.by_cross_validation(path, null, folds)
    elif settings.solver == "newton":
        choice = selection.by_alpha(path, settings.alpha)
    else:
        return selection.by_admm(path, settings.alpha)
    return choice if settings.solver == "newton" else selection.by_admm(path, choice.point.alpha, choice)


def warn_if_off_scale(new: Genes) -> None:
    """Catch new samples that were not normalised as the training samples were."""
    some = new.varying[:: max(1, len(new.varying) // 500)]
    if len(some) >= 20 and (distance := np.median(np.abs(new.columns(some)))) > 3:
        warn(
            f"These samples typically lie {distance:.3g} standard deviations from the training samples' gene "
            "means.",
            "Normalise them as those were, with pp.apply, and name that layer.",
            run_remedy="Check that they were measured as those were.",
        )


def checked_crosses(kernels: Any, expected: int, n_new: int, n_training: int) -> list[Cross]:
    pairs = kernel_list(kernels)
    if len(pairs) != expected:
        raise ValueError(
            f"The model was fitted with {expected} kernel(s) beside X, and {len(pairs)} came here. Pass a pair for "
            "each in kernels=, or use tl.predict for a model from tl.correlated_probit."
        )
    for number, pair in enumerate(pairs):
        shapes = [np.shape(part) for part in pair]
        if shapes != [(n_new, n_training), (n_new,)] or not all(
            np.isfinite(unmasked(part)).all(axis=None) for part in pair
        ):
            raise ValueError(
                f"kernels[{number}] must be a pair of finite arrays: new by training samples, {(n_new, n_training)}, "
                f"and the new samples' diagonal, {(n_new,)}."
            )
    return [(np.asarray(between, float), np.asarray(diagonal, float)) for between, diagonal in pairs]
