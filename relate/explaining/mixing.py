"""Rows that take some cells from one table and the rest from another."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from relate.explaining.signature import to_array

#: (rows [couples], background rows [couples], present [couples or 1, masks, p]) -> couples * masks rows
Blend = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]
#: An index of the cells takes time to build, which only so many couples repay.
LEAST_COUPLES_FOR_INDEX = 4


def blend_arrays(rows: np.ndarray, background: np.ndarray) -> Blend:
    def blend(row: np.ndarray, other: np.ndarray, present: np.ndarray) -> np.ndarray:
        if len(present) == 1 and len(row) >= LEAST_COUPLES_FOR_INDEX:
            # One index serves every couple, and gathering by it beats a broadcast over short rows.
            columns = rows.shape[1]
            both = np.concatenate([background[other], rows[row]], axis=1)
            index = present[0] * columns + np.arange(columns)
            return both.take(index.ravel(), axis=1, mode="wrap").reshape(-1, *rows.shape[1:])
        present = present.reshape(present.shape + (1,) * (rows.ndim - 2))
        return np.where(present, rows[row, None], background[other, None]).reshape(-1, *rows.shape[1:])

    return blend


def blend_frames(rows: pd.DataFrame, background: pd.DataFrame, *, keep_dtypes: bool) -> Blend:
    """Gives arrays where that loses nothing, since they are much quicker to build."""
    table = pd.DataFrame({name: _stacked(rows[name], background[name]) for name in rows.columns})
    dtype, *others = set(table.dtypes)
    if not keep_dtypes or (not others and isinstance(dtype, np.dtype) and dtype.kind in "fiub"):
        cells = np.ascontiguousarray(to_array(table))
        return blend_arrays(cells[: len(rows)], cells[len(rows) :])

    def blend(row: np.ndarray, other: np.ndarray, present: np.ndarray) -> pd.DataFrame:
        columns = {}
        for j, (name, column) in enumerate(table.items()):
            origin = np.where(present[..., j], row[:, None], other[:, None] + len(rows))
            columns[name] = pd.Series(column.array.take(origin.ravel()), dtype=column.dtype, copy=False)
        return pd.DataFrame(columns, copy=False)

    return blend


def _stacked(first: pd.Series, second: pd.Series) -> pd.Series:
    if isinstance(first.dtype, pd.CategoricalDtype) and first.dtype != second.dtype:
        # New categories go last, since some models read the codes.
        new = pd.Index(second.dropna().astype(object).unique()).difference(first.cat.categories, sort=False)
        first = first.cat.add_categories(new) if len(new) else first
        second = second.astype(object).astype(first.dtype)
    return pd.concat([first, second], ignore_index=True)
