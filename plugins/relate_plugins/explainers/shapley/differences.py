"""Sampled values for chosen pairs, at a cost that does not grow with the table's width."""

import numpy as np

from relate_plugins.explainers.games import Game
from relate_plugins.explainers.shapley.engine import Estimate


class PairedDifferences:
    """A pair's index is its mean second difference over coalitions that hold each other player with
    chance t, for t uniform on (0, 1). Each coalition is used with its complement, so terms of up to
    three players come out exactly, and every background row gets coalitions of its own."""

    name = "paired differences"

    def __init__(
        self, players: int, pairs: np.ndarray, draws: int, rng: np.random.Generator, *, complete: bool
    ) -> None:
        """``draws`` is for each background row. ``complete`` asks for Shapley values too."""
        self._pairs, self._draws, self._complete = pairs, draws, complete
        self._singles = np.arange(players) if complete else np.unique(pairs)
        self._seed = rng.integers(2**63)
        self.cost = draws * self.cost_of_draw(len(self._singles), len(pairs)) + 2 * complete

    @staticmethod
    def cost_of_draw(players: int, pairs: int) -> int:
        return 2 * (1 + players + pairs)

    def run(self, game: Game, rows: np.ndarray, background: int) -> Estimate:
        interactions, variance = np.empty((2, len(rows), len(self._pairs)))
        shapley = np.zeros((len(rows), game.players))
        count = background * self._draws
        other = np.tile(np.arange(background).repeat(self._draws), 2)
        for at, row in enumerate(rows):
            rng = np.random.default_rng([self._seed, row])
            starts = rng.random((count, game.players)) < rng.random((count, 1))
            differences = game.differences(
                np.full(2 * count, row), other, np.vstack([starts, ~starts]), self._singles, self._pairs
            )
            first, second = (values.reshape(2, background, self._draws, -1).mean(0) for values in differences)
            interactions[at], variance[at] = second.mean((0, 1)), _variance_of_mean(second)
            if self._complete:
                ends = game.values(
                    rows[at : at + 1], background, np.array([[False], [True]]).repeat(game.players, 1)
                )
                # What sampling leaves over goes to the players whose estimates are least sure.
                doubt = np.nan_to_num(_variance_of_mean(first), nan=1.0) + 1e-300
                shapley[at] = first.mean((0, 1))
                shapley[at] += (ends[0, 1] - ends[0, 0] - shapley[at].sum()) * (doubt / doubt.sum())
        return Estimate(interactions, variance, shapley)


def _variance_of_mean(samples: np.ndarray) -> np.ndarray:
    """Of ``[background, draws, values]``. With one draw each, the background's own spread counts too."""
    background, draws, size = samples.shape
    if background * draws == 1:
        return np.full(size, np.nan)
    spread = samples.var(1, ddof=1).mean(0) if draws > 1 else samples[:, 0].var(0, ddof=1)
    return spread / (background * draws)
