"""Where does the model do worse? Each segment's rule in words, and whether the model is biased there."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from relate.inference.calibration import Verdict
from relate.inference.conditions import Among, Condition
from relate.inference.segments import FEWEST_ROWS, FEWEST_UNITS, LEVEL, Segment
from relate.reporting.analysis.calibration import Calibration
from relate.reporting.analysis.weak_segments import WeakSegments
from relate.reporting.wording import calibration as calibration_words
from relate.reporting.wording.formats import number, percent
from relate.reporting.wording.sentences import Finding
from relate.reporting.wording.units import Unit
from relate.reporting.wording.values import cell_text

LOSSES = {"mae": "mean error", "log_loss": "log loss", "error_rate": "share of wrong classes"}
#: A bound is written in full, so that the rule selects exactly its rows.
_ALL_DIGITS = 15


def findings(weak: WeakSegments | None, unit: Unit) -> Iterator[Finding]:
    if weak is None or not weak.found:
        return
    segment, calibration = weak.found[0]
    size = f"In those {len(segment.rows):,} rows its {LOSSES[weak.loss]} is {number(segment.loss, 2)}"
    why = cause(calibration, weak.overall, unit)
    detail = f"{size}, against {number(segment.other_loss, 2)} in the others. {why}"
    yield Finding("segment", "segments", f"The model does worse where {rule(segment)}.", detail.strip())


def public_table(weak: WeakSegments | None) -> pd.DataFrame:
    """As `Report.segments` has it."""
    found = [] if weak is None else weak.found or []
    rows = [(rule(one), len(one.rows), one.loss, one.ratio, _is_biased(check)) for one, check in found]
    types = {"segment": object, "rows": int, "loss": float, "ratio": float, "biased": "boolean"}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def rule(segment: Segment) -> str:
    return " and ".join(map(_condition, segment.conditions))


def cause(calibration: Calibration | None, overall: Calibration | None, unit: Unit) -> str:
    """``calibration`` is the segment's, and ``overall`` that of all the rows."""
    if calibration is None:
        return ""
    if calibration.is_calibrated:
        return "It is not biased there: these rows are merely harder."
    if not calibration.reliability.verdict.is_fault:
        return "These rows do not show whether it is biased there."
    fault = calibration_words.fault(calibration, unit)
    is_general = overall is not None and overall.reliability.verdict is calibration.reliability.verdict
    return f"It is biased there{', as it is overall' * is_general}: {fault}."


def note(weak: WeakSegments, *, held_out: bool) -> str:
    if weak.found is None:
        return f"No segment was looked for: that takes {FEWEST_ROWS} rows, and {FEWEST_UNITS} groups if any."
    said = (
        "Rules of one or two columns were found on some of the rows, and confirmed on the others. Where "
        f"errors are even, the chance that any is named is at most {percent(LEVEL)}."
    )
    if weak.found:
        said += " The clearest comes first. The figures are of all the rows, and segments can overlap."
    else:
        said = f"No weak segment was found, though a small or mild one can be missed. {said}"
    if not held_out:
        said += " On rows that the model was fitted on, it may hide its weak places."
    return said


def _is_biased(calibration: Calibration | None) -> bool | None:
    if calibration is None or calibration.reliability.verdict is Verdict.UNCLEAR:
        return None
    return calibration.reliability.verdict.is_fault


def _condition(condition: Condition) -> str:
    if isinstance(condition, Among):
        values = " or ".join(map(_value, condition.values))
        return f"{condition.column} is {'not ' if condition.negated else ''}{values}"
    column, above, up_to = condition
    if above is None:
        return f"{column} ≤ {_value(up_to)}"
    if up_to is None:
        return f"{column} > {_value(above)}"
    return f"{_value(above)} < {column} ≤ {_value(up_to)}"


def _value(value: Any) -> str:
    return "missing" if value is None else cell_text(value, _ALL_DIGITS)
