"""How the top pairs act: partial dependence (Friedman, 2001) on a grid of two columns' values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from relate.data.table import Table
from relate.explaining.predictor import Predictor
from relate.reporting.analysis import grids
from relate.reporting.analysis.grids import Grid
from relate.reporting.analysis.measuring import failure
from relate.reporting.analysis.verdicts import is_true, largest_interactions

#: So many pairs are listed even if none is interacting, so that a reader sees how small the largest are.
LEAST_PAIRS = 6
#: The horizontal axis. More points show finer steps and cost predictions; the tails would squash the rest.
AXIS_POINTS = 25
AXIS_CATEGORIES = 12
AXIS_TAIL = 0.02
#: The other column gets a line for each of a few values. More lines are hard to tell apart.
LINE_POINTS = 4
LINE_CATEGORIES = 6
LINE_TAIL = 0.1

#: From rows and the columns that vary to the mean outputs, and the number of background rows.
MeanOutputs = Callable[[pd.DataFrame, Sequence[str]], tuple[np.ndarray, int]]


class Extrapolation(NamedTuple):
    """A drawn column is varied, while a third that moves with it in the data is held."""

    varied: str
    held: str


@dataclass(frozen=True)
class Surface:
    """The model's mean output at each combination of two columns' values."""

    #: Its row of the pair table.
    pair: dict[str, Any]
    along: Grid
    lines: Grid
    values: np.ndarray  # [lines, along]
    #: Whether any row of the table lies near that combination.
    seen: np.ndarray  # [lines, along]
    background_rows: int
    output: str
    #: Whether rows are explained on different outputs, so that one had to be chosen for this pair.
    output_was_chosen: bool
    extrapolation: Extrapolation | None


class Undrawn(NamedTuple):
    source: str
    target: str
    #: None where a column holds vectors.
    error: str | None


class GridMeans(NamedTuple):
    along: Grid
    lines: Grid
    means: np.ndarray  # [lines, along, outputs]
    background_rows: int


@dataclass(frozen=True)
class PairGrids:
    """The mean of every output on a pair's grid. Each is computed once, and serves every class."""

    table: Table
    mean_outputs: MeanOutputs
    known: dict[tuple[str, str], GridMeans] = field(default_factory=dict)

    def of(self, names: tuple[str, str]) -> GridMeans:
        if names not in self.known:
            along, lines = _axes(self.table, names)
            means, rows = self.mean_outputs(grids.crossed(self.table.frame[:1], lines, along), names)
            self.known[names] = GridMeans(along, lines, means.reshape(len(lines), len(along), -1), rows)
        return self.known[names]


@dataclass(frozen=True)
class PairEffects:
    """A pair is traced when it is asked for, since the findings decide which ones a page needs."""

    model: Predictor
    pairs: pd.DataFrame
    grids: PairGrids

    @property
    def top(self) -> pd.DataFrame:
        """The pairs that are backed or interacting, and at least the largest few; the largest first."""
        acting = largest_interactions(self.pairs)
        among_largest = np.arange(len(acting)) < LEAST_PAIRS
        return acting[is_true(acting["interacting"]) | is_true(acting["backed"]) | among_largest]

    def trace(self, source: str, target: str) -> Surface | Undrawn:
        if any(grids.axis_kind(self.grids.table, name) == "vector" for name in (source, target)):
            return Undrawn(source, target, None)
        both_ends = self.pairs[["source", "target"]].isin([source, target]).all(axis=1)
        [pair] = self.pairs[both_ends].to_dict("records")
        try:
            return self._surface(pair)
        except Exception as error:  # the user's model, on rows that it may never have met
            return Undrawn(source, target, failure(error))

    def _surface(self, pair: dict[Any, Any]) -> Surface:
        model, names = self.model, (pair["source"], pair["target"])
        along, lines, means, background_rows = self.grids.of(names)

        output = model._position
        if output is None:
            output = _most_interacting_output(means)

        seen = grids.rows_at(lines, along) > 0
        if len(along) > AXIS_CATEGORIES:  # on a fine axis, a small table leaves gaps by chance
            seen = maximum_filter1d(seen, size=3, axis=1)
        return Surface(
            pair=pair,
            along=along,
            lines=lines,
            values=means[..., output],
            seen=seen,
            background_rows=background_rows,
            output=grids.output_name(model, output),
            output_was_chosen=model._position is None,
            extrapolation=_extrapolation(self.pairs, names),
        )


def _axes(table: Table, names: tuple[str, str]) -> tuple[Grid, Grid]:
    """The column with more values runs along the axis, and on a tie the ordered one. The other has lines."""
    fine = []
    for name in names:
        column, kind = table.frame[name], grids.axis_kind(table, name)
        fine.append(
            grids.grid_of(column, kind, points=AXIS_POINTS, categories=AXIS_CATEGORIES, tail=AXIS_TAIL)
        )
    along, other = sorted(fine, key=lambda grid: (-len(grid), not grid.ordered))
    column = table.frame[other.name]
    lines = grids.grid_of(column, other.kind, points=LINE_POINTS, categories=LINE_CATEGORIES, tail=LINE_TAIL)
    return along, lines


def _most_interacting_output(means: np.ndarray) -> int:
    """The output that varies most once both columns' main effects are taken out, by double centring."""
    centred = means - means.mean(axis=0, keepdims=True)
    interaction = centred - centred.mean(axis=1, keepdims=True)
    return int(interaction.var(axis=(0, 1)).argmax())


def _extrapolation(pairs: pd.DataFrame, names: tuple[str, str]) -> Extrapolation | None:
    has_one_drawn_end = pairs["source"].isin(names) != pairs["target"].isin(names)
    links = pairs[pairs["strong"] & has_one_drawn_end]
    if links.empty:
        return None
    closest = links.sort_values("dependence", ascending=False).iloc[0]
    if closest["source"] in names:
        return Extrapolation(varied=closest["source"], held=closest["target"])
    return Extrapolation(varied=closest["target"], held=closest["source"])
