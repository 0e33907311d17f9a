"""The area under the ROC curve, and its interval."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

Z95 = 1.959963984540054


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of `others` under it, with ties counting half."""
    others = np.sort(others)
    return (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / (
        2 * len(others)
    )


def auc(is_case: np.ndarray, scores: np.ndarray) -> float:
    return float(_share_below(scores[is_case], scores[~is_case]).mean())


def logit_interval(share: float, se: float) -> tuple[float, float]:
    margin = Z95 * se / (share * (1 - share))
    return float(expit(logit(share) - margin)), float(expit(logit(share) + margin))


def auc_interval(is_case: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """95%: DeLong's variance on the logit scale, or Newcombe's score interval where that variance is 0."""
    cases, controls = scores[is_case], scores[~is_case]
    placements = _share_below(cases, controls), _share_below(controls, cases)
    area = float(placements[0].mean())
    variance = sum(part.var(ddof=1) / len(part) for part in placements if len(part) > 1)
    if variance > 1e-20 and min(len(cases), len(controls)) > 1:
        return logit_interval(area, np.sqrt(variance))

    def excess(a: float) -> float:
        inflation = 1 + (len(scores) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))
        return float((area - a) ** 2 - Z95**2 * a * (1 - a) * inflation / (len(cases) * len(controls)))

    inside = np.clip(area, 1e-9, 1 - 1e-9)
    return (brentq(excess, 0, inside) if area > 0 else 0.0), (brentq(excess, inside, 1) if area < 1 else 1.0)
