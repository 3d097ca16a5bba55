"""Do the outputs mean what they say? One sentence where they do not."""

from collections.abc import Iterator

from relate.inference.calibration import Verdict
from relate.reporting.analysis.calibration import Calibration
from relate.reporting.wording.formats import number, percent
from relate.reporting.wording.sentences import Finding, joined
from relate.reporting.wording.units import Unit, as_chance

_FAULTS_OF_PROBABILITIES = {
    Verdict.HIGH: "run too high",
    Verdict.LOW: "run too low",
    Verdict.TOO_SURE: "are too sure",
    Verdict.TOO_CAUTIOUS: "are too cautious",
    Verdict.BENT: "are too high in places, and too low in others",
}
_FAULTS_OF_NUMBERS = _FAULTS_OF_PROBABILITIES | {
    Verdict.TOO_SURE: "are too extreme",
    Verdict.TOO_CAUTIOUS: "stay too near the average",
}
_USUAL_CAUSES = {
    **dict.fromkeys((Verdict.HIGH, Verdict.LOW), "Class weights and resampling shift them by design."),
    Verdict.TOO_SURE: "A model that overfits is often too sure.",
}
#: Two means are written to the fewest of these digits that tell them apart.
_DIGITS = range(3, 9)


def findings(calibration: Calibration | None, unit: Unit) -> Iterator[Finding]:
    if calibration is None or not calibration.reliability.verdict.is_fault:
        return
    verdict = calibration.reliability.verdict
    if not calibration.of_classes:
        headline = f"The predictions are not calibrated: they {_FAULTS_OF_NUMBERS[verdict]}."
    else:
        whose = "" if calibration.label is None else f" {_outcome(calibration, unit)}"
        headline = f"The probabilities{whose} are not calibrated: they {_FAULTS_OF_PROBABILITIES[verdict]}."
    yield Finding("calibration", "calibration", headline, _example(calibration))


def fault(calibration: Calibration, unit: Unit) -> str:
    """As in "its predictions run too low"."""
    verdict = calibration.reliability.verdict
    if not calibration.of_classes:
        return f"its predictions {_FAULTS_OF_NUMBERS[verdict]}"
    return f"its probabilities {_outcome(calibration, unit)} {_FAULTS_OF_PROBABILITIES[verdict]}"


def axis_titles(calibration: Calibration, unit: Unit) -> dict[str, str]:
    if not calibration.of_classes:
        name = unit.target or "target"
        return {"predicted": f"Predicted {name}", "actual": f"Mean actual {name}"}
    return {"predicted": f"Probability {_outcome(calibration, unit)}", "actual": "Share in which it is so"}


def note(calibration: Calibration) -> str:
    """What follows from the check, beyond any finding."""
    verdict = calibration.reliability.verdict
    if calibration.may_be_training_rows:
        return (
            "The curve leaves the diagonal as it does on rows that a flexible model was fitted on. "
            "It takes held-out rows, or cv=, to tell whether the model is calibrated."
        )
    if verdict is Verdict.UNCLEAR:
        return "No fault was found, but these rows are too few to rule out a large one."
    if verdict is Verdict.CALIBRATED:
        said = "On these rows the outputs are calibrated: no fault was found, and a large one is ruled out."
        return f"{said} So they are called chances." if calibration.of_classes else said
    if not calibration.of_classes:
        return "A model of a median or another quantile, or of a logarithm, is off in this way by design."
    return joined(
        "The probabilities may still rank the rows well.",
        _USUAL_CAUSES.get(verdict, ""),
        "scikit-learn’s CalibratedClassifierCV can correct them.",
    )


def _outcome(calibration: Calibration, unit: Unit) -> str:
    if calibration.label is None:
        return "of the likeliest class"
    return f"that {unit.target} is {calibration.label}" if unit.target else f"of class {calibration.label}"


def _example(calibration: Calibration) -> str:
    """The means, for a fault of the level; and otherwise the curve's clearest departure of that kind."""
    reliability = calibration.reliability
    if reliability.verdict in (Verdict.HIGH, Verdict.LOW):
        start, predicted, actual = "They average", reliability.mean_predicted, reliability.mean_actual
    else:
        curve = reliability.curve
        gaps = curve["predicted"] - curve["actual"]
        outward = gaps.where(curve["predicted"] > reliability.mean_predicted, -gaps)
        by_verdict = {Verdict.TOO_SURE: outward, Verdict.TOO_CAUTIOUS: -outward, Verdict.BENT: gaps.abs()}
        point = curve.loc[by_verdict[reliability.verdict].idxmax()]
        start = f"In one band of {int(point['rows']):,} rows they average"
        predicted, actual = point["predicted"], point["actual"]

    if calibration.of_classes:
        said = percent(predicted) if as_chance(predicted) == as_chance(actual) else as_chance(predicted)
        return f"{start} {said}, but the true share is {percent(actual)}."
    digits = next((d for d in _DIGITS if number(predicted, d) != number(actual, d)), _DIGITS[-1])
    return f"{start} {number(predicted, digits)}, but the true mean is {number(actual, digits)}."
