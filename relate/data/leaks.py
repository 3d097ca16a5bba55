"""Finding a column that gives the target away, or several that add up to it."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import orthogonal_mp

from relate.data import cells
from relate.data.target import as_column
from relate.stats.sampling import draw_rows

#: With fewer rows, or fewer outside the commonest class, a column can predict them all by chance.
_FEWEST_ROWS, _FEWEST_MINORITY_ROWS = 50, 10
#: Rows that are looked at. More find a leak in a rarer class, and take longer.
_MOST_ROWS = 4_000
#: The share of a constant guess's error that a column must remove by itself: of the wrong classes, and of
#: the variance of a number's ranks. Lower shares also blame columns that are only good predictors.
_CLASS_ERROR_REMOVED, _RANK_VARIANCE_REMOVED = 0.99, 0.998
#: The share of rows that need a neighbour of their own category. With less, a few rows would decide.
_LEAST_PAIRED = 0.5
#: The borders between classes are excused only up to this share of the changes that chance gives. With
#: more, any column would seem to predict a target with nearly a class for each row.
_MOST_BORDERS = 0.25
#: A sum has up to so many parts, and misses no row by more than this share of the target's usual deviation,
#: which leaves room for rounded cells.
_MOST_PARTS, _SUM_TOLERANCE = 25, 1e-3


def leak_notices(frame: pd.DataFrame, kinds: dict[str, str], y: Any, classifies: bool) -> list[str]:
    return [
        f"Column {name!r} gives the target away: alone it predicts nearly every row. "
        "Drop it unless it is known before the target is."
        for name in leaking_columns(frame, kinds, y, classifies)
    ]


def parts_of_target(frame: pd.DataFrame, kinds: Mapping[str, str], y: pd.Series) -> dict[str, float]:
    """The columns of which the target is an exact weighted sum, with their factors; or none.

    As in a spreadsheet's sum, a gap counts as 0.
    """
    names = [name for name in kinds if cells.holds_numbers(frame[name])]
    if len(frame) < _FEWEST_ROWS or not names or not cells.holds_numbers(y):
        return {}
    rows = draw_rows(len(frame), _MOST_ROWS, seed=0)
    numbers = np.column_stack([cells.as_numbers(own.iloc[rows])[0] for own in (y, *map(frame.get, names))])
    numbers = np.nan_to_num(numbers, posinf=0, neginf=0)
    numbers -= numbers.mean(axis=0)
    target, lengths = numbers[:, 0], np.linalg.norm(numbers, axis=0)
    if (target != np.median(target)).sum() < _FEWEST_MINORITY_ROWS:
        return {}
    unit = numbers / np.where(lengths > 0, lengths, 1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # that it needed fewer columns
        shares = np.ravel(
            orthogonal_mp(unit[:, 1:], unit[:, 0], n_nonzero_coefs=min(len(names), _MOST_PARTS))
        )

    tolerance = _SUM_TOLERANCE * np.median(np.abs(target))
    terms = lengths[0] * shares * unit[:, 1:]
    if np.abs(target - terms.sum(axis=1)).max() > tolerance:
        return {}
    needed = np.flatnonzero(np.abs(terms).max(axis=0) > tolerance)
    if len(np.unique(numbers, axis=0)) <= len(needed) + 1:  # so few different rows fit any target
        return {}
    return {names[j]: float(shares[j] * lengths[0] / lengths[j + 1]) for j in needed}


def leaking_columns(frame: pd.DataFrame, kinds: Mapping[str, str], y: Any, classifies: bool) -> list[str]:
    """The columns that each alone predict the target almost without error.

    Each row's target is guessed from another row, its neighbour in the column's order, so an
    identifier earns nothing.
    """
    if len(frame) < _FEWEST_ROWS:
        return []
    rows = draw_rows(len(frame), _MOST_ROWS, seed=0)
    column = as_column(y, "target").iloc[rows]
    target = (
        cells.distinct(column)[0] if classifies else pd.Series(cells.as_numbers(column)[0]).rank().to_numpy()
    )
    if classifies and len(target) - np.bincount(target + 1).max() < _FEWEST_MINORITY_ROWS:
        return []
    return [
        name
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
    if paired.mean() < _LEAST_PAIRED:
        return False
    steps = np.diff(target[order])[paired]
    if not classifies:
        residual_variance = np.mean(steps**2) / 2  # a difference of two rows has the noise of both
        return bool(residual_variance < (1 - _RANK_VARIANCE_REMOVED) * target.var())
    by_chance = len(steps) * (1 - np.sum((np.bincount(target + 1) / len(target)) ** 2))
    errors = np.count_nonzero(steps) - needed_changes
    return bool(
        needed_changes < _MOST_BORDERS * by_chance and errors <= (1 - _CLASS_ERROR_REMOVED) * by_chance
    )
