"""What drives the prediction? The most important columns, and which way each one moves it."""

import numpy as np
from scipy.special import expit

from relate.reporting.analysis.bins import Bins
from relate.reporting.analysis.column_effects import ColumnEffect, ColumnEffects
from relate.reporting.analysis.contributions import Contributions
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.wording.formats import in_words, number
from relate.reporting.wording.sentences import Finding, agreeing, joined
from relate.reporting.wording.units import Unit
from relate.reporting.wording.values import bin_labels

#: The headline names up to so many columns, of at least this share of the first one's importance.
#: More, or lesser ones, would blur which of them matters.
MOST_NAMED = 3
LEAST_SHARE_OF_FIRST = 1 / 4

_SUMMARIES = {
    "unused": "Not used by the model",
    "by class": "Depends on the class",
    "no axis": "",
    "raises": "Raises it in nearly all of these rows",
    "lowers": "Lowers it in nearly all of these rows",
}


def finding(analysis: Analysis, unit: Unit) -> Finding:
    effects, contributions = analysis.column_effects, analysis.contributions
    if effects is None or contributions is None:
        return _about_drivers("Importance was not measured.", "No method gave Shapley values.")
    importance = effects.table.set_index("column")["importance"]
    importance = importance[importance > 0]
    if importance.empty:
        return _about_drivers("No column moves the prediction.", "")

    first, largest = importance.index[0], importance.iloc[0]
    named = list(importance.index[importance >= LEAST_SHARE_OF_FIRST * largest][:MOST_NAMED])
    headline = f"{in_words(named)} {agreeing(len(named), 'drives', 'drive')} the prediction most."

    detail = _size_of_effect(first, largest, contributions, unit)
    summary = direction_summary(effects.columns[first])
    if detail and summary:
        detail += f" {summary}."
    return _about_drivers(headline, joined(detail, _leading_group(effects, first)))


def direction_summary(effect: ColumnEffect) -> str:
    """Which way a column moves the prediction, in a few words."""
    direction = effect.direction
    if direction.shape in _SUMMARIES:
        return _SUMMARIES[direction.shape]
    if direction.shape == "either way":
        return f"Either way, depending on {effect.partner or 'other columns'}"
    if direction.shape in ("up", "down"):
        subject = "Later dates" if effect.kind == "date" else "Higher values"
        verb = "raise" if direction.shape == "up" else "lower"
        return f"{subject} mostly {verb} it" if direction.mostly else f"{subject} {verb} it"
    assert effect.bins is not None and direction.extremes is not None
    highest, lowest = direction.extremes
    return f"Highest {_where(effect.bins, highest)}, lowest {_where(effect.bins, lowest)}"


def notes(effects: ColumnEffects, contributions: Contributions, most_dots: int, most_plots: int) -> list[str]:
    source = f"Contributions are Shapley values, from {contributions.name}."
    if len(contributions.values) > most_dots:
        source += f" The dots are {most_dots} of the {len(contributions.values):,} rows."
    shares_background = contributions.method.for_single_rows is contributions.method.explainer
    if not shares_background and not contributions.scores.exact:
        source += " Each row met background rows of its own, so some of the dots’ scatter is noise."

    said = [source]
    if len(effects.table) > most_plots:
        said.append(f"Only the first {most_plots} columns are drawn.")
    if (effects.table["direction"] == "by class").any():
        said.append(
            "Each row is explained on its own predicted class or largest output, so no column has one "
            "direction, and the colours show the class. A report with output= follows one for all rows."
        )
    return said


def _about_drivers(headline: str, detail: str) -> Finding:
    return Finding("importance", "drivers", headline, detail)


def _size_of_effect(name: str, importance: float, contributions: Contributions, unit: Unit) -> str:
    """Log-odds become the mean change in probability when the column's contribution is taken away."""
    if unit.chance:
        log_odds = contributions.known.sum(axis=1)
        without_column = log_odds - contributions.values[name]
        points = 100 * np.abs(expit(log_odds) - expit(without_column)).mean()
        return f"{name} moves the {unit.chance} by about {number(points, 2)} percentage points."
    if unit.plain:
        return f"On average {name} moves it by about {unit.amount(importance)}."
    return ""


def _leading_group(effects: ColumnEffects, first_column: str) -> str:
    if effects.groups.empty:
        return ""
    group = effects.groups.iloc[0]
    if group["rank"] > 1 or first_column in group["columns"]:
        return ""
    return f"Counted as one, the redundant {in_words(group['columns'])} come first."


def _where(bins: Bins, code: int) -> str:
    """As in "at 3", "near 40" or "for red"."""
    label = bin_labels(bins)[code]
    if not bins.grid.ordered or code == bins.leftover:
        return f"for {label}"
    return label if bins.spans_values else f"at {label}"
