"""Which rows are explained, and against which background."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs
from relate.stats.sampling import draw_by_weight, draw_rows

#: The most rows that the methods are offered. Time grows with them, and errors fall with their root.
EXPLAINED_ROWS = 1000
#: Every explained row meets these, so time grows with them. A mean over fewer overstates interactions.
BACKGROUND_ROWS = 32
#: The most rows that either are chosen from. Each costs a prediction, and more reach further extremes.
POOL_ROWS = 20_000
_GOLDEN_RATIO_FRACTION = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class DrawnRows:
    #: The explained output of up to `POOL_ROWS` rows, by position, stratified by prediction.
    outputs: pd.Series
    background: pd.DataFrame

    @property
    def order(self) -> np.ndarray:
        """Positions in the report's rows. A step that can afford n rows takes the first n."""
        return self.outputs.index.to_numpy()

    @property
    def explained(self) -> np.ndarray:
        return self.order[:EXPLAINED_ROWS]


def draw_explained_rows(model: Predictor, inputs: Inputs) -> DrawnRows:
    rng = np.random.default_rng(inputs.seed)
    outputs = stratified_by_prediction(model, inputs.frame, rng, inputs.table.weights)
    reference_order = stratified_by_prediction(model, inputs.reference, rng).index
    return DrawnRows(outputs, inputs.reference.iloc[reference_order[:BACKGROUND_ROWS]])


def stratified_by_prediction(
    model: Predictor, frame: pd.DataFrame, rng: np.random.Generator, weights: np.ndarray | None = None
) -> pd.Series:
    """The rows' outputs, by position, in a random order in which any first n rows cover their whole range.

    Row k is the one at quantile (u + k φ) mod 1 of the outputs, for a random u: a golden-ratio sequence.
    Means over the first few rows then change far less with the seed than those of a plain sample.
    Rows are drawn by any ``weights``, so that plain means are weighted; a heavy row then comes several times.
    """
    pool = (
        draw_rows(len(frame), POOL_ROWS, rng) if weights is None else draw_by_weight(weights, rng)[:POOL_ROWS]
    )
    outputs = pd.Series(model.explained(frame.iloc[pool]), index=pool).sort_values(kind="stable")
    quantiles = (rng.random() + np.arange(len(pool)) * _GOLDEN_RATIO_FRACTION) % 1
    ranks = quantiles.argsort().argsort()
    return outputs.iloc[ranks]
