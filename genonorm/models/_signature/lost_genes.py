"""New samples in which the genes that decide a call are blank, or hold a zero that stands for a blank."""

import numpy as np

from .sample_fitness import NORMAL_MEDIAN, judged_genes

_SUSPECT, _FILLED = 4.5, 7.0  # drops
_KEY_SHARE, _FEWEST_KEY_GENES = 0.01, 20
_MOST_BLANK, _MOST_FILLED = 0.3, 0.1  # of the key genes' weight, beyond the share of all genes


def drops(values: np.ndarray, normalized: np.ndarray, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """How far each zero, or each of a sample's lowest values, lies below the training mean; 0 for the rest.

    The unit is the training sd, or a multiple of it for a sample that lies far out in most genes.
    """
    out, some = np.zeros(values.shape, np.float32), judged_genes(len(means))
    for row in np.flatnonzero((normalized < means - _SUSPECT * sds).any(axis=1)):
        z = (normalized[row] - means) / sds
        lowest = (values[row] == 0) | (values[row] <= np.nanquantile(values[row], 0.02))
        if (distances := np.abs(z[some][np.isfinite(z[some])])).size:
            out[row, lowest] = -z[lowest] / max(1.0, np.median(distances) / NORMAL_MEDIAN)
    return out


def lacks_key_genes(blank: np.ndarray, drop: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """For each sample. `effects` are the coefficients per sd: most of their weight is noise, but not the top's."""
    key = np.argsort(-np.abs(effects))[: max(_FEWEST_KEY_GENES, int(_KEY_SHARE * len(effects)))]
    if not effects.any():
        return np.zeros(len(blank), bool)
    filled = drop > _SUSPECT
    shares, lost = effects[key] ** 2 / np.sum(effects[key] ** 2), blank | filled
    return np.asarray(
        (lost[:, key] @ shares > _MOST_BLANK + 1.5 * lost.mean(axis=1))
        | (filled[:, key] @ shares > _MOST_FILLED + 3 * filled.mean(axis=1))
    )


def is_zero_filled(values: np.ndarray, drop: np.ndarray, means: np.ndarray, tied: float) -> np.ndarray:
    """For each sample, whether many genes that were high are zero. Faint genes do fall silent.

    `tied` is the share of a training sample that lay at its floor.
    """
    at_floor = (values == 0) | (values == np.fmin.reduce(values, axis=1)[:, None])
    filled = (drop > _FILLED) & at_floor & (means > np.median(means))
    return np.asarray(filled.sum(axis=1) > max(2, len(means) * max(0.005, tied / 4)))
