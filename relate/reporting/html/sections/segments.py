"""The segments in which the model is weakest."""

from typing import Any

from relate.reporting.analysis.weak_segments import WeakSegments
from relate.reporting.wording import segments as words
from relate.reporting.wording.units import Unit


def table(weak: WeakSegments | None, unit: Unit, *, held_out: bool) -> dict[str, Any] | None:
    if weak is None:
        return None
    causes = [words.cause(calibration, weak.overall, unit) for _, calibration in weak.found or []]
    return {
        "loss": words.LOSSES[weak.loss],
        "segments": words.public_table(weak).assign(cause=causes),
        "notes": [words.note(weak, held_out=held_out)],
    }
