"""Can the model be trusted for the one class that is explained?"""

from collections.abc import Iterator

import pandas as pd

from relate.reporting.analysis.class_scores import score_classes
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.wording.formats import percent
from relate.reporting.wording.sentences import Finding, counted
from relate.reporting.wording.units import Unit


def findings(analysis: Analysis, unit: Unit) -> Iterator[Finding]:
    if not unit.one_class:
        return
    scores = score_classes(analysis.model, analysis.inputs, analysis.standing)
    if scores is None:
        return
    own = scores.to_dict("records")[analysis.model._position or 0]
    headline = f"None of these rows is of {unit.one_class}."
    if own["rows"]:
        rows = counted(own["rows"], "row")
        headline = f"The model finds {percent(own['recall'])} of the {rows} of {unit.one_class}."
    detail = "It predicts that class for no row."
    if pd.notna(own["precision"]):
        detail = f"Where it predicts that class, it is right for {percent(own['precision'])}."
    yield Finding("model", "model", headline, detail)
