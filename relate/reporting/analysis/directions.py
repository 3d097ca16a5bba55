"""Which way a column moves the prediction, from its contributions in bins of its value."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from sklearn.isotonic import isotonic_regression

from relate.reporting.analysis.bins import Bins

#: A column whose own value accounts for less of its contributions' variance has no direction of its own.
#: Less gives more columns a direction, which holds for fewer of their rows.
LEAST_OWN_SHARE = 1 / 3
#: A curve goes one way if a monotone one misses less than this share of its variance. More hides bends.
MOST_MISFIT = 0.05
#: Past this share it is said to go that way only "mostly".
NEGLIGIBLE_MISFIT = MOST_MISFIT / 10
#: The share of rows that counts as nearly all.
NEARLY_ALL = 0.95
#: A bin with fewer rows is often an extreme by chance. It is named only if it lies so many
#: within-bin standard deviations beyond the larger bins. Less names rare values sooner, and flukes too.
FEWEST_BIN_ROWS = 3
OUTLYING_DEVIATIONS = 3

Shape = Literal["unused", "by class", "no axis", "raises", "lowers", "either way", "up", "down", "peaked"]


@dataclass(frozen=True)
class Direction:
    """``shape`` is "up" or "down" for a monotone curve, and "peaked" for any other that the value decides.

    Where other columns decide, the column "raises" or "lowers" nearly all rows, or goes "either way".
    """

    shape: Shape
    #: For "up" and "down": whether the curve has small turns the other way.
    mostly: bool = False
    #: For "peaked": the bins with the highest and the lowest mean contribution.
    extremes: tuple[int, int] | None = None


@dataclass(frozen=True)
class _BinMeans:
    """A one-way analysis of variance of the contributions. Each series is indexed by bin."""

    means: pd.Series
    counts: pd.Series
    #: Within each bin. A bin of one row takes the mean of the others'.
    variances: pd.Series

    @classmethod
    def of(cls, contributions: np.ndarray, bins: Bins) -> Self:
        by_bin = pd.Series(contributions).groupby(bins.codes)
        variances = by_bin.var()
        return cls(by_bin.mean(), by_bin.size(), variances.fillna(variances.mean()).fillna(0))

    def __len__(self) -> int:
        return len(self.means)

    def without(self, code: int) -> Self:
        kept = self.means.index != code
        return type(self)(self.means[kept], self.counts[kept], self.variances[kept])

    def chance_squares(self) -> float:
        """The expected between-bin sum of squares if no bin differs: sum of s_b² (1 - n_b / n)."""
        return float(self.variances @ (1 - self.counts / self.counts.sum()))

    def explained_squares(self) -> float:
        """The between-bin sum of squares, sum of n_b (mean_b - mean)², less what chance gives."""
        overall = np.average(self.means, weights=self.counts)
        return float(self.counts @ (self.means - overall) ** 2) - self.chance_squares()

    def pooled_deviation(self) -> float:
        degrees_of_freedom = self.counts - 1
        return float(np.sqrt(self.variances @ degrees_of_freedom / max(1, degrees_of_freedom.sum())))


def find_direction(contributions: np.ndarray, bins: Bins) -> Direction:
    """Ask if the value decides the contribution, then if the curve is monotone; else find its peaks."""
    binned = _BinMeans.of(contributions, bins)
    least_explained = LEAST_OWN_SHARE * np.square(contributions - contributions.mean()).sum()

    def decides(means: _BinMeans) -> bool:
        return len(means) > 1 and means.explained_squares() > least_explained

    if not decides(binned):
        return _common_sign(contributions)
    on_axis = binned.without(bins.leftover)
    if bins.grid.ordered and decides(on_axis) and (trend := _monotone_trend(on_axis)):
        return trend
    return Direction("peaked", extremes=_extreme_bins(binned))


def _common_sign(contributions: np.ndarray) -> Direction:
    """Contributions of one sign mean that these rows differ from the background in this column."""
    if np.mean(contributions > 0) >= NEARLY_ALL:
        return Direction("raises")
    if np.mean(contributions < 0) >= NEARLY_ALL:
        return Direction("lowers")
    return Direction("either way")


def _monotone_trend(binned: _BinMeans) -> Direction | None:
    """The way in which an isotonic regression fits the bins' means, if either does."""
    means = binned.means.to_numpy()
    weights = binned.counts.to_numpy(dtype=float)
    explained = binned.explained_squares()
    # Two means are always monotone one way, so there noise excuses nothing.
    noise = binned.chance_squares() if len(binned) > 2 else 0

    for increasing in (True, False):
        fitted = isotonic_regression(means, sample_weight=weights, increasing=increasing)
        misfit = weights @ (means - fitted) ** 2 - noise
        if np.ptp(fitted) > 0 and misfit <= MOST_MISFIT * explained:
            return Direction("up" if increasing else "down", mostly=misfit > NEGLIGIBLE_MISFIT * explained)
    return None


def _extreme_bins(binned: _BinMeans) -> tuple[int, int]:
    """The highest and the lowest, among the bins that are large or lie well beyond the large ones."""
    means, counts = binned.means, binned.counts
    second_largest = counts.nlargest(2).min()
    is_large = counts >= min(FEWEST_BIN_ROWS, second_largest)
    margin = OUTLYING_DEVIATIONS * binned.pooled_deviation()
    is_outlying = ~means.between(means[is_large].min() - margin, means[is_large].max() + margin)
    credible = means[is_large | is_outlying]
    return int(credible.idxmax()), int(credible.idxmin())
