"""Exact values from every coalition, through the Moebius transform."""

from collections.abc import Sequence

import numpy as np

from relate_plugins.explainers.games import Game
from relate_plugins.explainers.indices import Index
from relate_plugins.explainers.sampling import chunks
from relate_plugins.explainers.shapley.engine import couples


class Enumeration:
    """A set's Moebius coefficient goes in equal parts to its members' Shapley values. Each pair inside it
    gets the coefficient times the index's chance that the other members are there."""

    name = "enumeration"
    exact = True

    def __init__(self, players: int, index: Index) -> None:
        self.cost, sizes = 2**players, np.arange(players + 1)
        self._weights = np.array([1 / np.maximum(sizes, 1), index(np.maximum(sizes - 2, 0), 0 * sizes)])

    def run(self, game: Game, others: np.ndarray, generators: Sequence[np.random.Generator]) -> np.ndarray:
        bits = 1 << np.arange(game.players)
        codes = np.arange(self.cost, dtype="<u4")  # bit j of a coalition's code is player j
        members = np.unpackbits(codes.view(np.uint8).reshape(-1, 4), 1, game.players, "little").view(bool)
        weights, (row, other) = self._weights[:, np.bitwise_count(codes), None], couples(others)
        values = np.empty((len(row), len(game.part.pairs) + game.players))
        for at in chunks(len(row), 2**19 // self.cost):
            moebius = game.values(row[at], other[at], members).T.copy()  # [coalitions, couples]
            for bit in bits:
                halves = moebius.reshape(-1, 2, bit * moebius.shape[1])
                halves[:, 1] -= halves[:, 0]
            shares = np.ascontiguousarray(moebius * weights)
            for bit in bits:  # each set gathers the shares of its supersets
                halves = shares.reshape(-1, 2, bit * moebius.shape[1])
                halves[:, 0] += halves[:, 1]
            values[at] = np.vstack([shares[1, bits[game.part.pairs].sum(1)], shares[0, bits]]).T
        return values.reshape(*others.shape, -1)
