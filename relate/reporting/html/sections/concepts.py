"""How well a model's concepts are predicted, whether they leak, and what correcting them does."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from relate.concepts.corrections.corrector import Spread
from relate.concepts.heads.linear_start import LinearStart
from relate.concepts.model import ConceptModel
from relate.errors import RelateWarning
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.html.sections.concept_rows import describe_rows
from relate.reporting.wording.formats import in_words

FEWEST_CURVE_ROWS, MOST_CURVE_ROWS = 300, 2000
#: The gain is worked out anew after each correction, so its curve stops here.
MOST_GAIN_STEPS = 10


def overview(predictor: Predictor, inputs: Inputs, picked: Sequence[int]) -> dict[str, Any] | None:
    model = predictor.model
    if not isinstance(model, ConceptModel):
        return None
    table, labels, y = inputs.frame, inputs.concept_labels, inputs.y
    spread: Spread = False if model._fitted.spreading is None else "target"
    section: dict[str, Any] = {"scores": [], "leakage": [], "curves": [], "notes": []}
    section["rows"] = describe_rows(model, inputs, picked, spread)
    if isinstance(task := model._concept_head().network_.task, LinearStart) and not task.adds:
        section["notes"].append(
            "The head is linear, since a network on the graph had nothing to add. "
            "The graph still carries corrections."
        )
    if y is not None:
        section["measure"] = measure = "accuracy" if predictor.classifies else "rmse"
        with warnings.catch_warnings(action="ignore", category=RelateWarning):
            section["leakage"] = model.leakage(table, y, labels)[measure].dropna().to_dict()
        if continuous := model._encoding().concepts.continuous:
            section["notes"].append(
                f"Continuous concepts ({in_words(continuous)}) cannot be rounded, so only the score with "
                "the true concepts can show a leak through them."
            )
    if labels is not None:
        scores = model.concept_scores(table, labels).sort_values("auc", kind="stable")
        section["scores"] = scores.dropna(axis=1, how="all").reset_index()
    if labels is None or y is None:
        section["notes"].append("Concept accuracy needs concept_labels, and intervention curves need y too.")
        return section
    concepts = model._encoding().concepts
    steps = min(len(concepts.groups), MOST_GAIN_STEPS)
    affordable = int(predictor.budget() / (steps * 2 * len(concepts.columns)))
    rows = np.random.default_rng(inputs.seed).permutation(len(table))
    rows = rows[: np.clip(affordable, FEWEST_CURVE_ROWS, MOST_CURVE_ROWS)]
    if len(rows) < len(table):
        section["notes"].append(f"The curves rest on {len(rows):,} rows, drawn at random.")
    counts = np.union1d(np.linspace(0, len(concepts.groups), 9).round(), np.linspace(0, steps, 6).round())
    lines: list[tuple[str, str, Spread]] = [
        ("At random", "random", False),
        ("Most uncertain first", "uncertain", False),
    ]
    if spread:
        lines.append(("Most uncertain first, and spread", "uncertain", spread))
    lines.append(("Largest gain first" + ", and spread" * bool(spread), "gain", spread))
    for name, order, spreads in lines:
        curve = model.intervention_curves(
            table.iloc[rows],
            labels[rows],
            y.iloc[rows],
            orders=order,
            counts=[int(count) for count in counts if order != "gain" or count <= steps],
            spread=spreads,
            random_state=inputs.seed,
        )
        section["curves"].append(
            {"name": name, "corrected": curve["corrected"].tolist(), "scores": curve[measure].tolist()}
        )
    section["unit"] = "groups of concepts" if model.concept_groups else "concepts"
    return section
