"""Sampled values for chosen pairs, at a cost that does not grow with the table's width."""

import numpy as np

from relate_plugins.explainers.games import Game
from relate_plugins.explainers.shapley.engine import Estimate, variance_of_mean


class PairedDifferences:
    """A pair's index is its mean second difference over coalitions that hold each other player with
    chance t, for t uniform on (0, 1). Each coalition is used with its complement, so terms of up to
    three players come out exactly, and every background row gets coalitions of its own."""

    name = "paired differences"

    def __init__(self, players: int, pairs: np.ndarray, draws: int, *, complete: bool) -> None:
        """``draws`` is for each background row. ``complete`` asks for Shapley values too."""
        self._draws, self._complete = draws, complete
        self._singles = np.arange(players) if complete else np.unique(pairs)
        self.cost = draws * self.cost_of_draw(len(self._singles), len(pairs)) + 2 * complete

    @staticmethod
    def cost_of_draw(players: int, pairs: int) -> int:
        return 2 * (1 + players + pairs)

    def run(self, game: Game, others: np.ndarray, rng: np.random.Generator) -> Estimate:
        pairs, count = game.part.pairs, others.shape[1] * self._draws
        size, of_pairs, of_players = len(pairs) + game.players, slice(len(pairs)), slice(len(pairs), None)
        values, variance = np.zeros((*others.shape, size)), np.zeros((len(others), size))
        for row, own in enumerate(others):
            starts = rng.random((count, game.players)) < rng.random((count, 1))
            other = np.tile(own.repeat(self._draws), 2)
            differences = game.differences(
                np.full(2 * count, row), other, np.vstack([starts, ~starts]), self._singles, pairs
            )
            first, second = (found.reshape(2, len(own), self._draws, -1).mean(0) for found in differences)
            values[row, :, of_pairs], variance[row, of_pairs] = second.mean(1), variance_of_mean(second)
            if self._complete:
                ends = game.values(
                    np.full(len(own), row), own, np.array([[False], [True]]).repeat(game.players, 1)
                )
                variance[row, of_players], shapley = variance_of_mean(first), first.mean(1)
                # What sampling leaves over goes to the players whose estimates are least sure.
                doubt = np.nan_to_num(variance[row, of_players], nan=1.0) + 1e-300
                left_over = ends[:, 1] - ends[:, 0] - shapley.sum(1)
                values[row, :, of_players] = shapley + np.outer(left_over, doubt / doubt.sum())
        return Estimate(values, variance)
