"""How well a model of three or more classes does on each."""

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.predictions import encode_target
from relate.reporting.analysis.standing import Standing


def score_classes(model: Predictor, inputs: Inputs, standing: Standing) -> pd.DataFrame | None:
    """A row for each class: its ``rows``, ``recall`` and ``precision``. A share of no rows is NaN."""
    if standing.outcomes is None or len(standing.outcomes.predictions.classes) < 3:
        return None
    predictions, truth = standing.outcomes
    decisions = predictions.values.argmax(axis=1)
    if model._decides:
        decisions = encode_target(pd.Series(model.predict(inputs.frame)), predictions.classes)

    count = len(predictions.classes)
    precision, recall, _, _ = precision_recall_fscore_support(
        truth, decisions, labels=range(count), sample_weight=inputs.table.weights, zero_division=np.nan
    )
    figures = {"rows": np.bincount(truth, minlength=count), "recall": recall, "precision": precision}
    return pd.DataFrame({"class": list(map(str, predictions.classes)), **figures})
