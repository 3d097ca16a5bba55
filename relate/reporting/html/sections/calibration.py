"""The reliability plot."""

from typing import Any

from relate.reporting.analysis.calibration import Calibration
from relate.reporting.wording import calibration as words
from relate.reporting.wording.units import Unit


def reliability(calibration: Calibration | None, unit: Unit) -> dict[str, Any] | None:
    if calibration is None:
        return None
    return {
        "verdict": calibration.reliability.verdict.value,
        "shares": calibration.of_classes,
        "titles": words.axis_titles(calibration, unit),
        "points": calibration.reliability.curve,
        "notes": [words.note(calibration)],
    }
