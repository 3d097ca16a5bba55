"""Sampled Shapley values alone, at a cost in proportion to the table's width."""

import numpy as np

from relate_plugins.explainers.games import Game
from relate_plugins.explainers.shapley.engine import Estimate


class PairedPermutations:
    """Players join one by one, in a random order and then in its reverse. The values add up, and terms of
    up to two players come out exactly."""

    name = "paired permutations"

    def __init__(self, players: int, draws: int, rng: np.random.Generator) -> None:
        self._draws, self._seed = draws, rng.integers(2**63)
        self.cost = 2 * draws * (players + 1)

    def run(self, game: Game, rows: np.ndarray, background: int) -> Estimate:
        shapley = np.empty((len(rows), game.players))
        other = np.tile(np.arange(background).repeat(self._draws), 2)
        for at, row in enumerate(rows):
            ranks = (
                np.random.default_rng([self._seed, row]).random((len(other) // 2, game.players)).argsort(1)
            )
            both = np.vstack([ranks, game.players - 1 - ranks])
            shapley[at] = game.walks(np.full(len(other), row), other, both).mean(0)
        return Estimate(np.zeros((len(rows), 0)), np.zeros((len(rows), 0)), shapley)
