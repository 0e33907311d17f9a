"""How a model did on a cohort that it has never seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.metrics import roc_curve

from .._support.errors import InputError
from ._survival import Survival, listing, with_interval


@dataclass(frozen=True, repr=False)
class Calibration:
    """Whether the probabilities mean what they say.

    `brier` is their mean squared error. `intercept` and `slope` are those of a logistic regression of the label
    on the log odds: 0 and 1 at best, with a slope under 1 for probabilities that are too extreme, and NaN if the
    classes do not overlap. `table` cuts the samples into bins by probability: ``n``, the mean ``predicted``, and
    the ``observed`` share of cases.
    """

    brier: float
    intercept: float
    slope: float
    mean_predicted: float
    observed: float
    table: pd.DataFrame

    def __repr__(self) -> str:
        slope = f"slope {self.slope:.2f}, " if np.isfinite(self.slope) else ""
        return (
            f"{slope}Brier score {self.brier:.3f}; mean probability {self.mean_predicted:.2f}, "
            f"share of cases {self.observed:.2f}"
        )


@dataclass(frozen=True, repr=False)
class Validation:
    """A model's accuracy on other samples, as :func:`validate` returns it.

    Attributes
    ----------
    label, positive, negative : str
        The column, and its classes. Without a label these are empty, and what needs one is NaN or `None`.
    n_cases, n_controls : int
        The samples that have a label and could be scored.
    auc : float
        The chance that a case scores higher than a control.
    auc_interval, sensitivity_interval, specificity_interval : tuple
        95% intervals.
    sensitivity, specificity, balanced_accuracy : float
        The shares of cases and of controls that are called rightly at a probability of 0.5, and their mean.
    calibration
        Has ``brier``, ``intercept``, ``slope``, ``mean_predicted``, ``observed`` and a ``table`` of bins.
    predictions : pandas.DataFrame
        For every sample: ``probability``, ``score`` (the log odds), ``predicted``, ``observed``, and the
        ``reason`` why it has no probability, if it has none. A prognostic signature gives ``risk``, ``predicted``
        and ``reason``.
    concordance : float
        Harrell's C: the chance that, of two patients, the one who scores higher has the event first. NaN without
        a time and an event. `concordance_interval` is its 95% interval.
    facts : dict
        ``genes``, ``genes_found``, ``genes_by_symbol``, ``weight_found``, ``shift``, ``shifted`` and ``aligned``.
    survival
        `None` without a time and an event. Has ``logrank_statistic``, ``logrank_pvalue``, ``hazard_ratio``,
        ``hazard_ratio_interval``, ``concordance``, ``n_samples``, ``n_events``, ``groups`` and ``curves``.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> old, new = adata[::2].copy(), adata[1::2].copy()
    >>> gn.tl.signature(old)
    >>> validation = gn.evaluate.validate(gn.get.model(old, "signature"), new)
    >>> list(validation.predictions)
    ['probability', 'score', 'predicted', 'observed', 'reason']
    """

    predictions: pd.DataFrame
    facts: dict[str, Any]
    survival: Survival | None
    label: str = ""
    positive: str = ""
    negative: str = ""
    n_cases: int = 0
    n_controls: int = 0
    auc: float = np.nan
    auc_interval: tuple[float, float] = (np.nan, np.nan)
    sensitivity: float = np.nan
    specificity: float = np.nan
    calibration: Calibration | None = None

    @property
    def concordance(self) -> float:
        return np.nan if self.survival is None else self.survival.concordance

    @property
    def concordance_interval(self) -> tuple[float, float]:
        return (np.nan, np.nan) if self.survival is None else self.survival.concordance_interval

    @property
    def balanced_accuracy(self) -> float:
        return (self.sensitivity + self.specificity) / 2

    @property
    def sensitivity_interval(self) -> tuple[float, float]:
        return _wilson(self.sensitivity, self.n_cases)

    @property
    def specificity_interval(self) -> tuple[float, float]:
        return _wilson(self.specificity, self.n_controls)

    def roc(self) -> pd.DataFrame:
        """The ``sensitivity`` and ``specificity`` of calling a case at each ``score`` or above."""
        if not self.label:
            raise InputError("This validation has no classes, so it has no ROC curve.", "Use pl.survival.")
        known = self.predictions.dropna(subset=["score", "observed"])
        is_case = known["observed"] == self.positive
        false, true, scores = roc_curve(is_case, known["score"], drop_intermediate=False)
        return pd.DataFrame({"score": scores, "sensitivity": true, "specificity": 1 - false})

    @property
    def _measures(self) -> dict[str, str]:
        return {
            "AUC": with_interval(self.auc, self.auc_interval),
            "sensitivity": with_interval(self.sensitivity, self.sensitivity_interval),
            "specificity": with_interval(self.specificity, self.specificity_interval),
            "balanced accuracy": f"{self.balanced_accuracy:.3f}",
            "calibration": str(self.calibration),
        }

    @property
    def _genes_found(self) -> str:
        return "{genes_found:,} of {genes:,}, with {weight_found:.0%} of the weight".format_map(self.facts)

    def __repr__(self) -> str:
        classes = (
            f"{self.n_cases:,} cases ({self.positive}) against {self.n_controls:,} controls ({self.negative})"
        )
        lines = [listing(f"Validation on {self.label}: {classes}", self._measures)] if self.label else []
        lines += [] if self.survival is None else [repr(self.survival)]
        lines.append(f"Genes found: {self._genes_found}.")
        if unscored := (self.predictions["reason"] != "").sum():
            lines.append(f"{unscored:,} sample(s) could not be scored, and are left out.")
        if self.facts["aligned"]:
            lines.append("The cohort was aligned, which assumes patients much like the training cohort's.")
        elif self.facts["shifted"]:
            lines.append(
                "The cohort is shifted from the training one: the ranking holds, but the calls do not."
            )
        return "\n".join(lines)


def _wilson(share: float, n: int) -> tuple[float, float]:
    if not n:
        return np.nan, np.nan
    low, high = binomtest(round(share * n), n).proportion_ci(method="wilson")
    return float(low), float(high)


def calibration(is_case: np.ndarray, probabilities: np.ndarray, log_odds: np.ndarray) -> Calibration:
    from statsmodels.discrete.discrete_model import Logit

    cases, controls, intercept, slope = log_odds[is_case], log_odds[~is_case], np.nan, np.nan
    if cases.min() < controls.max() and controls.min() < cases.max():
        middle, spread = log_odds.mean(), log_odds.std()
        design = np.column_stack([np.ones(len(log_odds)), (log_odds - middle) / spread])
        level, steepness = Logit(is_case.astype(float), design).fit(disp=False, maxiter=200).params
        slope = float(steepness / spread)
        intercept = float(level - slope * middle)
    bins = np.array_split(np.argsort(log_odds, kind="stable"), np.clip(len(log_odds) // 15, 2, 10))
    table = pd.DataFrame(
        [(len(rows), probabilities[rows].mean(), is_case[rows].mean()) for rows in bins],
        columns=["n", "predicted", "observed"],
    )
    brier = float(np.mean((probabilities - is_case) ** 2))
    return Calibration(brier, intercept, slope, float(probabilities.mean()), float(is_case.mean()), table)
