"""A concept model's picked rows: each one's input, its concepts and labels, and what to check first."""

from typing import Any

import pandas as pd

from relate.reporting.analysis.concept_checks import ConceptChecks
from relate.reporting.analysis.concept_readings import ConceptReadings
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.html.previews import previews
from relate.reporting.wording.concepts import value_text
from relate.reporting.wording.values import cell_text


def describe_row(checks: ConceptChecks, analysis: Analysis, position: int) -> dict[str, Any]:
    readings = checks.readings
    concepts = {name: _concept(readings, name, position) for name in readings.concepts.names}
    suggestions = checks.suggestions[checks.suggestions["row"] == position]
    batch_keys = analysis.model.model.batch_keys or [None]
    return {
        "inputs": previews(analysis.inputs.given, position, batch_keys[0]),
        "concepts": sorted(concepts.values(), key=_wrong_then_doubtful),
        "checks": [concepts[line.concept] | _check(readings, line) for line in suggestions.itertuples()],
    }


def _concept(readings: ConceptReadings, name: str, position: int) -> dict[str, Any]:
    return {
        "concept": name,
        "value": value_text(readings, name, readings.values[name].iloc[position]),
        "probability": readings.probabilities[name].iloc[position],
        "label": value_text(readings, name, readings.labels[name].iloc[position]),
        "wrong": bool(readings.misread[name].iloc[position]),
    }


def _check(readings: ConceptReadings, suggestion: Any) -> dict[str, Any]:
    has_alternative = not pd.isna(suggestion.prediction_then)
    return {
        "gain": suggestion.priority,
        "alternative": value_text(readings, suggestion.concept, suggestion.alternative),
        "then": cell_text(suggestion.prediction_then, 4) if has_alternative else None,
        "changes": has_alternative and suggestion.prediction_then != suggestion.prediction,
    }


def _wrong_then_doubtful(concept: dict[str, Any]) -> tuple[bool, float]:
    """A continuous concept has no doubt to go by, and comes last."""
    probability = concept["probability"]
    return not concept["wrong"], 1.0 if pd.isna(probability) else probability
