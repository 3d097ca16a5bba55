"""A concept model's picked rows: each one's input, its concepts and labels, and what to check first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from relate.concepts.corrections.corrector import Spread
from relate.concepts.corrections.suggestions import named_values
from relate.concepts.model import ConceptModel
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.html.previews import previews
from relate.reporting.wording.values import cell_text

SUGGESTIONS = 3
#: A continuous concept is marked where it is this many of its labels' standard deviations out.
WRONG_BEYOND = 0.5


def describe_rows(
    model: ConceptModel, inputs: Inputs, positions: Sequence[int], spread: Spread
) -> list[dict[str, Any]]:
    table, encoding = inputs.frame.iloc[list(positions)], model._encoding()
    reader, concepts, beliefs = encoding.reader, encoding.concepts, model._reading(table).beliefs
    values = reader.to_labels(beliefs)
    labels = torch.full_like(values, torch.nan)
    if inputs.concept_labels is not None:
        labels = reader.to_labels(reader.truth(torch.from_numpy(inputs.concept_labels[list(positions)])))
    wrong = (values - labels).abs() > WRONG_BEYOND * reader.scale
    suggested, key = model.suggest(table, count=SUGGESTIONS, spread=spread), (model.batch_keys or [None])[0]

    def words(name: str, value: Any) -> str | None:
        if value is None:
            return None
        return ("absent", "present")[value] if concepts.kinds[name] == "binary" else cell_text(value, 3)

    def outcome(value: Any) -> str | None:
        return None if pd.isna(value) else cell_text(value, 4)

    rows = []
    for k, position in enumerate(positions):
        own, true = (
            named_values(concepts, torch.arange(len(concepts)), cells[k]) for cells in (values, labels)
        )
        listed = {
            name: {
                "concept": name,
                "value": words(name, own[j]),
                "probability": float(beliefs[k, j].max()) if reader.discrete[j] else np.nan,
                "label": words(name, true[j]),
                "wrong": bool(wrong[k, j]),
            }
            for j, name in enumerate(concepts.names)
        }
        checks = [
            listed[check.concept]
            | {
                "gain": check.priority,
                "alternative": words(check.concept, check.alternative),
                "then": outcome(check.prediction_then),
                "changes": check.prediction_then != check.prediction and not pd.isna(check.prediction_then),
            }
            for check in suggested[suggested["row"] == position].itertuples()
        ]
        doubtful_first = sorted(
            listed.values(),
            key=lambda c: (not c["wrong"], 1 if pd.isna(c["probability"]) else c["probability"]),
        )
        rows.append(
            {"inputs": previews(inputs.given, position, key), "concepts": doubtful_first, "checks": checks}
        )
    return rows
