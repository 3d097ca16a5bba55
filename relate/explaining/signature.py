"""Which columns a model takes, and in what form it wants them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from relate.data.frames import find_columns
from relate.data.given import GivenTable
from relate.errors import RelateError, listing
from relate.explaining import containers
from relate.explaining.sources import is_ours
from relate.interfaces.model_library import ModelFacts


class Layout:
    """The columns that a model takes, learned from the model and from a table of the user's."""

    def __init__(self, first: Any, facts: ModelFacts, table: Any) -> None:
        """``first`` is what sees the rows first: the model, or a pipeline's first step."""
        given = GivenTable.of(table)
        table, frame = given.original, given.frame
        named = containers.is_named(table)
        fitted, count = None if facts.names is None else list(facts.names), facts.count
        has_levels = isinstance(table, pd.DataFrame) and table.columns.nlevels > 1
        if fitted is not None and has_levels:
            fitted = _with_levels(fitted, table.columns)
        #: Every column that a table without names must have, in order.
        self.inputs = list(frame.columns) if fitted is None else fitted
        self._lenient = is_ours(first)
        by_name = self._lenient and named and set(first.encoding_.schema.names) <= set(frame.columns)
        if fitted is None and count not in (None, frame.shape[1]) and not by_name:
            raise RelateError(f"The model takes {count} columns, but the table has {frame.shape[1]}.")
        self.names, self._labels = self.inputs, pd.Index(self.inputs)
        if fitted is None and isinstance(table, pd.DataFrame):
            self._labels = table.columns
        elif has_levels and set(self.inputs) <= set(frame.columns):
            self._labels = table.columns[frame.columns.get_indexer(self.inputs)]
        #: From a DataFrame or an array, as ``form`` says, to the user's own kind of table.
        self.maker: Callable[[Any], Any] | None = None
        if is_ours(first):
            known = first.encoding_.schema.names
            if fitted is None and count is not None and not set(known) <= set(self.inputs):
                self.names = [self.inputs[first._columns.index(name)] for name in known]
            else:
                self.names = list(known)
            self._labels = pd.Index(known)
            self.form = "frame"
        elif facts.form == "array":
            self.form = "array"
        elif sparse.issparse(table) or (not named and fitted is None and count is None):
            self.form, self.maker = "array", containers.array_maker(table)
        else:
            # An estimator that was fitted on an array warns about a DataFrame's names.
            plain = count is not None and all(_is_number(dtype) for dtype in frame.dtypes)
            self.form = "frame" if fitted is not None or (named and not plain) else "array"
            if self.form == "frame" and facts.form == "given" and containers.is_other_frame(table):
                self.maker = containers.frame_maker(table)
        # The table's columns in the model's order, where they are matched by name.
        order = frame.columns.get_indexer(self.inputs)
        self._order = order if named and not self._lenient and (order >= 0).all() else None

    def own_rows(self, table: Any, positions: np.ndarray) -> Any:
        """Rows of the first table as the user would hand them to the model, or None for a list."""
        return containers.take(table, positions, self._order)

    def frame(self, table: Any, what: str) -> pd.DataFrame:
        """The model's columns of a table, by name if it has names and otherwise by position."""
        given = GivenTable.of(table)
        table, frame = given.original, given.frame.copy(deep=False)
        if not len(frame) or not frame.shape[1]:
            raise RelateError(f"The {what} is empty; give at least one row and one column.")
        if not containers.is_named(table) or (
            frame.columns.equals(_counting(frame)) and "0" not in self.inputs
        ):
            if frame.shape[1] != len(self.inputs):
                raise RelateError(
                    f"The {what} has {frame.shape[1]} columns, but the model takes {len(self.inputs)}."
                )
            frame.columns = pd.Index(self.inputs)
        if self._lenient and list(frame.columns) != self.names:  # as a relate model's own predict is
            return frame[find_columns(frame, self.names)].set_axis(self.names, axis=1)
        if missing := [name for name in self.names if name not in frame.columns]:
            raise RelateError(f"The {what} lacks {listing(missing)}; the model needs {listing(self.names)}.")
        return frame if list(frame.columns) == self.names else frame[self.names]

    def native(self, rows: pd.DataFrame | np.ndarray) -> Any:
        """Rows of ``names`` in the form that the model takes. An array is handed over, not copied."""
        if self.form == "array":
            rows = rows if isinstance(rows, np.ndarray) else to_array(rows)
        elif isinstance(rows, np.ndarray):
            rows = pd.DataFrame(rows, columns=self._labels, copy=False)
        else:
            rows = rows.set_axis(self._labels, axis=1).copy()
        return rows if self.maker is None else self.maker(rows)


def to_array(frame: pd.DataFrame) -> np.ndarray:
    """A new array, ``[rows, columns]``, or ``[rows, columns, dim]`` for columns of vectors."""
    if all(isinstance(cell, np.ndarray) for cell in frame.iloc[0]):
        return np.stack([np.stack(list(column)) for _, column in frame.items()], axis=1)
    array = frame.to_numpy(copy=True)
    if array.dtype == object and all(_is_number(dtype) for dtype in frame.dtypes):
        return frame.to_numpy(dtype=float, na_value=np.nan)
    return array


def _with_levels(fitted: list[str], labels: pd.MultiIndex) -> list[str]:
    """A model's names as relate spells the table's, where the model joined the levels of each."""
    joined = {between.join(map(str, label)): str(label) for between in " _" for label in labels}
    return [joined.get(name, name) for name in fitted]


def _is_number(dtype: Any) -> bool:
    return bool(pd.api.types.is_numeric_dtype(dtype))


def _counting(frame: pd.DataFrame) -> pd.Index:
    return pd.Index([str(j) for j in range(frame.shape[1])])
