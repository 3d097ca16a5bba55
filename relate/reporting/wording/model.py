"""Can the model be trusted? Its score beside the baselines', and the warnings that come before all else."""

from collections.abc import Iterator

import pandas as pd

from relate.explaining.predictor import Predictor
from relate.inference.baselines import MOST_FITTING_ROWS
from relate.inference.interactions.results import MOST_CLASSES
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.orderings import Ordering
from relate.reporting.analysis.pipeline import Analysis, Unchecked
from relate.reporting.analysis.standing import CLEAR_LEAD, FEWEST_ROWS, FOLDS, SLIGHT_RISE, Standing, Unscored
from relate.reporting.wording import leaks
from relate.reporting.wording.formats import fixed, percent
from relate.reporting.wording.sentences import Finding, capitalised
from relate.reporting.wording.units import Unit
from relate.runtime.interrupts import unfinished

_UNSCORED = {
    Unscored.NO_TARGET: "The model was not scored, because no target was given.",
    Unscored.TOO_FEW_ROWS: f"The model was not scored, because that takes at least {FEWEST_ROWS} rows.",
    Unscored.UNSUPERVISED: "The model was not scored, because it was fitted without a target.",
    Unscored.NO_ESTIMATE: (
        "The model was not scored: it is not a classifier, and its output is not an estimate of y."
    ),
    Unscored.NO_QUERIES: (
        "The model was not scored: it is a ranker, and NDCG takes groups= with each row's query, and "
        "relevances of 0 or more that differ within some queries."
    ),
    Unscored.NO_EVENTS: (
        "The model was not scored: the concordance index takes y as a structured array of (event, time), "
        "with an event before some other row's time."
    ),
}
_UNCHECKED = {
    Unchecked.NO_GRAPH: "This model does not predict through a graph, so there is nothing to check.",
    Unchecked.NOT_SCORED: "Not checked, because the model was not scored.",
    Unchecked.NO_EDGES: "The model’s graph has no edges between columns, so there is nothing to delete.",
}


def cautions(analysis: Analysis, unit: Unit) -> Iterator[Finding]:
    """What the reader must know before believing anything else."""
    standing, count = analysis.standing, len(analysis.inputs.table)
    for notice in unfinished(getattr(analysis.model.final, "notices_", [])):
        yield _about_model("The fit is unfinished.", capitalised(notice.partition(": ")[2]))
    if analysis.scale.is_constant:
        yield _about_model(
            "The model gives the same output for every row, to within rounding.",
            "There is nothing in it to explain.",
        )
    if not standing.scores:
        return
    yield from leaks.findings(standing, unit)
    if standing.copied:
        yield _copied_rows(standing, count, unit)

    # A lead that could not be measured is NaN, and so is not clear either.
    beats_linear = "linear" not in standing.leads or standing.leads["linear"] >= CLEAR_LEAD
    if standing.lacks_lead:
        consequence = (
            "What follows describes the model, and may be noise that it has fitted. How the columns are "
            "related does not rest on its predictions."
        )
        guess = "the offset alone" if standing.has_offset else "guessing"
        yield _no_clear_lead(guess, standing.leads["constant"], count, consequence)
    elif standing.is_linear:
        if standing.leads["linear"] <= -CLEAR_LEAD:
            detail = "The baseline is a regression on the same columns, with a penalty chosen from the data."
            yield _about_model("The model is linear, but worse than the linear baseline.", detail)
    elif not beats_linear:
        linear = _linear_form(standing)
        consequence = f"A {linear} has no interactions, so trust only those that the data back."
        if standing.leads["linear"] <= -CLEAR_LEAD and standing.keeps_most_gain("linear"):
            headline = f"A {linear} does better, by under {SLIGHT_RISE:.0%} of its gain over guessing."
            yield _about_model(headline, consequence)
        else:
            yield _no_clear_lead(f"a {linear}", standing.leads["linear"], count, consequence)


def score_finding(analysis: Analysis, unit: Unit) -> Iterator[Finding]:
    if not analysis.standing.scores:
        return
    which = "held-out rows" if analysis.inputs.held_out else "rows that it may have seen"
    rows = f"{len(analysis.inputs.table):,} {which}"
    if analysis.standing.ordering is not None:
        yield _about_ordering(analysis.standing.ordering, analysis.model, rows)
        return
    own, linear, guess = (analysis.standing.scores[key] for key in ("model", "linear", "constant"))

    usual = "the average" if "mae" in own else "the commonest class"
    guessing = f"always guessing {usual}" if analysis.inputs.table.offset is None else "the offset alone"

    if "mae" in own:
        finding = _typical_error(analysis.standing, unit, rows, guessing)
    elif "accuracy" in own:
        finding = _about_model(
            f"The model is right for {percent(own['accuracy'])} of {rows}.",
            f"A linear model is right for {percent(linear['accuracy'])}, and {guessing} for "
            f"{percent(guess['accuracy'])}.",
        )
    else:
        finding = _about_model(
            f"Given one row of each class, the model ranks them rightly {percent(own['auc'])} of the time, "
            f"on {rows}.",
            f"A linear model does so {percent(linear['auc'])} of the time, and guessing 50%.",
        )
    if not analysis.inputs.held_out:
        finding = finding._replace(detail=f"{finding.detail} {_unlike_scores(analysis.standing)}")
    yield finding


def _about_ordering(ordering: Ordering, model: Predictor, rows: str) -> Finding:
    score, by_chance = fixed(ordering.score, 2), fixed(ordering.by_chance, 2)
    if ordering.metric == "ndcg":
        return _about_model(
            f"The model’s NDCG is {score}, on {rows}.",
            f"That is the mean of the {ordering.groups:,} queries whose rows differ in relevance. A perfect "
            f"order has 1, and a random one {by_chance}.",
        )
    higher = "longer" if model._source.orders_by == "survival time" else "shorter"
    return _about_model(
        f"The model’s concordance index is {score}, on {rows}.",
        f"That is how often it tells which of two rows has its event first; guessing has {by_chance}. "
        f"A higher output is taken to mean a {higher} time.",
    )


def _unlike_scores(standing: Standing) -> str:
    theirs = "are cross-validated" if standing.cross_validated else "were fitted on the training rows alone"
    return f"Those {theirs}, so the comparison flatters a model that was fitted on these rows."


def scored_name(key: str, standing: Standing) -> str:
    """What the table of scores calls the model, or one of the baselines."""
    names = {"model": "This model", "linear": "Linear regression", "constant": "Guessing the mean"}
    names |= {"additive": "Additive model", "additive with pairs": "Additive model with pairs"}
    if standing.classes:
        names |= {"linear": "Logistic regression", "constant": "Guessing the class shares"}
    if standing.on_log_scale:
        names["linear"] = _linear_form(standing)
    if standing.has_offset:
        names["constant"] = "The offset alone"
    if standing.ordering is not None:
        names["constant"] = "A random order"
    return names[key]


def additive_form(standing: Standing) -> str:
    return f"a {'product' if standing.on_log_scale else 'sum'} of one curve for each column"


def score_notes(standing: Standing, inputs: Inputs) -> list[str]:
    """On which rows the model was scored and the baselines were fitted, or why there is no score."""
    if standing.unscored is not None:
        return [_UNSCORED[standing.unscored]]
    notes = [_scored_rows_note(inputs)]
    if standing.ordering is not None:
        return notes
    if inputs.folds:
        notes.append("The baselines are fitted on the same folds.")
    elif standing.cross_validated:
        notes.append(
            f"With no training rows given, the baselines are cross-validated on these, in {FOLDS} folds."
        )
    else:
        notes.append(f"The baselines are fitted on the {standing.fitting_rows:,} training rows.")
    if inputs.table.offset is not None:
        notes.append("Each of them is given the offset, and so is the guess.")
    if standing.fitting_rows > MOST_FITTING_ROWS:
        notes.append(f"Each of their fits uses {MOST_FITTING_ROWS:,} of them, drawn at random.")
    if "additive" in standing.scores:
        notes.append(
            f"The additive model is {additive_form(standing)}. Its pairs are those that its own "
            "fitting rows confirm."
        )
    else:
        notes.append(f"No additive model is fitted for more than {MOST_CLASSES} classes.")
    if inputs.dependence.repeats is not None:
        notes.append(
            "In comparing the model with the baselines, a group, or a row with its repeats, counts once."
        )
    if inputs.dependence.order is not None:
        notes.append(
            "These rows are a series, so a lead over a baseline counts only if the model also follows the "
            "changes from one row to the next."
        )
    return notes


def _scored_rows_note(inputs: Inputs) -> str:
    count = len(inputs.table)
    if inputs.folds:
        said = f"Scored on {count:,} rows in {inputs.folds} folds, each by a refit that did not see the fold."
        if inputs.dependence.order is not None and not inputs.untested:
            said += " Refits also saw later rows; to score a forecast, pass TimeSeriesSplit as cv."
        return said
    if inputs.held_out:
        return f"Scored on {count:,} rows that the model was not fitted on."
    return (
        f"Scored on the {count:,} rows that were given. They are not known to be held out: "
        "if the model was fitted on them, its score is too good."
    )


def graph_use_note(model: Predictor, graph_use: pd.DataFrame | Unchecked) -> str:
    if isinstance(graph_use, Unchecked):
        return _UNCHECKED[graph_use]
    note = (
        "The same weights on the same rows, with the graph as learned, with no edges, and with "
        "as many edges placed at random. A drop shows that the model relies on its graph. It does not show "
        "that a model refitted without one would do worse."
    )
    possible_edges = len(model.names) * (len(model.names) - 1)
    if model.graph is not None and model.graph.adjacency().to_numpy().sum() == possible_edges:
        note += " This graph keeps every pair, so shuffling cannot change it."
    return note


def _about_model(headline: str, detail: str) -> Finding:
    return Finding("model", "model", headline, detail)


def _linear_form(standing: Standing) -> str:
    return "Poisson regression" if standing.on_log_scale else "linear model"


def _typical_error(standing: Standing, unit: Unit, rows: str, guessing: str) -> Finding:
    own, linear, guess = (standing.scores[key]["mae"] for key in ("model", "linear", "constant"))
    # Two digits, or three if it takes that to tell the model from the linear one.
    digits = 3 if unit.amount(own, 2) == unit.amount(linear, 2) else 2
    own_error = unit.amount(own, digits)
    names_its_unit = " " in own_error
    subject = f"The model’s {unit.target}" if unit.target and not names_its_unit else "The model"
    return _about_model(
        f"{subject} is off by about {own_error}, on {rows}.",
        f"A {_linear_form(standing)} is off by about {unit.amount(linear, digits)}, "
        f"and {guessing} by {unit.amount(guess, digits)}.",
    )


def _copied_rows(standing: Standing, count: int, unit: Unit) -> Finding:
    doubt = "So its score may only show that it remembers them"
    if other_score := _score_in_short(standing.scores_without_copies, unit):
        doubt += f"; on the other rows it {other_score}"
    return _about_model(
        f"{standing.copied:,} of the {count:,} held-out rows are copies of training rows.",
        f"{doubt}. Split the table so that repeats stay together.",
    )


def _score_in_short(scores: dict[str, float], unit: Unit) -> str | None:
    if "mae" in scores:
        return f"is off by about {unit.amount(scores['mae'])}"
    if "accuracy" in scores:
        return f"is right for {percent(scores['accuracy'])}"
    if pd.notna(scores.get("auc")):
        return f"ranks {percent(scores['auc'])} of the pairs of rows rightly"
    return None


def _no_clear_lead(baseline: str, lead: float, count: int, consequence: str) -> Finding:
    if lead <= -CLEAR_LEAD:
        return _about_model(f"The model is worse than {baseline}.", consequence)
    return _about_model(
        f"The model is not clearly better than {baseline}.",
        f"On {count:,} rows the difference could be luck. {consequence}",
    )
