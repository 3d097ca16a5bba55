"""Sampled values for all pairs, by weighted regression on coalitions and their complements.

This is the estimator of KernelSHAP-IQ (Fumagalli et al., 2024), arranged for paired samples. Half
the sum of the values of a coalition and its complement decides the pairs' interactions, and half
their difference the Shapley values, so there are two small regressions, and their designs serve
every row. Coalitions are stratified by size, and each size has an intercept.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from relate_plugins.explainers.games import Game, all_pairs
from relate_plugins.explainers.sampling import chunks
from relate_plugins.explainers.shapley.engine import Estimate

MOST_PLAYERS = 48  # the normal equations grow with the sixth power


class PairedRegression:
    name = "paired regression"

    def __init__(self, players: int, budget: int, rng: np.random.Generator) -> None:
        self._players, self._rng = players, rng
        self._counts = _allocate(players, budget // 2 - 1)
        self.cost = 2 * (1 + sum(self._counts.values()))
        self._strata: list[np.ndarray] = []

    @staticmethod
    def least_budget(players: int) -> int:
        """Twice as many sampled pairs of coalitions as unknowns, so that the residuals show the error."""
        return 2 * players * (players + 2)

    def run(self, game: Game, rows: np.ndarray, background: int) -> Estimate:
        if not self._strata:
            self._prepare()
        half = np.vstack([np.zeros(self._players, dtype=bool), *self._strata])
        values, opposite = np.hsplit(game.values(rows, background, np.vstack([half, ~half])), 2)
        even, odd = (values + opposite).T / 2, (values - opposite).T / 2  # [coalitions, rows]
        alone = slice(1, 1 + self._players)
        # A player's interactions add up to what it gains by joining last rather than first.
        interactions, variance = self._even.solve(even[alone.stop :], 2 * (even[0] - even[alone]))
        shapley, _ = self._odd.solve(odd[1:], -2 * odd[:1])
        return Estimate(interactions.T, variance.T, shapley.T)

    def _prepare(self) -> None:
        p = self._players
        self._strata = [_draw(p, size, count, self._rng) for size, count in self._counts.items()]
        low, high = all_pairs(p).T
        self._even = _ConstrainedFit(
            self._strata[1:],
            lambda members: -0.5 * (members[:, low] ^ members[:, high]),
            lambda size: 1 / (size * (size - 1) * (p - size) * (p - size - 1)),
            np.eye(p)[:, low] + np.eye(p)[:, high],
            odd=False,
        )
        self._odd = _ConstrainedFit(
            self._strata,
            lambda members: members - 0.5,
            lambda size: 1 / (size * (p - size)),
            np.ones((1, p)),
            odd=True,
        )


class _ConstrainedFit:
    """Weighted least squares under linear constraints, with the sampling variance of each coefficient."""

    def __init__(
        self,
        strata: list[np.ndarray],
        design: Callable[[np.ndarray], np.ndarray],
        kernel: Callable[[int], float],
        constraints: np.ndarray,
        *,
        odd: bool,
    ) -> None:
        self._members, self._design = np.vstack(strata), design
        players = self._members.shape[1]
        sizes, counts = np.array([(members[0].sum(), len(members)) for members in strata]).T
        self._stratum = np.arange(len(strata)).repeat(counts)
        self._firsts, self._counts = np.cumsum(counts) - counts, counts
        middle = 2 * sizes == players
        self._weight = np.array([kernel(size) for size in sizes.tolist()]) / counts / (1 + middle)
        self._weight /= self._weight @ counts
        self._unseen = 1 - counts / np.array([float(_population(players, size)) for size in sizes.tolist()])
        # In the middle size a coalition and its complement cancel, so an odd function has no intercept.
        self._intercept = ~(middle & odd)
        totals = [sum(design(members[at]).sum(0) for at in chunks(len(members), 1024)) for members in strata]
        self._centres = np.array(totals) * (self._intercept / counts)[:, None]
        gram = sum((x * weight).T @ x for _, x, weight in self._blocks())
        size = constraints.shape[1]
        system = np.block(
            [[gram + 1e-13 * np.eye(size), constraints.T], [constraints, np.zeros((len(constraints),) * 2)]]
        )
        self._inverse, self._lift = np.hsplit(np.linalg.inv(system)[:size], [size])

    def solve(self, targets: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and their variances, ``[unknowns, rows]``, for ``[coalitions, rows]`` targets."""
        share = (self._intercept / self._counts)[:, None]
        targets = targets - (np.add.reduceat(targets, self._firsts) * share)[self._stratum]
        moments = sum((x * weight).T @ targets[at] for at, x, weight in self._blocks())
        coefficients = self._inverse @ moments + self._lift @ totals
        variance = np.zeros_like(coefficients)
        for at, x, weight in self._blocks():
            stratum = self._stratum[at]
            influence = (x * weight) @ self._inverse
            leverage = (influence * x).sum(1, keepdims=True) + share[stratum]
            # The jackknife's variance, less the share of each size that was seen in full.
            errors = (targets[at] - x @ coefficients) / np.maximum(1 - leverage, 1e-3)
            variance += (influence**2).T @ (errors**2 * self._unseen[stratum, None])
        return coefficients, variance

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        for at in chunks(len(self._members), 512):
            stratum = self._stratum[at]
            yield at, self._design(self._members[at]) - self._centres[stratum], self._weight[stratum, None]


def _population(players: int, size: int) -> int:
    """How many ways there are to split the players with ``size`` on the smaller side."""
    return math.comb(players, size) // (1 + (2 * size == players))


def _allocate(players: int, samples: int) -> dict[int, int]:
    """Samples for each size, in proportion to the Shapley kernel; a size that they would cover is listed."""
    counts = {1: players}
    mass = {s: 1 / (s * (players - s) * (1 + (2 * s == players))) for s in range(2, players // 2 + 1)}
    for size in list(mass):
        fair = round((samples - sum(counts.values())) * mass[size] / sum(mass.values()))
        counts[size] = min(_population(players, size), max(2, fair))
        del mass[size]
    return counts


def _draw(players: int, size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Different coalitions of one size, ``[count, players]``, none the complement of another."""
    population = _population(players, size)
    if population <= 3 * count:
        # The combinations that hold player 0 come first, and they are one side of each even split.
        listed = np.array(list(itertools.islice(itertools.combinations(range(players), size), population)))
        codes = (1 << listed[np.sort(rng.choice(population, count, replace=False))]).sum(1)
    else:
        codes = np.zeros(0, dtype=np.int64)
        while len(codes) < count:
            drawn = (1 << rng.random((count - len(codes), players)).argsort(1)[:, :size]).sum(1)
            if 2 * size == players:
                drawn = np.where(drawn & 1, drawn, (1 << players) - 1 - drawn)
            codes = np.union1d(codes, drawn)
    return (codes[:, None] >> np.arange(players) & 1).astype(bool)
