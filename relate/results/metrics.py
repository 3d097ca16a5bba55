"""How well predictions match the truth."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from relate.errors import RelateError, listing

#: Caps the log loss of a row that was given no chance, at about 35, so that the mean stays finite.
_LEAST_PROBABILITY = 1e-15


def prediction_scores(
    y: Any, *, probabilities: Any = None, classes: Any = None, values: Any = None
) -> dict[str, float]:
    """Accuracy, AUC and log-loss from class probabilities; or RMSE, MAE and R2 from values.

    With several classes, AUC is the mean over those in ``y`` of each against the rest.
    """
    if probabilities is None:
        return {
            "rmse": float(metrics.root_mean_squared_error(y, values)),
            "mae": float(metrics.mean_absolute_error(y, values)),
            "r2": float(metrics.r2_score(y, values)),
        }
    labels, chances = np.asarray(y).ravel(), np.asarray(probabilities, dtype=float)
    codes = pd.Index(list(classes), dtype=object).get_indexer(labels.astype(object))
    if (codes < 0).any():
        unknown = listing(pd.unique(labels[codes < 0]))
        raise RelateError(f"The target holds {unknown}, but the model's classes are {listing(classes)}.")
    present = np.unique(codes)
    areas = [metrics.roc_auc_score(codes == c, chances[:, c]) for c in present if len(present) > 1]
    return {
        "accuracy": float(np.mean(chances.argmax(1) == codes)),
        "auc": float(np.mean(areas)) if areas else float("nan"),
        "log_loss": float(-np.log(chances[np.arange(len(codes)), codes].clip(_LEAST_PROBABILITY)).mean()),
    }
