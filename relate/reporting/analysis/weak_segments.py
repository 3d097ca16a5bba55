"""Where is the model worst, and is it biased there?"""

from dataclasses import dataclass

from relate.explaining.predictor import Predictor
from relate.inference.segments import Segment, find_segments
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.calibration import Calibration, check_calibration
from relate.reporting.analysis.predictions import Outcomes


@dataclass(frozen=True)
class WeakSegments:
    #: "mae", "log_loss" or "error_rate".
    loss: str
    #: Each segment, with its calibration on the rows that confirmed it. None if the rows are too few to look.
    found: list[tuple[Segment, Calibration | None]] | None
    #: The calibration of all the rows, whose fault a segment may only share.
    overall: Calibration | None = None


def find_weak_segments(
    model: Predictor, inputs: Inputs, outcomes: Outcomes, overall: Calibration | None
) -> WeakSegments | None:
    """None where a row has no loss of its own, or none has any."""
    if outcomes.are_exact or (losses := outcomes.losses()) is None:
        return None
    loss, by_row = losses
    segments = find_segments(inputs.table, by_row, inputs.seed)
    if segments is None:
        return WeakSegments(loss, None)
    checked = [(one, check_calibration(model, inputs, outcomes, one.confirming_rows)) for one in segments]
    return WeakSegments(loss, checked, overall)
