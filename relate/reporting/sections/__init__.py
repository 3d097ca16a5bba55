"""The sections of the report, in order.

A section is a function from the Study to plain data, or to None where it does not apply. To add
one, list it here and write ``templates/sections/<id>.html``, which gets the data as ``section``.
"""

from collections.abc import Callable
from typing import Any

from relate.reporting.analysis import Study
from relate.reporting.sections import (
    about,
    concepts,
    effect_plots,
    graphs,
    methods,
    model_scores,
    pair_table,
    row_picker,
    stable_edges,
)

#: The id, the name in the page's menu, and the function.
SECTIONS: list[tuple[str, str, Callable[[Study], dict[str, Any] | None]]] = [
    ("model", "Model", model_scores.scores),
    ("concepts", "Concepts", concepts.overview),
    ("graph", "Graph", graphs.overall),
    ("stability", "Stability", stable_edges.table),
    ("scatter", "Scatter", lambda study: {}),
    ("pairs", "Pair table", pair_table.table),
    ("effects", "Effects", effect_plots.two_way),
    ("methods", "Methods", methods.side_by_side),
    ("classes", "Classes", graphs.by_class),
    ("rows", "Rows", row_picker.picker),
    ("about", "Rule and limits", about.provenance),
]
