"""The values at which a column is drawn, in the user's own units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from relate.data import cells
from relate.data.kinds import guess_kinds
from relate.data.table import Table
from relate.explaining.predictor import Predictor

#: It takes three points to show a bend.
FEWEST_POINTS = 3


@dataclass(frozen=True)
class Grid:
    """Some cells that really occur in a column, so that a model is sure to accept them."""

    name: str
    kind: str  # "numeric", "date" or "categorical"
    values: pd.Series
    #: Where each value lies on an axis (days, for dates); None for categories.
    positions: np.ndarray | None
    #: For each row of the table, the nearest value; -1 for a missing cell or a category left out.
    nearest: np.ndarray
    #: How many of the rarest categories are left out.
    left_out: int = 0

    def __len__(self) -> int:
        return len(self.values)

    @property
    def ordered(self) -> bool:
        return self.positions is not None


def axis_kind(table: Table, name: str) -> str:
    """How a column is drawn: "numeric", "date" or "categorical", or "vector" if it cannot be."""
    kind = table.kinds.get(name)
    if kind is None:  # relate would not learn from it, as from an identifier, but the model takes it
        return "numeric" if cells.holds_numbers(table.frame[name]) else "categorical"
    return "categorical" if kind == "boolean" else kind


def kind_of(model: Predictor, column: pd.Series) -> str:
    """How a column is drawn: "numeric", "date" or "categorical", or "vector" if it cannot be."""
    if model.schema is not None:
        kind = list(model.final.encoding_.kinds.values())[model.names.index(column.name)]
    else:
        kind = guess_kinds(column.to_frame())[column.name].kind
        kind = kind or ("numeric" if cells.holds_numbers(column) else "categorical")
    return "categorical" if kind == "boolean" else kind


def axis_positions(column: pd.Series, kind: str) -> np.ndarray:
    """Where each cell of a numeric or date column lies on an axis, in a new array; NaN if it is missing."""
    numbers = cells.as_days(column) if kind == "date" else cells.as_numbers(column)[0]
    return np.array(numbers, dtype=float)


def grid_of(column: pd.Series, kind: str, *, points: int, categories: int, tail: float) -> Grid:
    """Up to ``points`` quantiles, leaving out a ``tail`` on each side, or the commonest ``categories``."""
    if kind == "categorical":
        return _commonest_categories(column, categories)

    numbers = axis_positions(column, kind)
    present = np.isfinite(numbers)
    positions = _quantiles(numbers[present], points, tail)
    first_rows = [int(np.argmax(numbers == position)) for position in positions]
    midpoints = (positions[1:] + positions[:-1]) / 2
    nearest = np.where(present, np.searchsorted(midpoints, numbers), -1)
    return Grid(str(column.name), kind, column.iloc[first_rows], positions, nearest)


def _commonest_categories(column: pd.Series, most: int) -> Grid:
    codes, categories = cells.distinct(column)
    common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:most]
    present, first_rows = np.unique(codes, return_index=True)
    values = column.iloc[first_rows[np.searchsorted(present, common)]].reset_index(drop=True)
    try:
        values = values.sort_values()
    except TypeError:  # a mix of numbers and text has no order
        values = values.sort_values(key=lambda mixed: mixed.astype(str))
    nearest = pd.Index(common[values.index]).get_indexer(codes)
    return Grid(str(column.name), "categorical", values, None, nearest, len(categories) - len(common))


def _quantiles(numbers: np.ndarray, points: int, tail: float) -> np.ndarray:
    distinct = np.unique(numbers)
    if len(distinct) <= points:
        return distinct
    levels = np.linspace(tail, 1 - tail, points)
    quantiles = np.unique(np.quantile(numbers, levels, method="nearest"))
    if len(quantiles) >= min(FEWEST_POINTS, points):
        return quantiles
    # A column that is nearly always one value still has others to show.
    return np.union1d(quantiles, np.quantile(distinct, levels[1:], method="nearest"))[:points]


def crossed(rows: pd.DataFrame, *grids: Grid) -> pd.DataFrame:
    """Every row at every combination of the grids' values; the rows change fastest."""
    shape = (*map(len, grids), len(rows))
    *value_indices, row_indices = np.indices(shape).reshape(len(shape), -1)
    table = rows.iloc[row_indices].reset_index(drop=True)
    for grid, indices in zip(grids, value_indices, strict=True):
        table[grid.name] = grid.values.iloc[indices].reset_index(drop=True)
    return table


def rows_at(first: Grid, second: Grid) -> np.ndarray:
    """How many of the table's rows are nearest to each combination of two grids' values."""
    # Rows that are near no value have -1, and so fall in a spare last row or column.
    counts = np.zeros((len(first) + 1, len(second) + 1), dtype=int)
    np.add.at(counts, (first.nearest, second.nearest), 1)
    return counts[:-1, :-1]


def output_name(model: Predictor, position: int) -> str:
    """What the predictor calls one of the model's outputs."""
    output = model.classes[position] if model.classifies else position
    return model.replace(output=output).output
