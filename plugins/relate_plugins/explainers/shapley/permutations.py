"""Sampled Shapley values, at a cost in proportion to the table's width."""

from collections.abc import Sequence

import numpy as np

from relate_plugins.explainers.games import Game
from relate_plugins.explainers.shapley.engine import couples


class PairedPermutations:
    """A Shapley value is what a player adds, on average, when the players join in a random order.

    A draw is one order and its reverse. Its values add up, and terms of up to two players come out exactly.
    """

    name = "paired permutations"
    exact = False

    def __init__(self, players: int) -> None:
        self.cost = 2 * players + 1

    def run(self, game: Game, others: np.ndarray, generators: Sequence[np.random.Generator]) -> np.ndarray:
        draws = others.shape[1]
        orders = np.vstack([rng.random((draws, game.players)) for rng in generators]).argsort(1)
        values = game.walks(*couples(others), orders).reshape(*others.shape, -1)
        return np.concatenate([np.zeros((*others.shape, len(game.part.pairs))), values], axis=2)
