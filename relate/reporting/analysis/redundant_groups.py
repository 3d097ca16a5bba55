"""The graph's redundant columns, and the relation that makes each so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from relate.errors import RelateError
from relate.results.graph import Graph

#: A column outside every group is still named if it is this predictable. Less names harmless ones too.
NEARLY_REDUNDANT = 0.9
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


class Predictable(NamedTuple):
    column: str
    predictability: float
    predicted_by: Sequence[str]


Relation = Copies | Dummies | Total | ConstantSum | WeightedSum | Predictable


class Group(NamedTuple):
    columns: list[str]
    relations: list[Relation]


@dataclass(frozen=True)
class Redundancy:
    #: ``Graph.redundancy``, with a row for each of the report's columns, in their order.
    table: pd.DataFrame
    #: The most predictable first.
    groups: Sequence[Group]
    #: The relation of each nearly redundant column that is in no group.
    others: Sequence[Relation]
    #: The error with which the graph refused to measure it.
    error: str | None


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
    ungrouped = ranked[ranked["group"].isna() & (ranked["predictability"] >= NEARLY_REDUNDANT)]
    return Redundancy(table, groups, _relations(ungrouped, frame), refusal)


def _relations(members: pd.DataFrame, frame: pd.DataFrame) -> list[Relation]:
    """One relation for each set of columns, however many of them it makes redundant."""
    relations: dict[frozenset[str], Relation] = {}
    for member in members.itertuples():
        involved = frozenset([member.column, *member.predicted_by])
        if involved not in relations:
            relations[involved] = _relation(member, involved, frame)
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
    return Predictable(member.column, member.predictability, member.predicted_by)


def _kind_of_sum(columns: pd.DataFrame) -> Total | ConstantSum | WeightedSum:
    """The plainest way to state an exact linear relation."""
    names = list(columns)
    numbers = columns.select_dtypes(["number", "bool"]).astype(float).dropna()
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
