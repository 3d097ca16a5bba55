"""Global against local, for a model that has a graph of its own."""

from typing import Any

from relate.reporting.analysis.pipeline import Analysis

#: The edges whose places are listed. The table of pairs has the scores of the rest.
MOST_EDGES = 100


def on_the_graph(analysis: Analysis) -> dict[str, Any] | None:
    """The rows' own edges are in the section on rows, and the deletion test in that on methods."""
    found = analysis.global_local
    if found.agreement is None:
        return None
    ranks = found.agreement.ranks
    listed = ranks.head(MOST_EDGES)
    first_row = 0 if found.unusual is None else analysis.picked.table.index.get_loc(found.unusual.position)
    return {
        "first_row": first_row,
        "methods": list(ranks.columns),
        "edge_count": len(ranks),
        "correlation": found.agreement.comparison.correlation.to_numpy(),
        "compared": found.agreement.comparison.compared.to_numpy(),
        "edges": [
            {"source": source, "target": target, "ranks": places}
            for (source, target), places in zip(listed.index, listed.to_numpy(), strict=True)
        ],
    }
