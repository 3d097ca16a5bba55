"""A model's outputs as predictions of the target, and the scores that suit them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, is_regressor

from relate.data import cells
from relate.errors import RelateError, listing
from relate.explaining.predictor import Predictor
from relate.results.metrics import prediction_scores


@dataclass(frozen=True)
class Predictions:
    #: ``[rows]`` numbers, or ``[rows, classes]`` probabilities or ranks.
    values: np.ndarray
    #: Empty where a number is predicted.
    classes: list[Any]
    metrics: list[str]

    @classmethod
    def of(cls, model: Predictor, rows: pd.DataFrame, y: pd.Series) -> Self | None:
        """None if the output is no estimate of this target."""
        if model.has_probabilities:
            chances = model.predict_proba(rows)
            # Those of each class against the rest do not add up to 1.
            chances = chances / chances.sum(axis=1, keepdims=True)
            return cls(chances, list(model.classes), ["auc", "accuracy", "log_loss"])

        outputs = model.replace(scale="raw" if model.scale == "margin" else None).outputs(rows)
        if not model.classifies and model._position is not None:  # the chosen one of several targets
            outputs = outputs[:, [model._position]]
        # A score that is no probability still orders the rows; AUC and accuracy need no more than that.
        ranks = rankdata(outputs).reshape(outputs.shape) / outputs.size
        if model.classifies:
            return cls(ranks, list(model.classes), ["auc", "accuracy"])
        if outputs.shape[1] > 1:
            return None

        regresses = isinstance(model.final, BaseEstimator) and is_regressor(model.final)
        if y.nunique() == 2 and not regresses:  # a function that scores two classes
            return cls(np.hstack([1 - ranks, ranks]), y.drop_duplicates().sort_values().tolist(), ["auc"])
        if cells.as_numbers(y)[1] is None:
            return cls(outputs[:, 0], [], ["r2", "rmse", "mae"])
        return None

    def score(self, truth: np.ndarray, values: np.ndarray) -> dict[str, float]:
        """The metrics of these or of another model's ``values``. ``truth`` is from `encode_target`."""
        if self.classes:
            scores = prediction_scores(truth, probabilities=values, classes=range(len(self.classes)))
        else:
            scores = prediction_scores(truth, values=values)
        return {metric: scores[metric] for metric in self.metrics}


class Outcomes(NamedTuple):
    """A model's predictions for the report's rows, and what really happened there."""

    predictions: Predictions
    #: As `encode_target` gives it.
    truth: np.ndarray


def encode_target(y: pd.Series, classes: list[Any]) -> np.ndarray:
    """Each row's position among the classes or, if there are none, its number."""
    if not classes:
        numbers = cells.as_numbers(y)[0]
        if not np.isfinite(numbers).all():
            raise RelateError("The target holds values that are not finite numbers; leave those rows out.")
        return numbers
    codes = pd.Index(classes, dtype=object).get_indexer(y.to_numpy(dtype=object))
    if (codes < 0).any():
        unknown = listing(y[codes < 0].unique(), 5)
        raise RelateError(f"The target holds {unknown}, but the model's classes are {listing(classes)}.")
    return codes
