"""Global against local: the graph beside single rows' edges, and which methods to believe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from relate.reporting.analysis.choosing_graphs import Graphs
from relate.reporting.analysis.deletion import Deletion, deletion_tests
from relate.reporting.analysis.edge_agreement import EdgeAgreement, agree_on_edges
from relate.reporting.analysis.measuring import Measurement
from relate.reporting.analysis.picked_rows import PickedRows, Reason
from relate.results.graph import Graph
from relate.results.row_edges import UsualEdges

#: By a row's position, and then by local method: its edges, as `UsualEdges.beside` gives them.
RowEdges = Mapping[int, Mapping[str, pd.DataFrame]]


class UnusualEdge(NamedTuple):
    position: int
    method: str
    #: A row of that method's table of edges.
    edge: pd.Series


@dataclass(frozen=True)
class GlobalLocal:
    #: The graph that the rows are drawn beside: the model's own, or else that of the verdicts.
    graph: Graph | None
    rows: RowEdges
    deletions: Mapping[str, Deletion]
    #: None unless the model has a graph with an edge, and some method ran.
    agreement: EdgeAgreement | None
    #: The example that the page opens on; None if no shown row has an unusual edge.
    unusual: UnusualEdge | None


def compare_with_rows(graphs: Graphs, methods: Mapping[str, Measurement], picked: PickedRows) -> GlobalLocal:
    rows: dict[int, dict[str, pd.DataFrame]] = {position: {} for position in picked.table.index}
    for name, values in picked.pairs.items():
        if methods[name].scores.local_pairs() is None:  # it gave pairs for single rows alone
            continue
        usual = UsualEdges.of(methods[name].scores, methods[name].floor)
        for position in values.index:
            rows[position][name] = usual.beside(values.loc[position])

    agreement = None
    if methods and graphs.own is not None and graphs.own.adjacency().to_numpy().any():
        agreement = agree_on_edges({name: method.scores for name, method in methods.items()}, graphs.own)

    deletions = deletion_tests(methods)
    best_first = [*deletions, *picked.pairs]
    asked = picked.table.index[picked.table["reason"] == Reason.ASKED_FOR]
    candidates = {position: rows[position] for position in asked} or rows
    unusual = _most_unusual(candidates, best_first)
    return GlobalLocal(graphs.own or graphs.used, rows, deletions, agreement, unusual)


def _most_unusual(rows: RowEdges, methods: list[str]) -> UnusualEdge | None:
    """The edge that is furthest from its usual size, by the first of the methods that finds one."""
    for method in methods:
        found = []
        for position, by_method in rows.items():
            edges = by_method.get(method)
            if edges is not None and len(edges) and edges["use"].iloc[0] != "usual":
                found.append(UnusualEdge(position, method, edges.iloc[0]))
        if found:
            return max(found, key=lambda one: abs(abs(one.edge["value"]) - one.edge["usual"]))
    return None
