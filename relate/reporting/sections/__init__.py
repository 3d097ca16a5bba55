"""The sections of the report, in order.

A section is a function from the results that it needs to plain data, or to None where it does not
apply. ``templates/sections/<id>.html`` gets that data as ``section``.
"""

import functools
from typing import Any

from relate.reporting.analysis import Analysis
from relate.reporting.sections import (
    about,
    concepts,
    effect_plots,
    from_plugins,
    graphs,
    methods,
    model_scores,
    pair_table,
    row_picker,
    stable_edges,
)


def draw_sections(analysis: Analysis) -> tuple[list[dict[str, Any]], list[str]]:
    """Each section's id, name in the menu and data; and a line for each plugin's section that failed."""
    model, inputs, pairs, measured = analysis.model, analysis.inputs, analysis.pairs, analysis.measurements
    sample, background, compared = analysis.sample, analysis.background, analysis.graphs.compared
    added, failed = from_plugins.draw(model, inputs.frame.set_axis(inputs.labels), pairs)
    curves = functools.partial(measured.partial_dependence, model, inputs=inputs, few=background)
    sections = [
        ("model", "Model", model_scores.scores(model, inputs, analysis.standing, analysis.graph_use)),
        ("concepts", "Concepts", concepts.overview(model, inputs)),
        ("graph", "Graph", graphs.overall(analysis.graphs, pairs, analysis.ring, model.names)),
        ("stability", "Stability", stable_edges.table(analysis.graphs.refitted)),
        ("scatter", "Scatter", {}),
        ("pairs", "Pair table", pair_table.table(len(pairs), measured, analysis.method_columns, compared)),
        ("effects", "Effects", effect_plots.two_way(model, inputs.reference, curves, pairs)),
        ("methods", "Methods", methods.side_by_side(measured, analysis.comparison)),
        ("classes", "Classes", graphs.by_class(analysis.graphs)),
        ("rows", "Rows", row_picker.picker(model, inputs, sample, measured.methods, analysis.locality)),
        *added,
        ("about", "Rule and limits", about.provenance(model, inputs, len(sample), len(background), measured)),
    ]
    return [{"id": key, "name": name, **data} for key, name, data in sections if data is not None], failed
