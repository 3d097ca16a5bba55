"""From a file's records to its columns of text, without what surrounds the table."""

import re
from array import array
from bisect import bisect
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relate.data.reading.header import Record, Sample, filled, join_lines
from relate.data.reading.source import check_width
from relate.data.reading.spool import Spool
from relate.errors import RelateError

#: The first records, among which the header is looked for. More see past a longer preamble.
_SAMPLE = 200
#: Cells, and further rows, that wait as Python strings to be packed. More are faster, and take more memory.
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 20_000, 200
#: The last lines, among which footnotes are looked for. More risk taking sparse rows of data for them.
_FOOTNOTE_LINES = 30


def find_table(
    records: Iterable[Record],
    path: Path,
    header_rows: set[int],
    skip: set[int],
    notes: list[str],
    ragged: bool,
    blocks: list[pa.RecordBatch] | Spool,
) -> range:
    """Add the cells under their header to ``blocks``, with each row's line as a last column.

    Returns which of those rows are data. ``ragged`` rows may end early, as in a workbook.
    """
    empty = array("q")
    rest = _not_empty(records, path, header_rows, skip, empty)
    if not (head := list(islice(rest, _SAMPLE))):
        raise RelateError(f"{path} is empty, apart from any lines that header_row or skip_rows pass over.")
    check_width(max(len(cells) for _, cells in head), path)
    widest = max(_extent(cells) for _, cells in head)
    sample, guessing = Sample(head), 0 not in skip
    if len(header_rows) < 2 and header_rows != {0}:
        header_rows = {head[0][0] if header_rows else sample.find_header(path, notes)}
    header = join_lines([cells for line, cells in head if line in header_rows])
    head = [record for record in head if record[0] > max(header_rows)]
    if header_rows == {0}:
        header = [f"x{j}" for j in range(widest)]
    elif ragged:
        header += [""] * (widest - len(header))
    elif _has_row_names(header, head):
        header = ["", *header]

    width, named = len(header), 0 if ragged else _extent(header)
    repeat = header if guessing and sample.is_unlike_data(header) else None
    lines, skipped, short, waiting, count = [], [], [], [], 0
    first: list[Record] = []
    last: deque[Record] = deque(maxlen=_FOOTNOTE_LINES)
    for line, row in chain(head, rest):
        if row == repeat or (len(row) < named and row[0].startswith("#")):
            skipped.append(line)
            continue
        if len(row) != width:
            if _extent(row) > width or 1 < len(row) < named:
                raise _wrong_width(line, len(row), width, path)
            short += [line] if len(row) < named else []  # a lone cell may prove to be a footnote
            row = (row + [""] * width)[:width]
        count += 1
        if count <= 2:
            first.append((line, row))
        last.append((line, row))
        lines.append(line)
        waiting += row
        if len(waiting) > _CELLS_AT_ONCE + _ROWS_AT_ONCE * width:
            blocks.append(_block(waiting, header, lines))
            lines, waiting = [], []
    if not count:
        raise RelateError(f"{path} has a header but no rows of data.")
    if lines:
        blocks.append(_block(waiting, header, lines))
    if skipped:
        notes.append(
            f"Skipped comments or repeated headers: {len(skipped):,}, the first on line {skipped[0]}."
        )

    start, top = 0, _stripped(first[0][1])
    if guessing and count > 1 and sample.like_units(top) and stands_alone(blocks, top):
        notes.append(f"Line {first[0][0]} holds units and is skipped; skip_rows=0 keeps it.")
        start = 1
    end = list(last)[start - count :]
    for _ in range(_notes_below(blocks, end, empty, short) if guessing else 0):
        notes.append(f"Line {end.pop()[0]} is a note below the table and is skipped; skip_rows=0 keeps it.")
        count -= 1
    first_line, last_line = first[start][0], end[-1][0]
    if short and short[0] <= last_line:
        raise _wrong_width(short[0], 1, width, path)
    if inside := range(bisect(empty, first_line), bisect(empty, last_line)):
        notes.append(f"Skipped empty rows: {len(inside):,}, the first on line {empty[inside[0]]}.")
    return range(start, count)


def cells_as_written(
    records: Iterable[Record], lines: list[int], positions: dict[str, int]
) -> dict[str, list[str]]:
    """The named columns of the rows that start on some lines, with no space taken off."""
    row_of_line = {line: row for row, line in enumerate(lines)}
    columns = {name: [""] * len(lines) for name in positions}
    for line, cells in records:
        for name, position in positions.items():
            if line in row_of_line and position < len(cells):
                columns[name][row_of_line[line]] = cells[position]
        if line == lines[-1]:
            break
    return columns


def _block(cells: list[str], header: list[str], lines: list[int]) -> pa.RecordBatch:
    """Columns, from cells that come row by row."""
    rows = len(cells) // len(header)
    order = np.arange(len(cells)).reshape(rows, len(header)).T.ravel()
    texts = pc.utf8_trim_whitespace(pa.array(cells, pa.large_string())).take(order)
    columns = [texts.slice(j * rows, rows) for j in range(len(header))]
    return pa.record_batch([*columns, pa.array(lines)], names=[*header, "line"])


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def stands_alone(blocks: Iterable[pa.RecordBatch | pa.Table], row: list[str]) -> bool:
    """Whether no cell of the row occurs again in its column, anywhere in the file."""
    counts = {j: 0 for j, cell in enumerate(row) if cell}
    for block in blocks:
        for j in counts:
            counts[j] += pc.sum(pc.equal(block[j], row[j])).as_py()
    return all(count == 1 for count in counts.values())


def _not_empty(
    records: Iterable[Record], path: Path, header_rows: set[int], skip: set[int], empty: "array[int]"
) -> Iterator[Record]:
    """The records that hold something and are wanted. The lines of the empty ones go to ``empty``."""
    first, unseen = min(header_rows, default=0), (skip | header_rows) - {0}
    for line, cells in records:
        unseen.discard(line)
        if not "".join(cells).strip(" \t\xa0\x00\x1a"):
            empty.append(line)
        elif line >= first and line not in skip:
            yield line, cells
    if unseen:
        raise RelateError(f"No row of {path} starts on line {min(unseen)}; correct header_row or skip_rows.")


def _has_row_names(header: list[str], head: list[Record]) -> bool:
    """R leaves the column of row names out of the header."""
    one_longer = all(len(cells) == len(header) + 1 for _, cells in head) and any(c[-1] for _, c in head)
    return one_longer and len({cells[0] for _, cells in head}) == len(head) > 2


def _notes_below(blocks: Iterable[Any], end: list[Record], empty: "array[int]", short: list[int]) -> int:
    """How many last rows are lone cells, found nowhere else, that are short, labelled or set apart."""
    count = 0
    for back in range(1, len(end)):
        line, row = end[-back]
        if len(lone := filled(row)) != 1 or not stands_alone(blocks, _stripped(row)):
            break
        wide = len(row) > 2
        marked = line in short or (wide and re.match(r"[#*©]|[^\W\d]+: ", lone[0]))
        if (marked and count == back - 1) or (wide and line - 1 in empty):
            count = back
    return count


def _wrong_width(line: int, count: int, width: int, path: Path) -> RelateError:
    return RelateError(
        f"Line {line} of {path} has {count} cells but the header has {width}; "
        "correct that line, or set the option delimiter, header_row or skip_rows."
    )


def _extent(cells: list[str]) -> int:
    return next((j for j in range(len(cells), 0, -1) if cells[j - 1].strip()), 0)
