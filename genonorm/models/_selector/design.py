"""What is known of the samples besides their genes: the phenotype, covariates, pairs and groups."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..._numerics.mixed.kinship.pairs import within
from ..._support.errors import DesignError
from ..._support.levels import group_codes, level_names
from ..._support.messages import examples
from .._base import unmasked
from .covariates import Encoding

_HOPELESS = "If it is a batch that holds one class, no method can tell its effect from the phenotype's."
_NEGLIGIBLE = 1e-7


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
        size = self.pairs.max() + self.groups.max() + 2
        ends = (self.pairs, self.pairs.max() + 1 + self.groups)
        links = sparse.coo_array((np.ones(len(self.pairs)), ends), shape=(size, size))
        return connected_components(links, directed=False)[1][self.pairs]

    @cached_property
    def _beyond_pairs(self) -> np.ndarray:
        if self.pairs is None:
            return np.ones(len(self.encoding.names), bool)
        columns, kept = self._within(self.unpaired[:, 1:]), np.zeros(len(self.encoding.names), bool)
        for number, values in enumerate(columns.T):
            kept[number] = not _spans(columns[:, kept], values)
        return kept

    def _within(self, values: np.ndarray) -> np.ndarray:
        return within(np.zeros(len(values), int) if self.pairs is None else self.pairs, values)

    def check(self) -> None:
        """Refuse a design in which no test could tell the phenotype from the other terms."""
        if self.pairs is not None and not holds_both(self.pairs, self.outcome).any():
            two = "two different values" if self.is_number else "both a case and a control"
            raise DesignError(
                f"No pair holds {two}, so there is nothing to compare within a pair.",
                "For repeated samples of one class, pass that column as {groups} instead.",
            )
        n, q = self.matrix.shape
        if n - q < 2:
            terms = "covariates" if self.pairs is None else "pairs and covariates"
            raise DesignError(
                f"The intercept, the phenotype and the {terms} "
                f"take {q + 1:,} degrees of freedom, and there are {n:,} samples, so none is left to measure noise.",
                "Use fewer covariates, or merge their rare levels.",
            )
        names = self.encoding.names
        if not names.size:
            return
        _, sizes, rotation = np.linalg.svd(self.unpaired, full_matrices=n <= len(names))
        if self.pairs is None and (null := rotation[np.sum(sizes > _NEGLIGIBLE * sizes[0]) :]).size:
            involved = pd.unique(names[np.abs(null[:, 1:]).max(axis=0) > 1e-6])
            raise DesignError(f"The covariates {examples(involved)} are collinear.", "Drop one of them.")
        columns, label = self._within(self.unpaired[:, 1:]), self._within(self.y)
        if _spans(columns, label):
            alone = [name for name in pd.unique(names) if _spans(columns[:, names == name], label)]
            if self.is_number:
                raise DesignError(
                    f"The covariate {examples(alone or pd.unique(names))} tells the same as the number, which leaves "
                    "nothing for genes to explain.",
                    "Drop it.",
                )
            alone += [name for name, values in zip(names, columns.T, strict=True) if _parts(values, label)]
            raise DesignError(
                f"The covariate {examples(dict.fromkeys(alone or names))} separates the classes: it tells the same as "
                "the phenotype, which leaves nothing for genes to explain.",
                f"Drop it. If it marks repeated samples of a patient, give it a kinship (kind='group'). {_HOPELESS}",
                run_remedy=f"Drop it. If it marks repeated samples of a patient, name it with {{batch}}. {_HOPELESS}",
            )


def as_codes(name: str, values: Any, n_samples: int) -> np.ndarray | None:
    if values is None:
        return None
    if np.shape(values) != (n_samples,):
        raise DesignError(
            f"{name} has shape {np.shape(values)}, but it needs one value for each of {n_samples:,} samples."
        )
    return group_codes(level_names(pd.Series(unmasked(values))))


def holds_both(codes: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """For each group, whether it has a case and a control, or two different numbers."""
    any_member = np.zeros(codes.max() + 1, outcome.dtype)
    any_member[codes] = outcome
    return np.bincount(codes, outcome != any_member[codes]) > 0


def _parts(values: np.ndarray, label: np.ndarray) -> bool:
    cases, controls = values[label > 0], values[label < 0]
    return bool(cases.min() > controls.max() or cases.max() < controls.min())


def _spans(columns: np.ndarray, values: np.ndarray) -> bool:
    columns = columns[:, np.abs(columns).max(axis=0) > _NEGLIGIBLE]
    left = values - columns @ np.linalg.lstsq(columns, values, rcond=_NEGLIGIBLE)[0]
    return bool(np.abs(left).max() < 10 * _NEGLIGIBLE)
