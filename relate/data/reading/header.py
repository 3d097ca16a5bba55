"""Telling a file's header, and a row of units, from its titles and its data."""

import re
from itertools import zip_longest
from pathlib import Path
from statistics import median_high

from relate.data.cells import is_gap
from relate.data.dates import looks_like_date
from relate.errors import RelateError

Record = tuple[int, list[str]]  # a line number, from 1, and the cells that start on that line

#: The sample's last records show what the data look like. More are surer, and reach nearer the titles.
_DATA_RECORDS = 30
#: A column of figures may hold this share of words. More forgives more notes, and hides more names.
_MOST_WORDS = 0.2
#: Text is taken for categories if each value comes this often on average. Less takes in free text too.
_LEAST_REPEATS = 3
#: A header fills this share of the usual width. Less allows more unnamed columns, and takes titles for it.
_LEAST_HEADER_WIDTH = 0.6

_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d[\d.,:'\s]*(?:e[-+]?\d+)? ?[-%)$€£]?", re.I)
_UNIT = re.compile(
    r"[\[(].*[\])]|[$€£¥#]|[^\d]*[%°²³µ].*|(?:[kmcd]?(?:[gmlswvaj]|hz|pa|wh|mol|cal)|ng|nm|mmhg|bpm|ppm|min|h"
    r"|years?|yrs?|days?|count|usd|eur|gbp|lbs?|ft|in|[kcf]|i?u|units?)(?:/\w+)*",
    re.I,
)


def filled(cells: list[str]) -> list[str]:
    return list(filter(None, map(str.strip, cells)))


class Sample:
    """A file's first records, against whose columns a line is judged."""

    def __init__(self, records: list[Record]) -> None:
        self.records = [(line, list(map(str.strip, cells))) for line, cells in records]
        late = [cells for _, cells in self.records[max(1, len(records) // 2) :][-_DATA_RECORDS:]]
        #: The forms of each column of numbers or dates, and the columns of text that repeats.
        self._figures: dict[int, set[str]] = {}
        self._categories: set[int] = set()
        for j, column in enumerate(zip_longest(*late, fillvalue="")):
            known = {cell: _form(cell) for cell in set(column) if not is_gap(cell)}
            forms = [known[cell] for cell in column if cell in known]
            if forms and forms.count("word") <= _MOST_WORDS * len(forms):
                self._figures[j] = {*forms, "number"} - {"word"}
            elif 0 < len(known) <= len(forms) / _LEAST_REPEATS:
                self._categories.add(j)

    def find_header(self, path: Path, notes: list[str]) -> int:
        """The header's line."""
        lines, rows = zip(*self.records, strict=True)
        usual = median_high(len(filled(cells)) for cells in rows)
        least_width = min(usual, max(2, _LEAST_HEADER_WIDTH * usual))
        wide = (i for i, cells in enumerate(rows) if len(filled(cells)) >= least_width)
        at = next((i for i in wide if not _is_remark(rows[i], usual)), 0)
        if at and lines[at - 1] + 1 == lines[at] and len(filled(rows[at - 1])) > 1:
            at -= not (_is_remark(rows[at - 1], usual) or _names_all(rows[at], rows[at - 1]))
        while at + 2 < len(rows) and rows[at] != rows[at + 1] and not self.like_units(rows[at + 1]):
            upper, lower = rows[at : at + 2]
            whole = _names_all(upper, ["", *lower[1:]])  # a row index needs no name
            fitting, words, known, new = self._compare(lower)
            if fitting or known or (whole and words < 2 and words + new < 3):
                break
            if words > 1 and _names_all(lower, upper) and not whole:
                at += 1  # group names above the column names
            elif words + new:
                first, second = lines[at : at + 2]
                raise RelateError(
                    f"Lines {first} and {second} of {path} both look like a header; set the option "
                    f"header_row to one of them, or to [{first}, {second}] to join them. "
                    "The option skip_rows leaves a line out."
                )
            else:
                break
        fitting, words, known, _ = self._compare(rows[at])
        numbers = [int(cell) for cell in rows[at] if cell.isdecimal() and len(cell) < 5]
        counting = len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
        if (fitting and (known or not (words or counting))) or known == len(filled(rows[at])) > 1:
            raise RelateError(
                f"Line {lines[at]} of {path} looks like data rather than column names; set the option "
                "header_row to the header's line, or to 0 if there is none."
            )
        if at:
            notes.append(f"The header is on line {lines[at]}; the text above is skipped; see header_row.")
        elif any(_form(cell) != "word" for cell in rows[at]):
            notes.append(
                f"Line {lines[at]} has figures but is taken as the header; header_row=0 makes it data."
            )
        return lines[at]

    def like_units(self, cells: list[str]) -> bool:
        """Whether every cell is a unit or blank, with a unit above figures, or else nothing but dashes."""
        units = all(_UNIT.fullmatch(cell) for cell in filled(cells) if not is_gap(cell))
        return units and (self._compare(cells)[1] > 0 or filled(cells).count("-") == len(filled(cells)) > 1)

    def is_unlike_data(self, cells: list[str]) -> bool:
        fitting, words, _, _ = self._compare(cells)
        return words > 0 or (len(cells) > 1 and not fitting)

    def _compare(self, cells: list[str]) -> tuple[int, int, int, int]:
        """Counts of cells: above figures, those like them and unlike; above text, those known and new."""
        fitting = words = known = new = 0
        others = [row for _, row in self.records[1:] if row != cells]
        for j, cell in enumerate(map(str.strip, cells)):
            if cell and j in self._figures:
                fits = is_gap(cell) or _form(cell) in self._figures[j]
                fitting, words = fitting + fits, words + (not fits)
            elif cell and any(row[j : j + 1] == [cell] for row in others):
                known += 1
            elif cell:
                new += j in self._categories
        return fitting, words, known, new


def join_lines(lines: list[list[str]]) -> list[str]:
    """Names from a header of several lines. A name reaches right over blanks that have a name below."""
    names, above = [], [""] * len(lines)
    for column in zip_longest(*lines, fillvalue=""):
        first = next((k for k, cell in enumerate(column) if cell.strip()), None)
        above = [""] * len(lines) if first is None else [*above[:first], *column[first:]]
        names.append(": ".join(dict.fromkeys(filled(above))))
    return names


def _names_all(cells: list[str], other: list[str]) -> bool:
    """Whether each column that the other line fills has a name of its own."""
    names = [name for name, cell in zip_longest(cells, other, fillvalue="") if name or cell]
    return all(names) and len(set(names)) == len(names)


def _is_remark(cells: list[str], usual: int) -> bool:
    """'# exported today' or 'Source:,survey', which in a narrow table is as wide as a row."""
    words = filled(cells) or [""]
    return (words[0].startswith("#") and len(words) < usual) or (
        len(words) == 2 and words[0].endswith(":") > words[1].endswith(":")
    )


def _form(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return "year" if len(cell) == 4 and "1800" <= cell <= "2100" and cell.isdecimal() else "number"
    return "date" if looks_like_date(cell) else "word"
