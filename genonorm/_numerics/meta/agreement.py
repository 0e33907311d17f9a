"""How well each pair of cohorts agrees, and which cohorts stand apart."""

from dataclasses import dataclass

import numpy as np

_FEWEST_GENES = 10
_CLEAR = 0.15  # a correlation
_STRONG_Z, _FEWEST_STRONG, _LOPSIDED = 3.5, 5, 5


@dataclass(frozen=True)
class Agreement:
    correlations: np.ndarray  # NaN for a pair that shares too few genes
    verdicts: np.ndarray  # 1 where a pair clearly agrees, -1 where it is clearly opposed, and otherwise 0

    @property
    def typical(self) -> np.ndarray:
        """Each cohort's mean correlation with the others."""
        known = ~np.isnan(self.correlations) & ~np.eye(len(self.correlations), dtype=bool)
        return np.where(known, self.correlations, 0).sum(axis=1) / known.sum(axis=1).clip(1)

    def opposed(self) -> np.ndarray:
        """The smaller of two sides that run against each other. Of equal sides, that without the first cohort."""
        side = np.linalg.eigh(self.verdicts + np.nan_to_num(self.correlations) / 10)[1][:, -1] > 0
        side = side != side[0]
        side = ~side if 2 * side.sum() > len(side) else side
        across = self.verdicts[:, ~side]
        return np.flatnonzero(side & (across.max(axis=1) < 1) & (across.mean(axis=1) <= -0.5))

    def odd(self) -> np.ndarray:
        """The cohorts that agree with the others less than half as well as those do among themselves."""
        found = []
        for cohort, own in enumerate(self.typical):
            rest = np.delete(np.delete(self.correlations, cohort, 0), cohort, 1)
            pairs = rest[np.triu_indices(len(rest), 1)]
            if (pairs := pairs[~np.isnan(pairs)]).size and np.median(pairs) > max(_CLEAR, 2 * own):
                found.append(cohort)
        return np.setdiff1d(np.array(found, int), self.opposed())


def agreement(z: np.ndarray, z_factors: np.ndarray) -> Agreement:
    """Batches can set two cohorts against each other, so a verdict beyond the factors overrules the plain one."""
    (correlations, plain), beyond = _compared(z), _compared(z_factors)[1]
    return Agreement(correlations, np.where(beyond == 0, plain, beyond))


def _compared(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the genes that each pair shares. Where only a few change, their signs tell what a correlation cannot."""
    known, filled = 1.0 * ~np.isnan(z), np.nan_to_num(z)
    counts, sums = known @ known.T, filled @ known.T
    counts[counts < _FEWEST_GENES] = np.nan
    squares = filled**2 @ known.T - sums**2 / counts
    correlations = (filled @ filled.T - sums * sums.T / counts) / np.sqrt((squares * squares.T).clip(1e-300))

    signs = np.sign(filled) * (np.abs(filled) > _STRONG_Z)
    both, net = np.abs(signs) @ np.abs(signs).T, signs @ signs.T
    is_lopsided = (both >= _FEWEST_STRONG) & (both + np.abs(net) >= _LOPSIDED * (both - np.abs(net)))
    verdicts = np.where(np.abs(correlations) >= _CLEAR, np.sign(correlations), is_lopsided * np.sign(net))
    return correlations.clip(-1, 1), verdicts
