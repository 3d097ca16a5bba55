"""Sampled values for all pairs, by weighted regression on coalitions and their complements.

This is the estimator of KernelSHAP-IQ (Fumagalli et al., 2024), arranged for paired samples. Half
the sum of the values of a coalition and its complement decides the pairs' interactions, and half
their difference the Shapley values, so there are two small regressions, and their designs serve
every row. Coalitions are stratified by size, and each size has an intercept.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from relate_plugins.explainers.games import Game, all_pairs
from relate_plugins.explainers.sampling import chunks
from relate_plugins.explainers.shapley.engine import Estimate, couples

MOST_PLAYERS = 48  # the normal equations grow with the sixth power
#: The game's values, and the design's rows, that are held at once. More take memory, and save little.
BLOCK_VALUES, BLOCK_ROWS = 2**22, 512
#: Keeps the normal equations solvable, and is too small to bias them.
RIDGE = 1e-13
#: The jackknife divides by one less the leverage. This floor keeps one coalition from swamping the error.
LEAST_DIVISOR = 1e-3
#: Coalitions are drawn from a full list if it is at most so many times the draw, where repeats are common.
LISTING_FACTOR = 3


class PairedRegression:
    name = "paired regression"

    def __init__(self, players: int, budget: int, rng: np.random.Generator) -> None:
        self._players, self._seed = players, rng.integers(2**63)
        self._counts = _allocate(players, budget // 2 - 1)
        self.cost = 2 * (1 + sum(self._counts.values()))

    @staticmethod
    def least_budget(players: int) -> int:
        """Twice as many sampled pairs of coalitions as unknowns, so that the residuals show the error."""
        return 2 * players * (players + 2)

    def run(self, game: Game, others: np.ndarray, rng: np.random.Generator) -> Estimate:
        coalitions, *fits = self._design
        row, other = couples(others)
        values, means = [], np.zeros((len(others), len(coalitions)))
        for at in chunks(len(row), BLOCK_VALUES // self.cost):
            found = game.values(row[at], other[at], coalitions)
            np.add.at(means, row[at], found / others.shape[1])
            values.append(
                np.vstack([fit.solve(*aim) for fit, aim in zip(fits, self._aims(found), strict=True)]).T
            )
        variance = np.vstack([fit.variance(*aim) for fit, aim in zip(fits, self._aims(means), strict=True)]).T
        return Estimate(np.vstack(values).reshape(*others.shape, -1), variance)

    def _aims(self, found: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The targets and the totals of the pairs' regression, and of the players'."""
        values, opposite = np.hsplit(found, 2)
        even, odd = (values + opposite).T / 2, (values - opposite).T / 2  # [coalitions, rows]
        alone = slice(1, 1 + self._players)
        # A player's interactions add up to what it gains by joining last rather than first.
        return [(even[alone.stop :], 2 * (even[0] - even[alone])), (odd[1:], -2 * odd[:1])]

    @cached_property
    def _design(self) -> tuple[np.ndarray, "_ConstrainedFit", "_ConstrainedFit"]:
        p, rng = self._players, np.random.default_rng(self._seed)
        strata = [_draw(p, size, count, rng) for size, count in self._counts.items()]
        low, high = all_pairs(p).T
        even = _ConstrainedFit(
            strata[1:],
            lambda members: -0.5 * (members[:, low] ^ members[:, high]),
            lambda size: 1 / (size * (size - 1) * (p - size) * (p - size - 1)),
            np.eye(p)[:, low] + np.eye(p)[:, high],
            odd=False,
        )
        odd = _ConstrainedFit(
            strata,
            lambda members: members - 0.5,
            lambda size: 1 / (size * (p - size)),
            np.ones((1, p)),
            odd=True,
        )
        half = np.vstack([np.zeros(p, dtype=bool), *strata])
        return np.vstack([half, ~half]), even, odd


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
        totals = [
            sum(design(members[at]).sum(0) for at in chunks(len(members), BLOCK_ROWS)) for members in strata
        ]
        self._centres = np.array(totals) * (self._intercept / counts)[:, None]
        gram = sum((x * weight).T @ x for _, x, weight in self._blocks())
        size = constraints.shape[1]
        system = np.block(
            [[gram + RIDGE * np.eye(size), constraints.T], [constraints, np.zeros((len(constraints),) * 2)]]
        )
        self._inverse, self._lift = np.hsplit(np.linalg.inv(system)[:size], [size])

    def solve(self, targets: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """The coefficients, ``[unknowns, rows]``, for ``[coalitions, rows]`` targets."""
        moments = sum((x * weight).T @ targets[at] for at, x, weight in self._blocks())
        return self._inverse @ moments + self._lift @ totals

    def variance(self, targets: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """The sampling variance of what ``solve`` gives."""
        share = (self._intercept / self._counts)[:, None]
        targets = targets - (np.add.reduceat(targets, self._firsts) * share)[self._stratum]
        coefficients = self.solve(targets, totals)
        variance = np.zeros_like(coefficients)
        for at, x, weight in self._blocks():
            stratum = self._stratum[at]
            influence = (x * weight) @ self._inverse
            leverage = (influence * x).sum(1, keepdims=True) + share[stratum]
            # The jackknife's variance, less the share of each size that was seen in full.
            errors = (targets[at] - x @ coefficients) / np.maximum(1 - leverage, LEAST_DIVISOR)
            variance += (influence**2).T @ (errors**2 * self._unseen[stratum, None])
        return variance

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        for at in chunks(len(self._members), BLOCK_ROWS):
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
    if population <= LISTING_FACTOR * count:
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
