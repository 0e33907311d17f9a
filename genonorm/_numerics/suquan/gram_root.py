"""Scores: about min(n, p) numbers for each sample, that have the centred samples' inner products.

Their columns are nearly orthogonal. One Gram matrix gives them, and they serve every penalty and every inner fold.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..._support.parallel import spans, thread_each, thread_map
from ..centring import centre
from ..gram import column_blocks, gram

_LEAST_TO_FACTOR = 500  # samples; with fewer, all the eigenvectors cost little
_LEADING = 48

Linear = Callable[[np.ndarray], np.ndarray]
Columns = Callable[[slice], np.ndarray]  # a new array of some genes, NaN where missing


class Centred:
    """A matrix that is made a block of genes at a time. A gene's moments are known once it has been read.

    Its Gram matrix is summed in `precision`. `weighted_sum` is a quicker way to one of the samples, uncentred.
    """

    def __init__(
        self, columns: Columns, n: int, p: int, precision: type, weighted_sum: Linear | None
    ) -> None:
        self.n, self.p, self.precision = n, p, precision
        self._columns, self._weighted_sum = columns, weighted_sum
        self.means, self.variances = np.zeros((2, p))
        self.varies, self._complete = np.zeros((2, p), bool)

    def block(self, genes: slice) -> np.ndarray:
        moments = centre(block := self._columns(genes))
        self.means[genes], self.variances[genes] = np.nan_to_num(moments.means), moments.variances
        self.varies[genes], self._complete[genes] = moments.varies, moments.counts == self.n
        block[:, ~self.varies[genes]] = 0
        return block

    def gram(self) -> np.ndarray:
        return gram(self.block, self.n, self.p, self.precision)

    def weighted_sum(self, weights: np.ndarray) -> np.ndarray:
        balanced = weights - weights.mean()  # so that complete genes need no centring
        if self._weighted_sum:
            return self._weighted_sum(balanced)

        def part(genes: slice) -> np.ndarray:
            if self.precision is np.float64 and self._complete[genes].all():
                return balanced @ self._columns(genes)
            block = self.block(genes)
            return weights.astype(block.dtype) @ block

        return np.concatenate(list(thread_map(part, column_blocks(self.n, self.p))), dtype=np.float64)

    def scores(self, gram: np.ndarray | None = None) -> tuple[np.ndarray, Linear]:
        """The scores, and the map from their coefficients to the genes'. A given `gram` is overwritten."""
        if self.n > self.p:
            scores = np.empty((self.n, self.p))
            thread_each(
                lambda genes: np.copyto(scores[:, genes], self.block(genes)), column_blocks(self.n, self.p)
            )
            axes = np.linalg.eigh(scores.T @ scores)[1]
            thread_each(lambda rows: np.copyto(scores[rows], scores[rows] @ axes), spans(self.n, 256))
            return scores, lambda theta: axes @ theta
        gram = self.gram() if gram is None else gram
        if self.n < _LEAST_TO_FACTOR:
            root, to_dual = _principal_root(gram)
        else:
            root, to_dual = _factored_root(gram, 1e-11 if self.precision is np.float64 else 1e-6)
        return root, lambda theta: self.weighted_sum(to_dual(theta))


def _principal_root(gram: np.ndarray) -> tuple[np.ndarray, Linear]:
    """S with S S' = `gram`, and the map from theta to an `a` with gram a = S theta."""
    variances, axes = np.linalg.eigh(gram.astype(np.float64, copy=False))
    kept = variances > 1e-13 * variances[-1]
    variances, scores = variances[kept], axes[:, kept] * np.sqrt(variances[kept])
    return scores, lambda theta: scores @ (theta / variances)


def _factored_root(gram: np.ndarray, rounding: float) -> tuple[np.ndarray, Linear]:
    """A pivoted Cholesky factor, with its leading principal components split off as columns of their own.

    It costs a tenth of the eigenvectors, and preconditions as well: past the first few, the spectrum is flat.
    """
    n, factorize = len(gram), lapack.get_lapack_funcs("pstrf", (gram,))
    factor, pivots, rank, _ = factorize(
        gram.T, lower=True, tol=rounding * gram.diagonal().max(), overwrite_a=True
    )
    lower, pivots = factor[:, :rank], pivots - 1
    for column in range(rank):
        lower[:column, column] = 0
    axes = np.random.default_rng(0).standard_normal((rank, min(_LEADING, rank))).astype(gram.dtype)
    for _ in range(3):
        axes = np.linalg.qr(lower.T @ (lower @ axes))[0]
    leading = lower @ axes
    rotation = np.linalg.eigh(leading.T @ leading)[1]
    axes, leading, count = axes @ rotation, leading @ rotation, len(rotation)
    scores = np.empty((n, count + rank), gram.dtype)

    def fill(rows: slice) -> None:
        scores[pivots[rows], :count] = leading[rows]
        scores[pivots[rows], count:] = lower[rows] - leading[rows] @ axes.T

    thread_each(fill, spans(n, 128))

    def to_dual(theta: np.ndarray) -> np.ndarray:
        whole, dual = theta[count:] + axes @ (theta[:count] - theta[count:] @ axes), np.zeros(n)
        dual[pivots[:rank]] = solve_triangular(lower[:rank].T, whole.astype(lower.dtype), check_finite=False)
        return dual

    return scores, to_dual
