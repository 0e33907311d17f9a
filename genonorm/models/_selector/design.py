"""What is known of the samples besides their genes: the phenotype, covariates, pairs and groups."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.linalg import null_space

from ..._numerics.linear.estimability import require_estimable
from ..._numerics.linear.model import Clusters, Model
from ..._numerics.replicates import joined
from ..._support.errors import DesignError
from ..._support.levels import group_codes, level_names
from ..._support.messages import examples
from .._base import unmasked
from .covariates import Encoding

_NEGLIGIBLE = 1e-7
_MOST_SKEWNESS, _MOST_KURTOSIS = 1.0, 2.0


@dataclass(frozen=True)
class Design:
    """Every entry has a row for each sample that is fitted on. Pairs and groups are whole numbers from 0."""

    outcome: np.ndarray  # booleans for two classes, or else floats
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    pairs: np.ndarray | None = None  # each has an effect of its own, so the classes are compared within it
    groups: np.ndarray | None = None

    @property
    def is_number(self) -> bool:
        return self.outcome.dtype.kind == "f"

    @property
    def is_positive(self) -> np.ndarray:
        return self.outcome > 0

    @cached_property
    def y(self) -> np.ndarray:
        """+1 or -1 for two classes, and a number standardised."""
        return (self.outcome - self.outcome.mean()) / self.outcome.std() if self.is_number else self.signs

    @cached_property
    def signs(self) -> np.ndarray:
        return np.where(self.is_positive, 1.0, -1.0)

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding.learn(self.covariates)

    @cached_property
    def unpaired(self) -> np.ndarray:
        """The intercept and the covariates, a column for each entry of `encoding`."""
        if not self.covariates.columns.size:
            return np.ones((len(self.signs), 1))
        return self.encoding.design(self.covariates)

    @cached_property
    def matrix(self) -> np.ndarray:
        """Z, of full rank and without the phenotype: the intercept, the covariates and then the pairs."""
        if self.pairs is None:
            return self.unpaired
        indicators = self.pairs[:, None] == np.arange(1, self.pairs.max() + 1)
        return np.hstack([self.unpaired[:, np.r_[True, self._beyond_pairs]], indicators], dtype=float)

    @property
    def absorbed(self) -> list[str]:
        """The covariates that add nothing to the pairs, as a patient's age does not."""
        names = self.encoding.names
        return [name for name in pd.unique(names) if not self._beyond_pairs[names == name].any()]

    @cached_property
    def fold_groups(self) -> np.ndarray | None:
        """The samples that stay in one fold: those of a pair, and those of a group."""
        if self.pairs is None or self.groups is None:
            return self.groups if self.pairs is None else self.pairs
        return joined([self.pairs, self.groups])

    @cached_property
    def _beyond_pairs(self) -> np.ndarray:
        if self.pairs is None:
            return np.ones(len(self.encoding.names), bool)
        kept, pairs = np.zeros(len(self.encoding.names), bool), Clusters(self.pairs)
        for number, values in enumerate(self.unpaired.T[1:]):
            kept[number] = Model(self.unpaired[:, np.r_[True, kept]], values[:, None], pairs).estimable
        return kept

    @cached_property
    def _residuals(self) -> np.ndarray:
        return np.asarray(self.y - self.matrix @ np.linalg.lstsq(self.matrix, self.y)[0])

    def has_long_tail(self) -> bool:
        """Whether a few samples would decide a number's test, so that any gene with an outlier among them passed."""
        left = self._residuals
        return bool(abs(stats.skew(left)) > _MOST_SKEWNESS or stats.kurtosis(left) > _MOST_KURTOSIS)

    def ranked(self) -> Self:
        """With the ranks of what the covariates leave. Normal scores would keep a long tail where many values tie."""
        return replace(self, outcome=stats.rankdata(self._residuals.round(10)))

    def check(self) -> None:
        """Refuse a design in which no test could tell the phenotype from the other terms."""
        ones, columns, names = self.unpaired[:, :1], self.unpaired[:, 1:], self.encoding.names
        model = Model(self.unpaired, self.y[:, None], None if self.pairs is None else Clusters(self.pairs))
        covariates = {name: columns[:, names == name] for name in pd.unique(names)}
        require_estimable(model, Model(ones, model.tested), covariates, is_number=self.is_number)
        if self.pairs is None and (null := null_space(np.linalg.qr(self.unpaired, "r"), _NEGLIGIBLE)).size:
            involved = pd.unique(names[np.abs(null[1:]).max(axis=1) > 1e-6])
            raise DesignError(f"The covariates {examples(involved)} are collinear.", "Drop one of them.")


def as_codes(name: str, values: Any, n_samples: int) -> np.ndarray | None:
    return None if values is None else group_codes(as_levels(name, values, n_samples))


def as_levels(name: str, values: Any, n_samples: int) -> np.ndarray:
    if np.shape(values) != (n_samples,):
        raise DesignError(
            f"{name} has shape {np.shape(values)}, but it needs one value for each of {n_samples:,} samples."
        )
    return level_names(pd.Series(unmasked(values)))


def holds_both(codes: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """For each group, whether it has a case and a control, or two different numbers."""
    any_member = np.zeros(codes.max() + 1, outcome.dtype)
    any_member[codes] = outcome
    return np.bincount(codes, outcome != any_member[codes]) > 0
