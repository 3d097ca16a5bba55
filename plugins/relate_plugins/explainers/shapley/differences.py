"""Sampled values of pairs, at a cost in proportion to their number."""

from collections.abc import Sequence

import numpy as np

from relate_plugins.explainers.games import Game
from relate_plugins.explainers.shapley.engine import couples


class PairedDifferences:
    """A pair's index is its mean second difference over random coalitions.

    They hold each other player with chance t, for t uniform on (0, 1). A draw is one such coalition and its
    complement, with every single and double flip of both, so terms of up to three players come out exactly.
    """

    name = "paired differences"
    exact = False

    def __init__(self, pairs: np.ndarray) -> None:
        self.cost = self.cost_of(len(np.unique(pairs)), len(pairs))

    @staticmethod
    def cost_of(players: int, pairs: int) -> int:
        """Of a draw for so many pairs, whose ends are so many players."""
        return 2 * (1 + players + pairs)

    def run(self, game: Game, others: np.ndarray, generators: Sequence[np.random.Generator]) -> np.ndarray:
        draws = others.shape[1]
        uniform = np.vstack([rng.random((draws, 1 + game.players)) for rng in generators])
        chance, by_player = np.hsplit(uniform, [1])
        coalitions = by_player < chance  # [couples, players]

        row, other = couples(others)
        both = game.second_differences(
            np.tile(row, 2), np.tile(other, 2), np.vstack([coalitions, ~coalitions])
        )
        values = both.reshape(2, *others.shape, -1).mean(0)
        return np.concatenate([values, np.zeros((*others.shape, game.players))], axis=2)
