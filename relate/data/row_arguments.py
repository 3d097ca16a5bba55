"""The arguments that give a value for each row: groups, times, weights and offsets."""

from typing import Any

import numpy as np
import pandas as pd

from relate.data.frames import named_column
from relate.errors import RelateError


def read_groups(groups: Any, frame: pd.DataFrame) -> pd.Series | None:
    return _for_each_row(groups, frame, "groups", "to group the rows by")


def read_times(time: Any, frame: pd.DataFrame) -> pd.Series | None:
    return _for_each_row(time, frame, "time", "to order the rows by")


def read_offset(offset: Any, frame: pd.DataFrame) -> np.ndarray | None:
    return _finite_numbers(_for_each_row(offset, frame, "offset", "to take the offset from"), "offset")


def read_weights(sample_weight: Any, count: int) -> np.ndarray | None:
    given = None if sample_weight is None else _as_column(sample_weight, count, "sample_weight")
    if given is None or (weights := _finite_numbers(given, "sample_weight")) is None:
        return None
    what = _described(given, "sample_weight")
    if negative := int((weights < 0).sum()):
        raise RelateError(f"{what} is negative in {negative:,} rows; a weight must be 0 or more.")
    if not weights.any():
        raise RelateError(f"{what} is zero in every row, so no row counts.")
    return weights


def _described(column: pd.Series, argument: str) -> str:
    return argument if column.name == argument else f"{argument} ({column.name!r})"


def _finite_numbers(column: pd.Series | None, argument: str) -> np.ndarray | None:
    if column is None:
        return None
    what = _described(column, argument)
    try:
        numbers = column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise RelateError(f"{what} must hold numbers ({error}).") from error
    if unusable := int((~np.isfinite(numbers)).sum()):
        raise RelateError(f"{what} is missing or infinite in {unusable:,} rows; give each row a number.")
    return numbers


def _for_each_row(given: Any, frame: pd.DataFrame, argument: str, purpose: str) -> pd.Series | None:
    """The values themselves, or those of the column that is named. They are indexed by position."""
    if given is None:
        return None
    if isinstance(given, str):
        given = frame[named_column(frame, given, purpose)]
    return _as_column(given, len(frame), argument)


def _as_column(values: Any, count: int, argument: str) -> pd.Series:
    if not isinstance(values, pd.Series | pd.Index | list | tuple | pd.api.extensions.ExtensionArray):
        values = np.asarray(values)
    if np.ndim(values) != 1:
        raise RelateError(
            f"{argument} must have one value for each row, but its shape is {np.shape(values)}."
        )
    if len(values) != count:
        raise RelateError(f"The table has {count:,} rows but {argument} has {len(values):,} values.")
    column = pd.Series(values).reset_index(drop=True)
    return column.rename(argument) if column.name is None else column
