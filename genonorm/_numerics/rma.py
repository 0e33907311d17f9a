"""RMA's probe-level steps. Background correction keeps each array's order, so only the target needs it."""

from collections.abc import Sequence

import numpy as np

from .._messages import progress
from .._threads import one_thread, thread_map
from .background import correct_background
from .ranks import rank, with_half_ranks


def rank_and_average(probes: np.ndarray, names: Sequence[object]) -> tuple[np.ndarray, np.ndarray]:
    """Each array's doubled ranks, and the mean over arrays of the sorted, background-corrected probes."""
    doubled = np.empty(probes.shape, np.uint32)

    def corrected(row: int) -> np.ndarray:
        with one_thread():
            ranks, ordered = rank(probes[row : row + 1], "mean")
        doubled[row] = ranks.doubled[0]
        try:
            return correct_background(ordered)
        except ValueError as error:
            raise ValueError(
                f"The background of array {names[row]!r} cannot be estimated: it has {error}. "
                "RMA needs the raw intensities of a whole scan. Leave the array out."
            ) from None

    total = np.zeros(probes.shape[1])
    arrays = thread_map(corrected, range(len(probes)))
    for values in progress(arrays, "Correcting background", total=len(probes)):
        total += values
    return doubled, total / len(probes)


def log2_table(target: np.ndarray) -> np.ndarray:
    """The log2 normalised value for each doubled rank."""
    return np.log2(with_half_ranks(target))
