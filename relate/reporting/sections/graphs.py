"""The dependence graph, overall and for each class."""

from typing import Any

import pandas as pd

from relate.reporting.analysis import Study
from relate.results.graph import Graph

MOST_EDGES = 1000
MOST_CLASSES = 12


def overall(study: Study) -> dict[str, Any]:
    graph, notes = study.graph, [study.graph_note]
    if len(study.ring) < len(study.model.names):
        notes.append(f"Only the {len(study.ring)} columns with the strongest pairs are drawn.")
    others = [
        _other(f"{whose} ({other.method})", other)
        for whose, other in (
            ("The model’s own graph", study.model.graph),
            ("The graph that was given", study.given_graph),
        )
        if other is not None and other is not graph
    ]
    others += [_other(f"To compare: {name}", other) for name, other in study.rivals.items()]
    if any(
        other is not None and other.directed
        for other in (graph, study.model.graph, study.given_graph, *study.rivals.values())
    ):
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
    dependent = study.pairs[study.pairs["dependent"].fillna(False)]
    clear = set(map(frozenset, zip(dependent["source"], dependent["target"], strict=True)))
    edges["doubtful"] = [
        frozenset(pair) not in clear for pair in zip(edges["source"], edges["target"], strict=True)
    ]
    caption = "The edges that the graph keeps."
    if edges["doubtful"].any():
        caption += " Dashed grey ones do not count as dependent: their figure is small or unclear, and the "
        caption += (
            "predictor may have opened them for its own use."
            if study.graph is study.model.graph
            else "data say little."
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


def by_class(study: Study) -> dict[str, Any] | None:
    graph = next(
        (g for g in (study.graph, study.given_graph, study.model.graph) if g is not None and g.labels), None
    )
    if graph is None:
        return None
    shared: pd.DataFrame = sum(graph.adjacency(label).astype(int) for label in graph.labels) == len(
        graph.labels
    )
    graphs, notes, most = [], [], MOST_EDGES // 2
    for label in graph.labels[:MOST_CLASSES]:
        edges = _edges(graph, label)
        if len(edges) > most:
            notes.append(f"Only the strongest {most} of the {len(edges):,} edges of class {label} are drawn.")
        edges["shared"] = [shared.loc[pair] for pair in zip(edges["source"], edges["target"], strict=True)]
        graphs.append({"label": str(label), "edges": edges.head(most)})
    if len(graph.labels) > MOST_CLASSES:
        notes.append(
            f"The first {MOST_CLASSES} of {len(graph.labels):,} classes are shown; Graph.plot draws any."
        )
    return {"graphs": graphs, "notes": notes}


def _other(title: str, graph: Graph) -> dict[str, Any]:
    edges = _edges(graph, None)
    edges = edges[~pd.Series(map(frozenset, zip(edges["source"], edges["target"], strict=True))).duplicated()]
    return {"title": title, "edges": edges.head(MOST_EDGES), "kept": len(edges)}


def _edges(graph: Graph, label: Any) -> pd.DataFrame:
    edges = graph.edges(label)[["source", "target", "dependence"]]
    ends = list(zip(edges["source"], edges["target"], strict=True))
    kept = set(ends)
    return edges.assign(arrow=[graph.directed and (target, source) not in kept for source, target in ends])
