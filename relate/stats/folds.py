"""Splits for cross-validation. Each is the positions of its training rows, and those of its test rows."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

Split = tuple[np.ndarray, np.ndarray]


def shuffled_splits(count: int, folds: int, seed: int, classes: np.ndarray | None = None) -> list[Split]:
    """For independent rows. Each fold has its share of each of the ``classes``."""
    stratifies = classes is not None and np.bincount(classes).max() >= folds
    splitter = (StratifiedKFold if stratifies else KFold)(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that some fold lacks a rare class
        return list(splitter.split(np.zeros(count), classes))


def leaving_out(folds: Sequence[np.ndarray]) -> list[Split]:
    """Each fold against all the others."""
    everything = np.sort(np.concatenate(folds))
    return [(np.setdiff1d(everything, fold), fold) for fold in folds]


def straddles(units: np.ndarray, splits: Sequence[Split]) -> bool:
    """Whether some unit has rows on both sides of a split."""
    return any(np.isin(units[test], units[train]).any() for train, test in splits)
