"""The user's own kind of table: taking rows out of one, and putting rows into one."""

from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from scipy import sparse

#: The rows on which a model is first called and checked. More catch rarer faults, and slow every start.
PROBE_ROWS = 32


def is_named(table: Any) -> bool:
    return isinstance(table, pd.DataFrame) or hasattr(table, "to_pandas")


def is_other_frame(table: Any) -> bool:
    """Whether it is a data frame, but not of pandas."""
    return not isinstance(table, pd.DataFrame) and nw.dependencies.is_into_dataframe(table)


def probe_positions(table: Any, count: int) -> np.ndarray:
    """A few rows from all over a table, on which to try a model."""
    positions = np.linspace(0, count - 1, min(count, PROBE_ROWS)).round().astype(int)
    if sparse.issparse(table):
        # Stored zeros are lost when rows are mixed, so a model that heeds them must be found out.
        cells = table.tocoo()
        return np.union1d(positions, np.unique(cells.row[cells.data == 0])[:PROBE_ROWS])
    return positions


def take(table: Any, rows: np.ndarray, columns: np.ndarray | None) -> Any:
    """A copy of some rows, and of some columns if it has names, in the table's own type."""
    if is_other_frame(table):
        frame = nw.from_native(table, eager_only=True)[rows.tolist()]
        return (frame if columns is None else frame[:, columns.tolist()]).to_native()
    if is_named(table):
        frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table.to_pandas())
        return frame.iloc[rows, slice(None) if columns is None else columns].copy()
    if sparse.issparse(table):
        return table.tocsr()[rows].asformat(table.format)
    if isinstance(table, torch.Tensor):
        return table.detach()[rows]
    return table[rows] if isinstance(table, np.ndarray) else None


def frame_maker(table: Any) -> Callable[[pd.DataFrame], Any]:
    """From a pandas DataFrame to a frame of the same library and column types as ``table``."""
    like = nw.from_native(table, eager_only=True)
    schema, backend = dict(like.schema), like.implementation
    # pandas has one missing number where these libraries have two.
    nans = {name for name, dtype in schema.items() if dtype.is_float() and not like[name].null_count()}

    def make(rows: pd.DataFrame) -> Any:
        columns = {name: pa.array(column, from_pandas=name not in nans) for name, column in rows.items()}
        frame = nw.from_arrow(pa.table(columns), backend=backend)
        changed = [name for name, dtype in frame.schema.items() if dtype != schema.get(name, dtype)]
        rounded = [name for name in changed if schema[name].is_integer() and (rows[name] % 1 > 0).any()]
        casts = [nw.col(name).cast(schema[name]) for name in changed if name not in rounded]
        return (frame.with_columns(casts) if casts else frame).to_native()

    return make


def array_maker(table: Any) -> Callable[[np.ndarray], Any] | None:
    """From an array to a sparse matrix or a tensor like ``table``, if it is either."""
    if sparse.issparse(table):
        return type(table)
    if not isinstance(table, torch.Tensor):
        return None
    device, dtype = table.device, table.dtype if table.is_floating_point() else None
    return lambda rows: torch.as_tensor(rows, dtype=dtype, device=device)
