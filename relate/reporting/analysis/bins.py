"""Rows grouped by one column's value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from relate.reporting.analysis.grids import Grid, axis_positions, grid_of

#: More bins follow a curve more closely, and each one's mean is noisier.
MOST_BINS = 25
#: The categories that are drawn. More would crowd the axis; the others share a bin.
MOST_CATEGORIES = 12
#: A bin's mean needs about this many rows, unless that would leave fewer than `FEWEST_BINS`.
ROWS_PER_BIN = 10
FEWEST_BINS = 3


@dataclass(frozen=True)
class Bins:
    """A bin for each of the grid's values. Missing cells and rare categories share one more, the last."""

    grid: Grid
    #: Each row's bin.
    codes: np.ndarray
    #: Whether a bin spans several values, of which the grid has the middle one.
    spans_values: bool
    has_missing: bool

    @classmethod
    def of(cls, column: pd.Series, kind: str) -> Self:
        """Every category has a bin of its own."""
        grid = grid_of(column, kind, points=MOST_BINS, categories=len(column), tail=0)
        spans_values = grid.ordered and column.nunique() > MOST_BINS
        if spans_values:
            grid = _equal_frequency(column, grid)
        codes = np.where(grid.nearest < 0, len(grid), grid.nearest)
        return cls(grid, codes, spans_values, bool(column.isna().any()))

    def for_drawing(self, wanted: Sequence[int]) -> Self:
        """As many categories as an axis has room for: the ``wanted`` bins, and then the commonest."""
        grid = self.grid
        if grid.ordered or len(grid) <= MOST_CATEGORIES:
            return self
        commonest = np.argsort(-np.bincount(self.codes)[: len(grid)], kind="stable")
        by_priority = dict.fromkeys(code for code in (*wanted, *commonest) if code != self.leftover)
        kept = np.sort(list(by_priority)[:MOST_CATEGORIES])
        nearest = pd.Index(kept).get_indexer(self.codes)
        grid = replace(grid, values=grid.values.iloc[kept], nearest=nearest, left_out=len(grid) - len(kept))
        return replace(self, grid=grid, codes=np.where(nearest < 0, len(kept), nearest))

    @property
    def leftover(self) -> int:
        """The code of the last bin."""
        return len(self.grid)


def _equal_frequency(column: pd.Series, grid: Grid) -> Grid:
    """Bins of about equally many rows. A common value, such as zero, has a bin to itself."""
    present = np.flatnonzero(grid.nearest >= 0)
    numbers = axis_positions(column, grid.kind)[present]
    distinct, first_row, value_of_row, counts = np.unique(
        numbers, return_index=True, return_inverse=True, return_counts=True
    )
    fewest_rows = min(ROWS_PER_BIN, len(present) / FEWEST_BINS)
    bin_size = max(fewest_rows, (len(present) - counts.max()) / MOST_BINS)

    # A bin starts at a common value, after one, and wherever the running count fills another bin.
    is_common = counts >= bin_size
    capped_counts = np.minimum(counts, bin_size)
    bins_filled_before = (capped_counts.cumsum() - capped_counts) // bin_size
    starts_bin = is_common | np.roll(is_common, 1) | (np.diff(bins_filled_before, prepend=-1) > 0)

    nearest = grid.nearest.copy()
    nearest[present] = (starts_bin.cumsum() - 1)[value_of_row]
    edges = np.append(np.flatnonzero(starts_bin), len(distinct))
    middles = (edges[:-1] + edges[1:] - 1) // 2
    values = column.iloc[present[first_row[middles]]]
    return replace(grid, values=values, positions=distinct[middles], nearest=nearest)
