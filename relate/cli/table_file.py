"""Reading the user's file, and finding the columns that options name."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from relate.cli.options import Columns, Reading
from relate.data.frames import similar_column
from relate.data.reading.reader import read_table
from relate.errors import RelateError, listing

#: In an error. The user has to find the right name among them, but more would fill the terminal.
_MOST_LISTED_COLUMNS = 50
_MICROSECONDS_PER_DAY = 86_400e6


def read(
    data: Path, reading: Reading, as_written: Iterable[str | None], saved: Any = None, verbatim: Any = None
) -> pd.DataFrame:
    """The table, with its rows counted from 1. ``saved`` is a fitted model that it is meant for."""
    former = {} if saved is None else saved.encoding_.former_dates
    names = [part for text in as_written if text for part in (text, *text.split(","))]
    table = read_table(data, categorical=[*names, *former], _verbatim=verbatim, **reader_options(reading))
    table.index = pd.RangeIndex(1, len(table) + 1, name="row")
    return with_former_dates(table, saved, reading)


def reader_options(reading: Reading) -> dict[str, Any]:
    options: dict[str, Any] = asdict(reading) | {"missing": reading.missing or []}
    return options | {option: _lines(options[option], option) for option in ("header_row", "skip_rows")}


def with_former_dates(table: pd.DataFrame, saved: Any, reading: Reading) -> pd.DataFrame:
    """The dates that were kept as text, read as a model of an older format read them."""
    table = table.copy(deep=False)
    for name, coder in ({} if saved is None else saved.encoding_.former_dates).items():
        if found := spelling_in(table, name):
            days = coder.read(table[found], reading.dates)
            table[found] = pd.to_datetime(days * _MICROSECONDS_PER_DAY, unit="us")
    return table


def _lines(text: str | None, option: str) -> list[int]:
    if not re.fullmatch(r"\[?[\d, ]*]?", text or ""):
        raise RelateError(f"--{option.replace('_', '-')} takes line numbers, as in 1,2, not {text!r}.")
    return [int(line) for line in re.findall(r"\d+", text or "")]


def spelling_in(table: pd.DataFrame, name: str) -> str | None:
    """The table's own spelling of a column's name, if it has that column."""
    return name if name in table.columns else similar_column(table, name)


def find_column(table: pd.DataFrame, name: str, option: str) -> str:
    found = spelling_in(table, name)
    if found is None:
        raise RelateError(
            f"There is no column {name!r} for --{option}; the columns are {column_list(table)}."
        )
    return found


def column_list(table: pd.DataFrame) -> str:
    return listing(table.columns, _MOST_LISTED_COLUMNS)


def find_several(table: pd.DataFrame, texts: Iterable[str], option: str) -> list[str]:
    """Commas part several names, unless the whole text is a column's name."""
    names = []
    for text in texts:
        names += [text] if text in table.columns else text.split(",")
    return list(dict.fromkeys(find_column(table, name, option) for name in names))


def column_settings(table: pd.DataFrame, columns: Columns) -> dict[str, list[str]]:
    """drop, categorical and numeric, as the estimators take them."""
    return {option: find_several(table, texts or [], option) for option, texts in asdict(columns).items()}


def untyped(columns: Columns) -> list[str]:
    """The columns whose text the reader need not, or must not, interpret."""
    return [*(columns.categorical or []), *(columns.drop or [])]


def category_names(model: Any) -> list[str]:
    """A fitted model's categorical columns: a new file may show only their number-like categories."""
    return [name for name, kind in model.encoding_.kinds.items() if kind == "categorical"]
