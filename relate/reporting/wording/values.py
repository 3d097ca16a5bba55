"""A table's cells, and the values along an axis, as a reader sees them."""

from typing import Any

import numpy as np
import pandas as pd

from relate.reporting.analysis.bins import Bins
from relate.reporting.analysis.grids import Grid
from relate.reporting.analysis.pair_counts import CountedColumn

#: A longer vector would not fit in a table's cell, so only its length is given.
LONGEST_VECTOR = 6
#: A label has at least three significant digits, and at most as many as a float holds.
_LABEL_DIGITS = range(3, 17)
#: Past this a float no longer holds every whole number, so it is written with an exponent.
_LARGEST_IN_FULL = 1e15


def cell_text(value: Any, digits: int = 6) -> str:
    """One cell. A number has ``digits`` significant digits, but all of its whole part."""
    if np.ndim(value) == 1 and np.size(value) <= LONGEST_VECTOR:  # such as a concept's probabilities
        return ", ".join(f"{number:.2f}" for number in value)
    if np.ndim(value):
        return f"a vector of {np.size(value)}"
    if pd.isna(value):
        return "(missing)"
    if isinstance(value, float | np.floating):
        if 10 ** (digits - 1) <= abs(float(value)) < _LARGEST_IN_FULL:
            return f"{value:.0f}"
        return f"{value:.{digits}g}"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def grid_labels(grid: Grid) -> list[str]:
    """The values, with no more digits than it takes to tell them apart."""
    for digits in _LABEL_DIGITS:
        labels = [cell_text(value, digits) for value in grid.values]
        if len(set(labels)) == len(labels):
            break
    return labels


def bin_labels(bins: Bins) -> list[str]:
    """A label for each bin, and last for the missing cells and rare categories."""
    labels = grid_labels(bins.grid)
    if bins.spans_values:
        labels = [f"near {label}" for label in labels]
    if not bins.grid.left_out:
        return [*labels, "missing"]
    return [*labels, "other or missing" if bins.has_missing else "other"]


def count_labels(column: CountedColumn) -> list[str]:
    """A label for each bin that has a row."""
    if column.values is not None:
        labels = grid_labels(column.values)
    else:
        assert column.edges is not None
        labels = _ranges(column, column.edges)
    labels += ["other", "missing"]
    return [labels[code] for code in column.occupied]


def _edge_text(edge: float, kind: str) -> str:
    if kind == "date":
        return cell_text(pd.Timestamp(edge, unit="D").round("s"))
    return f"{edge:z.15g}"


def _ranges(column: CountedColumn, edges: np.ndarray) -> list[str]:
    """A range of whole numbers, or of days, is named by its first and its last."""
    if not len(edges):
        return ["all"]
    highs = [_edge_text(edge, column.kind) for edge in edges]
    lows = [_edge_text(edge + column.is_whole, column.kind) for edge in edges[:-1]]
    between = [low if low == high else f"{low} to {high}" for low, high in zip(lows, highs[1:], strict=True)]
    return [f"up to {highs[0]}", *between, f"over {highs[-1]}"]
