"""Sampled values of all pairs and players, by weighted regression on coalitions and their complements.

This is the estimator of KernelSHAP-IQ (Fumagalli et al., 2024), arranged for paired samples. Half the sum of
the values of a coalition and its complement decides the pairs, and half their difference the players, so
there are two small regressions. Coalitions are stratified by size, and each size has an intercept.
A draw has a bias of some 6% of its error, which further draws do not average out.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from relate_plugins.explainers.games import Game, all_pairs
from relate_plugins.explainers.sampling import chunks
from relate_plugins.explainers.shapley.engine import couples

#: With fewer players no coalition has two on each side. The time to solve grows with their sixth power.
FEWEST_PLAYERS, MOST_PLAYERS = 4, 48
#: A draw has so many coalitions, each with its complement, for each unknown. More are used more
#: efficiently, and leave fewer draws to show the error.
SAMPLES_PER_UNKNOWN = 3
#: The values of so many mixed rows are held at once.
MOST_VALUES = 2**20
#: Keeps the normal equations regular, whatever was drawn.
RIDGE = 1e-13


class PairedRegression:
    """For one couple it errs far less than single draws do at the same cost, so it suits a small background.

    Only the players whose cells differ in a couple take part. Draws with equally many share their
    coalitions, so that the regressions are solved once, and each draw shuffles its players among them.
    """

    name = "paired regression"
    exact = False

    def __init__(self, players: int, seed: int) -> None:
        self._samples, self._seed = SAMPLES_PER_UNKNOWN * math.comb(players + 1, 2), seed
        self.cost = 2 * (1 + self._samples)
        self._designs: dict[int, _Design] = {}

    def run(self, game: Game, others: np.ndarray, generators: Sequence[np.random.Generator]) -> np.ndarray:
        row, other = couples(others)
        differs, pairs = game.differs(row, other), game.part.pairs
        keys = np.vstack([rng.random((others.shape[1], game.players)) for rng in generators])
        places = (keys - differs).argsort(1).argsort(1)  # those that differ come first, in a random order
        sizes = differs.sum(1).clip(min=FEWEST_PLAYERS)

        values = np.empty((len(row), len(pairs) + game.players))
        for size in np.unique(sizes).tolist():
            design, alike = self._design(size), np.flatnonzero(sizes == size)
            for chunk in chunks(len(alike), MOST_VALUES // self.cost):
                at = alike[chunk]
                own = places[at].clip(max=size - 1)  # a player that changes nothing may stand anywhere
                outputs = game.shuffled_values(row[at], other[at], design.coalitions, own)
                values[at] = design.solve(outputs, own, pairs)
            game.report(len(alike) * (self.cost - len(design.coalitions)))
        return np.where(np.hstack([differs[:, pairs].all(2), differs]), values, 0).reshape(*others.shape, -1)

    def _design(self, players: int) -> "_Design":
        if players not in self._designs:
            rng = np.random.default_rng([self._seed, players])
            self._designs[players] = _Design(players, self._samples, rng)
        return self._designs[players]


class _Design:
    """Some coalitions of so many players, with the two regressions on their values."""

    def __init__(self, players: int, samples: int, rng: np.random.Generator) -> None:
        strata = [_draw(players, size, count, rng) for size, count in _allocate(players, samples).items()]
        half = np.vstack([np.zeros(players, bool), *strata])
        #: The empty one, each player alone and the larger ones; and then all their complements.
        self.coalitions = np.vstack([half, ~half])

        low, high = all_pairs(players).T
        self._pair_at = np.zeros((players, players), int)
        self._pair_at[low, high] = self._pair_at[high, low] = np.arange(len(low))
        self._to_pairs = _constrained_fit(
            strata[1:],
            features=lambda members: -0.5 * (members[:, low] ^ members[:, high]),
            kernel=lambda size: 1 / (size * (size - 1) * (players - size) * (players - size - 1)),
            constraints=np.eye(players)[:, low] + np.eye(players)[:, high],
            odd=False,
        )
        self._to_players = _constrained_fit(
            strata,
            features=lambda members: members - 0.5,
            kernel=lambda size: 1 / (size * (players - size)),
            constraints=np.ones((1, players)),
            odd=True,
        )

    def solve(self, outputs: np.ndarray, places: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """From ``[couples, coalitions]`` to ``[couples, pairs + players]``, for players at ``places``."""
        values, complements = np.hsplit(outputs, 2)
        even, odd = (values + complements) / 2, (values - complements) / 2
        empty, alone, larger = np.hsplit(even, [1, 1 + len(self._pair_at)])
        # A player's interactions add up to what it gains by joining last rather than first.
        of_pairs = np.hstack([larger - empty, 2 * (empty - alone)]) @ self._to_pairs
        of_players = np.hstack([odd[:, 1:], -2 * odd[:, :1]]) @ self._to_players

        pair_places = self._pair_at[places[:, pairs[:, 0]], places[:, pairs[:, 1]]]
        return np.hstack(
            [np.take_along_axis(of_pairs, pair_places, 1), np.take_along_axis(of_players, places, 1)]
        )


def _constrained_fit(
    strata: list[np.ndarray],
    *,
    features: Callable[[np.ndarray], np.ndarray],
    kernel: Callable[[int], float],
    constraints: np.ndarray,
    odd: bool,
) -> np.ndarray:
    """Weighted least squares as a matrix: from the targets and the constraints' totals to the unknowns."""
    centred, weights = [], []
    for members in strata:
        size, block = int(members[0].sum()), features(members)
        is_middle = 2 * size == members.shape[1]
        # In the middle size a coalition and its complement cancel, so an odd function has no intercept.
        centred.append(block if is_middle and odd else block - block.mean(0))
        weights.append(np.full(len(members), kernel(size) / len(members) / (1 + is_middle)))
    matrix, weight = np.vstack(centred), np.concatenate(weights)
    weighted = matrix * (weight / weight.sum())[:, None]

    unknowns = matrix.shape[1]
    gram = weighted.T @ matrix + RIDGE * np.eye(unknowns)
    system = np.block([[gram, constraints.T], [constraints, np.zeros((len(constraints),) * 2)]])
    from_moments, from_totals = np.vsplit(np.linalg.inv(system)[:, :unknowns], [unknowns])
    return np.vstack([weighted @ from_moments, from_totals])


def _allocate(players: int, samples: int) -> dict[int, int]:
    """The samples of each size up to half, in proportion to the Shapley kernel, after every single player."""
    counts = {1: players}
    sides = {size: 1 + (2 * size == players) for size in range(2, players // 2 + 1)}
    mass = {size: 1 / (size * (players - size) * sides[size]) for size in sides}
    for size in sides:
        fair = round((samples - sum(counts.values())) * mass[size] / sum(mass.values()))
        counts[size] = min(math.comb(players, size) // sides[size], max(2, fair))
        del mass[size]
    return counts


def _draw(players: int, size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Different coalitions of one size, ``[count, players]``, none the complement of another."""
    if size == 1:
        return np.eye(players, dtype=bool)
    codes = np.zeros(0, np.int64)  # bit j of a code is player j
    while len(codes) < count:
        drawn = (1 << rng.random((count, players)).argsort(1)[:, :size]).sum(1)
        if 2 * size == players:
            drawn = np.where(drawn & 1, drawn, (1 << players) - 1 - drawn)
        codes = pd.unique(np.append(codes, drawn))[:count]
    return (codes[:, None] >> np.arange(players) & 1).astype(bool)
