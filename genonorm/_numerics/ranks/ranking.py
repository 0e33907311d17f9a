"""Each sample's ranks, and quantile normalisation as a gather from them.

A rank is kept as first + last of its run of ties, counted from 0: twice the average rank, as an integer.
"""

from dataclasses import dataclass

import numpy as np

from ..._support.compilation import compiled
from ..._support.parallel import spans, thread_each, thread_map
from .sorting import sort_row, workspace

_VALUES_PER_TASK = 400_000


def row_spans(shape: tuple[int, ...]) -> list[slice]:
    """Runs of rows, each one thread's task. They depend on the shape alone, and so do sums over them."""
    return spans(shape[0], max(1, _VALUES_PER_TASK // shape[1]))


@dataclass(frozen=True)
class Ranks:
    """The operators Pi_i that take a target to each sample's normalised values."""

    doubled: np.ndarray  # samples x genes; a missing value holds 2p - 1
    counts: np.ndarray  # how many values each sample has

    @property
    def shape(self) -> tuple[int, int]:
        return self.doubled.shape[0], self.doubled.shape[1]

    @property
    def complete(self) -> bool:
        return bool((self.counts == self.shape[1]).all())

    def __getitem__(self, rows: np.ndarray | slice) -> "Ranks":
        return Ranks(self.doubled[rows], self.counts[rows])

    def gather(self, target: np.ndarray, dtype: np.dtype | type = np.float64) -> np.ndarray:
        """The normalised matrix, with NaN where a value was missing."""
        if target.shape != self.shape[1:]:
            raise ValueError(f"The target has {target.size:,} values for {self.shape[1]:,} genes.")
        table = with_half_ranks(target)
        out = np.empty(self.shape, dtype)
        thread_each(
            lambda rows: _gather(self.doubled[rows], self.counts[rows], table, out[rows], 0),
            row_spans(self.shape),
        )
        return out

    def gather_genes(self, table: np.ndarray, genes: slice) -> np.ndarray:
        """Some columns of the normalised matrix, from `with_half_ranks(target)`."""
        out = np.empty((self.shape[0], genes.stop - genes.start))
        _gather(self.doubled, self.counts, table, out, genes.start)
        return out


def with_half_ranks(target: np.ndarray) -> np.ndarray:
    """The target indexed by doubled rank, and NaN for the missing."""
    table = np.empty(2 * len(target))
    table[::2] = target
    table[1:-1:2] = (target[:-1] + target[1:]) / 2
    table[-1] = np.nan
    return table


def rank(
    matrix: np.ndarray, statistic: str | None = None, samples: np.ndarray | None = None
) -> tuple[Ranks, np.ndarray]:
    """Rank the rows of a float matrix, or those numbered in `samples`.

    Also return the "mean" or "median" of each order statistic, or an empty array without a `statistic`.
    """
    n, p = len(matrix if samples is None else samples), matrix.shape[1]
    ranks = Ranks(np.empty((n, p), np.uint16 if p <= 1 << 15 else np.uint32), np.empty(n, np.int64))
    ordered = np.empty((n if statistic == "median" else 0, p), matrix.dtype)

    def rank_rows(rows: slice) -> np.ndarray:
        total = np.zeros(p if statistic == "mean" else 0)
        block = np.ascontiguousarray(matrix[rows if samples is None else samples[rows]])
        _rank_rows(block, ranks.doubled[rows], ranks.counts[rows], total, ordered[rows])
        return total

    total = np.asarray(sum(thread_map(rank_rows, row_spans((n, p)))))
    return ranks, _column_medians(ordered) if statistic == "median" else total / n


def order_statistics(matrix: np.ndarray) -> np.ndarray:
    """Each row sorted, and stretched to full length if it has missing values."""
    block = np.ascontiguousarray(matrix)
    ordered = np.empty_like(block)
    doubled = np.empty(block.shape, np.uint32)
    _rank_rows(block, doubled, np.empty(len(block), np.int64), np.zeros(0), ordered)
    return ordered


def _column_medians(matrix: np.ndarray) -> np.ndarray:
    n = len(matrix)

    def medians(columns: slice) -> np.ndarray:
        tile = np.array(matrix[:, columns].T, order="C")
        tile.partition(n // 2, axis=1)
        upper = tile[:, n // 2].astype(np.float64)
        return upper if n % 2 else (tile[:, : n // 2].max(axis=1) + upper) / 2

    return np.concatenate(list(thread_map(medians, spans(matrix.shape[1], max(16, 200_000 // n)))))


@compiled
def _rank_rows(
    block: np.ndarray, doubled: np.ndarray, counts: np.ndarray, total: np.ndarray, kept: np.ndarray
) -> None:
    """Rank the rows; add their order statistics to `total`, and copy them to `kept`, unless those are empty."""
    p = block.shape[1]
    buffers = workspace(p)
    order, ordered, firsts = np.empty(p, np.uint32), np.empty(p, block.dtype), np.empty(p, np.uint32)
    for i in range(len(block)):
        m = counts[i] = sort_row(block[i], order, ordered, buffers)
        out = doubled[i]
        if m < p:
            out[:] = 2 * p - 1
        _write_ranks(order[:m], ordered[:m], firsts, out)

        if m == p:
            for k in range(len(total)):
                total[k] += ordered[k]
            if len(kept):
                for k in range(p):
                    kept[i, k] = ordered[k]
        elif m > 1:
            for k in range(p):
                below, share = between(k * (m - 1) / (p - 1), m)
                value = (1 - share) * ordered[below] + share * ordered[below + 1]
                if len(total):
                    total[k] += value
                if len(kept):
                    kept[i, k] = value


@compiled
def _write_ranks(order: np.ndarray, ordered: np.ndarray, firsts: np.ndarray, out: np.ndarray) -> None:
    m, ties, following = len(order), 0, ordered[1:]
    for k in range(m - 1):
        ties += ordered[k] == following[k]
    if ties == 0:
        for k in range(m):
            out[order[k]] = 2 * k
        return
    # Two sweeps without branches find each run of ties: real data tie too often to predict.
    first, previous = 0, ordered[0]
    for k in range(m):
        first = max(first, k * (ordered[k] != previous))
        firsts[k], previous = first, ordered[k]
    last = m - 1
    for step in range(m):
        at = np.uint32(m - 1 - step)
        out[order[at]] = firsts[at] + last
        last = min(last, at - 1 + (firsts[at] != at) * m)


@compiled
def between(position: float, length: int) -> tuple[int, float]:
    """The entry below a position, and the weight of the one above."""
    below = min(int(position), length - 2)
    return below, position - below


@compiled
def _gather(
    doubled: np.ndarray, counts: np.ndarray, table: np.ndarray, out: np.ndarray, first_gene: int
) -> None:
    p = doubled.shape[1]
    for i in range(len(out)):
        ranks, values = doubled[i, first_gene:], out[i]
        if counts[i] == p:
            for j in range(len(values)):
                values[j] = table[ranks[j]]
            continue
        for j in range(len(values)):
            if ranks[j] == 2 * p - 1:
                values[j] = np.nan
            else:
                below, share = between(ranks[j] / 2 * (p - 1) / (counts[i] - 1), p)
                values[j] = (1 - share) * table[2 * below] + share * table[2 * below + 2]
