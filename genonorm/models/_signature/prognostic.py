"""A risk score from all genes, made to be used on other cohorts and platforms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..._numerics.signature.labels import Events
from ..._numerics.survival.concordance import concordance
from ..._support.errors import InputError
from .base import NORMALIZATIONS, BaseSignature

_FEWEST_EVENTS = 2


@dataclass(repr=False, eq=False)
class PrognosticSignature(BaseSignature):
    """A frozen normalisation, then a ridge Cox model on all genes.

    It minimises ``-(log partial likelihood) / n + alpha |w|^2`` over the normalised samples, with Efron's rule for
    ties. A risk score is the log of a sample's hazard over that of the average training sample.

    Parameters
    ----------
    normalization
        Any named `target` of :class:`QuantileNormalizer`, or ``"none"``.
    alpha
        The ridge penalty. `None` takes the greatest five-fold held-out partial likelihood.
    cv
        Whether to measure `cv_concordance_`, which takes five more fits.
    rng
        Seed for the folds.

    Attributes
    ----------
    cv_concordance_ : float
        The mean of `cv_concordances_`. NaN with fewer than five events.
    cv_concordances_ : numpy.ndarray
        Harrell's C in each held-out fold, or in each held-out study.
    coef_, target_, means_, scales_, symbols_, alpha_, converged_
        As in :class:`Signature`.

    Examples
    --------
    >>> import genonorm as gn
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 60))
    >>> y = np.c_[rng.exponential(np.exp(-2 * X[:, 0])), rng.random(200) < 0.7]  # made-up times and events
    >>> gn.models.PrognosticSignature(cv=False).fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.7
    True
    """

    normalization: str = "median"

    _stored = (*BaseSignature._stored, "cv_concordance_", "cv_concordances_")

    def fit(self, X: ArrayLike, y: ArrayLike, **options: ArrayLike | None) -> Self:
        """Fit on the samples in the rows of `X`.

        Parameters
        ----------
        X
            Samples by genes, on a log scale. A DataFrame's columns name the genes.
        y
            Two columns: the time, and 1 where it ended in the event or 0 where it did not.
        **options
            `groups`, `study`, `batch`, `depths` and `symbols`, as for :meth:`Signature.fit`. Each study has a
            baseline hazard of its own.
        """
        self.fit_held_out(X, y, **options)
        return self

    def fit_held_out(self, X: ArrayLike, y: ArrayLike, **options: ArrayLike | None) -> np.ndarray:
        """As `fit`, and return each sample's risk score from the fold that left it out, or NaN without folds."""
        matrix = self._checked_matrix(X, NORMALIZATIONS[1:])
        times, events = _follow_up(y, n := matrix.shape[0])
        if events.sum() < _FEWEST_EVENTS:
            raise InputError(
                f"A prognostic signature needs {_FEWEST_EVENTS} events, and there are {events.sum()}."
            )
        labels = Events(y=np.where(events, 1.0, -1.0), times=times, studies=np.zeros(n, int))
        margins, self.cv_concordances_, self.cv_concordance_ = self._fit(matrix, labels, **options)
        return margins

    def predict(
        self, X: ArrayLike, *, align: str | None = None, symbols: ArrayLike | None = None
    ) -> np.ndarray:
        """Each sample's risk score, or NaN if it cannot be scored. Takes what `decision_function` takes."""
        return self.decision_function(X, align=align, symbols=symbols)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Harrell's C of the risk scores, or NaN if a sample cannot be scored."""
        risks = self.predict(X)
        return concordance(*_follow_up(y, len(risks)), risks).value


def _follow_up(y: ArrayLike, n: int) -> tuple[np.ndarray, np.ndarray]:
    table = np.asarray(y, float)
    if table.shape != (n, 2) or not np.isin(table[:, 1], (0, 1)).all():
        raise InputError(
            f"y must have a row for each of {n:,} samples: its time, and 1 for an event or else 0."
        )
    if not (np.isfinite(table[:, 0]) & (table[:, 0] >= 0)).all():
        raise InputError("y has missing or negative times.", "Fit on the samples whose follow-up is known.")
    return table[:, 0], table[:, 1] > 0
