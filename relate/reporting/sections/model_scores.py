"""How well the model predicts, and whether it uses its graph."""

from typing import Any

from relate.reporting.analysis import Study


def scores(study: Study) -> dict[str, Any]:
    standing, count = study.standing, len(study.inputs.frame)
    notes = list(standing.notes)
    if standing.scores:
        held_out = f"Scored on {count:,} rows that the model was not fitted on."
        unknown = (
            f"Scored on the {count:,} rows that were given. They are not known to be held out: "
            "if the model was fitted on them, its score is too good."
        )
        notes.insert(0, held_out if study.inputs.held_out else unknown)
    return {
        "held_out": study.inputs.held_out,
        "scores": [{"name": name, "scores": figures} for name, figures in standing.scores.items()],
        "notes": notes,
        **_graph_use(study),
    }


def _graph_use(study: Study) -> dict[str, Any]:
    if isinstance(study.graph_use, str):
        return {"graph_use": [], "graph_note": study.graph_use}
    order = [metric for metric in next(iter(study.standing.scores.values())) if metric in study.graph_use]
    size = len(study.model.names)
    complete = study.model.graph is not None and study.model.graph.adjacency().to_numpy().sum() == size * (
        size - 1
    )
    return {
        "graph_use": [
            {"name": str(name).capitalize(), "scores": figures[order].to_dict()}
            for name, figures in study.graph_use.iterrows()
        ],
        "graph_note": "The same weights on the same rows, with the graph as learned, with no edges, and with "
        "as many edges placed at random. A drop shows that the model relies on its graph. It does not show "
        "that a model refitted without one would do worse."
        + (" This graph keeps every pair, so shuffling cannot change it." if complete else ""),
    }
