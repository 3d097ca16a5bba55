"""Finding a column that gives the target away."""

from typing import Any

import numpy as np
import pandas as pd

from relate.data import cells
from relate.data.target import as_column

_FEWEST_ROWS, _MOST_ROWS = 50, 4_000
#: The share of a constant guess's error that a column must remove by itself.
_GIVES_AWAY = 0.99


def leak_notices(frame: pd.DataFrame, kinds: dict[str, str], y: Any, classifies: bool) -> list[str]:
    """A notice for each column that alone predicts the target almost without error.

    Each row's target is guessed from another row, its neighbour in the column's order, so an
    identifier earns nothing.
    """
    if len(frame) < _FEWEST_ROWS:
        return []
    rows = np.random.default_rng(0).permutation(len(frame))[:_MOST_ROWS]
    column = as_column(y, "target").iloc[rows]
    target = (
        cells.distinct(column)[0] if classifies else pd.Series(cells.as_numbers(column)[0]).rank().to_numpy()
    )
    if classifies and len(target) - np.bincount(target + 1).max() < 10:
        return []
    return [
        f"Column {name!r} gives the target away: alone it predicts nearly every row. "
        "Drop it unless it is known before the target is."
        for name, kind in kinds.items()
        if kind != "vector" and _gives_away(frame[name].iloc[rows], kind, target, classifies)
    ]


def _gives_away(column: pd.Series, kind: str, target: np.ndarray, classifies: bool) -> bool:
    if kind in ("numeric", "date"):
        keys = cells.as_numbers(column)[0] if kind == "numeric" else cells.as_days(column)
        order = np.argsort(keys, kind="stable")
        paired = np.ones(len(order) - 1, dtype=bool)
        needed_changes = len(np.unique(target)) - 1  # even a perfect ordering has a border between classes
    else:
        keys = cells.distinct(column)[0]
        order = np.argsort(keys, kind="stable")
        paired = np.diff(keys[order]) == 0
        needed_changes = 0
    if paired.mean() < 0.5:
        return False
    steps = np.diff(target[order])[paired]
    if not classifies:
        return bool(np.mean(steps**2) < (1 - _GIVES_AWAY) / 5 * 2 * target.var())
    by_chance = len(steps) * (1 - np.sum((np.bincount(target + 1) / len(target)) ** 2))
    errors = np.count_nonzero(steps) - needed_changes
    return bool(needed_changes < by_chance / 4 and errors <= (1 - _GIVES_AWAY) * by_chance)
