"""By how many standard errors one set of predictions is ahead of another."""

import numpy as np
import pandas as pd

from relate.data.row_dependence import RowDependence
from relate.results.metrics import log_losses
from relate.stats.orderings import auc_by_row
from relate.stats.standard_errors import mean_in_errors


def lead(
    truth: np.ndarray,
    model: np.ndarray,
    other: np.ndarray,
    metrics: list[str],
    dependence: RowDependence,
    weights: np.ndarray | None = None,
) -> float:
    """The larger lead on AUC and on the loss, so that poor calibration is not mistaken for guessing."""
    weights = np.ones(len(truth)) if weights is None else weights
    gains = []
    if "rmse" in metrics:
        gains.append((other - truth) ** 2 - (model - truth) ** 2)
    if "log_loss" in metrics:
        gains.append(log_losses(truth, other) - log_losses(truth, model))
    if "auc" in metrics and len(np.unique(truth)) > 1:
        gains.append(auc_by_row(truth, model, weights) - auc_by_row(truth, other, weights))
    units = dependence.units()
    ahead = max((mean_in_errors(gain, units, weights) for gain in gains), default=np.nan)
    if dependence.order is None or not ahead > 0:
        return ahead
    return min(ahead, max(_follows_changes(truth, model, other, dependence), 0))


def _follows_changes(
    truth: np.ndarray, model: np.ndarray, other: np.ndarray, dependence: RowDependence
) -> float:
    """How clearly the model knows what the other misses, given both in the row before.

    Unrelated series stay close, or far apart, for long stretches, which blocks of rows take for skill.
    """
    assert dependence.order is not None
    rows = np.argsort(dependence.order)
    if dependence.repeats is not None:
        rows = rows[~pd.Series(dependence.repeats[rows]).duplicated()]
    actual = truth if model.ndim == 1 else np.eye(model.shape[1])[truth]
    missed, added = ((values - other)[rows].reshape(len(rows), -1) for values in (actual, model))
    before = np.column_stack([np.ones(len(rows) - 1), missed[:-1], added[:-1]])
    missed, added = (now - before @ np.linalg.lstsq(before, now)[0] for now in (missed[1:], added[1:]))
    return mean_in_errors((missed * added).sum(1), np.arange(len(before)))
