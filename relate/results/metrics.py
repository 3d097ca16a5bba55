"""How well predictions match the truth."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from relate.errors import RelateError, listing

#: Caps the log loss of a row that was given no chance, at about 35, so that the mean stays finite.
_LEAST_PROBABILITY = 1e-15


def prediction_scores(
    y: Any, *, probabilities: Any = None, classes: Any = None, values: Any = None, weights: Any = None
) -> dict[str, float]:
    """Accuracy, AUC and log-loss from class probabilities; or RMSE, MAE and R2 from values.

    With several classes, AUC is the mean over those in ``y`` of each against the rest.
    """
    if probabilities is None:
        return {
            "rmse": float(metrics.root_mean_squared_error(y, values, sample_weight=weights)),
            "mae": float(metrics.mean_absolute_error(y, values, sample_weight=weights)),
            "r2": float(metrics.r2_score(y, values, sample_weight=weights)),
        }
    labels, chances = np.asarray(y).ravel(), np.asarray(probabilities, dtype=float)
    codes = pd.Index(list(classes), dtype=object).get_indexer(labels.astype(object))
    if (codes < 0).any():
        unknown = listing(pd.unique(labels[codes < 0]))
        raise RelateError(f"The target holds {unknown}, but the model's classes are {listing(classes)}.")
    present = np.unique(codes)
    areas = [
        metrics.roc_auc_score(codes == c, chances[:, c], sample_weight=weights)
        for c in present
        if len(present) > 1
    ]
    return {
        "accuracy": float(np.average(chances.argmax(1) == codes, weights=weights)),
        "auc": float(np.mean(areas)) if areas else float("nan"),
        "log_loss": float(np.average(log_losses(codes, chances), weights=weights)),
    }


def log_losses(codes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's. ``codes`` has the position of its class."""
    return -np.log(probabilities[np.arange(len(codes)), codes].clip(_LEAST_PROBABILITY))
