"""The rows that a report shows one by one, and all that each method says of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.contributions import Contributions, steps
from relate.reporting.analysis.grids import output_name
from relate.reporting.analysis.measuring import Measurement, explain_rows, failure
from relate.results.comparison import Comparison

MOST_DEPARTURES = 6


@dataclass(frozen=True)
class Locality:
    """What `compare` says of the first local method whose values are more than rounding."""

    method: str
    edges: pd.DataFrame
    #: Its ``row`` is a position in the report's rows.
    rows: pd.DataFrame


@dataclass(frozen=True)
class PickedRows:
    """Every table here is indexed by position in the report's rows."""

    #: Why each was picked, its ``output`` and that output's ``name``, and, where those differ
    #: from it, what is ``predicted`` and with what ``chance``.
    table: pd.DataFrame
    #: The base value, and then each column's contribution.
    steps: pd.DataFrame
    #: Each local method's values, with a column for each pair.
    pairs: Mapping[str, pd.DataFrame]
    notes: Sequence[str]


def find_locality(
    comparison: Comparison | None, methods: Mapping[str, Measurement], sample: np.ndarray
) -> Locality | None:
    if comparison is None:
        return None
    edges, rows = comparison.edges, comparison.rows
    for label, (name, method) in zip(comparison.methods.index, methods.items(), strict=True):
        real = edges[(edges["method"] == label) & (edges["score"] > method.floor)]
        if len(real):
            own = rows[rows["method"] == label]
            own = own.assign(method=name, row=sample[own["row"].to_numpy(dtype=int)])
            return Locality(name, real.assign(method=name), own)
    return None


def pick_rows(
    model: Predictor,
    inputs: Inputs,
    outputs: pd.Series,
    sample: np.ndarray,
    methods: Mapping[str, Measurement],
    contributions: Contributions | None,
    locality: Locality | None,
) -> PickedRows:
    """``outputs`` has the explained output of many rows, by position."""
    reasons = dict.fromkeys(inputs.rows, "") if inputs.rows else _extremes(outputs, len(inputs.frame))
    if locality is not None:
        for position in locality.rows["row"].head(MOST_DEPARTURES):
            reasons.setdefault(int(position), "unusual pairs")
        if not inputs.rows:
            reasons.setdefault(int(locality.rows["row"].iloc[-1]), "typical pairs")
    positions, pairs, notes = list(reasons), {}, []
    known = pd.DataFrame() if contributions is None else contributions.known
    for name, method in methods.items():
        local, gives_steps = (
            method.scores.local_pairs(),
            contributions is not None and name == contributions.name,
        )
        if local is None and not gives_steps:
            continue
        tables = []
        if local is not None and method.for_single_rows is method.explainer:
            local.index = pd.Index(sample[local.index])
            tables.append(local[local.index.isin(positions)])
        # The other rows are kept apart from the sample, whose means they would bias.
        if absent := [position for position in positions if not tables or position not in tables[0].index]:
            try:
                scores = explain_rows(model, method.for_single_rows, inputs.frame.iloc[absent])
                if (further := scores.local_pairs()) is not None:
                    tables.append(further.set_axis(np.array(absent)[further.index]))
                if gives_steps:
                    found = steps(scores, model, inputs.frame, absent)
                    known = pd.concat([known[~known.index.isin(absent)], found])
            except Exception as error:
                notes.append(f"{name} could not explain all of these rows: {failure(error)}")
        if tables:
            pairs[name] = pd.concat(tables)
    table = pd.DataFrame({"reason": reasons, **_predictions(model, inputs.frame.iloc[positions])}, positions)
    return PickedRows(table, known[known.index.isin(positions)], pairs, notes)


def _extremes(outputs: pd.Series, count: int) -> dict[int, str]:
    order = outputs.sort_values(kind="stable").index
    among = "" if len(outputs) == count else f" of {len(outputs):,} rows"
    reasons: dict[int, str] = {}
    for place, reason in ((-1, "highest"), (0, "lowest"), (len(order) // 2, "middle")):
        reasons.setdefault(int(order[place]), f"{reason} prediction{among}")
    return reasons


def _predictions(model: Predictor, rows: pd.DataFrame) -> dict[str, Any]:
    chosen = model.chosen(rows)
    names = {position: output_name(model, int(position)) for position in set(chosen)}
    found: dict[str, Any] = {"output": model.explained(rows), "name": [names[k] for k in chosen]}
    labels = model.predict(rows)
    if model.classifies or (model.scale == "margin" and labels.ndim == 1):
        found["predicted"] = labels
        if (
            model.has_probabilities
        ):  # at a threshold of its own, the predicted class need not be the likeliest
            at = pd.Index(model.classes).get_indexer(labels)
            found["chance"] = model.predict_proba(rows)[np.arange(len(rows)), at]
    return found
