"""What drives the prediction? The most important columns, and which way each one moves it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit

from relate.explaining.predictor import Predictor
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


def findings(analysis: Analysis, unit: Unit) -> Iterator[Finding]:
    effects, contributions = analysis.column_effects, analysis.contributions
    if effects is None or contributions is None:
        yield _about_drivers("Importance was not measured.", "No method gave Shapley values.")
    elif not (effects.table["importance"] > 0).any():
        yield _about_drivers("No column moves the prediction.", "")
    else:
        yield _leading_columns(effects, contributions, unit)
        yield from _leading_group(effects)


def direction_summary(effect: ColumnEffect) -> str:
    """Which way a column moves the prediction, in a few words."""
    direction = effect.direction
    if effect.cycle is not None:
        own = direction_summary(replace(effect, cycle=None))
        return f"By the {effect.cycle}: {own[0].lower()}{own[1:]}"
    if direction.shape in _SUMMARIES:
        return _SUMMARIES[direction.shape]
    if direction.shape == "either way":
        return (
            f"Either way, depending on {effect.partner}"
            if effect.partner
            else "Either way, with no clear pattern"
        )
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
        said.append(
            f"The first {most_plots} columns are drawn. In Python, report.plot('curve', column) draws any."
        )
    if (effects.table["direction"] == "by class").any():
        said.append(
            "Each row is explained on its own predicted class or largest output, so no column has one "
            "direction. Choose one at the top of the page; in Python, report.for_class(label)."
        )
    return said


def colour_guide(effects: ColumnEffects, model: Predictor) -> str:
    """What the colours of the curves' dots mean."""
    if effects.row_outputs is not None:
        output = "predicted class" if model.classifies else "largest output"
        return f"A dot’s colour is the row’s {output}, which is what its contribution goes to."
    partners = [effect.partner for effect in effects.columns.values()]
    if not any(partners):
        return ""
    guide = "Dots are coloured by the column’s strongest partner, and the colours part where it matters."
    return guide if all(partners) else f"{guide} A curve is all grey if no partner was found or tested."


def _about_drivers(headline: str, detail: str) -> Finding:
    return Finding("importance", "drivers", headline, detail)


def _leading_columns(effects: ColumnEffects, contributions: Contributions, unit: Unit) -> Finding:
    importance = effects.table.set_index("column")["importance"]
    first, largest = importance.index[0], importance.iloc[0]
    named = list(importance.index[importance >= LEAST_SHARE_OF_FIRST * largest][:MOST_NAMED])
    driven = unit.subject if unit.one_class else "the prediction"
    headline = f"{in_words(named)} {agreeing(len(named), 'drives', 'drive')} {driven} most."

    size = _size_of_effect(first, largest, contributions, unit)
    direction = ""
    if effects.row_outputs is not None:
        direction = "Which way each one moves it depends on the class."
    elif summary := direction_summary(effects.columns[first]):
        direction = f"{summary}." if size else f"{first}: {summary[0].lower()}{summary[1:]}."
    return _about_drivers(headline, joined(size, direction))


def _size_of_effect(name: str, importance: float, contributions: Contributions, unit: Unit) -> str:
    """Log-odds become the mean change in probability when the column's contribution is taken away."""
    if unit.chance:
        log_odds = contributions.known.sum(axis=1)
        without_column = log_odds - contributions.values[name]
        points = 100 * np.abs(expit(log_odds) - expit(without_column)).mean()
        size = f"{number(points, 2)} percentage points to the {unit.chance}"
    elif unit.plain:
        size = f"{unit.amount(importance)} to the prediction"
    else:
        return ""
    return (
        f"In the average row, {name} adds about {size}, or takes as much away; "
        "the gap between two of its values can be far wider."
    )


def _leading_group(effects: ColumnEffects) -> Iterator[Finding]:
    """Where ranking groups and ranking columns give different leaders, both are named, with the reason."""
    if effects.groups.empty:
        return
    group, ranking = effects.groups.iloc[0], list(effects.table["column"])
    if group["rank"] > 1 or ranking[0] in group["columns"]:
        return
    best = group["columns"][0]
    yield _about_drivers(
        f"{in_words(group['columns'])} are redundant and split their credit; together they come first.",
        f"Counted as one their importance is {number(group['importance'])}, against "
        f"{number(effects.table['importance'].iloc[0])} for {ranking[0]}. Column by column, the best of "
        f"them is {best}, at number {ranking.index(best) + 1}.",
    )


def _where(bins: Bins, code: int) -> str:
    """As in "at 3", "near 40" or "for red"."""
    label = bin_labels(bins)[code]
    if not bins.grid.ordered or code == bins.leftover:
        return f"for {label}"
    return label if bins.spans_values else f"at {label}"
