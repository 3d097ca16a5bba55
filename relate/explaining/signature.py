"""Which columns a model takes, and in what form it wants them."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn import impute, preprocessing
from torch import nn

from relate.data.frames import as_frame, find_columns
from relate.errors import RelateError, listing
from relate.explaining.sources import is_ours, library_of

COLUMNWISE = (
    impute.SimpleImputer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def is_columnwise(step: Any) -> bool:
    """Whether a transformer makes each column from that column alone, and keeps their order."""
    if type(step) not in COLUMNWISE or getattr(step, "add_indicator", False):
        return False
    return bool(len(step.get_feature_names_out()) == step.n_features_in_)


class Layout:
    """The columns that a model takes, learned from the model and from a table of the user's."""

    def __init__(self, first: Any, table: Any) -> None:
        """``first`` is what sees the rows first: the model, or a pipeline's first step."""
        frame = as_frame(table)
        named = _is_named(table)
        fitted = _fitted_names(first, list(frame.columns) if named else [])
        count = _fitted_count(first)
        #: Every column that a table without names must have, in order.
        self.inputs = list(frame.columns) if fitted is None else fitted
        self._lenient = is_ours(first)
        by_name = self._lenient and named and set(first.encoding_.schema.names) <= set(frame.columns)
        if fitted is None and count not in (None, frame.shape[1]) and not by_name:
            raise RelateError(f"The model takes {count} columns, but the table has {frame.shape[1]}.")
        self.names, self._labels = self.inputs, pd.Index(self.inputs)
        if fitted is None and isinstance(table, pd.DataFrame):
            self._labels = table.columns
        if is_ours(first):
            known = first.encoding_.schema.names
            if fitted is None and count is not None and not set(known) <= set(self.inputs):
                self.names = [self.inputs[first._columns.index(name)] for name in known]
            else:
                self.names = list(known)
            self._labels = pd.Index(known)
            self.form = "frame"
        elif isinstance(first, nn.Module):
            self.form = "array"
        elif fitted is not None:
            self.form = "frame"
        elif isinstance(table, torch.Tensor) and count is None:
            self.form = "tensor"
        else:
            # An estimator that was fitted on an array warns about a DataFrame's names.
            plain = count is not None and all(_is_number(dtype) for dtype in frame.dtypes)
            self.form = "frame" if named and not plain else "array"

    def frame(self, table: Any, what: str) -> pd.DataFrame:
        """The model's columns of a table, by name if it has names and otherwise by position."""
        frame = as_frame(table)
        if not len(frame) or not frame.shape[1]:
            raise RelateError(f"The {what} is empty; give at least one row and one column.")
        if not _is_named(table) or (frame.columns.equals(_counting(frame)) and "0" not in self.inputs):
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
        if self.form == "frame":
            if isinstance(rows, np.ndarray):
                return pd.DataFrame(rows, columns=self._labels, copy=False)
            return rows.set_axis(self._labels, axis=1).copy()
        array = rows if isinstance(rows, np.ndarray) else to_array(rows)
        return torch.as_tensor(array) if self.form == "tensor" else array


def to_array(frame: pd.DataFrame) -> np.ndarray:
    """A new array, ``[rows, columns]``, or ``[rows, columns, dim]`` for columns of vectors."""
    if all(isinstance(cell, np.ndarray) for cell in frame.iloc[0]):
        return np.stack([np.stack(list(column)) for _, column in frame.items()], axis=1)
    array = frame.to_numpy(copy=True)
    if array.dtype == object and all(_is_number(dtype) for dtype in frame.dtypes):
        return frame.to_numpy(dtype=float, na_value=np.nan)
    return array


def _is_number(dtype: Any) -> bool:
    return bool(pd.api.types.is_numeric_dtype(dtype))


def _is_named(table: Any) -> bool:
    return isinstance(table, pd.DataFrame) or hasattr(table, "to_pandas")


def _counting(frame: pd.DataFrame) -> pd.Index:
    return pd.Index([str(j) for j in range(frame.shape[1])])


def _fitted_names(model: Any, offered: list[str]) -> list[str] | None:
    library = library_of(model)
    if library == "lightgbm":
        names = getattr(model, "booster_", model).feature_name()
        if names == [f"Column_{j}" for j in range(len(names))]:
            return None
        # LightGBM stores a name with its spaces replaced.
        typed = {name.replace(" ", "_"): name for name in offered}
        return [name if name in offered else typed.get(name, name) for name in names]
    names = getattr(model, "feature_names_in_", None)
    if names is None and library == "xgboost":
        names = getattr(model, "feature_names", None)
    return None if names is None else [str(name) for name in names]


def _fitted_count(model: Any) -> int | None:
    if type(model).__name__ == "Booster" and (library := library_of(model)):
        return int(model.num_feature() if library == "lightgbm" else model.num_features())
    return getattr(model, "n_features_in_", None)
