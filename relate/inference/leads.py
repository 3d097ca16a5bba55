"""By how many standard errors one set of predictions is ahead of another."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from relate.data.row_dependence import RowDependence
from relate.stats.standard_errors import mean_in_errors


def lead(
    truth: np.ndarray, model: np.ndarray, other: np.ndarray, metrics: list[str], dependence: RowDependence
) -> float:
    """The larger lead on AUC and on the loss, so that poor calibration is not mistaken for guessing."""
    gains = []
    if "rmse" in metrics:
        gains.append((other - truth) ** 2 - (model - truth) ** 2)
    if "log_loss" in metrics:
        at = np.arange(len(truth)), truth
        gains.append(np.log(model[at].clip(1e-15) / other[at].clip(1e-15)))
    if "auc" in metrics and len(np.unique(truth)) > 1:
        gains.append(_auc_by_row(truth, model) - _auc_by_row(truth, other))
    units = dependence.units()
    ahead = max((mean_in_errors(gain, units) for gain in gains), default=np.nan)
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


def _auc_by_row(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Values whose mean is the AUC, and whose standard error is DeLong's."""
    parts = []
    for label in np.unique(truth):
        inside, values, part = truth == label, scores[:, label], np.zeros(len(truth))
        ranks = rankdata(values)
        beats = (ranks[inside] - rankdata(values[inside])) / (~inside).sum()
        beaten = 1 - (ranks[~inside] - rankdata(values[~inside])) / inside.sum()
        part[inside], part[~inside] = (
            (beats - beats.mean()) / inside.mean(),
            (beaten - beats.mean()) / (~inside).mean(),
        )
        parts.append(part + beats.mean())
    return np.mean(parts, axis=0)
