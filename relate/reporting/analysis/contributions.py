"""Each column's share of a row's output, for the explained rows and on demand for any other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from relate.errors import RelateError
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.measuring import USUAL_ROWS, Measurement, explain_rows
from relate.results.edge_scores import EdgeScores

NO_CONTRIBUTIONS = "None of the report’s methods gave Shapley values; the default ones do."


@dataclass(frozen=True)
class Contributions:
    #: The name of the method that gave them.
    name: str
    method: Measurement
    #: The method's own, or where those are of few rows, its contributions alone for more.
    scores: EdgeScores
    model: Predictor
    frame: pd.DataFrame
    #: By position in ``frame``: the base value, and then each column's contribution.
    known: pd.DataFrame

    @classmethod
    def of(
        cls, methods: Mapping[str, Measurement], model: Predictor, frame: pd.DataFrame, order: np.ndarray
    ) -> Self | None:
        """From the first method with Shapley values, if any. ``order`` begins with the explained rows."""
        for name, method in methods.items():
            if method.declared.shapley:
                try:
                    scores = _on_more_rows(method, model, frame.iloc[order]) or method.scores
                    return cls(name, method, scores, model, frame, steps(scores, model, frame, order))
                except RelateError:  # it measured only some pairs
                    continue
        return None

    @property
    def values(self) -> pd.DataFrame:
        return self.known.iloc[:, 1:]

    def row(self, position: int) -> pd.Series:
        if position in self.known.index and self.method.for_single_rows is self.method.explainer:
            return self.known.loc[position].copy()
        scores = explain_rows(self.model, self.method.for_single_rows, self.frame.iloc[[position]])
        return steps(scores, self.model, self.frame, [position]).iloc[0]


def _on_more_rows(method: Measurement, model: Predictor, rows: pd.DataFrame) -> EdgeScores | None:
    """Without its pairs a row costs far less, and curves and close ranks need many rows."""
    explainer, explained = method.explainer, len(method.scores.rows)
    if method.as_given or not {"interactions", "pairs"} <= set(explainer.get_params()):
        return None
    explainer = explainer.replace(interactions=False, pairs=None)
    if explained > USUAL_ROWS:  # it has a quick way through the model
        rows = rows.head(10 * explained)
    elif explained < USUAL_ROWS and method.for_single_rows is not method.explainer:
        budget = explainer.within_budget(model, model.budget(shared=True) / 2, None)
        explainer, rows = explainer.replace(**budget), rows.head(budget.get("max_rows", 0))
    else:
        return None
    return explain_rows(model, explainer, rows) if len(rows) >= 1.5 * explained else None


def steps(
    scores: EdgeScores, model: Predictor, frame: pd.DataFrame, positions: Sequence[int] | np.ndarray
) -> pd.DataFrame:
    """The base value and the contributions of the rows at ``positions``, whose places label ``scores``."""
    values = scores.contributions().reindex(columns=list(model.names), fill_value=0.0)
    values.index = pd.Index(np.asarray(positions)[values.index])
    base = scores.base_values
    if base is None:
        base = model.explained(frame.iloc[values.index]) - values.sum(axis=1).to_numpy()
    label = "base"
    while label in values:
        label += " (report)"
    values.insert(0, label, base)
    return values
