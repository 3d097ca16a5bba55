"""The rows that a report shows one by one, and all that each method says of them."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.contributions import Contributions, steps
from relate.reporting.analysis.explained_rows import DrawnRows
from relate.reporting.analysis.grids import output_name
from relate.reporting.analysis.measuring import Measurement, explain_rows, failure
from relate.reporting.analysis.predictions import Outcomes
from relate.results.comparison import Comparison

#: The rows that are shown for having unusual pairs. Each lengthens the menu, and may need explaining anew.
MOST_DEPARTURES = 6
#: Likewise, for being the model's worst mistakes.
MOST_MISTAKES = 3
#: Up to so many classes each have their clearest case, and their own view of the page. More take longer.
MOST_CLASSES = 12


class Reason(enum.Enum):
    """Why a row is shown."""

    ASKED_FOR = enum.auto()
    HIGHEST = enum.auto()
    LOWEST = enum.auto()
    MIDDLE = enum.auto()
    #: Among the rows that are predicted to be of its class.
    CLEAREST = enum.auto()
    LEAST_CLEAR = enum.auto()
    MISTAKE = enum.auto()
    MISREAD_CONCEPTS = enum.auto()
    UNUSUAL_PAIRS = enum.auto()
    TYPICAL_PAIRS = enum.auto()


@dataclass(frozen=True)
class Locality:
    """What `compare` says of the first local method whose values are more than rounding."""

    method: str
    edges: pd.DataFrame
    #: The most unusual first. Its ``row`` is a position in the report's rows.
    rows: pd.DataFrame


@dataclass(frozen=True)
class PickedRows:
    """Every table here is indexed by position in the report's rows."""

    #: Each row's `Reason`, its ``output`` and that output's ``name``, and, where those differ
    #: from it, what is ``predicted`` and with what ``chance``.
    table: pd.DataFrame
    #: The base value, and then each column's contribution.
    steps: pd.DataFrame
    #: Each local method's values, with a column for each pair.
    pairs: Mapping[str, pd.DataFrame]
    #: The error of each method that could not explain them all.
    errors: Mapping[str, str]
    #: How many rows the highest, lowest and middle were found among.
    searched: int

    @property
    def first(self) -> int:
        """The row that a page opens on: the first that was asked for, or else the highest."""
        was_asked_for = self.table["reason"].iloc[0] is Reason.ASKED_FOR
        return int(self.table.index[0] if was_asked_for else self.table["output"].idxmax())


def find_locality(
    comparison: Comparison | None, methods: Mapping[str, Measurement], sample: np.ndarray
) -> Locality | None:
    if comparison is None:
        return None
    for label, (name, method) in zip(comparison.methods.index, methods.items(), strict=True):
        edges = comparison.edges[comparison.edges["method"] == label]
        edges = edges[edges["score"] > method.floor]
        if edges.empty:
            continue
        rows = comparison.rows[comparison.rows["method"] == label]
        positions = sample[rows["row"].to_numpy(dtype=int)]
        return Locality(name, edges.assign(method=name), rows.assign(method=name, row=positions))
    return None


def pick_rows(
    model: Predictor,
    inputs: Inputs,
    drawn: DrawnRows,
    methods: Mapping[str, Measurement],
    contributions: Contributions | None,
    reasons: Mapping[int, Reason],
) -> PickedRows:
    """Take what the methods know of these rows already, and explain the rest."""
    positions = list(reasons)
    row_steps = pd.DataFrame() if contributions is None else contributions.known
    pairs, errors = {}, {}

    for name, method in methods.items():
        gives_steps = contributions is not None and name == contributions.name
        local = method.scores.local_pairs()
        if local is None and not gives_steps:
            continue

        tables, unexplained = [], positions
        if local is not None and method.for_single_rows is method.explainer:
            local = local.set_axis(drawn.explained[local.index])
            tables.append(_once_each(local, positions))
            unexplained = [position for position in positions if position not in local.index]

        # These rows are kept apart from the sample, whose means they would bias.
        if unexplained:
            try:
                scores = explain_rows(model, method.for_single_rows, inputs.frame.iloc[unexplained])
                if (new_pairs := scores.local_pairs()) is not None:
                    tables.append(new_pairs.set_axis(np.array(unexplained)[new_pairs.index]))
                if gives_steps:
                    new_steps = steps(scores, model, inputs.frame, unexplained)
                    row_steps = pd.concat([row_steps[~row_steps.index.isin(unexplained)], new_steps])
            except Exception as error:  # the other methods may still succeed
                errors[name] = failure(error)
        if tables:
            pairs[name] = pd.concat(tables)

    predictions = _predictions(model, inputs.frame.iloc[positions])
    table = pd.DataFrame({"reason": list(reasons.values()), **predictions}, index=positions)
    return PickedRows(table, _once_each(row_steps, positions), pairs, errors, drawn.outputs.index.nunique())


def _once_each(table: pd.DataFrame, positions: list[int]) -> pd.DataFrame:
    """Rows that are drawn by weight can come several times."""
    return table[table.index.isin(positions) & ~table.index.duplicated()]


def choose_rows(
    model: Predictor,
    inputs: Inputs,
    outputs: pd.Series,
    outcomes: Outcomes | None,
    misread: list[int],
    locality: Locality | None,
) -> dict[int, Reason]:
    """The user's rows or else the extremes; then the mistaken, the misread and the unusual.

    Each keeps its first reason.
    """
    asked = inputs.rows
    reasons = dict.fromkeys(asked, Reason.ASKED_FOR) if asked else _extremes(model, inputs, outputs)
    for position in _worst_mistakes(outcomes):
        reasons.setdefault(position, Reason.MISTAKE)
    for position in misread:
        reasons.setdefault(position, Reason.MISREAD_CONCEPTS)
    if locality is not None:
        for position in locality.rows["row"].head(MOST_DEPARTURES):
            reasons.setdefault(int(position), Reason.UNUSUAL_PAIRS)
        if not asked:
            reasons.setdefault(int(locality.rows["row"].iloc[-1]), Reason.TYPICAL_PAIRS)
    return reasons


def _extremes(model: Predictor, inputs: Inputs, outputs: pd.Series) -> dict[int, Reason]:
    ascending = outputs.sort_values(kind="stable").index
    if model._position is None:  # each row's own largest output is explained
        chosen = pd.Series(model.chosen(inputs.frame.iloc[ascending]), index=ascending)
        clearest = chosen[::-1].drop_duplicates().index[:MOST_CLASSES]
        found = [*((position, Reason.CLEAREST) for position in clearest), (ascending[0], Reason.LEAST_CLEAR)]
    else:
        middle = ascending[len(ascending) // 2]
        found = [(ascending[-1], Reason.HIGHEST), (ascending[0], Reason.LOWEST), (middle, Reason.MIDDLE)]

    reasons: dict[int, Reason] = {}
    for position, reason in found:
        reasons.setdefault(int(position), reason)
    return reasons


def _worst_mistakes(outcomes: Outcomes | None) -> list[int]:
    """The largest errors of a number; or the rows whose true class is furthest behind the likeliest."""
    if outcomes is None or outcomes.are_exact:
        return []
    values, truth = outcomes.predictions.values, outcomes.truth
    if "accuracy" in outcomes.predictions.metrics:
        errors = values.max(axis=1) - values[np.arange(len(truth)), truth]
    elif outcomes.predictions.classes:  # a mere order of the rows has no single mistakes
        return []
    else:
        errors = np.abs(values - truth)
    worst = np.argsort(-errors, kind="stable")[:MOST_MISTAKES]
    return worst[errors[worst] > 0].tolist()


def _predictions(model: Predictor, rows: pd.DataFrame) -> dict[str, Any]:
    chosen = model.chosen(rows)
    names = {position: output_name(model, int(position)) for position in set(chosen)}
    columns: dict[str, Any] = {"output": model.explained(rows), "name": [names[k] for k in chosen]}

    predicted = model.predict(rows)
    if model.classifies or (model.scale == "margin" and predicted.ndim == 1):
        columns["predicted"] = predicted
    if model.has_probabilities:
        # At a threshold of its own, the predicted class need not be the likeliest.
        predicted_class = pd.Index(model.classes).get_indexer(predicted)
        columns["chance"] = model.predict_proba(rows)[np.arange(len(rows)), predicted_class]
    return columns
