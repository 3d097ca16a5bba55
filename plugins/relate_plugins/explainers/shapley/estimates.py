"""From a row's draws to its values and their errors.

It is sampling in two stages (Cochran, 1977, chapter 10): background rows without replacement, and then
coalitions for each. The first stage adds nothing once a row has met the whole background.
"""

from typing import NamedTuple, Self

import numpy as np

#: Where a row meets all the background, so many of its draws return to a background row that it has met,
#: since only those show the coalitions' own noise. More steady the errors, and enlarge them.
REPEATED_SHARE = 0.2
#: Slopes that are fitted to so few background rows, or fewer, are not trusted to lower the error.
FEW_FOR_SLOPES = 3


class Draws(NamedTuple):
    """A row's draws go round its own background rows: draw k meets the one at k mod ``background``."""

    total: int
    background: int

    @classmethod
    def of(cls, total: int, most_background: int, pool_size: float, *, exact: bool) -> Self:
        """Spread so many draws over as many background rows as leaves their error measurable."""
        if exact:
            return cls(min(total, most_background), min(total, most_background))
        repeated = int(total * REPEATED_SHARE * min(1, total / pool_size))
        return cls(total, min(total - repeated, most_background))

    @property
    def places(self) -> np.ndarray:
        """For each draw, the place of its background row among the row's own."""
        return np.arange(self.total) % self.background


class Estimate(NamedTuple):
    """Each is ``[rows, values]``. A variance that the draws are too few to show is NaN."""

    values: np.ndarray
    variance: np.ndarray
    #: The variance among a row's background rows.
    spread: np.ndarray


def estimate(
    samples: np.ndarray,
    draws: Draws,
    *,
    exact: bool,
    background_size: int,
    pool_size: float,
    players: slice,
    gaps: np.ndarray | None,
) -> Estimate:
    """The means of ``samples``, which is ``[rows, draws, values]``, against the whole pool.

    Each row drew its background rows from ``background_size`` rows, and those came from ``pool_size``.
    ``gaps`` is how far the mean output of its own lies above that of them all; the values at ``players``
    take that up, so that all rows start from one base value.
    """
    counts = np.bincount(draws.places)
    by_background = np.zeros((len(samples), draws.background, samples.shape[2]))
    for start in range(0, draws.total, draws.background):
        one_round = samples[:, start : start + draws.background]
        by_background[:, : one_round.shape[1]] += one_round
    by_background /= counts[:, None]
    values = by_background.mean(1)
    spread = _variance(by_background - values[:, None], draws.background - 1)

    unexplained = spread.copy()
    if gaps is not None and draws.background < background_size:
        shares, unexplained[:, players] = _regress_on_sum(by_background[..., players])
        values[:, players] += gaps[:, None] * shares

    variance = np.zeros_like(values)
    if draws.background < background_size:
        variance += unexplained * (1 / draws.background - 1 / background_size)
    if background_size < pool_size:
        variance += spread * (1 / background_size - 1 / pool_size)
    if not exact:
        # The spreads hold the coalitions' noise too, but for the share that their corrections took out.
        noise = spread
        if draws.total > draws.background:
            within = _variance(samples - by_background[:, draws.places], draws.total - draws.background)
            noise = within * np.mean(1 / counts)
        variance += noise / pool_size
    return Estimate(values, variance, spread)


def _variance(deviations: np.ndarray, freedom: int) -> np.ndarray:
    """Along the middle axis of three."""
    return np.einsum("rdv,rdv->rv", deviations, deviations) / (freedom or np.nan)


def _regress_on_sum(shapley: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each player's share of a change in the sum of ``[rows, background, players]``, and the variance left.

    The sum's true mean is known, so it is a control variate, and a share is the slope of the player's value
    on it. Slopes are kept from being negative, so that no few rows can make them large.
    """
    count = shapley.shape[1]
    deviations = shapley - shapley.mean(1, keepdims=True)
    sums = deviations.sum(2, keepdims=True)
    weights = np.maximum((deviations * sums).sum(1), 0)
    # Where the sum never changed, the players share by their sizes, and where all are zero, equally.
    for fallback in (np.square(shapley).sum(1), np.ones_like(weights)):
        weights = np.where(weights.any(1, keepdims=True), weights, fallback)
    shares = weights / weights.sum(1, keepdims=True)

    if count <= FEW_FOR_SLOPES:
        return shares, _variance(deviations, count - 1)
    # The mean and the slope take a degree of freedom each.
    return shares, _variance(deviations - shares[:, None] * sums, count - 2)
