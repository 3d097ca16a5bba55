"""How well a model's concepts are predicted, whether they leak, and what correcting them does."""

from typing import Any

import numpy as np

from relate.concepts.model import ConceptModel
from relate.explaining.predictor import Predictor
from relate.reporting.arguments import Inputs

CURVE_ROWS = 2000
_ORDERS = {"random": "At random", "uncertain": "Most uncertain first", "graph": "Guided by the graph"}


def overview(predictor: Predictor, inputs: Inputs) -> dict[str, Any] | None:
    model = predictor.model
    if not isinstance(model, ConceptModel):
        return None
    table, labels, y = inputs.frame, inputs.concept_labels, inputs.y
    section: dict[str, Any] = {"scores": [], "leakage": [], "curves": [], "notes": []}
    if y is not None:
        section["measure"] = measure = "accuracy" if predictor.classifies else "rmse"
        section["leakage"] = model.leakage(table, y)[measure].to_dict()
    if labels is not None:
        scores = model.concept_scores(table, labels).sort_values("auc", kind="stable")
        section["scores"] = scores.dropna(axis=1, how="all").reset_index()
    if labels is None or y is None:
        section["notes"].append("Concept accuracy needs concept_labels, and intervention curves need y too.")
        return section
    rows = np.random.default_rng(inputs.seed).permutation(len(table))[:CURVE_ROWS]
    if len(rows) < len(table):
        section["notes"].append(f"The curves rest on {len(rows):,} rows, drawn at random.")
    lines = [(name, order, False) for order, name in _ORDERS.items()]
    if model._fitted.spreading is not None:
        lines.append(("Guided by the graph, and spread along it", "graph", True))
    for name, order, spread in lines:
        curve = model.intervention_curves(
            table.iloc[rows],
            labels[rows],
            y.iloc[rows],
            orders=order,
            spread=spread,
            random_state=inputs.seed,
        )
        section["curves"].append(
            {"name": name, "corrected": curve["corrected"].tolist(), "scores": curve[measure].tolist()}
        )
    section["unit"] = "groups of concepts" if model.concept_groups else "concepts"
    return section
