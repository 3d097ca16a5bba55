"""Can the concepts be trusted? Whether they leak, whether corrections help, and one row's concepts."""

from collections.abc import Iterator
from typing import Any

from relate.concepts.leakage import Leakage, caveats
from relate.reporting.analysis.concept_checks import ConceptChecks, CorrectionEffect, Curve
from relate.reporting.analysis.concept_readings import ConceptReadings
from relate.reporting.analysis.grids import Grid
from relate.reporting.wording import values
from relate.reporting.wording.formats import fixed, in_words, number
from relate.reporting.wording.sentences import Finding, agreeing, counted, joined
from relate.reporting.wording.units import as_chance

#: The standard errors from which corrections are said to help or to hurt. Fewer would often be chance.
CLEAR_CHANGE = 2
#: An upper limit lies so many standard errors above its figure.
LIMIT_STANDARD_ERRORS = 2

_ORDERS = {"random": "At random", "uncertain": "Most uncertain first", "gain": "Largest gain first"}
_MEASURES = {"accuracy": "accuracy", "rmse": "RMSE"}


def findings(checks: ConceptChecks | None) -> Iterator[Finding]:
    if checks is None:
        return
    if checks.head_is_linear:
        detail = "Its predictions do not use the graph, which only carries corrections."
        yield Finding("model", "concepts", "The head is linear.", detail)
    yield leakage_finding(checks)
    yield corrections_finding(checks)


def leakage_finding(checks: ConceptChecks) -> Finding:
    leakage = checks.leakage
    if not isinstance(leakage, Leakage):
        cause = "It needs y and concept_labels." if leakage is None else str(leakage)
        return Finding("leakage", "concepts", "Leakage was not tested.", cause)
    if leakage.labels_fix_target:
        headline = "A leak could not be seen in these rows."
        detail = "The true concepts fix the target, so the predicted ones can add nothing to them."
        if "hard" in checks.rounding:
            soft, hard = number(checks.rounding["soft"]), number(checks.rounding["hard"])
            detail += f" Rounding the predicted ones takes {_MEASURES[checks.measure]} from {soft} to {hard}."
        return Finding("leakage", "concepts", headline, detail)

    table = leakage.table.sort_values("leakage", ascending=False, kind="stable")
    leaking = table[table["leaks"]]
    if leaking.empty:
        limit = (table["leakage"] + LIMIT_STANDARD_ERRORS * table["stderr"]).max()
        detail = (
            "Once the true concepts are known, no predicted one clearly says more about the target. "
            f"A leak of about {number(limit, 1)} nats or less could have gone unseen."
        )
        return Finding("leakage", "concepts", "No leak was found.", detail)

    first = leaking.iloc[0]
    headline = f"{in_words(leaking['concept'])} {agreeing(len(leaking), 'leaks', 'leak')}."
    detail = (
        f"{agreeing(len(leaking), 'Its predicted value says', 'Their predicted values say')} something "
        f"about the target that the true concepts do not: {fixed(first.leakage)} ± {fixed(first.stderr)} "
        f"nats for {first.concept}."
    )
    return Finding("leakage", "concepts", headline, detail)


def corrections_finding(checks: ConceptChecks) -> Finding:
    effect = checks.effect
    if effect is None:
        return Finding(
            "corrections", "concepts", "Corrections were not tested.", "They need y and concept_labels."
        )
    headline = "Corrections make no clear difference."
    if effect.lead >= CLEAR_CHANGE:
        headline = "Corrections help."
    elif effect.lead <= -CLEAR_CHANGE:
        headline = "Corrections make the predictions worse."
    detail = (
        f"With every labelled concept corrected, {_MEASURES[checks.measure]} goes from "
        f"{number(effect.before)} to {number(effect.after)}."
    )
    return Finding("corrections", "concepts", headline, joined(detail, _without_spreading(effect)))


def curve_name(curve: Curve) -> str:
    return _ORDERS[curve.order] + (", and spread" if curve.spread else "")


def rule_if_instead(checks: ConceptChecks) -> str:
    """How the prediction under "If instead" is made."""
    if not checks.spread:
        return "“If instead” sets that one concept and leaves the others, as model.intervene does."
    return (
        "“If instead” sets that one concept and spreads it: it is evidence about the other concepts and "
        "the target too, as in model.predict(inputs, corrections). The head alone may move less, or more."
    )


def notes(checks: ConceptChecks, rows: int) -> list[str]:
    said = caveats(checks.leakage) if isinstance(checks.leakage, Leakage) else []
    continuous = checks.readings.concepts.continuous
    if checks.rounding and continuous:
        said.append(f"Continuous concepts ({in_words(continuous)}) cannot be rounded, and stay as they are.")
    if checks.rounding and checks.has_embeddings:
        said.append("A rounded or true concept has its mean embeddings; a corrected one keeps the row’s own.")
    if checks.scores is None:
        said.append("Concept accuracy needs concept_labels.")
    if 0 < checks.curve_rows < rows:
        said.append(f"The curves rest on {checks.curve_rows:,} rows, drawn at random.")
    return said


def misread_reason(readings: ConceptReadings, position: int) -> str:
    """As in "2 misread concepts"; empty if there are none."""
    count = int(readings.misread.iloc[position].sum())
    return counted(count, "misread concept") if count else ""


def value_text(readings: ConceptReadings, name: str, value: Any) -> str | None:
    """As in "present", "red" or "3.14"."""
    if value is None:
        return None
    if readings.concepts.kinds[name] == "binary":
        return "present" if value else "absent"
    return values.cell_text(value, 3)


def reading_text(readings: ConceptReadings, name: str, position: int) -> str:
    """A row's likeliest value with its probability, as in "present (98%)"."""
    value = str(value_text(readings, name, readings.values[name].iloc[position]))
    if readings.concepts.kinds[name] == "continuous":
        return value
    return f"{value} ({as_chance(readings.probabilities[name].iloc[position])})"


def grid_labels(readings: ConceptReadings, grid: Grid) -> list[str]:
    """The values at which a concept is drawn. A binary one's are probabilities."""
    if readings.concepts.kinds[grid.name] == "binary":
        return [as_chance(probability) for probability in grid.values]
    return values.grid_labels(grid)


def _without_spreading(effect: CorrectionEffect) -> str:
    if number(effect.only_set) == number(effect.after):
        return ""
    return f"If corrections are only set, and not spread, it goes to {number(effect.only_set)}."
