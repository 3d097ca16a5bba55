"""The table of pairs."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from relate.reporting.analysis.measuring import Measurements
from relate.results.graph import Graph

#: Every pair of 100 columns fits.
MOST_PAIRS = 5000


def first_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs that the file holds. A backed pair is among them, however small."""
    backed = pairs["backed"].fillna(False).to_numpy(dtype=bool)
    return pairs[backed | ((~backed).cumsum() <= MOST_PAIRS - backed.sum())]


def table(
    count: int, measurements: Measurements, columns: Mapping[str, str], compared: Mapping[str, Graph]
) -> dict[str, Any]:
    notes = list(measurements.notes)
    if columns or compared:
        notes.insert(
            0, "The grey columns are each method’s own scores, in its own units: compare down, not across."
        )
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
