"""The columns by importance, alone and by redundant group."""

from typing import Any

from relate.reporting.analysis.column_effects import MOST_CURVES, MOST_DOTS
from relate.reporting.analysis.contributions import NO_CONTRIBUTIONS
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.wording.formats import in_words


def ranking(analysis: Analysis) -> dict[str, Any]:
    effects, contributions = analysis.column_effects, analysis.contributions
    if effects is None or contributions is None:
        return {"columns": [], "groups": [], "rows": 0, "notes": [NO_CONTRIBUTIONS]}
    table, count = effects.table, len(contributions.values)
    twins = {
        name: in_words([other for other in group.columns if other != name], 2)
        for group in analysis.redundancy.groups
        for name in group.columns
    }
    columns = table.assign(
        share=table["importance"] / (table["importance"].sum() or 1),
        twins=table["column"].map(twins.get),
        curve=table["column"].map(effects.curves.get),
    )
    notes = [f"Contributions are Shapley values, from {contributions.name}."]
    if count > MOST_DOTS:
        notes[0] += f" The dots are {MOST_DOTS} of the {count:,} rows."
    if (
        contributions.method.for_single_rows is not contributions.method.explainer
        and not contributions.scores.exact
    ):
        notes[0] += " Each row met a few background rows of its own, so some of the dots’ scatter is noise."
    if len(table) > MOST_CURVES:
        notes.append(f"Only the first {MOST_CURVES} columns are drawn.")
    if (table["direction"] == "by class").any():
        notes.append(
            "Each row is explained on its own predicted class or largest output, so no column has one "
            "direction, and the colours show the class. A report with output= follows one for all rows."
        )
    return {"columns": columns, "groups": effects.groups, "rows": count, "notes": notes}
