"""The dependence graph, overall and for each class."""

from typing import Any

import pandas as pd

from relate.reporting.analysis.choosing_graphs import Graphs
from relate.reporting.analysis.pipeline import DataAnalysis
from relate.reporting.analysis.verdicts import is_true
from relate.reporting.wording import graphs as words
from relate.results.graph import Graph

#: More edges fill the ring, and slow the page. A class's drawing is smaller, and there are several.
MOST_EDGES = 1000
MOST_CLASS_EDGES = 500
MOST_CLASSES = 12


def overall(analysis: DataAnalysis) -> dict[str, Any]:
    graph = analysis.graphs.used
    others = [_other(title, other) for title, other in words.titled_others(analysis).items()]
    if graph is None:
        return {
            "edges": [],
            "others": others,
            "target_edges": None,
            "dependence_note": words.NO_GRAPH,
            "notes": words.drawing_notes(analysis, 0, MOST_EDGES),
        }

    edges = _edges(graph)
    dependent = set(_unordered(analysis.pairs[is_true(analysis.pairs["dependent"])]))
    edges["doubtful"] = [pair not in dependent for pair in _unordered(edges)]
    return {
        "edges": edges.head(MOST_EDGES),
        "others": others,
        "target_edges": None if graph.target is None else graph.target_edges()[["source", "dependence"]],
        "dependence_note": words.caption(analysis.graphs, bool(edges["doubtful"].any())),
        "notes": words.drawing_notes(analysis, len(edges), MOST_EDGES),
    }


def by_class(graphs: Graphs) -> dict[str, Any] | None:
    with_classes = [graph for graph in (graphs.used, graphs.own) if graph is not None and graph.labels]
    if not with_classes:
        return None
    graph = with_classes[0]
    classes_with_edge: pd.DataFrame = sum(graph.adjacency(label).astype(int) for label in graph.labels)
    in_every_class = classes_with_edge == len(graph.labels)

    drawn, edge_counts = [], []
    for label in graph.labels[:MOST_CLASSES]:
        edges = _edges(graph, label)
        edges["shared"] = [in_every_class.loc[source, target] for source, target in _ends(edges)]
        drawn.append({"label": str(label), "edges": edges.head(MOST_CLASS_EDGES)})
        edge_counts.append(len(edges))
    return {"graphs": drawn, "notes": words.class_notes(graph, edge_counts, MOST_CLASS_EDGES)}


def _other(title: str, graph: Graph) -> dict[str, Any]:
    """A graph beside the main one. A pair that is kept both ways is drawn once."""
    edges = _edges(graph)
    edges = edges[~pd.Series(_unordered(edges)).duplicated()]
    return {"title": title, "edges": edges.head(MOST_EDGES), "kept": len(edges)}


def _edges(graph: Graph, label: Any = None) -> pd.DataFrame:
    """The kept edges. One has an arrow if the graph is directed, and does not keep its reverse too."""
    edges = graph.edges(label).reindex(columns=["source", "target", "dependence", "association"])
    kept = set(_ends(edges))
    arrows = [graph.directed and (target, source) not in kept for source, target in _ends(edges)]
    return edges.assign(arrow=arrows)


def _ends(edges: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(edges["source"], edges["target"], strict=True))


def _unordered(edges: pd.DataFrame) -> list[frozenset[str]]:
    return [frozenset(ends) for ends in _ends(edges)]
