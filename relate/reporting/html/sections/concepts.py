"""How well a model's concepts are predicted, whether they leak, and what correcting them does."""

from typing import Any

import pandas as pd

from relate.concepts.leakage import Leakage
from relate.reporting.analysis.concept_checks import ConceptChecks
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.html.sections.concept_rows import describe_row
from relate.reporting.wording import concepts as words


def overview(analysis: Analysis) -> dict[str, Any] | None:
    checks = analysis.concepts
    if checks is None:
        return None
    curves = [
        {"name": words.curve_name(curve), "corrected": curve.corrected, "scores": curve.scores}
        for curve in checks.curves
    ]
    return {
        "scores": [] if checks.scores is None else checks.scores.dropna(axis=1, how="all").reset_index(),
        "leakage": checks.rounding or [],
        "concept_leakage": _leakage_by_concept(checks),
        "curves": curves,
        "measure": checks.measure,
        "unit": "groups of concepts" if analysis.model.model.concept_groups else "concepts",
        "rows": [describe_row(checks, analysis, position) for position in analysis.picked.table.index],
        "if_instead": words.rule_if_instead(checks),
        "notes": words.notes(checks, len(analysis.inputs.table)),
    }


def _leakage_by_concept(checks: ConceptChecks) -> pd.DataFrame | list[Any]:
    """The largest first."""
    if not isinstance(checks.leakage, Leakage) or checks.leakage.labels_fix_target:
        return []
    return checks.leakage.table.sort_values("leakage", ascending=False, kind="stable")
