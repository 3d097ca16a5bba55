"""The conditions on one column that a rule can be made of."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from relate.data import cells
from relate.data.table import Table
from relate.stats.rule_search import Conditions

#: A number is cut at so many quantiles. More place a bound more exactly; their square is the ranges to try.
MOST_CUTS = 31
#: A cut is rounded to this share of the gap between its neighbours, so that a rule is short and exact.
ROUNDING_SHARE = 0.5
#: Only so many of the commonest categories are named, and up to so many of them in one condition.
MOST_CATEGORIES = 50
MOST_NAMED = 3


class Range(NamedTuple):
    """``above < value <= up_to``, in numbers or timestamps. An open end is None."""

    column: str
    above: Any
    up_to: Any


class Among(NamedTuple):
    """The cell is one of these values or, if ``negated``, none of them. None stands for a gap."""

    column: str
    values: tuple[Any, ...]
    negated: bool = False


Condition = Range | Among


class _Binned(NamedTuple):
    codes: np.ndarray
    #: Each condition, with the bins that meet it.
    conditions: list[tuple[Condition, Sequence[int]]]


def list_conditions(
    table: Table, losses: np.ndarray, searched: np.ndarray
) -> tuple[list[Condition], Conditions]:
    """Every condition, and the same as arrays. Only the ``searched`` rows suggest sets of categories."""
    listed: list[Condition] = []
    bins, covers, variables = [], [], []
    for variable, (name, kind) in enumerate(table.kinds.items()):
        column = table.frame[name]
        if kind == "vector":
            continue
        is_ordered = kind in ("numeric", "date")
        codes, conditions = _ranges(column, kind) if is_ordered else _categories(column, losses, searched)
        if not conditions:
            continue
        cover = np.zeros((len(conditions), MOST_CUTS + MOST_CATEGORIES), bool)
        for row, (condition, own_bins) in zip(cover, conditions, strict=True):
            row[own_bins] = True
            listed.append(condition)
        size = codes.max() + 1
        bins.append(sparse.eye_array(size, format="csr")[codes])
        covers.append(sparse.csr_array(cover[:, :size], dtype=float))
        variables += [variable] * len(conditions)
    if not listed:
        bins = covers = [sparse.csr_array((len(table), 0))]
    lengths = np.array([_length(condition) for condition in listed])
    arrays = sparse.hstack(bins, format="csr"), sparse.block_diag(covers, format="csr")
    return listed, Conditions(*arrays, np.array(variables), lengths)


def _length(condition: Condition) -> int:
    if isinstance(condition, Among):
        return len(condition.values)
    return (condition.above is not None) + (condition.up_to is not None)


def _ranges(column: pd.Series, kind: str) -> _Binned:
    """Bin 0 has the gaps. A range that holds one value names it."""
    name = str(column.name)
    numbers = cells.as_days(column) if kind == "date" else cells.as_numbers(column)[0]
    is_gap = np.isnan(numbers)
    distinct = np.unique(numbers[~is_gap])
    cuts = distinct[:-1] if len(distinct) <= MOST_CUTS + 1 else _round_cuts(numbers[np.isfinite(numbers)])
    codes = np.where(is_gap, 0, 1 + np.searchsorted(cuts, numbers))
    counts_below = [0, *np.searchsorted(distinct, cuts, side="right"), len(distinct)]

    def written(number: float) -> Any:
        if kind == "date":
            return pd.Timestamp(number, unit="D").round("s")
        return int(number) if float(number).is_integer() else float(number)

    bounds = [None, *map(written, cuts), None]
    conditions: list[tuple[Condition, Sequence[int]]] = [(Among(name, (None,)), [0])] if is_gap.any() else []
    for low, high in itertools.combinations(range(len(bounds)), 2):
        held = distinct[counts_below[low] : counts_below[high]]
        if len(held) == 1:
            conditions.append((Among(name, (written(held[0]),)), range(low + 1, high + 1)))
        elif len(held) < len(distinct):
            conditions.append((Range(name, bounds[low], bounds[high]), range(low + 1, high + 1)))
        elif is_gap.any():
            conditions.append((Among(name, (None,), negated=True), range(low + 1, high + 1)))
    return _Binned(codes, conditions)


def _round_cuts(numbers: np.ndarray) -> np.ndarray:
    cuts = np.unique(np.quantile(numbers, np.linspace(0, 1, MOST_CUTS + 2), method="lower"))
    if len(cuts) < 3:  # nearly all rows have one value
        return cuts
    decimals = -np.floor(np.log10(ROUNDING_SHARE * np.gradient(cuts))).astype(int)
    return np.unique([round(cut, places) for cut, places in zip(cuts[1:-1], decimals[1:-1], strict=True)])


def _categories(column: pd.Series, losses: np.ndarray, searched: np.ndarray) -> _Binned:
    """Each category or all but it, and the first few by their excess of loss. The last bin has the rarest."""
    name = str(column.name)
    codes, values = cells.distinct(column)
    labels = [None, *values]
    counts = np.bincount(codes + 1, minlength=len(labels))
    named = np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))]
    places = np.full(len(labels), len(named))
    places[named] = np.arange(len(named))
    codes = places[codes + 1]

    def among(bins: Sequence[int], *, negated: bool = False) -> tuple[Condition, Sequence[int]]:
        met = [place for place in range(len(named) + 1) if (place in bins) != negated]
        return Among(name, tuple(labels[named[place]] for place in bins), negated), met

    conditions = [among([place]) for place in range(len(named))]
    if len(named) > 2:
        conditions += [among([place], negated=True) for place in range(len(named))]
        own = codes[searched]
        excess = np.bincount(own, losses[searched] - losses[searched].mean(), len(named) + 1)
        worst = np.argsort(-(excess / np.sqrt(np.bincount(own, minlength=len(named) + 1) + 1))[:-1]).tolist()
        conditions += [among(worst[:count]) for count in range(2, min(MOST_NAMED, len(named) - 2) + 1)]
    return _Binned(codes, conditions)
