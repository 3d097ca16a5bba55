"""What 'relate inspect' prints."""

from pathlib import Path

import numpy as np
import pandas as pd

from relate.cli import table_file
from relate.cli.console import aligned
from relate.cli.options import Columns, Reading
from relate.data import cells
from relate.data.kinds import guess_kinds, guess_notices
from relate.errors import warn

#: These keep a column's summary to about a line: its commonest values, and their length in characters.
_SHOWN = 6
_SHOWN_IF_LEFT_OUT = 2
_LONGEST_VALUE = 30
_SECONDS_PER_DAY = 86_400


def summarise(data: Path, reading: Reading, columns: Columns) -> str:
    table = table_file.read(data, reading, table_file.untyped(columns))
    guesses = guess_kinds(table, lenient=False, **table_file.column_settings(table, columns))
    for notice in guess_notices(guesses):
        warn(notice)
    rows = [["column", "kind", "gaps", "summary"]]
    for name, column in table.items():
        kind = guesses[name].kind if name in guesses else None
        gaps, summary = _describe(column, kind)
        rows.append([name, kind or "left out", f"{gaps:,}", summary])
    return f"{len(table):,} rows, {table.shape[1]:,} columns\n\n{aligned(rows)}"


def _describe(column: pd.Series, kind: str | None) -> tuple[int, str]:
    """The number of gaps, and a summary of the other cells."""
    if kind == "vector":
        vectors = cells.as_vectors(column)
        return _gaps(vectors[:, 0]), f"vectors of length {vectors.shape[1]}"
    if kind == "date":
        days = cells.as_days(column)
        return _gaps(days), f"{_date(np.nanmin(days))} to {_date(np.nanmax(days))}"
    if kind == "numeric":
        numbers = cells.as_numbers(column)[0]
        low, median, high = (_number(value) for value in np.nanquantile(numbers, [0, 0.5, 1]))
        return _gaps(numbers), f"{low} to {high}, median {median}, mean {np.nanmean(numbers):.6g}"
    return _gaps(column), _commonest_values(column, _SHOWN if kind else _SHOWN_IF_LEFT_OUT)


def _commonest_values(column: pd.Series, most: int) -> str:
    texts = column.dropna().map(lambda cell: _number(cell) if isinstance(cell, float) else str(cell))
    counts = texts.value_counts()
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most]
    summary = ", ".join(f"{_shortened(text)} ({count:,})" for text, count in commonest if count)
    if len(counts) > most:
        summary += f" and {len(counts) - most:,} more"
    return summary


def _gaps(values: np.ndarray | pd.Series) -> int:
    return int(pd.isna(values).sum())


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_VALUE:
        return text
    return text[: _LONGEST_VALUE - len("...")] + "..."


def _date(days: float) -> str:
    moment = np.datetime64(round(days * _SECONDS_PER_DAY), "s")
    return str(moment).removesuffix("T00:00:00")


def _number(value: float) -> str:
    return f"{value:.10g}"
