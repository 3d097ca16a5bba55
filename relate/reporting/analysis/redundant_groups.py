"""The graph's redundant columns, and a sentence on why each is so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from relate.errors import RelateError
from relate.reporting.wording.formats import in_words, percent
from relate.results.graph import Graph

#: A column outside every group is still named if it is this predictable.
NEARLY_REDUNDANT = 0.9
MOST_SENTENCES = 4


class Group(NamedTuple):
    columns: list[str]
    sentences: list[str]


@dataclass(frozen=True)
class Redundancy:
    #: ``Graph.redundancy``, with a row for each of the report's columns, in their order.
    table: pd.DataFrame
    #: The most predictable first.
    groups: Sequence[Group]
    #: A sentence for each nearly redundant column that is in no group.
    others: Sequence[str]
    note: str


def find_redundancy(graph: Graph | None, frame: pd.DataFrame) -> Redundancy:
    table = pd.DataFrame(columns=["column", "predictability", "predicted_by", "group", "relation"])
    note = (
        "Predictability is the share of a column’s variation that the others predict, in rows that were "
        "set aside. Grouped columns can stand in for each other."
    )
    try:
        if graph is None:
            raise RelateError("There is no graph.")
        table = graph.redundancy()
    except RelateError as error:
        note = f"Redundancy was not measured. {error}"
    table = table.set_index("column").reindex(pd.Index(frame.columns, name="column")).reset_index()
    table = table.astype({"predictability": float, "group": "Int64"})
    # A graph that was given may have further columns, which leave a group of one here.
    table["group"] = table["group"].mask(~table["group"].duplicated(keep=False))
    ranked = table.sort_values("predictability", ascending=False, kind="stable")
    groups = [
        Group(
            list(members.sort_index()["column"]),
            list(dict.fromkeys(_sentences(members, frame)))[:MOST_SENTENCES],
        )
        for _, members in ranked.groupby("group", sort=False)
    ]
    alone = ranked[ranked["group"].isna() & (ranked["predictability"] >= NEARLY_REDUNDANT)]
    return Redundancy(table, groups, list(_sentences(alone, frame)), note)


def _sentences(members: pd.DataFrame, frame: pd.DataFrame) -> Iterator[str]:
    said: set[frozenset[str]] = set()
    for row in members.itertuples():
        together = {row.column, *row.predicted_by}
        if frozenset(together) in said:
            continue
        said.add(frozenset(together))
        names = [name for name in frame.columns if name in together]
        whole = len(names) == len(together)
        if whole and row.relation == "copy":
            yield f"{in_words(names)} hold the same information: each gives the other exactly."
        elif whole and row.relation == "dummies":
            yield f"{in_words(names)} are the dummies of one category: the others give each exactly."
        elif whole and row.relation == "exact sum":
            yield _sum(frame[names])
        else:
            share = percent(min(row.predictability, 0.99))
            over = "over " if row.predictability >= 0.995 else ""
            yield f"{row.column} is {over}{share} predictable, mostly from {in_words(row.predicted_by)}."


def _sum(table: pd.DataFrame) -> str:
    """Name the total, if one column is the plain sum of the rest."""
    numbers = table.select_dtypes(["number", "bool"]).astype(float).dropna()
    if numbers.shape[1] == table.shape[1] and len(numbers):
        total, tolerance = numbers.sum(axis=1), 1e-4 * numbers.std().min()
        for name, column in numbers.items():
            if np.abs(total - 2 * column).max() <= tolerance:
                return f"{name} is the sum of {in_words(list(numbers.columns.drop(name)))}."
        if np.ptp(total) <= tolerance:
            return f"{in_words(list(table))} always add up to {total.mean():,.6g}."
    *parts, last = table.columns
    return f"{last} is exactly a weighted sum of {in_words(parts)}, up to a constant."
