"""Do predictions mean what they say? Where they are 30%, the outcome should come 30% of the time.

As in Cox (1958), the outcome is regressed on the prediction: a calibrated one needs no intercept and has a
slope of 1. Each of those, and any further bend, gets a score test.
"""

import enum
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from relate.stats.families import Response
from relate.stats.given_predictions import GivenPredictions, Shift
from relate.stats.sampling import effective_rows
from relate.stats.standard_errors import mean_and_error

#: The chance that calibrated predictions are given a fault; and its shares for intercept, slope and bend.
LEVEL = 0.05
LEVEL_SHARES = (0.4, 0.4, 0.2)
#: In log-odds; or for a number in units of its errors, or of its own mean size if that is less. A smaller
#: fault is not told, however clear it is: 0.2 turns 50% into 55%. Predictions are calibrated if they have
#: none, and one of the second size is ruled out.
LEAST_FAULT = 0.2
RULED_OUT_FAULT = 0.5
#: The reliability curve has a point for so many rows, within a range. More points are noisier.
ROWS_PER_POINT = 40
POINTS = (3, 10)


class Verdict(enum.Enum):
    CALIBRATED = "calibrated"
    #: No fault was found, and none is ruled out.
    UNCLEAR = "unclear"
    HIGH = "high"
    LOW = "low"
    TOO_SURE = "too sure"
    TOO_CAUTIOUS = "too cautious"
    BENT = "bent"

    @property
    def is_fault(self) -> bool:
        return self not in (Verdict.CALIBRATED, Verdict.UNCLEAR)


@dataclass(frozen=True)
class Reliability:
    verdict: Verdict
    #: Of the fault, or 0.
    size: float
    mean_predicted: float
    mean_actual: float
    #: A row for each band of the predictions: ``rows``, ``predicted``, ``actual`` and its ``stderr``.
    curve: pd.DataFrame


def check_reliability(
    response: Response, predicted: np.ndarray, units: np.ndarray | None, level: float = LEVEL
) -> Reliability:
    """``predicted`` is ``[rows]``: the mean of a response with one output."""
    given = GivenPredictions(response, predicted, units, _noise_freedom(response))
    ranks = rankdata(predicted) / len(predicted) - 0.5  # a bend in ranks does not rest on a few extreme rows
    centred = given.linear - given.linear.mean()
    functions = given.orthonormal(np.column_stack([np.ones_like(ranks), centred, ranks**2, ranks**3]))
    shifts = [given.shift(own) for own in np.split(functions, [1, 2], axis=1)]
    unit = min(given.noise, _typical_size(response, predicted))
    median_distance = float(np.median(np.abs(functions[:, 1])))
    verdict, size = _judge(shifts, median_distance, unit, level)
    mean_predicted = float(np.average(predicted, weights=response.weights))
    curve = _curve(response, predicted, units)
    return Reliability(verdict, size, mean_predicted, float(response.average[0]), curve)


def _noise_freedom(response: Response) -> float:
    """The degrees of freedom of a number's variance, which are few if a few rows hold most of it.

    They are (Σy²)² / Σy⁴ - 1, after Satterthwaite (1946), of the outcomes and not the residuals. A sample of
    a rare amount mostly lacks the largest ones, and then its residuals look small, even, and all too low.
    """
    squares = np.square(response.weights * response.values[:, 0])
    if not response.family.has_dispersion or not squares.any():
        return np.inf
    return max(effective_rows(squares) - 1, 1)


def _typical_size(response: Response, predicted: np.ndarray) -> float:
    """Of a number. A rare amount's errors are far larger, so twice the truth would be little beside them."""
    if not response.family.has_dispersion:
        return np.inf
    actual = response.values[:, 0]
    return max(float(np.average(np.abs(values), weights=response.weights)) for values in (actual, predicted))


def _judge(shifts: list[Shift], median_distance: float, unit: float, level: float) -> tuple[Verdict, float]:
    """The plainest fault that is clear, and its size. A bend is told only where a line has no fault.

    Between intercept and slope, the median row decides, which lies ``median_distance`` standard deviations
    from the mean prediction. Twice a skewed amount has a steep slope too, but is above all too high.
    """
    intercept, slope, bend = shifts
    is_shifted, is_tilted, is_bent = (
        shift.p_value <= share * level and shift.size >= LEAST_FAULT * unit
        for shift, share in zip(shifts, LEVEL_SHARES, strict=True)
    )
    if is_tilted and not (is_shifted and intercept.size > median_distance * slope.size):
        return Verdict.TOO_CAUTIOUS if slope.upward else Verdict.TOO_SURE, slope.size / unit
    if is_shifted:
        return Verdict.LOW if intercept.upward else Verdict.HIGH, intercept.size / unit
    if is_bent:
        return Verdict.BENT, bend.size / unit
    # Predictions that are all the same have no slope, and so no limit to it.
    limits = [intercept.size_limit, *([slope.size_limit] if np.isfinite(slope.size_limit) else [])]
    is_settled = max(limits) <= RULED_OUT_FAULT * unit
    return Verdict.CALIBRATED if is_settled else Verdict.UNCLEAR, 0.0


def _curve(response: Response, predicted: np.ndarray, units: np.ndarray | None) -> pd.DataFrame:
    """Bands of equal weight, but rows with the same prediction stay together."""
    weights, actual = response.weights, response.values[:, 0]
    count = int(np.clip(weights.sum() // ROWS_PER_POINT, *POINTS))
    borders = np.quantile(predicted, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    bands = np.searchsorted(borders, predicted)

    # √(Σr⁴ / Σr²): the size of the residuals that hold most of the variance.
    squares = np.square(weights * (actual - predicted))
    large_residual = np.average(squares, weights=squares) ** 0.5 if squares.any() else 0.0

    points = []
    for band in np.unique(bands):
        rows = bands == band
        mean = float(np.average(predicted[rows], weights=weights[rows]))
        share, error = mean_and_error(actual[rows], None if units is None else units[rows], weights[rows])
        # A band in which no outcome came is not certain of that.
        if response.family.has_dispersion:
            by_chance = large_residual  # the band may lack just one
        else:
            by_chance = np.sqrt(mean * (1 - mean) * np.square(weights[rows]).sum())
        error = max(error, by_chance / weights[rows].sum())
        points.append({"rows": int(rows.sum()), "predicted": mean, "actual": share, "stderr": error})
    return pd.DataFrame(points)
