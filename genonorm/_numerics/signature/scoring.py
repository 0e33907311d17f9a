"""A fitted signature's margins on new samples, which may lack genes or come from another platform."""

from dataclasses import dataclass

import numpy as np

from ..centring import centre
from ..ranks.ranking import rank, with_half_ranks


def floored_sd(variances: np.ndarray) -> np.ndarray:
    """With half the typical sd added in quadrature, so that a nearly flat gene's noise is not magnified."""
    varying = variances[variances > 0]
    return np.sqrt(variances + (np.median(varying) / 4 if varying.size else 1.0))


@dataclass(frozen=True)
class Rule:
    """margin = intercept + (normalised - means) @ coef."""

    target: np.ndarray  # empty without a normalisation
    coef: np.ndarray
    intercept: float
    means: np.ndarray
    scales: np.ndarray  # each gene's `floored_sd`
    spread: float  # the sd of the training samples' margins

    @property
    def weights(self) -> np.ndarray:
        """Each gene's share of the squared coefficients, which is about its share of the classes' distance."""
        squares = self.coef**2
        return squares / squares.sum() if squares.any() else np.full(len(squares), 1 / len(squares))

    def normalized(self, values: np.ndarray) -> np.ndarray:
        """Each sample on its own. NaN marks a gene that it lacks.

        Every gene holds one entry of the target, by the order of the training means, and a sample's genes share
        out the entries that they hold. So a panel of highly expressed genes is not stretched over the low ranks.
        """
        if not self.target.size:
            return values.astype(np.float64)
        ranks, order = rank(values)[0], np.argsort(self.means, kind="stable")
        out = np.full(values.shape, np.nan)
        for row, doubled in enumerate(ranks.doubled):
            present = ~np.isnan(values[row])
            if present.any():
                out[row, present] = with_half_ranks(self.target[present[order]])[doubled[present]]
        return out

    def margins(self, normalized: np.ndarray) -> np.ndarray:
        """A missing gene takes its share of the intercept with it, which draws the probability towards a half."""
        deviations = np.nan_to_num(normalized - self.means, copy=False)
        return deviations @ self.coef + self.intercept * (~np.isnan(normalized) @ self.weights)

    def aligned_margins(self, normalized: np.ndarray) -> np.ndarray:
        """Give each gene the training mean and sd over these samples.

        A signature is usually weaker in another cohort, and the intercept alone would then decide every call.
        It shrinks with the margins, so the threshold stays as many sds from the mean as it was in training.
        """
        centred = normalized.copy()
        scales = floored_sd(centre(centred).variances)
        margins = centred @ (self.coef * self.scales / scales)
        return margins + self.intercept * min(1.0, margins.std() / (self.spread or 1.0))
