"""read_table."""

from collections.abc import Callable, Collection, Iterable
from itertools import count
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from relate.data.dates import ORDERS
from relate.data.frames import as_frame, similar_column
from relate.data.limits import MOST_MEGABYTES
from relate.data.reading import delimited
from relate.data.reading.arff import is_arff, read_arff
from relate.data.reading.column_types import (
    Conventions,
    blank_codes,
    holds_text,
    tidy,
    type_columns,
    with_own_spelling,
    without_codes,
)
from relate.data.reading.layout import cells_as_written, find_table
from relate.data.reading.source import decode, read_bytes
from relate.data.reading.totals import find_totals
from relate.errors import RelateError, listing, warn
from relate.runtime.files import PathLike

#: These name their columns and give them types, so there is no layout to work out.
TYPED_FORMS = ("parquet", "arff")


def read_table(
    path: PathLike,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | Iterable[int] | None = None,
    skip_rows: int | Iterable[int] | None = None,
    sheet: str | None = None,
    dates: str | None = None,
    categorical: str | Iterable[str] = (),
    missing: str | float | Iterable[str | float] = (),
    max_megabytes: float = MOST_MEGABYTES,
    # From the header to the columns that keep their spaces too, for a model that knows them by spelling.
    _verbatim: Callable[[list[str]], Collection[str]] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, xlsx or ARFF file, which may be compressed, into a DataFrame.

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
        The decimal mark. The other one is then a thousands separator. It is needed for a column such
        as 1.234, if the other columns show no decimal mark, or both.
    encoding : str, optional
        Such as "cp1251" or "utf-16-le". It is needed for text that is not UTF-8, Windows-1252, or
        UTF-16 with its byte-order mark.
    header_row : int or list of int, optional
        The line of the column names, counted from 1, or 0 if there are none. Several lines are joined.
    skip_rows : int or list of int, optional
        The numbers of lines to leave out. 0 keeps the rows that look like units, totals or notes.
    sheet : str, optional
        The name of a workbook's sheet, where several hold a table.
    dates : {"day-first", "month-first", "year-first"}, optional
        How to read a date such as 01/02/2024, where no day in its column is above 12, or 24-01-13.
        Dates with dots are day-first.
    categorical : str or list of str
        Columns to keep as text, as written, apart from stray spaces.
    missing : number, str or a list of them
        Codes that stand for a missing cell in any column, such as -200.
    max_megabytes : float
        Refuse a file that is larger than this once decompressed.

    Examples
    --------
    >>> table = relate.read_table("sales.csv", dates="day-first")  # doctest: +SKIP
    """
    header_rows, skip = check_options(decimal, dates, header_row, skip_rows)
    file = Path(path).expanduser()
    content = read_bytes(file, max_megabytes)
    notes: list[str] = []
    lines: list[int] = []
    form = form_of(content, file)
    if form in TYPED_FORMS:
        from relate.data.reading.parquet import read_parquet

        if form == "arff":
            frame = read_arff(decode(content, file, encoding), file, max_megabytes)
        else:
            frame = as_frame(read_parquet(content, file, max_megabytes))
        frame.columns = unique_names(frame.columns, notes)
        exact = _verbatim(list(frame.columns)) if _verbatim else ()
        texts = {n: _as_text(column) for n, column in frame.items() if holds_text(column) and n not in exact}
    else:
        if form == "workbook":
            from relate.data.reading import workbook

            records = workbook.read_records(content, file, sheet, decimal, max_megabytes, notes)
            untouched = workbook.read_records(content, file, sheet, decimal, max_megabytes, [])
        else:
            text = delimited.as_stream(decode(content, file, encoding))
            records, delimiter = delimited.read_records(text, file, delimiter)
            untouched = delimited.untouched_records(text, delimiter)
        blocks: list[pa.RecordBatch] = []
        rows = find_table(records, file, header_rows, skip, notes, form == "workbook", blocks)
        cells = pa.Table.from_batches(blocks)[rows.start : rows.stop]
        header, lines = cells.column_names[:-1], cells.columns[-1].to_pylist()
        used = [j for j, name in enumerate(header) if name or pc.any(pc.not_equal(cells[j], "")).as_py()]
        texts = dict(
            zip(unique_names([header[j] for j in used], notes), cells.select(used).columns, strict=True)
        )
        frame = pd.DataFrame(columns=list(texts))
        exact = _verbatim(list(texts)) if _verbatim else ()
    conventions = Conventions.of_file(decimal, dates, _several(missing), delimiter, has_types=form != "text")
    texts = {name: blank_codes(column, conventions.codes) for name, column in texts.items()}
    as_written = {
        n if n in texts else similar_column(frame, n) or n for n in [*_several(categorical), *exact]
    }
    on_cells: list[str] = []
    typed = type_columns(texts, on_cells, conventions, as_written)
    if lines and 0 not in skip and (totals := find_totals(texts, typed, lines, notes)):
        kept, on_cells = np.delete(np.arange(len(lines)), totals), []
        typed = type_columns(
            {name: column.take(kept) for name, column in texts.items()}, on_cells, conventions, as_written
        )
        lines = [lines[row] for row in kept]
    if lines and exact:
        positions = {name: j for name, j in zip(texts, used, strict=True) if name in exact}
        for name, written in cells_as_written(untouched, lines, positions).items():
            typed[name] = with_own_spelling(typed[name], written)
    for note in notes + on_cells:
        warn(note)
    columns = {name: typed[name] if name in typed else frame[name] for name in frame.columns}
    return pd.DataFrame(
        {name: without_codes(c, conventions.codes) for name, c in columns.items()}, copy=False
    )


def check_options(decimal: Any, dates: Any, header_row: Any, skip_rows: Any) -> tuple[set[int], set[int]]:
    """Raise for an option that cannot be. Returns the header's lines, and those to skip."""
    if decimal not in (None, ".", ","):
        raise RelateError(f"The option decimal must be '.' or ',', not {decimal!r}.")
    if dates not in (None, *ORDERS):
        raise RelateError(f"The option dates must be one of {listing(ORDERS)}, not {dates!r}.")
    header_rows, skip = _lines(header_row, "header_row"), _lines(skip_rows, "skip_rows")
    if (0 in header_rows and any(header_rows)) or any(header_rows & skip):
        raise RelateError(
            "The option header_row cannot join a line with 0, or name one that is in skip_rows."
        )
    return header_rows, skip


def form_of(start: bytes, path: Path) -> Literal["parquet", "arff", "workbook", "text"]:
    """What a file is, by its first bytes."""
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise RelateError(f"{path} is an old or password-protected Excel file; save it as plain xlsx or CSV.")
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if is_arff(start, path):
        return "arff"
    return "workbook" if start.startswith(b"PK\x03\x04") else "text"


def _several(given: Any) -> list[Any]:
    if isinstance(given, dict):
        raise RelateError(
            f"read_table takes a value or a list, which holds for the whole file, not {given!r}."
        )
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _lines(given: Any, option: str) -> set[int]:
    lines = [] if given is None else _several(given)
    if not all(isinstance(line, Integral) and int(line) >= 0 for line in lines):
        raise RelateError(f"The option {option} must be a line number, a list of them, or 0 for none.")
    return set(map(int, lines))


def unique_names(header: Iterable[str], notes: list[str]) -> list[str]:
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


def _as_text(column: pd.Series) -> pa.ChunkedArray:
    return trimmed(pa.table({"text": column})["text"])


def trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A Parquet file's column of text, as a CSV file would give it."""
    return pc.utf8_trim_whitespace(cells.cast(pa.large_string()).fill_null(""))
