"""The records of a CSV or TSV file."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from relate.data.reading.header import Record
from relate.data.reading.source import check_width
from relate.errors import RelateError

#: On a tie the earlier wins: a comma is the likeliest to be part of a value.
_DELIMITERS = "\t;|,"
#: The start of the file that its delimiter is guessed from. More sees past a longer preamble, and is slower.
_SAMPLED_CHARACTERS, _SAMPLED_RECORDS = 1 << 20, 300
#: The share of records that a delimiter must cut into equally many cells. A lower one allows more lines of
#: titles, and splits more files of one column at a stray semicolon.
_LEAST_AGREEMENT = 0.3
#: A file is binary if its first characters hold more than one control character in so many. A stricter bar
#: also refuses text with a few stray ones.
_SNIFFED_CHARACTERS, _CHARACTERS_PER_CONTROL = 4096, 50
_FOREIGN = {
    "JSON": r'\s*(?:\[\s*[\[{]|\{\s*")',
    "HTML or XML": r"\s*<(?:!doctype|html|table|\?xml)",
    "PDF": r"%PDF",
}


def read_records(text: io.TextIOWrapper, path: Path, delimiter: str | None) -> tuple[Iterator[Record], str]:
    """The records, and the delimiter that parts their cells."""
    sample = text.read(_SAMPLED_CHARACTERS)
    text.seek(0)
    _refuse_foreign(sample[:_SNIFFED_CHARACTERS], path)
    skipped = 0
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', sample, re.I):  # Excel's own hint
        delimiter, skipped = delimiter or declared[1], 1
        text.readline()
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter or "", delimiter) or _find_delimiter(
        sample
    )
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise RelateError(f"The delimiter must be one character, 'tab' or 'space', not {delimiter!r}.")
    check_width(sample.partition("\n")[0].count(delimiter), path)
    return _records(text, delimiter, skipped, path), delimiter


def untouched_records(text: io.TextIOWrapper, delimiter: str) -> Iterator[Record]:
    """The records again, with the spaces that follow a delimiter."""
    text.seek(0)
    reader = csv.reader(text, delimiter=delimiter)
    line = 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def as_stream(content: str) -> io.TextIOWrapper:
    # A StringIO would take four bytes a character.
    return io.TextIOWrapper(io.BytesIO(content.encode()), "utf-8-sig", newline=None)


def _refuse_foreign(start: str, path: Path) -> None:
    form = next((form for form, pattern in _FOREIGN.items() if re.match(pattern, start, re.I)), None)
    controls = len(re.findall(r"[\x00-\x08\x0e-\x19]", start))
    if not form and controls > max(2, len(start) / _CHARACTERS_PER_CONTROL):
        form = "binary data (or text that needs the option encoding, such as utf-16-le)"
    if form:
        raise RelateError(f"{path} holds {form}, not a table; relate reads CSV, TSV, Parquet and xlsx files.")


def _find_delimiter(sample: str) -> str:
    def agreement(delimiter: str) -> float:
        """The share of records that have the commonest number of cells, if that is more than one."""
        widths: Counter[int] = Counter()
        with contextlib.suppress(csv.Error):
            for cells in islice(
                csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True), _SAMPLED_RECORDS
            ):
                widths[len(cells)] += bool("".join(cells).strip())
        return max((n for width, n in widths.items() if width > 1), default=0) / max(widths.total(), 1)

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) >= _LEAST_AGREEMENT else ","


def _records(text: io.TextIOWrapper, delimiter: str, skipped: int, path: Path) -> Iterator[Record]:
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    line = skipped + 1
    try:
        for cells in reader:
            end = reader.line_num + skipped
            if end > line and any(_swallows_rows(cell, delimiter, len(cells)) for cell in cells):
                raise csv.Error
            yield line, cells
            line = end + 1
    except csv.Error:
        raise RelateError(
            f"Line {line} of {path} opens a quote that is never closed, or has a cell of over "
            f"{csv.field_size_limit():,} characters; correct that line."
        ) from None


def _swallows_rows(cell: str, delimiter: str, width: int) -> bool:
    """Whether the further lines of a quoted cell are really rows of the table."""
    lines = [line for line in cell.split("\n")[1:] if line]
    counts = [len(re.findall(f"{re.escape(delimiter)}(?! )", line)) for line in lines]
    return width > 1 and bool(counts) and sum(count >= width - 1 for count in counts) > len(counts) / 2
