"""Errors that hold under uneven noise, and for rows that depend on each other.

Such rows form a *unit*: a group, a row with its repeats, or a stretch of a series. Units are numbered from 0,
and are taken as independent of each other.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

#: A unit that holds more of a function's information than this says nothing of its error.
MOST_LEVERAGE = 0.99


class Covariance(NamedTuple):
    matrix: np.ndarray
    #: The degrees of freedom of its estimate.
    freedom: float


def mean_and_error(
    values: np.ndarray, units: np.ndarray | None, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """The weighted mean, and its cluster-robust standard error. With no ``units``, each row is one."""
    units = np.arange(len(values)) if units is None else units
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    mean = float(shares @ values)
    sums = np.bincount(units, shares * (values - mean))
    count = np.count_nonzero(np.bincount(units))
    return mean, float(sums @ sums * count / max(count - 1, 1)) ** 0.5


def mean_in_errors(values: np.ndarray, units: np.ndarray | None, weights: np.ndarray | None = None) -> float:
    """The mean over its standard error."""
    mean, error = mean_and_error(values, units, weights)
    return mean / max(error, 1e-300)


class Sandwich:
    """The covariance of a score, from each row's share of it, a chunk of rows at a time.

    For single rows it is Σ s sᵀ (White, 1980). Units may be few, and then a real effect would fill its own
    error. So each unit's share is taken against the estimate from the other units, which is the jackknife
    (CR3, in MacKinnon, Nielsen and Webb, 2023), function by function.
    """

    def __init__(self, units: np.ndarray | None) -> None:
        self._units = units
        self._squares = self._unit_scores = self._unit_information = np.zeros(())

    def add(self, rows: slice, shares: np.ndarray, functions: np.ndarray, weighted: np.ndarray) -> None:
        """Each is ``[rows, functions]``: Z times the residuals, Z, and Z times the fit's weights."""
        if self._units is None:
            self._squares = self._squares + (shares.T @ shares).astype(float)
            return
        count = len(shares)
        layout = (np.ones(count, np.float32), self._units[rows], np.arange(count + 1))
        by_unit = sparse.csc_array(layout, shape=(int(self._units.max()) + 1, count))
        self._unit_scores = self._unit_scores + by_unit @ shares
        self._unit_information = self._unit_information + by_unit @ (functions * weighted)

    def covariance(self) -> Covariance:
        if self._units is None:
            return Covariance(self._squares, np.inf)
        information = self._unit_information.sum(axis=0).clip(min=1e-300)
        leverages = (self._unit_information / information).clip(max=MOST_LEVERAGE)
        left_out = (self._unit_scores - leverages * self._unit_scores.sum(axis=0)) / (1 - leverages)
        # Satterthwaite: units of uneven information are worth fewer even ones.
        shares = self._unit_information.sum(axis=1) / information.sum()
        even_units = 1 / max(float(shares @ shares), 1e-300)
        return Covariance(left_out.T @ left_out, max(even_units - 1, 1))
