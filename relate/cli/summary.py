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

_SHOWN = 6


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
    if kind == "vector":
        vectors = cells.as_vectors(column)
        return int(np.isnan(vectors[:, 0]).sum()), f"vectors of length {vectors.shape[1]}"
    if kind == "date":
        days = cells.as_days(column)
        ends = (np.datetime64(round(day * 86_400), "s") for day in (np.nanmin(days), np.nanmax(days)))
        return int(np.isnan(days).sum()), " to ".join(str(end).removesuffix("T00:00:00") for end in ends)
    if kind == "numeric":
        numbers = cells.as_numbers(column)[0]
        low, middle, high = (_number(value) for value in np.nanquantile(numbers, [0, 0.5, 1]))
        return int(
            np.isnan(numbers).sum()
        ), f"{low} to {high}, median {middle}, mean {np.nanmean(numbers):.6g}"
    present = column.dropna()
    counts = present.map(lambda cell: _number(cell) if isinstance(cell, float) else str(cell)).value_counts()
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[: _SHOWN if kind else 2]
    shown = [
        f"{text if len(text) <= 30 else text[:27] + '...'} ({count:,})" for text, count in commonest if count
    ]
    more = f" and {len(counts) - len(commonest):,} more" if len(counts) > len(commonest) else ""
    return len(column) - len(present), ", ".join(shown) + more


def _number(value: float) -> str:
    return f"{value:.10g}"
