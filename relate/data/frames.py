"""One DataFrame form for whatever table the user passes."""

import math
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from relate.data.limits import MOST_SPARSE_CELLS
from relate.errors import RelateError, listing


def as_frame(table: Any) -> pd.DataFrame:
    """The table with unique text names, sharing its data.

    An array's columns are named x0, x1, ... In a ``[rows, positions, dim]`` array each position
    becomes one column of vectors.
    """
    if isinstance(table, pd.DataFrame):
        names = pd.Index([str(name) for name in table.columns.tolist()])
        if names.has_duplicates:
            raise RelateError(
                f"Column {listing(names[names.duplicated()].unique())} occurs twice; rename one."
            )
        frame = table.copy(deep=False)
        frame.columns = names
        return frame
    if hasattr(table, "tocsr"):
        raise RelateError("A sparse matrix is not supported; pass a dense array or a DataFrame.")
    if hasattr(table, "to_pandas"):
        return as_frame(table.to_pandas())
    if hasattr(table, "detach"):
        table = table.detach().cpu()
        if table.is_floating_point() and table.element_size() < 4:  # NumPy and pandas lack these types
            table = table.float()
    array = np.asarray(table)
    if array.dtype.kind in "US" and not isinstance(table, np.ndarray):
        array = np.array(table, dtype=object)  # keeps the numbers of a mixed list as numbers
    if array.ndim not in (2, 3):
        raise RelateError(
            f"Expected a table of rows and columns, but got an array of shape {array.shape}. "
            "Reshape your data: X.reshape(1, -1) for one row, X.reshape(-1, 1) for one column."
        )
    numbered = [f"x{j}" for j in range(array.shape[1])]
    if array.ndim == 3:
        return pd.DataFrame({name: list(array[:, j]) for j, name in enumerate(numbered)})
    return pd.DataFrame(array, columns=numbered, copy=False).infer_objects()


def densify(table: Any) -> Any:
    """A sparse matrix as an array, with zeros in its absent cells; any other table as it is."""
    if not hasattr(table, "tocsr"):
        return table
    if (cells := math.prod(table.shape)) > MOST_SPARSE_CELLS:
        raise RelateError(
            f"The sparse matrix has {cells:,} cells, and relate holds at most {MOST_SPARSE_CELLS:,} of them "
            "in memory; pass fewer rows."
        )
    return table.toarray()


def find_columns(frame: pd.DataFrame, names: list[str]) -> list[str]:
    """The frame's own spelling of each name. Where no column matches exactly, case and spaces may differ."""
    found = [name if name in frame.columns else similar_column(frame, name, taken=names) for name in names]
    if absent := [name for name, match in zip(names, found, strict=True) if match is None]:
        raise RelateError(f"The table lacks {listing(absent)}; the model needs the columns {listing(names)}.")
    return [match for match in found if match is not None]


def named_column(frame: pd.DataFrame, name: Any, purpose: str) -> str:
    """The frame's own spelling of the column that the user named for a purpose, such as "to predict"."""
    if pd.api.types.is_list_like(name):
        raise RelateError(f"Give the name of the column {purpose}, not its values.")
    found = str(name) if str(name) in frame.columns else similar_column(frame, str(name))
    if found is None:
        raise RelateError(f"The table has no column {name!r} {purpose}; it has {listing(frame.columns)}.")
    return found


def similar_column(frame: pd.DataFrame, name: str, taken: Collection[str] = ()) -> str | None:
    """The one column whose name differs from this only in letter case, spaces or underscores."""
    matches = [other for other in frame.columns if _fold(other) == _fold(name) and other not in taken]
    return matches[0] if len(matches) == 1 else None


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").split()).casefold()
