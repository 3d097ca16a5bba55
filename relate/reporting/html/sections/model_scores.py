"""How well the model predicts, and whether it uses its graph."""

from typing import Any

import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.standing import Standing


def scores(
    model: Predictor, inputs: Inputs, standing: Standing, graph_use: pd.DataFrame | str
) -> dict[str, Any]:
    count, notes = len(inputs.frame), list(standing.notes)
    if standing.scores:
        held_out = f"Scored on {count:,} rows that the model was not fitted on."
        unknown = (
            f"Scored on the {count:,} rows that were given. They are not known to be held out: "
            "if the model was fitted on them, its score is too good."
        )
        notes.insert(0, held_out if inputs.held_out else unknown)
    return {
        "held_out": inputs.held_out,
        "scores": [{"name": name, "scores": figures} for name, figures in standing.scores.items()],
        "notes": notes,
        "has_graph": model.graph is not None,
        **_graph_use(model, standing, graph_use),
    }


def _graph_use(model: Predictor, standing: Standing, graph_use: pd.DataFrame | str) -> dict[str, Any]:
    if isinstance(graph_use, str):
        return {"graph_use": [], "graph_note": graph_use}
    order = [metric for metric in next(iter(standing.scores.values())) if metric in graph_use]
    size = len(model.names)
    complete = model.graph is not None and model.graph.adjacency().to_numpy().sum() == size * (size - 1)
    return {
        "graph_use": [
            {"name": str(name).capitalize(), "scores": figures[order].to_dict()}
            for name, figures in graph_use.iterrows()
        ],
        "graph_note": "The same weights on the same rows, with the graph as learned, with no edges, and with "
        "as many edges placed at random. A drop shows that the model relies on its graph. It does not show "
        "that a model refitted without one would do worse."
        + (" This graph keeps every pair, so shuffling cannot change it." if complete else ""),
    }
