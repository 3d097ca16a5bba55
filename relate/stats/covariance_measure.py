"""Testing whether two variables are independent given others, on the products of their residuals.

This is the generalised covariance measure of Shah and Peters, for several functions of each column.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr

from relate.stats.expansions import Expansion

#: Past this many rows a test would find the bases' own error, so it counts no more.
MOST_EFFECTIVE_ROWS = 50_000
#: Stands in for the variance that a function has lost, so that nothing is found in its rounding error.
LEAST_VARIANCE = 1e-3


def tested_count(rows: int) -> int:
    """How many functions of a number are tested. More of them are allowed for."""
    return int(np.clip(round(rows**0.25), 2, 6))


def residual_evidence(bases: Sequence[Expansion], residuals: Sequence[np.ndarray], rows: float) -> float:
    """-log of the p-value, from each one's ``[functions, rows]`` residuals, worth so many ``rows``."""
    count = residuals[0].shape[1]
    parts = (part[: basis.tested(tested_count(count))] for basis, part in zip(bases, residuals, strict=True))
    a, b = (whitener(part @ part.T / count).astype(part.dtype) @ part for part in parts)
    share, fourth = np.square(a @ b.T / count), np.square(a) @ np.square(b).T / count
    mine, theirs = (np.array([[basis.ordered]]) for basis in bases)
    statistics = product_statistics(share[None].astype(float), fourth[None], np.array([rows]))
    return float(combined_evidence(statistics, mine, theirs, np.ones((1, len(b)), bool))[0])


def product_statistics(share: np.ndarray, fourth: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Chi-squared, from the squared mean and the mean square of each product of two standard residuals."""
    # The products vary more where both columns are rare, or spread out, in the same rows.
    excess = np.maximum(fourth / (1 + 2 * share), 1)
    effective = (rows - 1.5).clip(0, MOST_EFFECTIVE_ROWS)[:, None, None]
    return -np.log1p(-share.clip(max=0.999)) * effective / excess


def combined_evidence(
    statistics: np.ndarray, mine: np.ndarray, theirs: np.ndarray, real: np.ndarray
) -> np.ndarray:
    """The weighted harmonic mean of the p-values, whose tail holds however the tests are correlated.

    ``mine`` and ``theirs`` say which columns are numbers, whose plainer functions weigh more.
    """
    first, second = (np.arange(1.0, size + 1) for size in statistics.shape[1:])
    weights = np.where(mine, first**-2, 1)[..., None] * (np.where(theirs, second**-2, 1) * real)[:, None]
    weights /= weights.sum((1, 2), keepdims=True).clip(min=1e-9)
    each = -log_ndtr(-np.sqrt(statistics)) - np.log(2) + np.log(weights + 1e-300)
    evidence = np.logaddexp.reduce(each.reshape(len(each), -1), axis=1)
    # A relation with categories may be spread thinly over them.
    pooled = (~mine | (first == 1))[..., None] & ((~theirs | (second == 1)) & real)[:, None]
    freedom = pooled.sum((1, 2))
    overall = -log_ndtr(-normal_score((statistics * pooled).sum((1, 2)), freedom))
    return np.where(freedom > 1, np.logaddexp(evidence, overall) - np.log(2), evidence).clip(min=0)


def normal_score(statistic: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Of a chi-squared statistic: the signed root of its deviance, which holds far into the tail."""
    ratio = (statistic / np.maximum(freedom, 1)).clip(min=1e-9)
    deviance = np.maximum(freedom, 1) * (ratio - 1 - np.log(ratio)).clip(min=0)
    return np.sign(ratio - 1) * np.sqrt(deviance) + np.sqrt(2 / 9 / np.maximum(freedom, 1))


def whitener(covariance: np.ndarray, least: float = LEAST_VARIANCE) -> np.ndarray:
    """Makes each function uncorrelated with the earlier ones. One that adds nothing comes out near 0."""
    shifted = covariance + least * np.eye(covariance.shape[-1])
    try:
        return np.linalg.inv(np.linalg.cholesky(shifted))
    except np.linalg.LinAlgError:  # rounding has left a variance below zero
        return whitener(covariance, 10 * least)
