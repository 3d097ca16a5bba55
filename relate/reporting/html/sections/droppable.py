"""The columns that can be dropped together."""

from typing import Any

from relate.reporting.analysis.droppable import Droppable
from relate.reporting.wording import droppable as words


def listed(droppable: Droppable | None, *, held_out: bool) -> dict[str, Any] | None:
    if droppable is None:
        return None
    return {
        "columns": [{"column": name, "reason": why} for name, why in words.reasons(droppable).items()],
        "scores": droppable.scores,
        "notes": words.notes(droppable, held_out=held_out),
    }
