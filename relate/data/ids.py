"""Noticing a column that says whose row each is, where each has several."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd

from relate.data import cells
from relate.data.row_dependence import NOT_INDEPENDENT, RowDependence
from relate.stats.clusters import could_be_ids, rough_correlations
from relate.stats.sampling import draw_rows

#: Whether a column is an id is judged on so many first rows, against so many other columns.
_MOST_ROWS, _MOST_COLUMNS = 50_000, 30
#: A category with no more values than this is allowed for, value by value, in every test.
_MOST_CATEGORIES = 250


def with_ids(dependence: RowDependence, frame: pd.DataFrame, kinds: Mapping[str, str]) -> RowDependence:
    """``frame`` has every column, and ``kinds`` names those in use. One that is left out may be the id."""
    name = _likeliest_id(frame, kinds)
    if name is None:
        return dependence
    notice = (
        f"{NOT_INDEPENDENT}: {name!r} looks like an id, with {frame[name].nunique():,} values in "
        f"{len(frame):,} rows, and rows that share a value are alike. Tests allow for that. Splits do not, "
        "so a score may flatter the model; the option groups keeps such rows together."
    )
    return dataclasses.replace(dependence, ids=_numbered(frame[name]), notices=(*dependence.notices, notice))


def _likeliest_id(frame: pd.DataFrame, kinds: Mapping[str, str]) -> str | None:
    head = frame.head(_MOST_ROWS)
    candidates = {}
    for name, column in head.items():
        if _holds_labels(column, kinds.get(name)) and could_be_ids(clusters := _numbered(column)):
            candidates[name] = clusters
    if not candidates:
        return None

    names = [name for name, kind in kinds.items() if kind != "vector"]
    names = [names[j] for j in draw_rows(len(names), _MOST_COLUMNS, seed=0)]
    if len(names) < 2:
        return None
    values = np.column_stack([_standardised(head[name]) for name in names])
    strengths = {}
    for name, clusters in candidates.items():
        correlations = rough_correlations(clusters, values)[[other != name for other in names]]
        # One column that follows the id has nothing to be mistaken for a relation with.
        if np.count_nonzero(correlations) > 1:
            strengths[name] = correlations.sum()
    return max(strengths, key=strengths.__getitem__, default=None)


def _holds_labels(column: pd.Series, kind: str | None) -> bool:
    if kind == "categorical":
        return len(cells.distinct(column)[1]) > _MOST_CATEGORIES
    if cells.holds_numbers(column):
        numbers = column.dropna().to_numpy(float)
        return bool((numbers == np.round(numbers)).all())
    return kind is None and pd.api.types.infer_dtype(column) in ("string", "categorical")


def _numbered(column: pd.Series) -> np.ndarray:
    """A row with a gap is nobody else's."""
    codes = cells.coded(column)[0]
    return np.where(codes < 0, codes.max(initial=0) + np.cumsum(codes < 0), codes)


def _standardised(column: pd.Series) -> np.ndarray:
    """The places of the values among the distinct ones, which no wild cell can sway."""
    codes = cells.coded(column)[0]
    return ((codes - codes.mean()) / (codes.std() or 1)).astype(np.float32)
