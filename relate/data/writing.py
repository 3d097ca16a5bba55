"""CSV that a spreadsheet can open safely, and tables that are written a part at a time."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from relate.runtime.files import replacing

# Also after a semicolon, tab or line break, where a spreadsheet with other settings starts a new cell.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠].)""", re.S)
_SIGNED_NUMBER = re.compile(r"[+-]\d+(?:\.\d+)?")


def as_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    """The table without its index. Text that could run as a formula gets a leading apostrophe."""
    columns = [_defused_column(column) if column.dtype.kind == "O" else column for _, column in table.items()]
    safe = pd.concat(columns, axis=1)
    return safe.rename(columns=_defused).to_csv(index=False, header=header, lineterminator="\n")


@contextlib.contextmanager
def table_writer(path: Path) -> Iterator[Callable[[pa.Table], None]]:
    """A function that adds rows to a .csv or a .parquet file. The old file stays until all are written."""
    import pyarrow.parquet as pq

    with replacing(path) as file, contextlib.ExitStack() as closing:
        parquet = None

        def write(part: pa.Table) -> None:
            nonlocal parquet
            if path.suffix.lower() == ".csv":
                file.write(as_csv(part.to_pandas(integer_object_nulls=True), header=not file.tell()).encode())
                return
            parquet = parquet or closing.enter_context(pq.ParquetWriter(file, part.schema))
            parquet.write_table(part)

        yield write


def _defused_column(column: pd.Series) -> pd.Series:
    """It stays a column of objects, or pandas would write whole numbers beside a gap as floats."""
    return pd.Series([_defused(cell) for cell in column.tolist()], column.index, object, column.name)


def _defused(cell: Any) -> Any:
    if not isinstance(cell, str) or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    return _FORMULA.sub(r"\1'", cell)
