"""A number as the outcome, which the linear mixed model takes for normal."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy import stats

from .design import Design

_MOST_SKEWNESS, _MOST_KURTOSIS = 1.0, 2.0

AnyDesign = TypeVar("AnyDesign", bound=Design)


def has_long_tail(design: Design) -> bool:
    """Whether a few samples would decide the test, so that any gene with an outlier among them passed."""
    left = _residuals(design)
    return bool(abs(stats.skew(left)) > _MOST_SKEWNESS or stats.kurtosis(left) > _MOST_KURTOSIS)


def ranked(design: AnyDesign) -> AnyDesign:
    """With the ranks of what the covariates leave. Normal scores would keep a long tail where many values tie."""
    return replace(design, outcome=stats.rankdata(_residuals(design).round(10)))


def _residuals(design: Design) -> np.ndarray:
    return np.asarray(design.y - design.matrix @ np.linalg.lstsq(design.matrix, design.y)[0])
