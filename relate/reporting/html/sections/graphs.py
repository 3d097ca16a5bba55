"""The dependence graph, overall and for each class."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from relate.reporting.analysis.choosing_graphs import Graphs
from relate.results.graph import Graph

MOST_EDGES = 1000
MOST_CLASSES = 12


def overall(graphs: Graphs, pairs: pd.DataFrame, ring: Sequence[str], names: Sequence[str]) -> dict[str, Any]:
    graph, notes = graphs.used, [graphs.note]
    if len(ring) < len(names):
        notes.append(f"At most {len(ring)} columns are drawn at once.")
    beside = {f"To compare: {name}": other for name, other in graphs.compared.items()}
    if graphs.own is not None and graphs.own is not graph:
        beside = {f"The model’s own graph ({graphs.own.method})": graphs.own, **beside}
    others = [_other(title, other) for title, other in beside.items()]
    if any(other is not None and other.directed for other in (graph, *beside.values())):
        notes.append(
            "An arrow is the direction that the method chose, not a proof of cause and effect. Among "
            "arrows, a plain line is an edge that the method left without a direction."
        )
    if graph is None:
        return {
            "edges": [],
            "others": others,
            "target_edges": None,
            "dependence_note": "There is no graph.",
            "notes": notes,
        }
    edges = _edges(graph, None)
    dependent = pairs[pairs["dependent"].fillna(False)]
    clear = set(map(frozenset, zip(dependent["source"], dependent["target"], strict=True)))
    edges["doubtful"] = [
        frozenset(pair) not in clear for pair in zip(edges["source"], edges["target"], strict=True)
    ]
    caption = "A wider line is a closer link, and a pale band joins redundant columns."
    if edges["doubtful"].any():
        caption += " Dashed grey ones do not count as dependent: their figure is small or unclear, and the "
        caption += (
            "predictor may have opened them for its own use." if graph is graphs.own else "data say little."
        )
    if len(edges) > MOST_EDGES:
        notes.append(f"Only the strongest {MOST_EDGES:,} of the {len(edges):,} edges are drawn.")
    return {
        "edges": edges.head(MOST_EDGES),
        "others": others,
        "target_edges": None if graph.target is None else graph.target_edges()[["source", "dependence"]],
        "dependence_note": caption,
        "notes": notes,
    }


def by_class(graphs: Graphs) -> dict[str, Any] | None:
    graph = next((g for g in (graphs.used, graphs.own) if g is not None and g.labels), None)
    if graph is None:
        return None
    shared: pd.DataFrame = sum(graph.adjacency(label).astype(int) for label in graph.labels) == len(
        graph.labels
    )
    drawn, notes, most = [], [], MOST_EDGES // 2
    for label in graph.labels[:MOST_CLASSES]:
        edges = _edges(graph, label)
        if len(edges) > most:
            notes.append(f"Only the strongest {most} of the {len(edges):,} edges of class {label} are drawn.")
        edges["shared"] = [shared.loc[pair] for pair in zip(edges["source"], edges["target"], strict=True)]
        drawn.append({"label": str(label), "edges": edges.head(most)})
    if len(graph.labels) > MOST_CLASSES:
        notes.append(
            f"The first {MOST_CLASSES} of {len(graph.labels):,} classes are shown; Graph.plot draws any."
        )
    return {"graphs": drawn, "notes": notes}


def _other(title: str, graph: Graph) -> dict[str, Any]:
    edges = _edges(graph, None)
    edges = edges[~pd.Series(map(frozenset, zip(edges["source"], edges["target"], strict=True))).duplicated()]
    return {"title": title, "edges": edges.head(MOST_EDGES), "kept": len(edges)}


def _edges(graph: Graph, label: Any) -> pd.DataFrame:
    edges = graph.edges(label).reindex(columns=["source", "target", "dependence", "association"])
    ends = list(zip(edges["source"], edges["target"], strict=True))
    kept = set(ends)
    return edges.assign(arrow=[graph.directed and (target, source) not in kept for source, target in ends])
