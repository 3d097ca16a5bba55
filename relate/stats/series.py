"""Telling rows that form a series from rows that are merely sorted.

Sorting makes a row resemble its neighbour, but no more than the row a few places further on. In a
series the resemblance fades with the distance.
"""

import numpy as np
from scipy.stats import norm

FEWEST_ROWS = 40
#: How much more often than not the next row must be the closer one. AR(1) reaches it near 0.25.
LEAST_LEAD = 0.08
FALSE_ALARMS = 0.002


def series_columns(codes: np.ndarray, ordered: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """Which columns follow on from the row before.

    ``codes`` is ``[columns, rows]``: ranks where a column is ``ordered``, and elsewhere category
    numbers. Rows of different ``groups`` are not compared.
    """
    count = codes.shape[1]
    found = np.zeros(len(codes), dtype=bool)
    if count < FEWEST_ROWS:
        return found
    lag = int(np.clip(count // 100, 5, 10))
    together = np.ones(count - 1, dtype=bool) if groups is None else groups[1:] == groups[:-1]
    keys, compared = _sort_keys(codes, ordered, together, lag)
    for j in np.flatnonzero(~keys):
        near, far = ((codes[j, lag:] - codes[j, lag - k : -k])[compared] for k in (1, lag))
        if not ordered[j]:
            near, far = np.sign(near), np.sign(far)
        elif keys.any() and np.abs(far).sum() > 0.8 * lag * np.abs(near).sum():
            continue  # a smooth function of the sort key
        signs = np.sign(np.abs(far) - np.abs(near))
        chance = norm.isf(FALSE_ALARMS / len(codes)) * np.count_nonzero(signs) ** 0.5
        found[j] = signs.sum() > max(chance, LEAST_LEAD * len(signs))
    return found


def _sort_keys(
    codes: np.ndarray, ordered: np.ndarray, together: np.ndarray, lag: int
) -> tuple[np.ndarray, np.ndarray]:
    """The columns by which the rows are sorted, and the rows that tie in them with the ``lag`` before."""
    keys = np.zeros(len(codes), dtype=bool)
    compared = _within_runs(together, lag)
    if not compared.any():
        compared = ~compared
    while together.mean() > 0.1:
        found = [j for j in np.flatnonzero(~keys) if _is_sorted(codes[j], ordered[j], together)]
        if not found:
            break
        steps = np.abs(np.diff(codes[found]))
        # A later key that leaps, unlike the hours of a day, is a quantity that the others only vary with.
        if keys.any() and ((steps[ordered[found]] > 1) & together).any(0).mean() > 0.1:
            return np.ones_like(keys), compared
        keys[found] = True
        together = together & ~steps.any(0)
        if (tied := _within_runs(together, lag)).mean() > 0.25:  # a finer key, such as a date, leaves none
            compared = tied
    return keys, compared


def _is_sorted(column: np.ndarray, ordered: bool, together: np.ndarray) -> bool:
    """Whether, within each run of rows that are together, a value never comes back."""
    steps = np.diff(column)
    if ordered:
        steps = steps[together & (column[1:] >= 0) & (column[:-1] >= 0)]
        return bool((steps >= 0).all() or (steps <= 0).all())
    starts = np.r_[True, ~together | (steps != 0)]
    values = np.r_[0, np.cumsum(~together)][starts] * (int(column.max()) + 2) + column[starts]
    return len(np.unique(values)) == len(values)


def _within_runs(together: np.ndarray, lag: int) -> np.ndarray:
    run = np.r_[0, np.cumsum(~together)]
    return run[lag:] == run[:-lag]
