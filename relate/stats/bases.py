"""The functions of one variable that an additive model is made of.

A variable's values are first cut into at most about a thousand *levels*, and each function is a table over
those. A number gets up to four kinds of function, each a variance component with its own penalty:

- the *line*, which is the value itself;
- *ramps* between quantiles, whose sum is a random walk in the rank, and so follows any curve however skewed;
- *indicators* of the values that many rows share, such as a spike at zero, and of a missing cell;
- *steps*, where residuals show a jump.

Categories get indicators alone. Every function is centred, and each component has a variance of 1.
"""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from relate.stats.designs import Term

LINE, RAMPS, INDICATORS, STEPS = range(4)
#: More levels round the values less, and make every table longer.
MOST_LEVELS = 1024
#: Of those, so many are equally wide, which is what a long tail needs. The others are quantiles.
EVEN_LEVELS = 256
#: More ramps follow finer detail, and cost their square in time.
MOST_RAMPS = 64
#: A number's value gets an indicator if so many rows share it. Fewer say too little about it.
FEWEST_TIED = 4
#: Where there are more values than levels, it must also have this share of the rows.
SPIKE_SHARE = 0.005
#: A jump of the residuals gets a step from so many standard errors. Less gives steps to noise.
CLEAR_JUMP = 4.5


class Variable(NamedTuple):
    """One column as an array: numbers, or categories numbered from 0. NaN or -1 marks a missing cell."""

    values: np.ndarray
    ordered: bool


@dataclass(frozen=True, eq=False)
class Basis:
    ordered: bool
    #: A number's level is its place among these borders. A category's level is this entry for it.
    lookup: np.ndarray
    #: ``[levels]``: how many rows had each. The last level is for a missing cell, or an unseen category.
    counts: np.ndarray
    table: np.ndarray  # [levels, functions]
    components: np.ndarray  # [functions]
    #: How many of the rarest categories share one level.
    pooled: int = 0

    @classmethod
    def of(cls, variable: Variable, most_functions: int) -> Self:
        if variable.ordered:
            return cls._of_numbers(variable.values, most_functions)
        return cls._of_categories(variable.values, most_functions)

    @property
    def ranks(self) -> np.ndarray:
        """The middle rank, from 0 to 1, of each level of a number but the last."""
        return _middle_ranks(self.counts[:-1])

    def term(self, values: np.ndarray) -> Term:
        return Term(self.levels(values), self.table, self.components)

    def levels(self, values: np.ndarray) -> np.ndarray:
        missing_level = len(self.counts) - 1
        if self.ordered:
            levels = np.where(np.isnan(values), missing_level, np.searchsorted(self.lookup, values))
        else:
            known = (values >= 0) & (values < len(self.lookup))
            levels = np.append(self.lookup, missing_level)[np.where(known, values, -1)]
        return levels.astype(np.uint16)

    def with_steps(self, residuals: np.ndarray, variances: np.ndarray) -> Self:
        """With a step at each clear jump of a fit's residuals. Both arrays are sums for each level.

        A ramp leaves a jump inside it as a sawtooth. So the mean residual just before each border is set
        against that just after, over a quarter of a ramp on each side.
        """
        ramps = int(np.count_nonzero(self.components == RAMPS))
        reach = (len(self.counts) - 1) // (4 * ramps) if ramps else 0
        if not reach:
            return self
        jumps = _jumps(residuals[:-1], variances[:-1], reach)
        borders = []
        while jumps.max() > CLEAR_JUMP:
            border = int(jumps.argmax())
            borders.append(border)
            jumps[max(border - 2 * reach, 0) : border + 2 * reach + 1] = 0
        if not borders:
            return self
        steps = _standardised(
            _centred_numbers(np.arange(len(jumps))[:, None] >= borders, self.counts), self.counts
        )
        components = np.append(self.components, np.full(steps.shape[1], STEPS))
        return dataclasses.replace(self, table=np.hstack([self.table, steps]), components=components)

    @classmethod
    def _of_numbers(cls, values: np.ndarray, most_functions: int) -> Self:
        present = values[~np.isnan(values)]
        if not len(present):
            return cls._assembled(True, np.zeros(0), np.array([0, len(values)]), {})
        distinct, repeats = np.unique(present, return_counts=True)
        tied = repeats >= FEWEST_TIED
        if len(distinct) > MOST_LEVELS:
            tied &= repeats >= SPIKE_SHARE * len(present)

        starts = _level_starts(distinct, repeats, tied)
        borders = distinct[starts[1:] - 1] / 2 + distinct[starts[1:]] / 2
        counts = np.append(np.add.reduceat(repeats, starts), len(values) - len(present))
        scaled = distinct / (np.abs(distinct).max() or 1)  # so that no square overflows
        means = np.add.reduceat(scaled * repeats, starts) / counts[:-1]

        functions = {LINE: _centred_numbers(means[:, None], counts)}
        shared = np.zeros(0, int)
        if len(means) > 2:  # two values need only their line
            ramps = min(round(len(present) ** 0.5 / 2), MOST_RAMPS, most_functions - 1)
            functions[RAMPS] = _centred_numbers(_ramps(means, counts[:-1], ramps), counts)
            room = most_functions - 1 - functions[RAMPS].shape[1]
            shared = _commonest(np.where(tied[starts], counts[:-1], 0), room)
        functions[INDICATORS] = _indicators(shared, counts)
        return cls._assembled(True, borders, counts, functions)

    @classmethod
    def _of_categories(cls, values: np.ndarray, most_functions: int) -> Self:
        repeats = np.bincount(values[values >= 0])
        own = _commonest(repeats, min(most_functions, MOST_LEVELS))
        rare_level, missing_level = len(own), len(own) + 1
        lookup = np.where(repeats > 0, rare_level, missing_level)
        lookup[own] = np.arange(len(own))
        pooled = lookup == rare_level
        counts = np.array([*repeats[own], repeats[pooled].sum(), np.count_nonzero(values < 0)])
        functions = {INDICATORS: _indicators(np.flatnonzero(counts[:-1]), counts)}
        return dataclasses.replace(cls._assembled(False, lookup, counts, functions), pooled=int(pooled.sum()))

    @classmethod
    def _assembled(
        cls, ordered: bool, lookup: np.ndarray, counts: np.ndarray, functions: dict[int, np.ndarray]
    ) -> Self:
        tables = [np.zeros((len(counts), 0), np.float32)]
        components: list[int] = []
        for component, table in functions.items():
            tables.append(_standardised(table, counts))
            components += [component] * tables[-1].shape[1]
        return cls(ordered, lookup, counts, np.hstack(tables), np.array(components, int))


def quantile_starts(counts: np.ndarray, parts: int) -> np.ndarray:
    """Where each of about so many runs of ordered values begins, given how many rows have each value.

    The runs are shorter in the tails, where values lie further apart: they are even in the mean of the
    rank and its arcsine.
    """
    if len(counts) <= parts:
        return np.arange(len(counts))
    ranks = _middle_ranks(counts)
    places = (ranks + np.arccos(1 - 2 * ranks) / np.pi) / 2
    return np.unique((places * parts).astype(int), return_index=True)[1]


def _level_starts(distinct: np.ndarray, repeats: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """The first of each level's distinct values. A tied value is a level by itself."""
    if len(distinct) <= MOST_LEVELS:
        return np.arange(len(distinct))
    evenly = np.searchsorted(distinct, np.linspace(distinct[0], distinct[-1], EVEN_LEVELS))
    spikes = np.flatnonzero(tied)
    starts = np.concatenate([quantile_starts(repeats, MOST_LEVELS - EVEN_LEVELS), evenly, spikes, spikes + 1])
    return np.unique(starts[starts < len(distinct)])


def _ramps(means: np.ndarray, counts: np.ndarray, count: int) -> np.ndarray:
    """``[levels, ramps]``: each rises from one knot to the next, in a line, and is flat elsewhere.

    A ramp's height is the root of the share of rows that it spans, as a Brownian motion's would be.
    """
    knots = np.union1d(quantile_starts(counts, max(count, 1)), [len(means) - 1])
    knots = knots[np.append(True, np.diff(means[knots]) > 0)]
    if len(knots) < 3:  # one ramp is the line
        return np.zeros((len(means), 0))
    heights = np.sqrt(np.diff(_middle_ranks(counts)[knots]))
    progress = (means[:, None] - means[knots[:-1]]) / np.diff(means[knots])
    return progress.clip(0, 1) * heights


def _indicators(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of these levels and of the missing one, centred. A level that no row had gets the mean, which is 0."""
    table = np.arange(len(counts))[:, None] == [*levels, len(counts) - 1]
    centred = table - np.average(table, axis=0, weights=counts)
    return centred * (counts > 0)[:, None]


def _centred_numbers(table: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Functions of a number's levels, less their means, and with a last row of zeros for a missing cell."""
    centred = table - np.average(table, axis=0, weights=counts[:-1])
    return np.pad(centred, ((0, 1), (0, 0)))


def _standardised(table: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Without constant functions, and scaled so that the variances of the others add up to 1."""
    variances = np.average(np.square(table), axis=0, weights=counts)
    varies = variances > np.finfo(float).eps ** 2
    return (table[:, varies] / np.sqrt(variances.sum() or 1)).astype(np.float32)


def _commonest(counts: np.ndarray, most: int) -> np.ndarray:
    order = np.argsort(-counts, kind="stable")[: max(most, 0)]
    return order[counts[order] > 0]


def _middle_ranks(counts: np.ndarray) -> np.ndarray:
    return (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)


def _jumps(residuals: np.ndarray, variances: np.ndarray, reach: int) -> np.ndarray:
    """At the border before each level, the difference of the mean residuals on its two sides, in errors."""
    borders = np.arange(len(residuals))
    sums, totals = np.append(0, np.cumsum(residuals)), np.append(0, np.cumsum(variances))
    low, high = (borders - reach).clip(min=0), (borders + reach).clip(max=len(residuals))
    before, after = totals[borders] - totals[low], totals[high] - totals[borders]
    contrast = (sums[high] - sums[borders]) * before - (sums[borders] - sums[low]) * after
    error = np.sqrt(before * after * (before + after))
    return np.divide(np.abs(contrast), error, out=np.zeros(len(borders)), where=error > 0)
