"""Sampled Shapley values alone, at a cost in proportion to the table's width."""

import numpy as np

from relate_plugins.explainers.games import Game
from relate_plugins.explainers.shapley.engine import Estimate, variance_of_mean


class PairedPermutations:
    """Players join one by one, in a random order and then in its reverse. The values add up, and terms of
    up to two players come out exactly."""

    name = "paired permutations"

    def __init__(self, players: int, draws: int) -> None:
        """``draws`` is for each background row."""
        self._draws, self.cost = draws, 2 * draws * (players + 1)

    def run(self, game: Game, others: np.ndarray, rng: np.random.Generator) -> Estimate:
        size = len(game.part.pairs) + game.players
        values, variance = np.zeros((*others.shape, size)), np.zeros((len(others), size))
        for row, own in enumerate(others):
            other = np.tile(own.repeat(self._draws), 2)
            ranks = rng.random((len(other) // 2, game.players)).argsort(1)
            gains = game.walks(np.full(len(other), row), other, np.vstack([ranks, game.players - 1 - ranks]))
            samples = gains.reshape(2, len(own), self._draws, -1).mean(0)
            values[row, :, -game.players :] = samples.mean(1)
            variance[row, -game.players :] = variance_of_mean(samples)
        return Estimate(values, variance)
