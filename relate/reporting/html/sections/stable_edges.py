"""How often each edge came back in refits on half of the rows."""

from typing import Any

from relate.reporting.analysis.verdicts import STABLE, UNSTABLE
from relate.results.graph import Graph

#: More lengthen the list with the least frequent edges.
MOST_EDGES = 300


def table(graph: Graph | None) -> dict[str, Any] | None:
    if graph is None:
        return None
    edges = graph.stability()
    # Many pairs turn up in a refit or two by chance, and would bury the rest.
    shown = edges[edges["kept"] | (edges["frequency"] >= UNSTABLE)]
    return {
        "method": graph.method,
        "refits": graph.refits,
        "strength": "dependence, in nats" if graph.strength == "dependence" else graph.strength,
        "link": "→" if graph.directed else "·",
        "stable": STABLE,
        "edges": shown.head(MOST_EDGES),
        "listed": len(shown),
        "rare": len(edges) - len(shown),
    }
