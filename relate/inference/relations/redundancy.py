"""How well the others predict each column, and which columns say the same."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from relate.data import cells
from relate.data.row_dependence import RowDependence
from relate.data.rows import Rows
from relate.data.scaling import Scaler
from relate.inference.associations import column_shares, measured_rows, standardised, without_wild_cells
from relate.inference.relations.copies import are_copies
from relate.inference.relations.nesting import find_nesting
from relate.inference.relations.predictability import Predictability
from relate.inference.relations.products import ROUNDING, find_product, fit_product
from relate.inference.relations.sums import exact_sums
from relate.inference.variables import Variables
from relate.stats.bases import Variable

#: Near copies each explain this share of the other's variance, which is a correlation of 0.95.
NEAR = 0.9
#: A product must explain this share. With less, closely correlated measurements give many loose formulas.
PRODUCT_SHARE = 0.98
#: The chance that a short table of unrelated columns has any near copies.
LEVEL = 0.05
#: A column that explains this share of another may be its copy, and predicts it though it be no neighbour.
CLOSE = 0.7
#: Two series that share this much do not owe it to drifting.
BEYOND_DRIFT = 0.999
#: In a series, a column that keeps a value for so many rows on average is slow, as a month is.
SLOW_ROWS = 10
#: A product may leave this many times the variance that a sum of curves does. In logarithms it is one.
PRODUCT_SLACK = 1.5
#: Beside its neighbours, the closest few columns are searched for a column's relations.
CLOSEST = 3
FOLDS = 5
#: A column that has several is given the last.
RELATIONS = ("nested", "near copy", "product", "exact sum", "dummies", "copy")


class _Prediction(NamedTuple):
    share: float
    sources: list[int]


def redundancy(rows: Rows, neighbours: Sequence[Sequence[int]]) -> list[dict[str, Any]]:
    """A record for each column, in the table's order, as ``Graph.redundancy`` describes them.

    ``neighbours`` holds the columns on which each one depends directly, the most telling first.
    """
    search = _Search(rows, neighbours)
    predictions = search.additive_predictions()
    sets = [("near copy", pair) for pair in search.near_copies()]
    for members in list(search.products(predictions)):
        sets.append(("product", list(members)))
        predictions |= {j: own for j, own in members.items() if own.share > predictions[j].share - 1e-3}

    relations: dict[int, str] = {}
    for j, outer, whole in search.nested():
        relations[j] = "nested"
        share, sources = predictions[j]
        predictions[j] = (
            _Prediction(1.0, [outer]) if whole else _Prediction(share, _unique([outer, *sources]))
        )

    grouped = np.zeros((len(neighbours), len(neighbours)), bool)
    for kind, same in sorted([*sets, *search.exact_sets()], key=lambda one: RELATIONS.index(one[0])):
        grouped[np.ix_(same, same)] = True
        relations |= dict.fromkeys(same, kind)
        if kind not in ("near copy", "product"):
            predictions |= {j: _Prediction(1.0, [k for k in same if k != j]) for j in same}

    parts = connected_components(grouped, directed=False)[1]
    groups = {part: k for k, part in enumerate(_unique(parts[grouped.any(axis=0)].tolist()), 1)}
    names = rows.schema.names
    return [
        {
            "column": name,
            "predictability": predictions[j].share,
            "predicted_by": [names[k] for k in predictions[j].sources],
            "group": groups.get(parts[j]),
            "relation": relations.get(j),
        }
        for j, name in enumerate(names)
    ]


class _Search:
    """Exact relations are checked on all the rows, and shares are measured on `measured_rows`."""

    def __init__(self, rows: Rows, neighbours: Sequence[Sequence[int]]) -> None:
        size, dependence = len(rows.schema), rows._dependence()
        variables = _in_own_units(rows)
        self.measured = measured_rows(len(rows))
        self.scaled = standardised(variables, self.measured)
        self.folds = dependence.subset(self.measured).folds(FOLDS)
        #: The columns that are one variable each, as a vector is not.
        self.plain = {
            j: variable
            for j, variable in zip(variables.owners.tolist(), variables.each, strict=True)
            if np.count_nonzero(variables.owners == j) == 1
        }
        self.numbers = {
            j: without_wild_cells(values) for j, (values, ordered) in self.plain.items() if ordered
        }
        repeats = RowDependence(len(rows), dependence.repeats).units()
        self.rows_per_unit = float(np.bincount(repeats)[repeats].mean())

        self.neighbours = [_unique(own) for own in neighbours]
        self.linked = np.zeros((size, size), bool)
        for j, own in enumerate(self.neighbours):
            self.linked[j, own] = self.linked[own, j] = True
        self.shares = np.nan_to_num(column_shares(self.scaled, size)) * (1 - np.eye(size))
        self.drifts = np.zeros(size, bool)
        if dependence.order is not None:
            self._allow_for_drift(np.argsort(dependence.order))

    def _allow_for_drift(self, by_time: np.ndarray) -> None:
        """Two series can look alike by drifting, so a share counts only where a test links them.

        No test finds what a slow column depends on, so its shares stay.
        """
        slow = np.zeros(len(self.shares), bool)
        for j, (values, ordered) in self.plain.items():
            steps = np.nan_to_num(np.diff(values[by_time]))
            slow[j] = SLOW_ROWS * np.count_nonzero(steps) < len(steps)
            self.drifts[j] = ordered and (slow[j] or (steps >= 0).all() or (steps <= 0).all())
        self.shares *= self.linked | slow[:, None] | (self.shares > BEYOND_DRIFT)

    def additive_predictions(self) -> dict[int, _Prediction]:
        predictability = Predictability(self.scaled, self.folds)
        predictions = {}
        for j, shares in enumerate(self.shares):
            close = [k for k in _largest(shares, 2) if shares[k] > CLOSE]
            predictions[j] = _Prediction(*predictability.of(j, _unique([*close, *self.neighbours[j]])))
        return predictions

    def near_copies(self) -> list[list[int]]:
        # A squared correlation of r² in n rows has a chance of about (1 - r²)^(n / 2).
        by_chance = -np.expm1(-2 * np.log(self.shares.size / LEVEL) / len(self.measured))
        mutual = np.minimum(self.shares, self.shares.T)
        return np.argwhere(np.triu(mutual >= max(NEAR, by_chance))).tolist()

    def products(self, additive: dict[int, _Prediction]) -> Iterator[dict[int, _Prediction]]:
        """For each formula, how well it predicts each of its columns from the others."""
        numbers = {j: values[self.measured] for j, values in self.numbers.items()}
        for j, values in numbers.items():
            candidates = [k for k in self._candidates(j) if k in numbers]
            product = find_product(values, [numbers[k] for k in candidates])
            if product is None or product.share < PRODUCT_SHARE:
                continue
            if 1 - product.share > PRODUCT_SLACK * (1 - additive[j].share) + ROUNDING:
                continue
            # Π column ** power is constant, which can be solved for any column that is not squared.
            powers = {j: -1} | {candidates[k]: power for k, power in product.powers.items()}
            members = {}
            for member, own in powers.items():
                others = sorted(set(powers) - {member})
                solved = {k: -own * powers[other] for k, other in enumerate(others)}
                factors, scaler = [numbers[k] for k in others], Scaler.fit(numbers[member])
                share = fit_product(numbers[member], factors, solved, scaler).share if abs(own) == 1 else 0.0
                members[member] = _Prediction(share, others)
            yield members

    def nested(self) -> Iterator[tuple[int, int, bool]]:
        """Each column of categories, the one with the fewest values that fixes any, and if it fixes all."""
        codes = functools.cache(lambda j: _codes(self.plain[j]))
        for j, (values, ordered) in self.plain.items():
            if ordered:
                continue
            found = []
            for k in self._candidates(j):
                if k in self.plain and (nesting := find_nesting(values, codes(k), self.rows_per_unit)):
                    found.append((not nesting.whole, codes(k).max(), k))
            if found:
                in_part, _, outer = min(found)
                yield j, outer, not in_part

    def exact_sets(self) -> Iterator[tuple[str, list[int]]]:
        two_valued = {
            j: np.where(values < 0, np.nan, values)
            for j, (values, ordered) in self.plain.items()
            if not ordered and values.max() == 1
        }
        yield from exact_sums(dict(sorted((self.numbers | two_valued).items())), self.rows_per_unit)

        likely = self.linked | (np.maximum(self.shares, self.shares.T) > CLOSE)
        # Two series that only ever rise are in the same order, whatever they measure.
        for i, j in np.argwhere(np.triu(likely & ~np.outer(self.drifts, self.drifts), 1)).tolist():
            if {i, j} <= self.plain.keys() and are_copies(self.plain[i], self.plain[j], self.rows_per_unit):
                yield "copy", [i, j]

    def _candidates(self, column: int) -> list[int]:
        closeness = np.maximum(self.shares[column], self.shares[:, column])
        return _unique([*self.neighbours[column], *_largest(closeness, CLOSEST)])


def _in_own_units(rows: Rows) -> Variables:
    """The encoding may bend a number and merge rare categories, so both are read from the user's cells."""
    encoded, frame = Variables.of_rows(rows), rows.frame()
    each = []
    for j, variable in zip(encoded.owners.tolist(), encoded.each, strict=True):
        if not variable.ordered:
            variable = Variable(cells.distinct(frame.iloc[:, j])[0].astype(np.int32), ordered=False)
        elif rows.schema.nodes[j].kind == "numeric":
            variable = Variable(cells.as_numbers(frame.iloc[:, j])[0], ordered=True)
        each.append(variable)
    return Variables(each, encoded.owners)


def _codes(variable: Variable) -> np.ndarray:
    return pd.factorize(variable.values)[0] if variable.ordered else variable.values


def _largest(values: np.ndarray, most: int) -> list[int]:
    """The positions of the largest few that are above zero."""
    return [k for k in np.argsort(-values, kind="stable")[:most].tolist() if values[k] > 0]


def _unique(items: Sequence[int]) -> list[int]:
    return list(dict.fromkeys(items))
