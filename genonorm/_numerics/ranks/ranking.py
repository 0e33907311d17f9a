"""Each sample's ranks, and quantile normalisation as a gather from them.

A rank is kept as first + last of its run of ties, counted from 0: twice the average rank, as an integer.
"""

from dataclasses import dataclass

import numpy as np

from ..._support.compilation import compiled
from ..._support.parallel import row_spans, spans, thread_each, thread_map
from .sorting import sorted_runs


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
        thread_each(lambda rows: self[rows]._fill(out[rows], table), row_spans(self.shape))
        return out

    def weighted_sum(self, table: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of the normalised samples, which must be complete."""

        def part(rows: slice) -> np.ndarray:
            _add_samples(self.doubled[rows], table, weights[rows], total := np.zeros(self.shape[1]))
            return total

        return np.asarray(sum(thread_map(part, row_spans(self.shape))))

    def gather_genes(self, table: np.ndarray, genes: slice, dtype: type = np.float64) -> np.ndarray:
        """Some columns of the normalised matrix, from `with_half_ranks(target)`."""
        out = np.empty((self.shape[0], genes.stop - genes.start), dtype)
        self._fill(out, table, genes.start)
        return out

    def _fill(self, out: np.ndarray, table: np.ndarray, first_gene: int = 0) -> None:
        _gather(self.doubled, self.counts, table, out, np.uint32(first_gene))
        if not self.complete:  # a kernel of its own, so that complete data never wait for it to compile
            _gather_stretched(self.doubled, self.counts, table, out, first_gene)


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

    Also return the "mean" or "median" of each order statistic, or each row's "quantiles", as `statistic` asks.
    """
    n, p = len(matrix if samples is None else samples), matrix.shape[1]
    ranks = Ranks(np.empty((n, p), np.uint16 if p <= 1 << 15 else np.uint32), np.empty(n, np.int64))
    kept = quantile_ranks(p) if statistic == "quantiles" else slice(None)
    ordered = np.empty((0 if statistic in (None, "mean") else n, np.arange(p)[kept].size), matrix.dtype)

    def rank_rows(rows: slice) -> np.ndarray:
        total, firsts = np.zeros(p if statistic == "mean" else 0), np.empty(p, np.uint32)
        part, block = ranks[rows], matrix[rows if samples is None else samples[rows]]
        for some, order, values, counts in sorted_runs(block):
            part.counts[some] = counts
            _write_ranks(order, values, counts, firsts, part.doubled[some])
            if statistic == "mean":
                total += _stretched(values, counts).sum(axis=0, dtype=np.float64)
            elif statistic:
                ordered[rows][some] = _stretched(values, counts)[:, kept]
        return total

    total = np.asarray(sum(thread_map(rank_rows, row_spans((n, p)))))
    if statistic == "median":
        return ranks, _column_medians(ordered)
    return ranks, ordered if statistic == "quantiles" else total / n


def order_statistics(matrix: np.ndarray) -> np.ndarray:
    """Each row sorted, and stretched to full length if it has missing values."""
    return _stretched(np.sort(matrix, axis=1), np.count_nonzero(~np.isnan(matrix), axis=1))


def quantile_ranks(p: int) -> np.ndarray:
    """Evenly spaced ranks, so many that a sample's distribution is as good as linear between them."""
    return np.linspace(0, p - 1, min(p, 2049)).round().astype(int)


def sample_quantiles(matrix: np.ndarray) -> np.ndarray:
    """What `rank` gives as "quantiles", where no ranks are wanted."""
    kept, tasks = quantile_ranks(matrix.shape[1]), row_spans(matrix.shape)
    return np.vstack(list(thread_map(lambda rows: order_statistics(matrix[rows])[:, kept], tasks)))


def _stretched(ordered: np.ndarray, counts: np.ndarray) -> np.ndarray:
    p = ordered.shape[1]
    for row in np.flatnonzero((counts > 1) & (counts < p)):
        m = counts[row]
        ordered[row] = np.interp(np.arange(p) * (m - 1) / (p - 1), np.arange(m), ordered[row, :m])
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
def _write_ranks(
    order: np.ndarray, ordered: np.ndarray, counts: np.ndarray, firsts: np.ndarray, out: np.ndarray
) -> None:
    p = order.shape[1]
    for i in range(order.shape[0]):
        m, ties = counts[i], 0
        for k in range(1, p):
            ties += ordered[i, k - 1] == ordered[i, k]
        if ties == 0 and m == p:
            for k in range(p):
                out[i, order[i, k]] = 2 * k
            continue
        for k in range(m, p):
            out[i, order[i, k]] = 2 * p - 1
        # Two sweeps without branches find each run of ties: real data tie too often to predict.
        first, last, previous = 0, m - 1, ordered[i, 0]
        for k in range(m):
            start = k * (ordered[i, k] != previous)
            first = start if start > first else first
            firsts[k], previous = first, ordered[i, k]
        for step in range(m):
            at = np.uint32(m - 1 - step)
            out[i, order[i, at]] = firsts[at] + last
            end = at - 1 + (firsts[at] != at) * m
            last = end if end < last else last


@compiled
def between(position: float, length: int) -> tuple[int, float]:
    """The entry below a position, and the weight of the one above."""
    below = min(int(position), length - 2)
    return below, position - below


@compiled
def _gather(
    doubled: np.ndarray, counts: np.ndarray, table: np.ndarray, out: np.ndarray, first_gene: np.uint32
) -> None:
    for i in range(out.shape[0]):
        if counts[i] == doubled.shape[1]:
            for j in range(out.shape[1]):
                out[i, j] = table[doubled[i, first_gene + np.uint64(j)]]


@compiled
def _add_samples(doubled: np.ndarray, table: np.ndarray, weights: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(weights)):
        weight = weights[i]
        for j in range(len(total)):
            total[j] += weight * table[doubled[i, j]]


@compiled
def _gather_stretched(
    doubled: np.ndarray, counts: np.ndarray, table: np.ndarray, out: np.ndarray, first_gene: int
) -> None:
    """The samples that `_gather` leaves: those with missing values."""
    p = doubled.shape[1]
    for i in range(len(out)):
        ranks, values = doubled[i, first_gene:], out[i]
        for j in range(len(values) if counts[i] < p else 0):
            if ranks[j] == 2 * p - 1:
                values[j] = np.nan
            else:
                below, share = between(ranks[j] / 2 * (p - 1) / (counts[i] - 1), p)
                values[j] = (1 - share) * table[2 * below] + share * table[2 * below + 2]
