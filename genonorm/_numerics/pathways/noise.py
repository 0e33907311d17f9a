"""How much each set's mean moves by chance, read from the residuals that its genes share."""

import numpy as np
from scipy import sparse

from ..blocks import Blocks
from ..linear.factors import coordinates
from ..linear.least_squares import Weights, filled, fit, sum_of_squares
from ..linear.model import Model

_GENES_PER_BLOCK = 1000  # each block gives a row for every set, so many small ones would be slow


def set_noise(
    blocks: Blocks,
    model: Model,
    weights: Weights | None,
    members: sparse.csr_array,
    moderated: np.ndarray | None = None,
) -> np.ndarray:
    """The variance of each set's mean z, less that of all genes. It serves every contrast of the model.

    `members` is sets by genes. `moderated` is each gene's moderated F, or t squared. Moderation widens the z of a
    gene that is noisier than the rest, and such genes gather in some sets, so their residuals are widened alike.
    """
    count = len(blocks.genes)
    widths = np.ones(count)
    if moderated is not None:
        own = fit(blocks, model, weights)
        explained = np.maximum(np.mean(own.scores**2, axis=0), np.finfo(float).tiny)
        widths = np.sqrt(np.fmax(moderated * own.variance / explained, 1.0))
    groups = sparse.vstack([members, np.ones((1, count))], format="csc")

    def summed(block: np.ndarray, genes: np.ndarray, widths: np.ndarray) -> np.ndarray:
        residuals = model.split(filled(model, block))[1]
        if weights is not None:
            residuals *= np.sqrt(weights(block))
        lengths = np.sqrt(sum_of_squares(residuals))
        residuals *= widths / np.where(lengths > 0, lengths, np.inf)
        return groups[:, genes[0] : genes[-1] + 1] @ residuals.T

    totals = blocks.total(summed, np.arange(count), widths, width=_GENES_PER_BLOCK)
    return sum_of_squares((totals[:-1] / members.sum(axis=1)[:, None] - totals[-1] / count).T)


def directions(blocks: Blocks, model: Model) -> np.ndarray:
    """The way in which each gene differs: a unit vector, with a row for each tested direction."""
    scores = coordinates(blocks, model, model.whiten(model.tested_basis))
    return scores / np.maximum(np.sqrt(sum_of_squares(scores)), np.finfo(float).tiny)
