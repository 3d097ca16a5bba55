"""The sections of the report, in order.

A section is a function from the results that it needs to plain data, or to None where it does not
apply. ``templates/sections/<id>.html`` gets that data as ``section``.
"""

from typing import Any

from relate.reporting.analysis.measuring import Measurements
from relate.reporting.analysis.pipeline import Analysis, DataAnalysis
from relate.reporting.html.sections import (
    about,
    concepts,
    drivers,
    from_plugins,
    graphs,
    methods,
    model_scores,
    pair_table,
    redundant_columns,
    row_picker,
    stable_edges,
    top_pairs,
)

_NAMES = {
    "drivers": "Drivers",
    "effects": "Interactions",
    "redundancy": "Redundancy",
    "graph": "Graph",
    "rows": "Rows",
    "concepts": "Concepts",
    "model": "Model",
    "scatter": "Verdicts",
    "pairs": "Every pair",
    "stability": "Stability",
    "classes": "Classes",
    "methods": "Methods",
}


def draw_sections(analysis: DataAnalysis) -> tuple[list[dict[str, Any]], list[str]]:
    """Each section's id, name in the menu and data; and a line for each plugin's section that failed."""
    inputs, pairs, used = analysis.inputs, analysis.pairs, analysis.graphs
    measured = analysis.measurements if isinstance(analysis, Analysis) else Measurements({}, {}, ())
    drawn = {
        "redundancy": redundant_columns.groups(analysis.redundancy),
        "graph": graphs.overall(used, pairs, analysis.ring, list(inputs.frame.columns)),
        "pairs": pair_table.table(len(pairs), measured, analysis.method_columns, used.compared),
        "stability": stable_edges.table(used.refitted),
        "classes": graphs.by_class(used),
    }
    added: list[tuple[str, str, dict[str, Any]]] = []
    failed: list[str] = []
    provenance = about.of_data(inputs)
    if isinstance(analysis, Analysis):
        model = analysis.model
        drawn |= {
            "drivers": drivers.ranking(analysis),
            "effects": top_pairs.listed(analysis.pair_effects, pairs, analysis.backing),
            "rows": row_picker.picker(analysis),
            "concepts": concepts.overview(model, inputs, analysis.picked.table.index.tolist()),
            "model": model_scores.scores(model, inputs, analysis.standing, analysis.graph_use),
            "scatter": {},
            "methods": methods.side_by_side(measured, analysis.comparison),
        }
        added, failed = from_plugins.draw(
            model, inputs.frame.set_axis(inputs.table.labels), analysis.public_pairs()
        )
        provenance = about.provenance(model, inputs, len(analysis.sample), len(analysis.background), measured)
    sections = [
        *((key, name, drawn.get(key)) for key, name in _NAMES.items()),
        *added,
        ("about", "Rule and limits", provenance),
    ]
    return [{"id": key, "name": name, **data} for key, name, data in sections if data is not None], failed
