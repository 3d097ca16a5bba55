"""Finding the table among a file's records: its header, its rows and what surrounds them."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile, zip_longest
from pathlib import Path
from statistics import median_high

import pyarrow as pa
import pyarrow.compute as pc

from relate.data.cells import is_gap
from relate.data.dates import looks_like_date
from relate.data.limits import MOST_FILE_COLUMNS
from relate.errors import RelateError

Record = tuple[int, list[str]]  # a line number, from 1, and the cells that start on that line

_SAMPLE, _FOOTER, _CELLS_AT_ONCE = 200, 10, 20_000
_FIGURE = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)? ?[-%)$€£]?", re.I)
_UNIT = re.compile(
    r"[\[(].*[\])]|[^\w]+|.*[/°%²³µ].*|[kmcndµ]?(?:g|m|l|s|w|v|a|j|hz|pa|wh|mol|cal)"
    r"|mmhg|bpm|ppm|min|h|years?|yrs?|days?|count|usd|eur|gbp|lbs?|ft|in|k|c|f|units?",
    re.I,
)
_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|totale|totaal|average|mean|合計|合计):?", re.I
)


def check_width(width: int, path: Path) -> None:
    if width > MOST_FILE_COLUMNS:
        raise RelateError(
            f"{path} has more than {MOST_FILE_COLUMNS:,} columns, the limit; select some first."
        )


def find_table(
    records: Iterable[Record], path: Path, header_row: int | None, notes: list[str], *, ragged: bool
) -> tuple[list[str], list[pa.ChunkedArray]]:
    """The header's cells and each column's text. ``ragged`` rows may end early, as in a workbook."""
    empty: list[int] = []
    filled = _not_empty(records, header_row or 0, empty)
    head = list(islice(filled, _SAMPLE))
    if not head:
        raise RelateError(f"{path} is empty{f' from line {header_row} on' if header_row else ''}.")
    check_width(max(len(cells) for _, cells in head), path)
    figures = _figure_columns(head)
    if header_row == 0:
        header = [f"x{j}" for j in range(max(_extent(cells) for _, cells in head))]
    else:
        start = 0 if header_row else _find_header(head, figures, path)
        if start:
            notes.append(f"The header is on line {head[start][0]}; the text above it is skipped.")
        header, head = head[start][1], head[start + 1 :]
        if head and _holds_units(head[0][1], figures):
            notes.append(f"Line {head.pop(0)[0]} holds units and is skipped.")
    if not head:
        raise RelateError(f"{path} has a header but no rows of data.")
    if ragged:
        header = header + [""] * (max(_extent(cells) for _, cells in head) - len(header))
    elif _has_row_names(header, head):
        header = ["", *header]
    body = _without_footer(chain(head, filled), header, head, notes, ragged)
    rows = _checked(body, header, path, notes, ragged)
    chunks: list[list[pa.Array]] = [[] for _ in header]
    while block := list(islice(rows, 200 + _CELLS_AT_ONCE // len(header))):
        for column, cells in zip(chunks, zip(*block, strict=True), strict=True):
            column.append(pc.utf8_trim_whitespace(pa.array(cells, pa.large_string())))
    if not chunks[0]:
        raise RelateError(f"{path} has a header but no rows of data.")
    if inside := [line for line in empty if line > head[0][0]]:
        notes.append(f"Skipped empty rows: {len(inside):,}, the first on line {inside[0]}.")
    return header, [pa.chunked_array(column) for column in chunks]


def _not_empty(records: Iterable[Record], first_line: int, empty: list[int]) -> Iterator[Record]:
    """The records that hold something. The lines of the others, apart from trailing ones, go to ``empty``."""
    waiting: list[int] = []
    for line, cells in records:
        if not "".join(cells).strip(" \t\xa0\x00\x1a"):
            waiting.append(line)
        elif line >= first_line:
            empty += waiting
            waiting.clear()
            yield line, cells


def _find_header(head: list[Record], figures: list[int], path: Path) -> int:
    usual = median_high(len(_filled(cells)) for _, cells in head)
    start = next(
        i for i, (_, cells) in enumerate(head) if len(_filled(cells)) >= min(usual, max(2, 0.6 * usual))
    )
    while start + 2 < len(head):
        (line, cells), (next_line, below) = head[start : start + 2]
        if _is_remark(cells, usual):
            start += 1
            continue
        names = _filled(_at(below, figures))
        if (
            not names
            or any(_is_figure(cell) or is_gap(cell) for cell in names)
            or _holds_units(below, figures)
        ):
            break
        if len(set(_filled(below))) > len(set(_filled(cells))):
            start += 1  # group names above the column names
        elif len(names) > 1 and below != cells:
            raise RelateError(
                f"Lines {line} and {next_line} of {path} both look like a header; set the option header_row."
            )
        else:
            break
    if _is_data(head[start][1], head[start + 1 :], figures):
        raise RelateError(
            f"Line {head[start][0]} of {path} looks like data rather than column names; set the option "
            "header_row to the header's line, or to 0 if there is none."
        )
    return start


def _is_remark(cells: list[str], usual: int) -> bool:
    """'# exported today' or 'Source:,survey', which in a narrow table is as wide as a row."""
    words = _filled(cells)
    return (words[0].startswith("#") and len(words) < usual) or (
        len(words) == 2 and words[0].endswith(":") > words[1].endswith(":")
    )


def _is_data(cells: list[str], below: list[Record], figures: list[int]) -> bool:
    names = [cell for cell in _filled(_at(cells, figures)) if not is_gap(cell)]
    if not names:
        repeats = [any(_at(row, [j]) == [cell] for _, row in below) for j, cell in enumerate(cells) if cell]
        return len(repeats) > 1 and all(repeats) and all(row != cells for _, row in below)
    if not all(map(_is_figure, names)):
        return False
    # Columns may be named 0, 1, 2 or by year.
    numbers = [int(name) for name in names if name.isdecimal() and len(name) < 5]
    return not (
        len(numbers) == len(names) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    )


def _figure_columns(head: list[Record]) -> list[int]:
    """The positions that hold numbers or dates, judged on the later records."""
    late = [cells for _, cells in head[max(1, len(head) // 2) :][-30:]]
    columns = ([c for c in _filled(column) if not is_gap(c)] for column in zip_longest(*late, fillvalue=""))
    return [j for j, cells in enumerate(columns) if cells and sum(map(_is_figure, cells)) >= 0.8 * len(cells)]


def _holds_units(cells: list[str], figures: list[int]) -> bool:
    units = _filled(_at(cells, figures))
    named = [cell for cell in units if not is_gap(cell)]
    if not units or any(map(_is_figure, _filled(cells))) or not all(_UNIT.fullmatch(cell) for cell in named):
        return False
    return bool(named) or set(_filled(cells)) == {"-"}


def _has_row_names(header: list[str], head: list[Record]) -> bool:
    """R leaves the column of row names out of the header."""
    one_longer = all(len(cells) == len(header) + 1 for _, cells in head) and any(c[-1] for _, c in head)
    return one_longer and len({cells[0] for _, cells in head}) == len(head) > 2


def _without_footer(
    records: Iterator[Record], header: list[str], head: list[Record], notes: list[str], ragged: bool
) -> Iterator[Record]:
    last = deque(islice(records, _FOOTER))
    for record in records:
        last.append(record)
        yield last.popleft()
    while len(last) > 1:
        line, cells = last[-1]
        words = _filled(cells)
        place = next(j for j, cell in enumerate(cells) if cell.strip())
        is_category = any(_at(row, [place]) == [words[0]] for other, row in head if other < line)
        is_total = _TOTAL.fullmatch(words[0]) and all(_is_figure(word) or is_gap(word) for word in words[1:])
        is_note = _ends_in_note(list(last), len(header), ragged)
        if is_category or not (is_total or is_note):
            break
        notes.append(f"Line {line} ({words[0][:40]!r}) is a total or a note below the table and is skipped.")
        last.pop()
    yield from last


def _ends_in_note(last: list[Record], width: int, ragged: bool) -> bool:
    """Whether the last record is a lone cell that is no row with gaps: it is short, labelled or set apart."""
    lone = list(takewhile(lambda record: len(_filled(record[1])) == 1, reversed(last[1:])))
    if not lone or width == 1:
        return False
    line, cells = lone[0]
    if len(cells) == 1 and not ragged:
        return True
    apart = line - last[-len(lone) - 1][0] > len(lone)
    return width > 2 and (apart or bool(re.match(r"[#*©]|[^\W\d]+: ", _filled(cells)[0])))


def _checked(
    records: Iterator[Record], header: list[str], path: Path, notes: list[str], ragged: bool
) -> Iterator[list[str]]:
    """Each row, as wide as the header."""
    width, named, skipped = len(header), _extent(header), []
    for line, cells in records:
        if cells == header or (len(cells) < named and not ragged and cells[0].startswith("#")):
            skipped.append(line)
        elif len(cells) == width:
            yield cells
        elif _extent(cells) <= width and (ragged or len(cells) >= named):
            yield (cells + [""] * width)[:width]
        else:
            raise RelateError(
                f"Line {line} of {path} has {len(cells)} cells but the header has {width}; "
                "correct that line, or set the option delimiter or header_row."
            )
    if skipped:
        notes.append(
            f"Skipped comments or repeated headers: {len(skipped):,}, the first on line {skipped[0]}."
        )


def _filled(cells: Iterable[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


def _at(cells: list[str], positions: list[int]) -> list[str]:
    return [cells[j].strip() for j in positions if j < len(cells)]


def _extent(cells: list[str]) -> int:
    return max((j + 1 for j, cell in enumerate(cells) if cell.strip()), default=0)


def _is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell)) or looks_like_date(cell)
