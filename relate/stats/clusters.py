"""Clusters of rows, such as one customer's: how alike their rows are, and whether a column names them."""

import numpy as np
from scipy.sparse import csr_array

#: With fewer values, a column is allowed for as any other is. It cannot give errors of its own.
FEWEST_CLUSTERS = 30
#: A value that more of the rows share, as zeros often do, is nobody's id.
LARGEST_SHARE = 0.1
#: An id sets at least this share of the variance of two columns, and by so many standard errors.
LEAST_CORRELATION, CLEAR_ERRORS = 0.1, 4


def companions(clusters: np.ndarray) -> float:
    """How many other rows share a row's cluster, on average. Clusters are numbered from 0."""
    return float(np.bincount(clusters)[clusters].mean() - 1)


def intraclass_correlation(clusters: np.ndarray, functions: np.ndarray) -> float:
    """Between two rows of one cluster: the largest of any of the centred ``[functions, rows]``."""
    others = companions(clusters)
    if not others or not len(functions):
        return 0.0
    sums = np.array([np.square(np.bincount(clusters, function)).sum() for function in functions])
    squares = np.square(functions).sum(1).clip(min=1e-12)
    return float(((sums / squares - 1) / others).max().clip(0, 1))


def could_be_ids(clusters: np.ndarray) -> bool:
    sizes = np.bincount(clusters)
    return FEWEST_CLUSTERS <= len(sizes) <= len(clusters) / 2 and sizes.max() <= LARGEST_SHARE * len(clusters)


def rough_correlations(clusters: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The intraclass correlation of each of the standardised ``[rows, columns]``, or 0 if it is not clear.

    Only the differences between consecutive clusters count (von Neumann, 1941). So a smooth effect, such as
    that of an age in years, gives none, and an id, whose next value is somebody else, gives all.
    """
    sizes, count = np.bincount(clusters), len(clusters)
    members = csr_array((np.ones(count, values.dtype), (clusters, np.arange(count))))
    means = members @ values / sizes[:, None]
    within = (count - sizes @ np.square(means)).clip(min=0) / (count - len(sizes))
    squares = np.square(np.diff(means, axis=0))
    by_chance = (1 / sizes[1:] + 1 / sizes[:-1])[:, None] * within
    # A median, since a few wide steps, as between sparse values in a tail, make no id.
    typical = np.median(squares / (by_chance + 1e-9), axis=0) / _MEDIAN_SQUARE
    clear = np.log(typical.clip(min=1e-9)) > CLEAR_ERRORS * _LOG_MEDIAN_ERROR / np.sqrt(len(sizes))
    correlations = (squares - by_chance).mean(0) / 2
    return np.where(clear & (correlations > LEAST_CORRELATION), correlations, 0)


#: Of the squares of standard normal numbers: the median, and the error of its logarithm for one number.
_MEDIAN_SQUARE, _LOG_MEDIAN_ERROR = 0.455, 2.33
