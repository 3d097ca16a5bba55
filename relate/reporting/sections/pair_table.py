"""The table of pairs."""

from typing import Any

from relate.reporting.analysis import Study

#: Every pair of 100 columns fits.
MOST_PAIRS = 5000


def table(study: Study) -> dict[str, Any]:
    notes = [
        "The grey columns are each method’s own scores, in its own units: compare down a column, not across.",
        *study.measurements.notes,
    ]
    if len(study.pairs) > MOST_PAIRS:
        notes.append(
            f"This file holds the first {MOST_PAIRS:,} of {len(study.pairs):,} pairs, by verdict and "
            "strength, here and in the figures; in Python, Report.pairs has them all."
        )
    methods = [
        {"name": study.column_of(name), "quantity": scores.quantity}
        for name, scores in study.measurements.scores.items()
    ]
    for name, graph in study.rivals.items():
        methods.append({"name": name, "quantity": "graph"})
        notes.append(
            f"The {name} column holds its graph’s score ({graph.score}), and 0 where it has no edge."
        )
    return {"methods": methods, "notes": notes}
