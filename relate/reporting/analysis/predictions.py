"""A model's outputs as predictions of the target, and the scores that suit them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, is_regressor

from relate.data import cells
from relate.errors import RelateError, listing
from relate.explaining.predictor import Predictor
from relate.results.metrics import log_losses, prediction_scores
from relate.stats.families import LARGEST_EXPONENT

_OF_PROBABILITIES = ["auc", "accuracy", "log_loss"]
_OF_NUMBERS = ["r2", "rmse", "mae"]
#: A few units in the last place of single precision.
_ROUNDING = 5e-7


@dataclass(frozen=True)
class Predictions:
    #: ``[rows]`` numbers, or ``[rows, classes]`` probabilities or ranks.
    values: np.ndarray
    #: Empty where a number is predicted.
    classes: list[Any]
    metrics: list[str]

    @classmethod
    def of(
        cls, model: Predictor, rows: pd.DataFrame, y: pd.Series, offset: np.ndarray | None = None
    ) -> Self | None:
        """None if the output is no estimate of this target."""
        if offset is not None:
            return cls._with_offset(model, rows, offset)
        if model.has_probabilities:
            chances = model.predict_proba(rows)
            # Those of each class against the rest do not add up to 1.
            chances = chances / chances.sum(axis=1, keepdims=True)
            return cls(chances, list(model.classes), _OF_PROBABILITIES)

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
            return cls(outputs[:, 0], [], _OF_NUMBERS)
        return None

    @classmethod
    def _with_offset(cls, model: Predictor, rows: pd.DataFrame, offset: np.ndarray) -> Self:
        if model.classifies:
            second = expit(model.replace(scale="log-odds").outputs(rows)[:, 1] + offset)
            return cls(np.column_stack([1 - second, second]), list(model.classes), _OF_PROBABILITIES)
        values = model.replace(scale="raw").explained(rows)
        if model._source.link != "log":
            return cls(values + offset, [], _OF_NUMBERS)
        if np.abs(offset).max() > LARGEST_EXPONENT:
            raise RelateError(
                f"The offset reaches {np.abs(offset).max():,.4g}, but this model has a log link; "
                "give the logarithm of the exposure, and not the exposure."
            )
        return cls(values * np.exp(offset), [], _OF_NUMBERS)

    def score(
        self, truth: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None
    ) -> dict[str, float]:
        """The metrics of these or of another model's ``values``. ``truth`` is from `encode_target`."""
        if self.classes:
            scores = prediction_scores(
                truth, probabilities=values, classes=range(len(self.classes)), weights=weights
            )
        else:
            scores = prediction_scores(truth, values=values, weights=weights)
        return {metric: scores[metric] for metric in self.metrics}


class Outcomes(NamedTuple):
    """A model's predictions for the report's rows, and what really happened there."""

    predictions: Predictions
    #: As `encode_target` gives it.
    truth: np.ndarray

    @property
    def are_exact(self) -> bool:
        """Whether the errors are only rounding, in which there is nothing to find."""
        if self.predictions.classes:
            return False
        return bool(
            np.abs(self.predictions.values - self.truth).max() <= _ROUNDING * np.abs(self.truth).max()
        )

    def losses(self) -> tuple[str, np.ndarray] | None:
        """The name of the loss that suits these predictions, and each row's. A mere ranking has none."""
        values, metrics = self.predictions.values, self.predictions.metrics
        if "mae" in metrics:
            return "mae", np.abs(values - self.truth)
        if "log_loss" in metrics:
            return "log_loss", log_losses(self.truth, values)
        if "accuracy" in metrics:
            return "error_rate", (values.argmax(axis=1) != self.truth).astype(float)
        return None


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
