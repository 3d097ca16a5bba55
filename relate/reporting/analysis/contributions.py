"""Each column's share of a row's output, for the explained rows and on demand for any other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from relate.errors import RelateError
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.measuring import USUAL_ROWS, Measurement, explain_rows, report_budget
from relate.results.edge_scores import EdgeScores

#: A fast method gives contributions for so many times the rows whose pairs it measured, in a like time.
FAST_ROWS_FACTOR = 10
#: A second run, without pairs, is worth its time only if it covers so many times the rows of the first.
LEAST_ROWS_FACTOR = 1.5


@dataclass(frozen=True)
class Contributions:
    """Shapley values: with a base value, a row's add up to its output."""

    #: The name of the method that gave them.
    name: str
    method: Measurement
    #: The method's own, or where those are of few rows, its contributions alone for more.
    scores: EdgeScores
    model: Predictor
    frame: pd.DataFrame
    #: By position in ``frame``: the base value, and then each column's contribution. A heavy row may recur.
    known: pd.DataFrame

    @classmethod
    def of(
        cls, methods: Mapping[str, Measurement], model: Predictor, frame: pd.DataFrame, order: np.ndarray
    ) -> Self | None:
        """From the first method with Shapley values, if any. ``order`` begins with the explained rows."""
        for name, method in methods.items():
            if not method.declared.shapley:
                continue
            try:
                scores = _on_more_rows(method, model, frame.iloc[order]) or method.scores
                known = steps(scores, model, frame, order)
            except RelateError:  # it measured only some pairs
                continue
            return cls(name, method, scores, model, frame, known)
        return None

    @property
    def values(self) -> pd.DataFrame:
        """``known`` without the base value: ``[rows, columns]``."""
        return self.known.iloc[:, 1:]

    def row(self, position: int) -> pd.Series:
        """One row's base value and contributions, as precise as those of any row that is shown by itself."""
        same_background = self.method.for_single_rows is self.method.explainer
        if same_background and position in self.known.index:
            return self.known.loc[[position]].iloc[0].copy()
        scores = explain_rows(self.model, self.method.for_single_rows, self.frame.iloc[[position]])
        return steps(scores, self.model, self.frame, [position]).iloc[0]


def _on_more_rows(method: Measurement, model: Predictor, rows: pd.DataFrame) -> EdgeScores | None:
    """The contributions alone, for more of the rows; None if the method cannot afford many more.

    Without its pairs a row costs far less, and curves and close ranks need many rows.
    """
    if method.choice.as_given:
        return None
    explainer = method.explainer.without_pairs()
    if explainer is None:
        return None

    explained = len(method.scores.rows)
    has_small_background = method.for_single_rows is not method.explainer
    if method.fast:
        affordable = FAST_ROWS_FACTOR * explained
    elif explained < USUAL_ROWS and has_small_background:  # its budget was tight
        settings = explainer.within_budget(model, report_budget(model, supporting=True), None)
        explainer = explainer.replace(**settings)
        affordable = settings.get("max_rows", 0)
    else:
        return None

    rows = rows.head(affordable)
    if len(rows) < LEAST_ROWS_FACTOR * explained:
        return None
    return explain_rows(model, explainer, rows)


def steps(
    scores: EdgeScores, model: Predictor, frame: pd.DataFrame, positions: Sequence[int] | np.ndarray
) -> pd.DataFrame:
    """The steps from the average to each row's output: ``[rows, 1 + columns]``, the base value first.

    ``scores`` labels a row by its place in ``positions``; the result, by its position in ``frame``.
    """
    values = scores.contributions().reindex(columns=list(model.names), fill_value=0.0)
    values.index = pd.Index(np.asarray(positions)[values.index])
    base = scores.base_values
    if base is None:  # then it is whatever the contributions leave of the output
        outputs = model.explained(frame.iloc[values.index])
        base = outputs - values.sum(axis=1).to_numpy()
    label = "base"
    while label in values:  # the user has a column of that name
        label += " (report)"
    values.insert(0, label, base)
    return values
