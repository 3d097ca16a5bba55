"""Rows that add up the others."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from relate.data.reading.layout import stands_alone

_WORD = "(sub-?)?totals?|sum|summe|gesamt|totale|totaal|average|mean|合計|合计"
_LABEL = rf"(?i)^({_WORD})($|[ :])| ({_WORD}):?$"
#: How far rounding may move a total: as a share of the sum, or for a mean, of its parts' standard deviation.
#: Wider ones find more coarsely rounded totals, and drop more rows of data that agree by chance.
_SUM_TOLERANCE, _MEAN_TOLERANCE = 0.005, 0.05
#: One of this many last rows may total the whole table, not only its own section.
_GRAND_TOTAL_ROWS = 3


def find_totals(
    texts: dict[str, pa.ChunkedArray], typed: dict[str, pd.Series], lines: list[int], notes: list[str]
) -> list[int]:
    """The positions of the totals. Rows with a label such as 'Total' count only if all with it add up."""
    numbers = [column.to_numpy() for column in typed.values() if column.dtype.kind in "if"]
    words = pa.table({name: texts[name] for name, column in typed.items() if column.dtype.kind not in "if"})
    labels: dict[str, list[int]] = {}
    plain = np.ones(len(lines), dtype=bool)
    for column in words.columns:
        found = (distinct := column.unique()).filter(is_named_like_total(distinct))
        if not found:
            continue
        rows = np.flatnonzero(plain & pc.is_in(column, found).to_numpy())
        plain[rows] = False
        for row, label in zip(rows.tolist(), column.take(rows).to_pylist(), strict=True):
            labels.setdefault(label.lower(), []).append(row)
    marks, last = np.flatnonzero(~plain), len(lines) - 1

    def adds_up(row: int, label: str) -> bool:
        section = slice(marks[k - 1] + 1 if (k := np.searchsorted(marks, row)) else 0, row)
        choices = (section, plain, slice(row)) if row == 0 or row > last - _GRAND_TOTAL_ROWS else (section,)
        return any(_agrees([(c[row], c[parts]) for c in numbers], label) for parts in choices)

    totals = sorted(r for label, rows in labels.items() if all(adds_up(r, label) for r in rows) for r in rows)
    if last not in totals and [last] in labels.values():
        notes.append(
            f"Line {lines[last]} is named like a total but does not add up, so it is kept; "
            "the option skip_rows leaves it out."
        )
    elif plain[last] and _agrees([(c[last], c[:last][plain[:last]]) for c in numbers], ""):
        totals += [last] if stands_alone([words], [column[last].as_py() for column in words.columns]) else []
    if totals:
        notes.append(
            f"Skipped totals, whose cells are the sums or means of other rows: {len(totals):,}, the first on "
            f"line {lines[totals[0]]}; skip_rows=0 keeps them."
        )
    return totals


def is_named_like_total(texts: pa.Array) -> pa.Array:
    return pc.match_substring_regex(texts, _LABEL)


def _agrees(columns: list[tuple[float, np.ndarray]], label: str) -> bool:
    """Whether half of the cells add up, but for rounding. With no label, two must, and dwarf their parts."""
    agree = []
    for value, parts in columns:
        if np.isfinite(value) and len(parts := parts[np.isfinite(parts)]) > 1 and (value or parts.any()):
            if "average" in label or "mean" in label:
                agree.append(abs(parts.mean() - value) < _MEAN_TOLERANCE * parts.std())
            else:
                plausible = np.count_nonzero(parts) > 1 if label else value > 2 * abs(parts).max()
                agree.append(plausible and abs(parts.sum(dtype=float) - value) <= _SUM_TOLERANCE * abs(value))
    return sum(agree) >= max(len(agree) / 2, 1 if label else 2)
