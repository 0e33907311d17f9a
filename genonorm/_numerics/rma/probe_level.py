"""RMA from ranks. Background correction keeps each array's order, so only the target needs it."""

from collections.abc import Sequence

import numpy as np

from ..._support.errors import InputError
from ..._support.messages import progress
from ..._support.parallel import one_thread, thread_map
from ..ranks.ranking import rank, with_half_ranks
from .background import correct_background
from .median_polish import median_polish


def fit_rma(
    probes: np.ndarray, sizes: np.ndarray, rows: np.ndarray, names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, target and probe effects for the numbered `rows`, which errors call by `names`."""
    doubled = np.empty((len(rows), probes.shape[1]), np.uint32)

    def corrected(k: int) -> np.ndarray:
        with one_thread():  # the mean order statistics of one array are its sorted values
            ranks, ordered = rank(probes[rows[k]][np.newaxis], "mean")
        doubled[k] = ranks.doubled[0]
        try:
            return correct_background(ordered)
        except ValueError as error:
            raise InputError(
                f"The background of array {names[k]!r} cannot be estimated: it has {error}. "
                "RMA needs the raw intensities of a whole scan.",
                "Leave the array out.",
                run_remedy="Leave it out with {exclude:{array}}.",
                array=names[k],
            ) from None

    target = np.zeros(probes.shape[1])
    for values in progress(thread_map(corrected, range(len(rows))), "Normalising probes", total=len(rows)):
        target += values
    target /= len(rows)
    values, effects = median_polish(doubled, np.log2(with_half_ranks(target)), sizes, probes.dtype)
    return values, target, effects


def frozen_rma(probes: np.ndarray, sizes: np.ndarray, target: np.ndarray, effects: np.ndarray) -> np.ndarray:
    doubled = rank(probes)[0].doubled.astype(np.uint32, copy=False)
    return median_polish(doubled, np.log2(with_half_ranks(target)), sizes, probes.dtype, effects)[0]
