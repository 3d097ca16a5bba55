"""The graph's redundant columns, and the relation that makes each so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from relate.data import cells
from relate.errors import RelateError
from relate.inference.associations import measured_rows, without_wild_cells
from relate.inference.relations.nesting import find_nesting
from relate.inference.relations.products import ROUNDING, find_product
from relate.results.graph import Graph

#: A column outside every group is still named if it is this predictable. Less names harmless ones too.
NEARLY_REDUNDANT = 0.9
#: A factor of a product may itself be hard to predict, and below this nothing is said of it.
WORTH_A_SENTENCE = 0.5
#: A sum is exact to this share of its parts' smallest standard deviation. Less would miss rounded cells.
SUM_TOLERANCE = 1e-4


class Copies(NamedTuple):
    columns: list[str]


class Dummies(NamedTuple):
    columns: list[str]


class Total(NamedTuple):
    """One column is the plain sum of others."""

    column: str
    parts: list[str]


class ConstantSum(NamedTuple):
    columns: list[str]
    value: float


class WeightedSum(NamedTuple):
    column: str
    parts: list[str]


class Product(NamedTuple):
    """``column = constant * Π factor ** power``."""

    column: str
    powers: dict[str, int]
    constant: float
    #: Of the column's variance.
    share: float
    exact: bool


class Nested(NamedTuple):
    """A column has one value exactly where the outer column has one of some values."""

    column: str
    value: Any
    outer: str
    outer_values: list[Any]


class Determined(NamedTuple):
    """Each value of the outer column goes with just one of this column's."""

    column: str
    outer: str


class Predictable(NamedTuple):
    column: str
    predictability: float
    predicted_by: Sequence[str]


Relation = Copies | Dummies | Total | ConstantSum | WeightedSum | Product | Nested | Determined | Predictable


class Group(NamedTuple):
    columns: list[str]
    relations: list[Relation]


@dataclass(frozen=True)
class Redundancy:
    #: ``Graph.redundancy``, with a row for each of the report's columns, in their order.
    table: pd.DataFrame
    #: The most predictable first.
    groups: Sequence[Group]
    #: The relation of each column that is in no group, but nested or nearly redundant.
    others: Sequence[Relation]
    #: The error with which the graph refused to measure it.
    error: str | None
    #: The columns with cells so far out that they count as missing.
    wild: Sequence[str] = ()


def find_redundancy(graph: Graph | None, frame: pd.DataFrame) -> Redundancy:
    table = pd.DataFrame(columns=["column", "predictability", "predicted_by", "group", "relation"])
    refusal = None
    if graph is not None:
        try:
            table = graph.redundancy()
        except RelateError as error:
            refusal = str(error)

    table = table.set_index("column").reindex(pd.Index(frame.columns, name="column")).reset_index()
    table = table.astype({"predictability": float, "group": "Int64"})
    # A graph that was given may have further columns, which leave a group of one here.
    table["group"] = table["group"].where(table["group"].duplicated(keep=False))

    ranked = table.sort_values("predictability", ascending=False, kind="stable")
    groups = [
        Group(list(members.sort_index()["column"]), _relations(members, frame))
        for _, members in ranked.groupby("group", sort=False)
    ]
    worth_naming = (ranked["predictability"] >= NEARLY_REDUNDANT) | (ranked["relation"] == "nested")
    others = _relations(ranked[ranked["group"].isna() & worth_naming], frame)
    numbers = frame.select_dtypes("number")
    wild = [name for name in numbers if np.isfinite(_tame(frame[name])).sum() < frame[name].count()]
    return Redundancy(table, groups, others, refusal, wild)


def _relations(members: pd.DataFrame, frame: pd.DataFrame) -> list[Relation]:
    """One relation for each set of columns, however many of them it makes redundant."""
    relations: dict[frozenset[str], Relation] = {}
    for member in members.itertuples():
        sources = member.predicted_by[:1] if member.relation == "nested" else member.predicted_by
        involved = frozenset([member.column, *sources])
        if involved not in relations:
            relation = _relation(member, involved, frame)
            if not isinstance(relation, Predictable) or member.predictability >= WORTH_A_SENTENCE:
                relations[involved] = relation
    return list(relations.values())


def _relation(member: Any, involved: frozenset[str], frame: pd.DataFrame) -> Relation:
    names = [name for name in frame.columns if name in involved]
    if len(names) == len(involved):
        if member.relation == "copy":
            return Copies(names)
        if member.relation == "dummies":
            return Dummies(names)
        if member.relation == "exact sum":
            return _kind_of_sum(frame[names])
        if member.relation == "product" and (product := _as_product(frame[names])):
            return product
        if member.relation == "nested" and (nested := _as_nested(frame[member.column], frame[names])):
            return nested
    return Predictable(member.column, member.predictability, member.predicted_by)


def _kind_of_sum(columns: pd.DataFrame) -> Total | ConstantSum | WeightedSum:
    """The plainest way to state an exact linear relation."""
    names = list(columns)
    numbers = columns.select_dtypes(["number", "bool"]).apply(_tame).dropna()
    if numbers.shape[1] == len(names) and len(numbers):
        row_sums = numbers.sum(axis=1)
        tolerance = SUM_TOLERANCE * numbers.std().min()
        for name in names:
            sum_of_others = row_sums - numbers[name]
            if np.abs(sum_of_others - numbers[name]).max() <= tolerance:
                return Total(name, [other for other in names if other != name])
        if np.ptp(row_sums) <= tolerance:
            return ConstantSum(names, row_sums.mean())
    return WeightedSum(names[-1], names[:-1])


def _as_product(columns: pd.DataFrame) -> Product | None:
    """Solved for the column that it fits best or, among equals, for the last, which is likeliest derived."""
    rows = measured_rows(len(columns))
    numbers = {name: _tame(column)[rows] for name, column in columns.items()}
    products = []
    for name in reversed(numbers):
        others = [other for other in numbers if other != name]
        found = find_product(numbers[name], [numbers[other] for other in others])
        if found is not None and found.share >= NEARLY_REDUNDANT:
            powers = {others[k]: power for k, power in found.powers.items()}
            products.append(Product(name, powers, found.constant, found.share, found.share > 1 - ROUNDING))
    return max(products, key=lambda one: min(one.share, 1 - ROUNDING), default=None)


def _as_nested(column: pd.Series, both: pd.DataFrame) -> Nested | Determined | None:
    """The plainest way to state it: by one value of each column, if there is such a pair."""
    outer = both.drop(columns=column.name).iloc[:, 0]
    (codes, values), (outer_codes, outer_values) = cells.distinct(column), cells.distinct(outer)
    nesting = find_nesting(codes, outer_codes)
    if nesting is None:
        return None
    category = min(nesting.fixed, key=lambda one: np.count_nonzero(nesting.category_of == one))
    places = np.flatnonzero(nesting.category_of == category)
    if nesting.whole and (len(values) > 2 or len(places) > 1):
        return Determined(column.name, outer.name)
    return Nested(column.name, values[category], outer.name, [outer_values[place] for place in places])


def _tame(column: pd.Series) -> np.ndarray:
    """As numbers, with NaN for all else and for wild cells."""
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return without_wild_cells(np.where(np.isfinite(numbers), numbers, np.nan))
