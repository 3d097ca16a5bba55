"""Rankers and survival models, which only put rows in order, judged by their own measures."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.predictions import encode_target
from relate.stats.orderings import concordance_by_row, ndcg_by_group
from relate.stats.standard_errors import mean_in_errors


class Ordering(NamedTuple):
    metric: str
    score: float
    #: That of a random order, and by how many standard errors the model is ahead of it.
    by_chance: float
    lead: float
    #: For NDCG, the groups that were scored: those whose rows differ in relevance.
    groups: int = 0


def score_survival(model: Predictor, inputs: Inputs) -> Ordering | None:
    """None if no row's event is known to have come before another's."""
    table = inputs.table
    by_row = concordance_on(model, inputs, table.frame)
    if np.isnan(by_row).any():
        return None
    lead = mean_in_errors(by_row - 0.5, table.dependence.error_units(), table.weights)
    return Ordering("concordance", float(np.average(by_row, weights=table.weights)), 0.5, lead)


def concordance_on(model: Predictor, inputs: Inputs, frame: pd.DataFrame) -> np.ndarray:
    """Row by row. ``frame`` has the report's rows, though perhaps with other cells."""
    table = inputs.table
    assert inputs.events is not None and table.target is not None
    outputs = model.explained(frame)
    risks = -outputs if model._source.orders_by == "survival time" else outputs
    weights = np.ones(len(table)) if table.weights is None else table.weights
    return concordance_by_row(inputs.events, encode_target(table.target, []), risks, weights)


def score_ranking(model: Predictor, inputs: Inputs) -> Ordering | None:
    """None without groups whose rows differ in relevance. A group has its rows' mean weight."""
    table = inputs.table
    assert table.target is not None
    relevance = encode_target(table.target, [])
    if not inputs.grouped or relevance.min() < 0:
        return None
    members = pd.Series(relevance).groupby(table.dependence.repeats).indices.values()
    groups = [rows for rows in members if np.ptp(relevance[rows])]
    if len(groups) < 2:
        return None
    own = ndcg_by_group(relevance, model.explained(table.frame), groups)
    by_chance = ndcg_by_group(relevance, np.zeros(len(table)), groups)
    weights = None if table.weights is None else np.array([table.weights[rows].mean() for rows in groups])
    means = np.average([own, by_chance], axis=1, weights=weights).tolist()
    return Ordering("ndcg", means[0], means[1], mean_in_errors(own - by_chance, None, weights), len(groups))
