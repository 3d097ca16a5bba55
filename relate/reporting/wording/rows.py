"""Why this row? Its prediction, its largest step, and the pairs that matter in a few rows only."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from relate.reporting.analysis.picked_rows import Reason
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.analysis.verdicts import is_true
from relate.reporting.wording import concepts
from relate.reporting.wording.formats import number, percent
from relate.reporting.wording.methods import NO_CONTRIBUTIONS
from relate.reporting.wording.sentences import Finding, capitalised
from relate.reporting.wording.units import Unit, as_chance
from relate.reporting.wording.values import cell_text

_REASONS = {
    Reason.ASKED_FOR: "",
    Reason.HIGHEST: "highest prediction{among}",
    Reason.LOWEST: "lowest prediction{among}",
    Reason.MIDDLE: "middle prediction{among}",
    Reason.CLEAREST: "clearest case{of_class}{among}",
    Reason.LEAST_CLEAR: "least clear case{among}",
    Reason.MISTAKE: "one of the worst mistakes",
    Reason.MISREAD_CONCEPTS: "",  # which every row of a concept model names
    Reason.UNUSUAL_PAIRS: "unusual pairs",
    Reason.TYPICAL_PAIRS: "typical pairs",
}


def first_row_finding(analysis: Analysis, unit: Unit) -> Finding:
    position = analysis.picked.first
    row = analysis.picked.table.loc[position]
    digits = _digits_to_show(row["output"], analysis.scale.spread)

    which = f"row {analysis.inputs.table.labels[position]}"
    if row["reason"] is Reason.HIGHEST:
        which += f", the highest{f' for {unit.one_class}' if unit.one_class else ''}{_among(analysis)},"
    elif row["reason"] is Reason.CLEAREST and not unit.one_class:
        which += f", the clearest case{_among(analysis)},"

    if unit.chance:
        headline = f"For {which} the {unit.chance} is {as_chance(expit(row['output']))}."
    elif analysis.model.classifies:
        headline = f"{capitalised(which)} is predicted to be {row['predicted']}."
    elif analysis.model._source.orders_by or analysis.inputs.events is not None:
        headline = f"{capitalised(which)} has a score of {unit.amount(row['output'], digits)}."
    else:
        prediction = row.get("predicted", row["output"])
        headline = f"{capitalised(which)} is predicted at {unit.amount(prediction, digits)}."
    if analysis.inputs.table.offset is not None:
        headline = f"Without its offset, {headline[0].lower()}{headline[1:]}"
    return Finding("contribution", "rows", headline, _largest_step(analysis, position, unit, digits))


def locality_finding(analysis: Analysis) -> Iterator[Finding]:
    locality = analysis.locality
    if locality is None or analysis.measurements.methods[locality.method].scores.quantity != "interaction":
        return
    edges = locality.edges.merge(analysis.pairs[["source", "target", "interacting"]])
    concentrated = edges[is_true(edges["interacting"]) & (edges["matters_for"] == "a few rows")]
    if len(concentrated):
        first = concentrated.iloc[0]
        headline = f"{first.source} and {first.target} interact mostly in a few rows."
        detail = f"{percent(first.reach)} of the explained rows hold 80% of their interaction."
        yield Finding("interaction", "rows", headline, detail, ((first.source, first.target),))


def reason(analysis: Analysis, position: int) -> str:
    """Why a row is shown."""
    row = analysis.picked.table.loc[position]
    of_class = f" of {row['predicted']}" if analysis.model.classifies else ""
    among = _among(analysis)
    if row["reason"] is Reason.CLEAREST:
        among = among.replace(" of ", " among ")
    said = _REASONS[row["reason"]].format(among=among, of_class=of_class)
    if analysis.concepts is None:
        return said
    return ", ".join(filter(None, [said, concepts.misread_reason(analysis.concepts.readings, position)]))


def cell(analysis: Analysis, position: int, name: str, digits: int = 6) -> str:
    """One of a row's own values."""
    if analysis.concepts is not None:
        return concepts.reading_text(analysis.concepts.readings, name, position)
    return cell_text(analysis.inputs.frame[name].iloc[position], digits)


def facts(analysis: Analysis, position: int, unit: Unit) -> list[tuple[str, str]]:
    """A row's prediction, its target and its explained output, each under a heading."""
    row = analysis.picked.table.loc[position]
    heading = unit.subject if unit.subject == f"predicted {unit.target}" else row["name"]
    output = (capitalised(heading), number(row["output"], 4))
    actual = list(_with_offset(analysis, position))
    if analysis.inputs.y is not None:
        events = analysis.inputs.events
        remark = "" if events is None or events[position] else " (censored)"
        actual.append(("Actual", cell_text(analysis.inputs.y.iloc[position]) + remark))
    if "predicted" not in row:  # the output is the prediction
        return [output, *actual]

    predicted = str(row["predicted"]) if analysis.model.classifies else number(row["predicted"], 4)
    if "chance" in row:
        predicted += f" ({as_chance(row['chance'])})"
    return [("Predicted", predicted), *actual, output]


def _with_offset(analysis: Analysis, position: int) -> Iterator[tuple[str, str]]:
    """The prediction that was scored, which alone compares with the row's target."""
    outcomes = analysis.standing.outcomes
    if outcomes is None or not analysis.standing.has_offset:
        return
    value, classes = outcomes.predictions.values[position], outcomes.predictions.classes
    said = f"{classes[value.argmax()]} ({as_chance(value.max())})" if classes else number(value, 4)
    yield "With its offset", said


def notes(analysis: Analysis, unit: Unit) -> list[str]:
    errors = analysis.picked.errors
    said = [f"{name} could not explain all of these rows: {error}" for name, error in errors.items()]
    if analysis.contributions is None:
        return [*said, NO_CONTRIBUTIONS]
    average = "The average is that of the background rows"
    if unit.chance:
        average += f", on log-odds; its {unit.chance_word} is therefore not the class’s share of the rows"
    return [*said, f"{average}. In Python, report.row(label) gives the steps of any row."]


def _among(analysis: Analysis) -> str:
    """Where only some of the rows were looked at, their extremes are not called the table's."""
    searched = analysis.picked.searched
    return "" if searched == len(analysis.inputs.table) else f" of {searched:,} rows"


def _digits_to_show(output: float, spread: float) -> int:
    """Three, and one more for each power of ten by which the output exceeds its spread, as a year does."""
    if not spread or abs(output) <= spread:
        return 3
    return 3 + int(np.log10(abs(output) / spread))


def _largest_step(analysis: Analysis, position: int, unit: Unit, digits: int) -> str:
    if position not in analysis.picked.steps.index:
        return ""
    steps = analysis.picked.steps.loc[position]
    base, contributions = steps.iloc[0], steps.iloc[1:]
    if not (contributions.abs() > analysis.scale.rounding).any():
        return ""
    name = contributions.abs().idxmax()
    way = "up" if contributions[name] > 0 else "down"
    value = cell(analysis, position, name, 4)
    start = f"From an average of {unit.amount(base, digits)}, the" if unit.plain else "The"
    if unit.one_class:
        way += f" for {unit.one_class}"
    return f"{start} largest step {way} is that {name} is {value}."
