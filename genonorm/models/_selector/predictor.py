"""The sparse predictor: choosing its penalty, what is saved of it, and its scores for new samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._numerics.folds import folds_in_order
from ..._numerics.genes import Genes
from ..._numerics.mixed.ep.covariance import DenseWhitening, LowRankWhitening, Whitening
from ..._numerics.mixed.kinship.kinds import Cross
from ..._numerics.mixed.kinship.weights import Term
from ..._numerics.mixed.lasso import penalty as selection
from ..._numerics.mixed.lasso.cohort import noise_cross, predicted_noise
from ..._numerics.mixed.lasso.path import PenaltyPath
from ..._support.errors import InputError
from ..._support.messages import warn
from ..._support.parallel import serial_blas
from ..._support.parameters import as_seed
from .._state import Schema, State
from .covariates import Encoding
from .design import Design
from .null_model import NullModel
from .settings import Settings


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
        whitening = _DENSE if isinstance(self.whitening, DenseWhitening) else _LOW_RANK
        return _PREDICTOR.dump(self) | {
            "encoding": _ENCODING.dump(self.encoding),
            "terms": _TERM.dump_each(self.terms),
            "whitening": whitening.dump(self.whitening),
        }

    @staticmethod
    def from_state(state: State) -> "Predictor":
        whitening = _DENSE if "root" in state["whitening"] else _LOW_RANK
        return replace(
            _PREDICTOR.load(state),
            encoding=_ENCODING.load(state["encoding"]),
            terms=_TERM.load_each(state["terms"]),
            whitening=whitening.load(state["whitening"]),
        )

    def scores(
        self, new: Genes, coef: np.ndarray, design: np.ndarray, crosses: Sequence[Cross | None]
    ) -> np.ndarray:
        """The z for which a case has probability Phi(z)."""
        shift, spread = predicted_noise(noise_cross(self.terms, crosses), self.dual, self.whitening)
        chosen = np.flatnonzero(coef)
        margins = design @ self.fixed + new.columns(chosen) @ coef[chosen] / self.coef_scale
        return np.asarray((margins + shift) / (spread * np.sqrt(self.noise)))


_ENCODING = Schema(Encoding, names="names", levels="levels", baselines="baselines", means="means", sds="sds")
_TERM = Schema(
    Term, weight="weight", structure="structure", scale="scale", values="values", vectors="vectors"
)
_DENSE: Schema[Any] = Schema(DenseWhitening, root="root")
_LOW_RANK: Schema[Any] = Schema(LowRankWhitening, sqrt_tau="sqrt_tau", basis="basis")
_PREDICTOR = Schema(
    Predictor,
    means="means",
    scales="scales",
    encoding="encoding",
    terms="terms",
    whitening="whitening",
    dual="dual",
    fixed="fixed",
    noise="noise",
    unit="coef_scale",
    gaussian="gaussian",
)


@dataclass(frozen=True)
class SparseFit:
    predictor: Predictor
    coef: np.ndarray
    choice: selection.Choice
    lambda_max: float


def fit_sparse(null: NullModel, design: Design, settings: Settings) -> SparseFit:
    genes, scale = null.cohort.genes, float(np.sqrt(settings.lambda0))
    if (settings.n_genes or 0) > (most := min(len(genes.varying), len(genes.rows) - 1)):
        raise InputError(
            f"n_genes={settings.n_genes} is more than the {most:,} that these samples and genes can support."
        )
    with serial_blas():
        path = PenaltyPath(null.problem, genes, null.posterior)
        choice = _choose_penalty(path, null, design, settings)
    if not choice.converged:
        warn(
            "The sparse fit has not converged, so its weights and predictions may be off.",
            "Try a larger alpha.",
            run_remedy="",
        )
    coef, fit = np.zeros(len(genes.means)), choice.posterior
    coef[choice.solution.genes] = scale * choice.solution.weights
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


def _choose_penalty(
    path: PenaltyPath, null: NullModel, design: Design, settings: Settings
) -> selection.Choice:
    if settings.n_genes is not None:
        choice = selection.by_count(path, settings.n_genes)
        if (found := len(choice.solution.genes)) != settings.n_genes:
            warn(f"No penalty gives exactly n_genes={settings.n_genes}, so the fit has {found}.")
    elif settings.alpha is None:
        folds = folds_in_order(
            settings.cv, design.signs, as_seed(settings.rng), design.fold_groups, path.genes.squared_norms()
        )
        choice = selection.by_cross_validation(path, null.cohort, null.weights, folds)
    elif settings.solver == "newton":
        choice = selection.by_alpha(path, settings.alpha)
    else:
        return selection.by_admm(path, settings.alpha, None)
    return choice if settings.solver == "newton" else selection.by_admm(path, choice.solution.alpha, choice)
