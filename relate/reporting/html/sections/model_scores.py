"""How well the model predicts, and whether it uses its graph."""

from typing import Any

import numpy as np
import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.class_scores import score_classes
from relate.reporting.analysis.pipeline import Unchecked
from relate.reporting.analysis.standing import Standing
from relate.reporting.wording import model as words


def scores(
    model: Predictor, inputs: Inputs, standing: Standing, graph_use: pd.DataFrame | Unchecked
) -> dict[str, Any]:
    return {
        "held_out": inputs.held_out,
        "target": _target(model, inputs, standing),
        "scores": _table(standing, ["model", "linear", "constant"]),
        "additive_scores": _table(standing, ["additive", "additive with pairs"]),
        "class_scores": score_classes(model, inputs, standing),
        "notes": words.score_notes(standing, inputs),
        "has_graph": model.graph is not None,
        "graph_use": _graph_use(standing, graph_use),
        "graph_note": words.graph_use_note(model, graph_use),
    }


def _target(model: Predictor, inputs: Inputs, standing: Standing) -> list[dict[str, Any]]:
    """The target's mean, under the class None; or the share of the explained class, or of each."""
    if standing.outcomes is None:
        return []
    truth, classes, weights = standing.outcomes.truth, standing.classes, inputs.table.weights
    if not classes:
        return [{"class": None, "mean": np.average(truth, weights=weights)}]
    shares = np.bincount(truth, weights, len(classes))
    explained = model._position if model.classifies else len(classes) - 1
    return [
        {"class": str(label), "mean": shares[position] / shares.sum()}
        for position, label in enumerate(classes)
        if explained in (None, position)
    ]


def _table(standing: Standing, keys: list[str]) -> list[dict[str, Any]]:
    scored = [key for key in keys if key in standing.scores]
    return [{"name": words.scored_name(key, standing), "scores": standing.scores[key]} for key in scored]


def _graph_use(standing: Standing, graph_use: pd.DataFrame | Unchecked) -> list[dict[str, Any]]:
    """A row for each graph, with its metrics in the order of the table of scores."""
    if isinstance(graph_use, Unchecked):
        return []
    own_scores = next(iter(standing.scores.values()))
    metrics = [metric for metric in own_scores if metric in graph_use]
    return [
        {"name": str(name).capitalize(), "scores": figures[metrics].to_dict()}
        for name, figures in graph_use.iterrows()
    ]
