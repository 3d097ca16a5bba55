"""What the page needs to draw one column: a dot for each row's contribution, and the mean of each bin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from relate.reporting.analysis.bins import Bins
from relate.reporting.analysis.column_effects import ColumnEffect
from relate.reporting.analysis.grids import Grid, axis_positions, grid_of
from relate.reporting.wording.values import bin_labels, cell_text, grid_labels

#: A dot's height is stored to so many significant digits, which is finer than a pixel.
DOT_DIGITS = 4
#: The shades that show how high a column's own value is, and its partner's. More are hard to tell apart.
LEVELS = 4
PARTNER_CATEGORIES = 6
#: With up to so many distinct values, a column is spaced and shaded by those, however many rows each has.
FEW_VALUES = 8
#: An axis is spaced by rank if the middle 90% of the rows would take less than this share of its length.
LEAST_BULK_SHARE = 0.2
_BULK_QUANTILES = [0.05, 0.95]
#: The marks of an axis that has its own. A date's label is wider than a number's.
NUMBER_MARKS = 5
DATE_MARKS = 3
#: Missing cells stand to the right of the others, by this share of the axis.
MISSING_GAP = 0.25
_NO_SHADE = -1


@dataclass(frozen=True)
class _Axis:
    title: str
    #: For each row.
    x: np.ndarray
    #: Places and their labels; None leaves them to the page.
    marks: list[tuple[float, str]] | None
    #: The place of missing cells, if there are any.
    missing: float | None = None


def plot(
    effect: ColumnEffect, colours: pd.Series | None, colour_kind: str | None, most_dots: int
) -> dict[str, Any]:
    """The dots are shaded by ``colours``, which has a value of that kind for each row."""
    contributions = effect.contributions
    if effect.bins is None or not len(effect.bins.grid):
        dots = contributions[:most_dots]
        return {"y": dots, "level": np.full(len(dots), _NO_SHADE)}

    bins = effect.bins.for_drawing(effect.direction.extremes or ())
    labels = bin_labels(bins)
    means = pd.Series(contributions).groupby(bins.codes).agg(y="mean", rows="size")
    if bins.grid.ordered:
        numbers = axis_positions(effect.cells, effect.kind)
        axis, levels = _ordered_axis(effect.cells, numbers, bins.grid), _levels(numbers)
    else:
        axis, levels = _category_axis(bins, means["y"], labels), np.full(len(contributions), _NO_SHADE)
    means["x"] = pd.Series(axis.x).groupby(bins.codes).median()
    means["label"] = [labels[code] for code in means.index]
    if bins.grid.left_out:
        means["pooled"] = means.index == bins.leftover
    if bins.grid.positions is not None:  # unlike x, which may be a rank, it is alike in every report
        means["value"] = pd.Series(bins.grid.positions)
    shades, legend = _shades(colours, colour_kind, len(contributions))

    # Each column's dots are in an order of their own, so that the file does not hold whole rows.
    shown = np.lexsort((contributions[:most_dots], axis.x[:most_dots]))
    return {
        "title": axis.title,
        "ordered": bins.grid.ordered,
        "evenly_spaced": axis.title != bins.grid.name or bins.grid.kind == "date",
        "marks": axis.marks,
        "missing": axis.missing,
        "x": axis.x[shown],
        "y": [float(f"{value:.{DOT_DIGITS}g}") for value in contributions[shown]],
        "level": levels[shown],
        "shade": shades[shown],
        "partner": legend,
        "means": means,
    }


def _category_axis(bins: Bins, means: pd.Series, labels: list[str]) -> _Axis:
    """Categories have no order of their own, so they stand in that of their mean contribution."""
    ascending = means.sort_values(kind="stable").index
    places = pd.Series(np.arange(len(means)), index=ascending)
    marks = [(place, labels[code]) for code, place in places.items()]
    return _Axis(bins.grid.name, places[bins.codes].to_numpy(dtype=float), marks)


def _ordered_axis(column: pd.Series, numbers: np.ndarray, grid: Grid) -> _Axis:
    present = np.isfinite(numbers)
    distinct, first_rows, dense_ranks = np.unique(numbers[present], return_index=True, return_inverse=True)
    bulk = np.ptp(np.quantile(numbers[present], _BULK_QUANTILES))
    by_rank = len(distinct) > FEW_VALUES and bulk < LEAST_BULK_SHARE * np.ptp(distinct)

    x, title = numbers.copy(), grid.name
    if by_rank:
        x[present] = dense_ranks
        title += " (spaced by rank)"

    # The page's own round numbers would mean nothing for ranks and dates, or between a few values.
    marks = None
    if by_rank or grid.kind == "date" or len(distinct) < NUMBER_MARKS:
        count = DATE_MARKS if grid.kind == "date" else NUMBER_MARKS
        marked = np.unique(np.linspace(0, len(distinct) - 1, count).round().astype(int))
        rows = np.flatnonzero(present)[first_rows[marked]]
        marks = [(x[row], cell_text(column.iloc[row], 4)) for row in rows]
    if present.all():
        return _Axis(title, x, marks)

    gap = MISSING_GAP * np.ptp(x[present]) or 1
    missing = x[present].max() + gap
    x[~present] = missing
    if marks is not None:
        marks.append((missing, "missing"))
    return _Axis(title, x, marks, missing)


def _levels(numbers: np.ndarray) -> np.ndarray:
    """How high each row's value is among the others', from 0 to ``LEVELS - 1``."""
    present = np.isfinite(numbers)
    has_few_values = len(np.unique(numbers[present])) <= FEW_VALUES
    ranks = rankdata(numbers[present], method="dense" if has_few_values else "average")
    levels = np.full(len(numbers), _NO_SHADE)
    levels[present] = np.minimum(LEVELS * (ranks - ranks.min()) / (np.ptp(ranks) or 1), LEVELS - 1)
    return levels


def _shades(
    column: pd.Series | None, kind: str | None, rows: int
) -> tuple[np.ndarray, dict[str, Any] | None]:
    """For each row, one of a few classes of the column's value; and the legend of those classes."""
    if column is None or kind is None or kind == "vector":
        return np.full(rows, _NO_SHADE), None
    # With this tail, the points are the middles of equally large classes.
    grid = grid_of(column, kind, points=LEVELS, categories=PARTNER_CATEGORIES, tail=1 / (2 * LEVELS))
    labels = _ranges(column, grid) if grid.ordered else grid_labels(grid)
    unshaded = {"other": grid.left_out > 0, "missing": column.isna().any()}
    rest = " or ".join(word for word, occurs in unshaded.items() if occurs)
    return grid.nearest, {"name": grid.name, "labels": labels, "ordered": grid.ordered, "rest": rest}


def _ranges(column: pd.Series, grid: Grid) -> list[str]:
    """Each class's lowest and highest value, as in "3 to 7"."""
    numbers = pd.Series(axis_positions(column, grid.kind))
    present = grid.nearest >= 0
    labels = []
    for _, members in numbers[present].groupby(grid.nearest[present]):
        lowest = cell_text(column.iloc[members.idxmin()], 3)
        highest = cell_text(column.iloc[members.idxmax()], 3)
        labels.append(lowest if lowest == highest else f"{lowest} to {highest}")
    return labels
