"""Two columns against each other as binned counts, from which no single row can be read."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from relate.data.table import Table
from relate.reporting.analysis import grids

#: A smaller count is not given, and a value that fewer rows have is not named.
FEWEST_ROWS = 5
#: More bins follow the relation more closely, and do not fit on a phone.
MOST_BINS = 8
FEWEST_BINS = 3
#: If the columns were unrelated, a cell would have about so many rows.
ROWS_PER_CELL = 10


@dataclass(frozen=True)
class CountedColumn:
    """One column's bins: either its common values, or the ranges between ``edges``."""

    name: str
    kind: str
    #: For each row. The bin after the last is for the rare values, and the one after that for missing ones.
    codes: np.ndarray
    values: grids.Grid | None
    #: Each range includes its upper edge, and the first and last are open.
    edges: np.ndarray | None
    #: Whether the column holds whole numbers alone.
    is_whole: bool = False

    @classmethod
    def of(cls, table: Table, name: str) -> Self | None:
        """None for a column of vectors."""
        column, kind = table.frame[name], grids.axis_kind(table, name)
        if kind == "vector":
            return None
        bins = int(np.clip((len(column) / ROWS_PER_CELL) ** 0.5, FEWEST_BINS, MOST_BINS))
        sizes = column.value_counts()
        common = int((sizes >= FEWEST_ROWS).sum())

        if kind == "categorical" or common == len(sizes) <= MOST_BINS:
            grid = grids.grid_of(column, kind, points=MOST_BINS, categories=min(common, MOST_BINS), tail=0)
            codes = np.where(grid.nearest < 0, len(grid) + column.isna().to_numpy(), grid.nearest)
            return cls(name, kind, codes, grid, None)

        numbers = grids.axis_positions(column, kind)
        present = numbers[np.isfinite(numbers)]
        edges = _edges(present, bins)
        codes = np.where(np.isnan(numbers), len(edges) + 2, np.searchsorted(edges, numbers))
        return cls(name, kind, codes, None, edges, is_whole=bool((present % 1 == 0).all()))

    @property
    def occupied(self) -> np.ndarray:
        """The codes of the bins that have a row."""
        return np.flatnonzero(np.bincount(self.codes))


def count_rows(across: CountedColumn, up: CountedColumn) -> np.ndarray:
    """``[up, across]``, over the occupied bins; NaN where there are some rows, but under `FEWEST_ROWS`."""
    width = MOST_BINS + 2
    counts = np.bincount(up.codes * width + across.codes, minlength=width**2).reshape(width, width)
    counts = counts[np.ix_(up.occupied, across.occupied)]
    return np.where((counts > 0) & (counts < FEWEST_ROWS), np.nan, counts)


def _edges(numbers: np.ndarray, bins: int) -> np.ndarray:
    """Quantiles, rounded as far as keeps them apart. A very common value takes only one of the bins."""
    if not len(numbers):
        return np.zeros(0)
    values, counts = np.unique(numbers, return_counts=True)
    others = len(numbers) - counts.max()
    capped = np.minimum(counts, max(FEWEST_ROWS, others // (bins - 1)))
    edges = np.quantile(np.repeat(values, capped), np.arange(1, bins) / bins, method="lower")
    edges = np.unique(edges[edges < values[-1]])

    gaps = np.diff([values[0], *edges, values[-1]])
    gaps[gaps == 0] = np.inf
    decimals = 1 - np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:]))).astype(int)
    return np.unique([round(edge, int(places)) for edge, places in zip(edges, decimals, strict=True)])
