"""A classifier's margins as a linear function of the target: Z f, with Z_i = Pi_i' w.

A missing value counts as its gene's mean over the samples that have it, which is linear in f too.
"""

import numpy as np

from ..._support.compilation import compiled, compiled_sums
from ..._support.parallel import row_spans, thread_each, thread_map
from ..ranks.ranking import Ranks, between, with_half_ranks


class RankOperator:
    """Products with the three-way array of (sample, gene, rank), which is never built."""

    def __init__(self, ranks: Ranks) -> None:
        self.ranks = ranks
        self.tasks = row_spans(ranks.shape)
        self.incomplete = np.flatnonzero(ranks.counts < ranks.shape[1]).tolist()
        self.observed = np.maximum(1, ranks.shape[0] - self._sum_over_missing(np.ones(ranks.shape[0])))

    def _missing(self, sample: int) -> np.ndarray:
        return self.ranks.doubled[sample] == 2 * self.ranks.shape[1] - 1

    def _sum_over_missing(self, per_sample: np.ndarray) -> np.ndarray:
        total = np.zeros(self.ranks.shape[1])
        for sample in self.incomplete:
            total[self._missing(sample)] += per_sample[sample]
        return total

    def over_genes(self, target: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Z f: each sample's normalised values times `coef`."""
        table, doubled, counts = with_half_ranks(target), self.ranks.doubled, self.ranks.counts
        margins = np.empty(len(counts))
        thread_each(lambda rows: _dot(doubled[rows], counts[rows], table, coef, margins[rows]), self.tasks)
        if self.incomplete:
            means = self.over_samples(target, np.full(len(counts), 1 / len(counts)))
            for rows in row_spans((len(self.incomplete), len(coef))):
                values = self.ranks[np.array(self.incomplete[rows])].gather_genes(table, slice(0, len(coef)))
                margins[self.incomplete[rows]] = np.where(np.isnan(values), means, values) @ coef
        return margins

    def over_samples(self, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of the normalised samples."""
        table = with_half_ranks(target)
        if not self.incomplete:
            return self.ranks.weighted_sum(table, weights)
        extra = self._sum_over_missing(weights) / self.observed

        def part(rows: slice) -> np.ndarray:
            values = self.ranks[rows].gather_genes(table, slice(0, len(target)))
            return np.nansum((weights[rows, None] + extra) * values, axis=0)

        return np.asarray(sum(thread_map(part, self.tasks)))

    def over_both(self, coef: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Z' weights, indexed by rank."""
        extra = coef * self._sum_over_missing(weights) / self.observed

        def part(rows: slice) -> np.ndarray:
            return _spread(self.ranks[rows], weights[rows], coef, extra, len(coef))

        return _without_half_ranks(np.asarray(sum(thread_map(part, self.tasks))))

    def row(self, sample: int, coef: np.ndarray) -> np.ndarray:
        """Z_i, indexed by doubled rank."""
        counts, p = self.ranks.counts, len(coef)
        total = _spread(self.ranks[sample : sample + 1], np.zeros(1), coef, coef, p)
        if counts[sample] < p:
            genes = np.flatnonzero(self._missing(sample))
            shares, others = coef[genes] / self.observed[genes], self.ranks.doubled.take(genes, axis=1)
            total += _spread(Ranks(others, counts), np.zeros(len(counts)), shares, shares, p)
        return total


def _without_half_ranks(table: np.ndarray) -> np.ndarray:
    """The adjoint of `with_half_ranks`."""
    total, halves = table[::2].copy(), table[1:-1:2] / 2
    total[:-1] += halves
    total[1:] += halves
    return total


def _spread(ranks: Ranks, weights: np.ndarray, coef: np.ndarray, extra: np.ndarray, p: int) -> np.ndarray:
    """Add weights[i] * coef[j] + extra[j] at the doubled rank of each value that is present."""
    table = np.zeros(2 * p)
    _spread_whole(ranks.doubled, ranks.counts, weights, coef, extra, table, p)
    if (ranks.counts < p).any():
        _spread_stretched(ranks.doubled, ranks.counts, weights, coef, extra, table, p)
    return table


# Samples with missing values have kernels of their own, which complete data never wait to compile.
@compiled_sums
def _dot(
    doubled: np.ndarray, counts: np.ndarray, table: np.ndarray, coef: np.ndarray, out: np.ndarray
) -> None:
    for i in range(doubled.shape[0]):
        if counts[i] == doubled.shape[1]:
            total = 0.0
            for j in range(doubled.shape[1]):
                total += coef[j] * table[doubled[i, j]]
            out[i] = total


@compiled
def _spread_whole(
    doubled: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    coef: np.ndarray,
    extra: np.ndarray,
    table: np.ndarray,
    p: int,
) -> None:
    for i in range(doubled.shape[0]):
        if counts[i] == p:
            weight = weights[i]
            for j in range(doubled.shape[1]):
                table[doubled[i, j]] += weight * coef[j] + extra[j]


@compiled
def _spread_stretched(
    doubled: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    coef: np.ndarray,
    extra: np.ndarray,
    table: np.ndarray,
    p: int,
) -> None:
    for i in range(len(doubled)):
        ranks, weight = doubled[i], weights[i]
        for j in range(len(coef) if counts[i] < p else 0):
            if ranks[j] != 2 * p - 1:
                below, share = between(ranks[j] / 2 * (p - 1) / (counts[i] - 1), p)
                table[2 * below] += (1 - share) * (weight * coef[j] + extra[j])
                table[2 * below + 2] += share * (weight * coef[j] + extra[j])
