"""The values at which a column is drawn, in the user's own units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate.data import cells
from relate.data.kinds import guess_kinds
from relate.data.table import Table
from relate.explaining.predictor import Predictor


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
    def labels(self) -> list[str]:
        """The values, with no more digits than it takes to tell them apart."""
        for digits in range(3, 17):
            labels = [cell_text(value, digits) for value in self.values]
            if len(set(labels)) == len(labels):
                break
        return labels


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


def grid_of(column: pd.Series, kind: str, *, points: int, categories: int, tail: float) -> Grid:
    """Up to ``points`` quantiles, leaving out a ``tail`` on each side, or the commonest ``categories``."""
    if kind == "categorical":
        codes, distinct = cells.distinct(column)
        common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:categories]
        values = column.iloc[[int(np.argmax(codes == code)) for code in common]].reset_index(drop=True)
        try:
            values = values.sort_values()
        except TypeError:  # a mix of numbers and text has no order
            values = values.sort_values(key=lambda mixed: mixed.astype(str))
        nearest = pd.Index(common[values.index]).get_indexer(codes)
        return Grid(str(column.name), kind, values, None, nearest, len(distinct) - len(common))
    numbers = cells.as_days(column) if kind == "date" else cells.as_numbers(column)[0]
    present = np.isfinite(numbers)
    positions = np.unique(numbers[present])
    if len(positions) > points:
        levels = np.linspace(tail, 1 - tail, points)
        quantiles = np.unique(np.quantile(numbers[present], levels, method="nearest"))
        # A column that is nearly always one value still has others to show.
        if len(quantiles) < min(3, points):
            quantiles = np.union1d(quantiles, np.quantile(positions, levels[1:], method="nearest"))[:points]
        positions = quantiles
    values = column.iloc[[int(np.argmax(numbers == position)) for position in positions]]
    nearest = np.where(present, np.searchsorted((positions[1:] + positions[:-1]) / 2, numbers), -1)
    return Grid(str(column.name), kind, values, positions, nearest)


def crossed(rows: pd.DataFrame, *grids: Grid) -> pd.DataFrame:
    """Every row at every combination of the grids' values; the rows change fastest."""
    *at, row = np.indices((*map(len, grids), len(rows))).reshape(len(grids) + 1, -1)
    table = rows.iloc[row].reset_index(drop=True)
    for grid, positions in zip(grids, at, strict=True):
        table[grid.name] = grid.values.iloc[positions].reset_index(drop=True)
    return table


def rows_at(first: Grid, second: Grid) -> np.ndarray:
    """How many of the table's rows are nearest to each combination of two grids' values."""
    counts = np.zeros((len(first) + 1, len(second) + 1), dtype=int)
    np.add.at(counts, (first.nearest, second.nearest), 1)
    return counts[:-1, :-1]


def output_name(model: Predictor, position: int) -> str:
    """One of the model's outputs, in words."""
    return model.replace(output=model.classes[position] if model.classifies else position).output


def cell_text(value: Any, digits: int = 6) -> str:
    """One cell, for a reader."""
    if np.ndim(value) == 1 and np.size(value) <= 6:  # such as the probabilities of a concept's categories
        return ", ".join(f"{number:.2f}" for number in value)
    if np.ndim(value):
        return f"a vector of {np.size(value)}"
    if pd.isna(value):
        return "(missing)"
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 10 ** (digits - 1) <= abs(float(value)) < 1e15 else f"{value:.{digits}g}"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)
