"""The redundancy of a table's columns, given the neighbours that the screen found."""

from typing import Any

import numpy as np

from relate.data.rows import Rows
from relate.inference.dependence.neighbourhoods import Neighbourhoods
from relate.inference.relations import redundancy as relations


def redundancy(found: Neighbourhoods, rows: Rows) -> list[dict[str, Any]]:
    """A column's own choice of neighbours comes before the columns that chose it."""
    size, linked = len(rows.schema), found.linked()
    neighbours = [
        [k for k in [*found.chosen[j], *np.flatnonzero(linked[j]).tolist()] if k < size] for j in range(size)
    ]
    return relations.redundancy(rows, neighbours)
