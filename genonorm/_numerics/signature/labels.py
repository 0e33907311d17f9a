"""What a signature is fitted to, two classes or times to an event, and which samples may be compared."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ..folds import Fold, smallest_class, stratified_folds
from ..replicates import joined
from ..suquan.losses import LOSSES, Loss
from ..survival.concordance import Concordance, concordance
from ..survival.risk_sets import Likelihood

_MANY_BATCHES = 10
_LEAST_TIE, _LEAST_Z = 0.04, 1.64  # of a concordance beyond a half, and in its standard errors


@dataclass(frozen=True, kw_only=True)
class Classes:
    """Studies, groups and batches are numbered from 0."""

    y: np.ndarray  # +1 or -1
    studies: np.ndarray
    groups: np.ndarray | None = None  # no fold may split one
    batches: np.ndarray | None = None  # each has a level of its own, and only its own samples are compared

    def take(self, rows: np.ndarray) -> Self:
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        taken = {name: values[rows] for name, values in arrays.items() if values is not None}
        return replace(self, **taken | {"studies": np.unique(self.studies[rows], return_inverse=True)[1]})

    @property
    def fewest(self) -> int:
        """The samples, or groups, that limit the number of folds."""
        return smallest_class(self.y, self.groups)

    @property
    def weights(self) -> np.ndarray:
        """Each class of each study counts the same."""
        cells = 2 * self.studies + (self.y > 0)
        return 1 / np.bincount(cells)[cells]

    def folds(self, seed: int) -> list[Fold]:
        return stratified_folds(self.y, 5, seed, self.groups)

    def loss(self, fitted: np.ndarray) -> Loss:
        """For one fit on the samples of each column of the mask."""
        return LOSSES["logistic"]

    def held_out_loss(self, margins: np.ndarray) -> float:
        return float(self.weights @ np.logaddexp(0, -self.y * margins))

    def concordance(self, scores: np.ndarray) -> Concordance:
        """The AUC, over pairs within a batch."""
        return concordance(-self.y, self.y > 0, scores, self.batches)

    def goes_with(self, depths: np.ndarray) -> bool:
        tie = self.concordance(depths)
        return bool(abs(tie.value - 0.5) > max(_LEAST_TIE, _LEAST_Z * tie.se))

    def within(self, batches: np.ndarray) -> Self:
        """Keep the batches from earning anything when samples are held out.

        Samples are compared within their batch, or if most have nobody there to be compared with, whole
        batches are held out. Many small ones are held out whole too, which keeps their pairs in one fold.
        """
        whole = batches if self.groups is None else joined([self.groups, batches])
        if np.mean(self._comparable(batches)) < 0.5:
            return replace(self, groups=whole)
        together = replace(self, groups=whole, batches=batches)
        return together if together.fewest >= _MANY_BATCHES else replace(self, batches=batches)

    def _comparable(self, batches: np.ndarray) -> np.ndarray:
        return np.isin(batches, np.intersect1d(batches[self.y > 0], batches[self.y < 0]))


@dataclass(frozen=True, kw_only=True)
class Events(Classes):
    """`y` is +1 where the time ended in the event. Each study has a baseline hazard of its own."""

    times: np.ndarray

    @property
    def fewest(self) -> int:
        return int(np.sum(self.y > 0)) if self.groups is None else len(np.unique(self.groups[self.y > 0]))

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.y))

    def folds(self, seed: int) -> list[Fold]:
        """Groups are dealt in turn, those with an event first, so each fold has its share of events."""
        units = (
            np.arange(len(self.y)) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        )
        uneventful = np.bincount(units, self.y > 0) == 0
        order = np.lexsort((np.random.default_rng(seed).random(len(uneventful)), uneventful))
        dealt = (np.argsort(order) % min(5, self.fewest))[units]
        return [(np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)) for fold in np.unique(dealt)]

    def loss(self, fitted: np.ndarray) -> Loss:
        """Its curvature is the expected events, which bounds the Hessian from above."""
        models = [
            (rows, Likelihood(self.times[rows], self.y[rows] > 0, self.studies[rows])) for rows in fitted.T
        ]

        def value(_: np.ndarray, margins: np.ndarray) -> np.ndarray:
            each = [-model(margins[rows, k])[0] / rows.sum() for k, (rows, model) in enumerate(models)]
            return np.broadcast_to(each, margins.shape) if np.isfinite(each).all() else np.full(1, 1e300)

        def derivatives(y: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            expected = np.zeros(margins.shape)
            for k, (rows, model) in enumerate(models):
                expected[rows, k] = model(margins[rows, k])[1]
            return expected - (y > 0), expected

        return Loss(value, derivatives)

    def held_out_loss(self, margins: np.ndarray) -> float:
        """Of all folds' margins together, since a fold's own risk sets are small (Dai and Breheny 2019)."""
        return -Likelihood(self.times, self.y > 0, self.studies)(margins)[0]

    def concordance(self, scores: np.ndarray) -> Concordance:
        return concordance(self.times, self.y > 0, scores, self.batches)

    def _comparable(self, batches: np.ndarray) -> np.ndarray:
        return np.isin(batches, batches[self.y > 0]) & (np.bincount(batches)[batches] > 1)
