"""The table of pairs."""

from collections.abc import Mapping
from typing import Any

from relate.reporting.measuring import Measurements
from relate.results.graph import Graph

#: Every pair of 100 columns fits.
MOST_PAIRS = 5000


def table(
    count: int, measurements: Measurements, columns: Mapping[str, str], compared: Mapping[str, Graph]
) -> dict[str, Any]:
    notes = [
        "The grey columns are each method’s own scores, in its own units: compare down a column, not across.",
        *measurements.notes,
    ]
    if count > MOST_PAIRS:
        notes.append(
            f"This file holds the first {MOST_PAIRS:,} of {count:,} pairs, by verdict and "
            "strength, here and in the figures; in Python, Report.pairs has them all."
        )
    methods = [
        {"name": columns[name], "quantity": method.scores.quantity}
        for name, method in measurements.methods.items()
    ]
    for name, graph in compared.items():
        methods.append({"name": name, "quantity": "graph"})
        notes.append(
            f"The {name} column holds its graph’s score ({graph.score}), and 0 where it has no edge."
        )
    return {"methods": methods, "notes": notes}
