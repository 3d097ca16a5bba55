"""One DataFrame form for whatever table the user passes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from relate.errors import RelateError, listing


def as_frame(table: Any) -> pd.DataFrame:
    """The table with unique text names, sharing its data.

    An array's columns are named x0, x1, ... In a ``[rows, positions, dim]`` array each position
    becomes one column of vectors.
    """
    if isinstance(table, pd.DataFrame):
        names = pd.Index([str(name) for name in table.columns])
        if names.has_duplicates:
            raise RelateError(f"Column {listing(names[names.duplicated()].unique())} occurs twice; rename one.")
        frame = table.copy(deep=False)
        frame.columns = names
        return frame
    if sparse.issparse(table):
        raise RelateError("A sparse matrix is not supported; pass a dense array or a DataFrame.")
    if hasattr(table, "to_pandas"):
        return as_frame(table.to_pandas())
    if hasattr(table, "detach"):
        table = table.detach().cpu()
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
