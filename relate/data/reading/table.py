"""read_table."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from relate.data.frames import as_frame, similar_column
from relate.data.limits import MOST_MEGABYTES
from relate.data.reading import delimited
from relate.data.reading.columns import tidy, type_columns
from relate.data.reading.layout import find_table
from relate.data.reading.source import read_bytes
from relate.errors import RelateError, warn
from relate.runtime.files import PathLike

_DATE_ORDERS = {None: None, "day-first": True, "month-first": False}


def read_table(
    path: PathLike,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    dates: str | None = None,
    categorical: str | Iterable[str] = (),
    max_megabytes: float = MOST_MEGABYTES,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet or xlsx file, which may be compressed, into a DataFrame.

    The form of the file is worked out from its content. Whatever is skipped or merged is reported
    with a ``RelateWarning``. Where the file can be read in two ways, the error names the option that
    settles it.

    Parameters
    ----------
    path : str or path
        A local file.
    delimiter : str, optional
        One character, "tab" or "space".
    decimal : {".", ","}, optional
        The decimal mark. The other one is then a thousands separator.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.
    header_row : int, optional
        The line of the column names, counted from 1, or 0 if there are none.
    sheet : str, optional
        The name of a workbook's sheet.
    dates : {"day-first", "month-first"}, optional
        How to read a date such as 01/02/2024.
    categorical : str or list of str
        Columns to keep as text, as written, apart from stray spaces.
    max_megabytes : float
        Refuse a file that is larger than this once decompressed.

    Examples
    --------
    >>> table = relate.read_table("sales.csv", dates="day-first")  # doctest: +SKIP
    """
    if decimal not in (None, ".", ","):
        raise RelateError(f"The option decimal must be '.' or ',', not {decimal!r}.")
    if dates not in _DATE_ORDERS:
        raise RelateError(f"The option dates must be day-first or month-first, not {dates!r}.")
    if header_row is not None and header_row < 0:
        raise RelateError("The option header_row must be a line number, or 0 for a file without a header.")
    file = Path(path).expanduser()
    content = read_bytes(file, max_megabytes)
    notes: list[str] = []
    usual_decimal: str | None = "."
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise RelateError(f"{file} is an old or password-protected Excel file; save it as plain xlsx or CSV.")
    if content.startswith(b"PAR1\x15"):
        from relate.data.reading.parquet import read_parquet

        frame = as_frame(read_parquet(content, file, max_megabytes))
        frame.columns = _names(frame.columns, notes)
        texts = {name: _as_text(column) for name, column in frame.items() if _holds_text(column)}
    else:
        if is_workbook := content.startswith(b"PK\x03\x04"):
            from relate.data.reading import workbook

            records = workbook.read_records(content, file, sheet, decimal, max_megabytes, notes)
        else:
            records, delimiter = delimited.read_records(content, file, encoding, delimiter, notes)
            usual_decimal = "." if delimiter == "," else None
        header, columns = find_table(records, file, header_row, notes, ragged=is_workbook)
        used = [
            j for j, name in enumerate(header) if name.strip() or pc.any(pc.not_equal(columns[j], "")).as_py()
        ]
        texts = dict(zip(_names([header[j] for j in used], notes), [columns[j] for j in used], strict=True))
        frame = pd.DataFrame(columns=list(texts))
    wanted = [categorical] if isinstance(categorical, str) else categorical
    as_written = {name if name in texts else similar_column(frame, name) or name for name in wanted}
    typed = type_columns(
        texts,
        notes,
        decimal=decimal,
        usual_decimal=usual_decimal,
        day_first=_DATE_ORDERS[dates],
        as_written=as_written,
    )
    for note in notes:
        warn(note)
    return pd.DataFrame(
        {name: typed[name] if name in typed else frame[name] for name in frame.columns}, copy=False
    )


def _names(header: Iterable[str], notes: list[str]) -> list[str]:
    written = [tidy(cell) or f"Unnamed: {j}" for j, cell in enumerate(header)]
    names: dict[str, None] = {}
    for name in written:
        if name in names:
            unique = next(
                new for k in count(2) if (new := f"{name} ({k})") not in names and new not in written
            )
            notes.append(f"Column {name!r} occurs again; that one is named {unique!r}.")
            name = unique
        names[name] = None
    return list(names)


def _holds_text(column: pd.Series) -> bool:
    return len(column) > 0 and pd.api.types.infer_dtype(column) == "string"


def _as_text(column: pd.Series) -> pa.ChunkedArray:
    cells = pa.table({"text": column})["text"].cast(pa.large_string())
    return pc.utf8_trim_whitespace(cells.fill_null(""))
