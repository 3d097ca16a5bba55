"""The sections of the report, in order.

A section is a function from the Study to plain data, or to None where it does not apply. To add
one, list it here and write ``templates/sections/<id>.html``, which gets the data as ``section``.
"""

from collections.abc import Callable
from typing import Any

from relate.reporting.sections import about, concepts, effects, graphs, methods, model, pairs, rows, stability
from relate.reporting.study import Study

#: The id, the name in the page's menu, and the function.
SECTIONS: list[tuple[str, str, Callable[[Study], dict[str, Any] | None]]] = [
    ("model", "Model", model.scores),
    ("concepts", "Concepts", concepts.overview),
    ("graph", "Graph", graphs.overall),
    ("stability", "Stability", stability.table),
    ("scatter", "Scatter", lambda study: {}),
    ("pairs", "Pair table", pairs.table),
    ("effects", "Effects", effects.two_way),
    ("methods", "Methods", methods.side_by_side),
    ("classes", "Classes", graphs.by_class),
    ("rows", "Rows", rows.picker),
    ("about", "Rule and limits", about.provenance),
]
