"""Dependence between two categorical columns, counted within each combination of some others.

Unlike a regression, this sees any joint effect of those others, and is exact for rare categories.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, gammaln, xlogy

from relate.stats.covariance_measure import MOST_EFFECTIVE_ROWS

#: With fewer rows to a combination, on average, a regression sees more.
ROWS_PER_STRATUM = 8
#: A cell that is expected to hold this many rows has its large-sample share of the bias.
LARGE_CELL = 5
MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Counts:
    table: np.ndarray  # [strata, first's categories, second's]
    inflation: float

    @classmethod
    def of(
        cls, first: np.ndarray, second: np.ndarray, given: Sequence[np.ndarray], inflation: float
    ) -> Self | None:
        """From each variable's codes. None where there are too few rows for so many strata."""
        strata = strata_of(given, len(first), inflation)
        if strata is None:
            return None
        shape = tuple(int(codes.max()) + 1 for codes in (strata, first, second))
        if np.prod(shape) > MOST_CELLS:
            return None
        cells = np.bincount((strata * shape[1] + first) * shape[2] + second, minlength=int(np.prod(shape)))
        table = cells.reshape(shape)
        return cls(table[table.any((1, 2))], inflation)

    def evidence(self) -> float:
        """-log of the G test's p-value, with the mean that G has by chance as its degrees of freedom."""
        freedom, rows = self.chance, self.table.sum()
        excess = 2 * (self.table * self.information()).sum() / self.inflation - freedom
        statistic = freedom + excess * min(1, MOST_EFFECTIVE_ROWS * self.inflation / rows)
        freedom, statistic = max(freedom, 1), statistic + max(1 - freedom, 0) / 2
        if (p := chdtrc(freedom, max(statistic, 0))) > 1e-300:
            return float(-np.log(p))
        return float(statistic - freedom - freedom * np.log(statistic / freedom)) / 2

    def information(self) -> np.ndarray:
        """The pointwise mutual information of each cell, and 0 for an empty one."""
        table = self.table
        expected = (
            table.sum(2, keepdims=True) * table.sum(1, keepdims=True) / table.sum((1, 2), keepdims=True)
        )
        return np.log(np.divide(table, expected, out=np.ones(table.shape), where=table > 0))

    def entropies(self) -> list[float]:
        """Of each column within the strata."""
        margins = self.table.sum(2), self.table.sum(1)
        return [float(-xlogy(m, m / m.sum(1, keepdims=True)).sum() / m.sum()) for m in margins]

    @functools.cached_property
    def chance(self) -> float:
        """The mean of G over all shuffles within the strata, in which each cell is hypergeometric."""
        first, second = self.table.sum(2), self.table.sum(1)
        sizes = first.sum(1, keepdims=True)
        varies = [(margin > 0) & (margin < sizes) for margin in (first, second)]
        stratum, i, j = np.nonzero(varies[0][:, :, None] & varies[1][:, None])
        a, b, n = first[stratum, i], second[stratum, j], sizes[stratum, 0]
        small = a * b < LARGE_CELL * n
        total = ((1 - a / n) * (1 - b / n) * n / (n - 1))[~small].sum()
        a, b, n = (part[small, None] for part in (a, b, n))
        k = np.arange(1, 4 * LARGE_CELL)
        cell, at = np.nonzero((k <= a) & (k <= b) & (n - a - b + k >= 0))
        a, b, n, k = a[cell, 0], b[cell, 0], n[cell, 0], k[at]
        logs = _log_factorials(int(sizes.max()).bit_length())
        ways = logs[a] + logs[b] + logs[n - a] + logs[n - b] - logs[n]
        orders = logs[k] + logs[a - k] + logs[b - k] + logs[n - a - b + k]
        return float(total + 2 * (np.exp(ways - orders) * k * np.log(k * n / (a * b))).sum())


def strata_of(given: Sequence[np.ndarray], rows: int, inflation: float = 1) -> np.ndarray | None:
    """Each row's combination of the given codes, numbered from 0; None if too few rows share each."""
    if not rows:
        return None
    most = rows / (ROWS_PER_STRATUM * inflation)
    strata, count = np.zeros(rows, np.int64), 1
    for codes in given:
        levels = int(codes.max()) + 1
        strata, count = strata * levels + codes, count * levels
        if count > most:
            strata, count = _renumbered(strata, count)
        if count > most:
            break
    return strata if count <= most else None


@functools.cache
def _log_factorials(bits: int) -> np.ndarray:
    return gammaln(np.arange(1, 2**bits + 1))


def _renumbered(strata: np.ndarray, count: int) -> tuple[np.ndarray, int]:
    present = np.zeros(count, bool)
    present[strata] = True
    numbers = np.flatnonzero(present)
    renumbered = np.empty(count, np.int64)
    renumbered[numbers] = np.arange(len(numbers))
    return renumbered[strata], len(numbers)
