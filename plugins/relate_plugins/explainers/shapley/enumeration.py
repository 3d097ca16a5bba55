"""Exact values from every coalition, through the Moebius transform."""

import numpy as np

from relate_plugins.explainers.games import Game
from relate_plugins.explainers.shapley.engine import Estimate


class Enumeration:
    """A set's Moebius coefficient goes in equal parts to its members' Shapley values, and with
    weight 1 / (size - 1) to the interaction of each pair inside it."""

    name = "enumeration"

    def __init__(self, players: int, pairs: np.ndarray) -> None:
        self.cost, self._players, self._pairs = 2**players, players, pairs

    def run(self, game: Game, rows: np.ndarray, background: int) -> Estimate:
        bits = 1 << np.arange(self._players)
        codes = np.arange(self.cost, dtype="<u4")  # bit j of a coalition's code is player j
        members = np.unpackbits(codes.view(np.uint8).reshape(-1, 4), 1, self._players, "little").view(bool)
        moebius = game.values(rows, background, members)
        for bit in bits:
            halves = moebius.reshape(len(rows), -1, 2, bit)
            halves[:, :, 1] -= halves[:, :, 0]
        sizes = np.bitwise_count(codes).astype(float)
        shares = moebius / np.maximum([sizes, sizes - 1], 1)[:, None]
        for bit in bits:  # each set gathers the shares of its supersets
            halves = shares.reshape(2 * len(rows), -1, 2, bit)
            halves[:, :, 0] += halves[:, :, 1]
        interactions = shares[1][:, bits[self._pairs].sum(1)]
        return Estimate(interactions, np.zeros_like(interactions), shares[0][:, bits])
