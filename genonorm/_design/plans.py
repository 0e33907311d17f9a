"""What a label or a formula asks: the samples, the outcome and every comparison, before any gene is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .._numerics.linear.model import Model, split_design
from .outcomes import Outcome


@dataclass(frozen=True)
class Comparison:
    outcome: Outcome
    weights: np.ndarray  # rows over the columns of the plan's design, each 0 under the null
    description: str
    cells: tuple[str, str] | None = None  # of crossed labels, the classes that are its controls and its cases

    def named_by_column(self) -> "Comparison":
        name = f"{self.outcome.column} {self.outcome.name}".strip()
        return replace(self, outcome=replace(self.outcome, name=name))


@dataclass(frozen=True)
class Plan:
    """`design` and `classes` have an entry for each of `rows`."""

    rows: np.ndarray
    design: np.ndarray
    columns: list[str]  # of obs, that the design is made of
    compared: list[str]  # those of them that are tested
    main: Comparison  # with `parts`, the test of all of them at once
    parts: Sequence[Comparison] = ()
    classes: pd.Categorical | None = None  # in their natural order
    class_column: str | None = None
    formula: str | None = None

    @property
    def outcome(self) -> Outcome:
        return self.main.outcome

    @property
    def comparisons(self) -> list[Comparison]:
        return list(self.parts) or [self.main]

    @cached_property
    def tested(self) -> tuple[Model, list[np.ndarray]]:
        """The model, and over its tested columns the main comparison and then its parts."""
        return split_design(self.design, [each.weights for each in (self.main, *self.parts)])


def plan_number(outcome: Outcome, rows: np.ndarray, values: np.ndarray, columns: list[str]) -> Plan:
    """The slope on a number for each of `rows`, which was read from these columns of obs."""
    slope = Comparison(outcome, np.array([[0.0, 1.0]]), f"the change per unit of {outcome.name}")
    return Plan(rows, np.column_stack([np.ones(len(rows)), values - values.mean()]), columns, columns, slope)
