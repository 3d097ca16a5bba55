"""The sections of the report, in order.

A section is a function from the results that it needs to plain data, or to None where it does not
apply. ``templates/sections/<id>.html`` gets that data as ``section``. Its sentences come from ``wording``.
"""

from collections.abc import Sequence
from typing import Any

from relate.explaining.cross_fitting import members_of
from relate.reporting.analysis.measuring import Measurements
from relate.reporting.analysis.pipeline import Analysis, DataAnalysis
from relate.reporting.html.room import Room
from relate.reporting.html.sections import (
    about,
    calibration,
    concepts,
    counted_pairs,
    drivers,
    droppable,
    folds,
    from_plugins,
    global_local,
    graphs,
    methods,
    model_scores,
    pair_table,
    redundant_columns,
    row_picker,
    segments,
    stable_edges,
    top_pairs,
)
from relate.reporting.wording.pairs import public_pairs
from relate.reporting.wording.sentences import Finding
from relate.reporting.wording.units import Unit

Section = dict[str, Any]

#: Each built-in section's id, and its name in the menu.
_NAMES = {
    "drivers": "Drivers",
    "effects": "Interactions",
    "redundancy": "Redundancy",
    "graph": "Graph",
    "rows": "Rows",
    "global-local": "Global against local",
    "concepts": "Concepts",
    "model": "Model",
    "calibration": "Calibration",
    "segments": "Weak segments",
    "folds": "Folds",
    "droppable": "Droppable",
    "scatter": "Verdicts",
    "pairs": "Every pair",
    "stability": "Stability",
    "classes": "Classes",
    "methods": "Methods",
}


def draw_sections(
    analysis: Analysis, unit: Unit, findings: Sequence[Finding], room: Room
) -> tuple[list[Section], list[str]]:
    """Each section's id, name in the menu and data; and a line for each plugin's section that failed."""
    standing, held_out = analysis.standing, analysis.inputs.held_out
    built_in = _on_the_columns(analysis, analysis.measurements, findings, room) | {
        "drivers": drivers.ranking(analysis, room),
        "effects": top_pairs.listed(analysis, _named_pairs(findings, about_data=False), room),
        "rows": row_picker.picker(analysis, unit),
        "global-local": global_local.on_the_graph(analysis),
        "concepts": concepts.overview(analysis),
        "model": model_scores.scores(analysis.model, analysis.inputs, standing, analysis.graph_use),
        "calibration": calibration.reliability(standing.calibration, unit),
        "segments": segments.table(standing.segments, unit, held_out=held_out),
        "folds": folds.tables(analysis.fold_agreement),
        "droppable": droppable.listed(analysis.droppable, held_out=held_out),
        "scatter": {},
        "methods": methods.side_by_side(analysis),
    }
    table = analysis.inputs.table
    labelled_rows = table.frame.set_axis(table.labels)
    added, failed = from_plugins.draw(
        members_of(analysis.model)[0], labelled_rows, public_pairs(analysis.pairs)
    )
    return _in_order(built_in, added, about.provenance(analysis)), failed


def draw_sections_without_model(
    analysis: DataAnalysis, findings: Sequence[Finding], room: Room
) -> list[Section]:
    built_in = _on_the_columns(analysis, Measurements({}, {}, ()), findings, room)
    return _in_order(built_in, [], about.of_data(analysis.inputs))


def _named_pairs(findings: Sequence[Finding], *, about_data: bool) -> list[tuple[str, str]]:
    """A pair that is named for the data alone is plotted as counts, and any other as the model has it."""
    chosen = [one for one in findings if (one.section in ("graph", "redundancy")) == about_data]
    return [pair for finding in chosen for pair in finding.pairs]


def _on_the_columns(
    analysis: DataAnalysis, measurements: Measurements, findings: Sequence[Finding], room: Room
) -> dict[str, Section | None]:
    counted = counted_pairs.related(analysis, _named_pairs(findings, about_data=True))
    return {
        "redundancy": redundant_columns.groups(analysis.redundancy, analysis.graphs.used),
        "graph": graphs.overall(analysis) | {"counted": counted},
        "pairs": pair_table.table(analysis, measurements, room),
        "stability": stable_edges.table(analysis.graphs.refitted),
        "classes": graphs.by_class(analysis.graphs),
    }


def _in_order(
    built_in: dict[str, Section | None], added: list[Section], provenance: Section
) -> list[Section]:
    sections = []
    for key, name in _NAMES.items():
        if (data := built_in.get(key)) is not None:
            sections.append({"id": key, "name": name, **data})
    return [*sections, *added, {"id": "about", "name": "Rule and limits", **provenance}]
