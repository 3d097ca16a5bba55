"""The records of one sheet of an xlsx workbook."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape

from relate.data.reading.header import Record
from relate.data.reading.source import check_size, damaged
from relate.errors import RelateError, listing

#: Sheets are compared by their first rows, and one that is this many times shorter than the longest is
#: taken for notes. A smaller ratio asks the user less often, and passes over more real tables.
_SAMPLED_ROWS, _NOTES_RATIO = 200, 10

# Read row by row, openpyxl shows neither of these, so they are looked up in the sheet's XML.
_MERGED = re.compile(rb'mergeCell ref="(\w+:\w+)"')
_UNCALCULATED = re.compile(  # a formula whose value is empty text has the type "str"
    rb'c (?![^<>]*t="str")[^<>]*?r="(\w+)"[^<>]*>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[\w:]+>)\s*'
    rb"(?:<(?:\w+:)?v ?/>|(?:<(?:\w+:)?v>)?</)"
)


def read_records(
    content: bytes, path: Path, sheet: str | None, decimal: str | None, max_megabytes: float, notes: list[str]
) -> Iterator[Record]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_size(sum(entry.file_size for entry in archive.infolist()), path, max_megabytes)
            if not any(name.startswith("xl/") and name.endswith(".xml") for name in archive.namelist()):
                raise RelateError(
                    f"{path} is a zip archive but not an xlsx workbook; unpack it, or save it as CSV."
                )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for line, row in _unmerged(_choose_sheet(book, path, sheet, notes), path):
            yield line, [_text(cell, decimal or ".") for cell in row]
    except RelateError:
        raise
    except Exception as error:  # openpyxl and the parsers under it share no error type
        raise damaged(path, "xlsx") from error


def _choose_sheet(book: Any, path: Path, told: str | None, notes: list[str]) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if told is not None:
        if told not in sheets:
            raise RelateError(f"{path} has no sheet {told!r}; its sheets are {listing(sheets)}.")
        return sheets[told]
    if len(sheets) == 1:
        return book.worksheets[0]
    lengths = {
        title: sum(sum(cell is not None for cell in row) > 1 for row in islice(_rows(sheet), _SAMPLED_ROWS))
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible"
    }
    tables = [title for title, length in lengths.items() if length >= max(lengths.values()) / _NOTES_RATIO]
    if len(tables) != 1:
        raise RelateError(
            f"{path} has several sheets of data ({listing(tables)}); name one with the option sheet."
        )
    notes.append(f"Read the sheet {tables[0]!r} of {path.name}; the option sheet picks another.")
    return sheets[tables[0]]


def _unmerged(sheet: Any, path: Path) -> Iterator[tuple[int, list[Any]]]:
    """The rows, with a merged cell's value in each of its places. A title alone in its row stays one cell."""
    with sheet._get_source() as source:
        xml = source.read()
    if formula := _UNCALCULATED.search(xml):
        raise RelateError(
            f"Cell {formula[1].decode()} of {path} has a formula without a stored value; "
            "open the file in a spreadsheet and save it, so that the values are worked out."
        )
    starting: dict[int, list[Any]] = {}
    for left, top, right, bottom in (range_boundaries(area.decode()) for area in _MERGED.findall(xml)):
        starting.setdefault(top, []).append((left - 1, right, bottom))
    spans: list[Any] = []
    for line, cells in enumerate(_rows(sheet), 1):
        row, spans = list(cells), [span for span in spans if span[2] >= line]
        for left, right, bottom in starting.get(line, []):
            if left < len(row) and (right - left == 1 or spans or len(row) - row.count(None) > 1):
                spans.append((left, right, bottom, row[left]))
        for left, right, _, value in spans:
            row += [None] * (right - len(row))
            row[left:right] = [value] * (right - left)
        yield line, row


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    return sheet.iter_rows(values_only=True)


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        # A fourth decimal keeps 1.234 from passing for a thousand.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0")).replace(".", decimal)
    if isinstance(cell, datetime.timedelta):
        return _text(cell.total_seconds(), decimal)
    return "" if cell is None else unescape(str(cell))
