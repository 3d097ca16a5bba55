"""A column that is the product or ratio of two or three others, as weight / height² is.

In logarithms such a relation is linear with whole slopes, so one small Gram matrix ranks every formula.
The best are then judged on the values themselves, where zeros, signs and added noise count too.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relate.data.scaling import Scaler

POWERS = (1, -1, 2, -2)
MOST_FACTORS = 3
#: Formulas are made of the first so many candidates. More cost their cube in time.
MOST_CANDIDATES = 8
#: The rows on which the formulas are ranked. In fewer than the least, one could fit by chance.
RANKING_ROWS = 1000
FEWEST_ROWS = 30
#: A formula is judged on the values if it leaves at most this share of the variance of the logarithm.
PROMISING = 0.25
#: Without any one of its factors, a formula must leave this many times as much of the variance.
NEEDED = 4
#: A formula that leaves less than this share is exact, but for rounding.
ROUNDING = 1e-9


class Product(NamedTuple):
    """``constant * Π factor ** power``, where each factor is a position among the candidates."""

    powers: dict[int, int]
    constant: float
    #: R², on a scale that bounds the column's outliers.
    share: float


def find_product(values: np.ndarray, candidates: Sequence[np.ndarray]) -> Product | None:
    """The best formula that needs all its factors, if any is promising. NaN marks a missing cell."""
    candidates = candidates[:MOST_CANDIDATES]
    formulas = _promising_formulas(values, candidates)
    if not formulas:
        return None
    fit = functools.partial(fit_product, values, candidates, scaler=Scaler.fit(values))
    best = None
    for powers in formulas:
        product = fit(powers)
        left = max(1 - product.share, ROUNDING)
        shorter = [fit({k: power for k, power in powers.items() if k != dropped}) for dropped in powers]
        if all(1 - other.share >= NEEDED * left for other in [*shorter, *([best] if best else [])]):
            best = product
    return best


def fit_product(
    values: np.ndarray, candidates: Sequence[np.ndarray], powers: dict[int, int], scaler: Scaler
) -> Product:
    """The constant is the median ratio, in the half of the rows where added noise matters least."""
    with np.errstate(all="ignore"):
        formula = np.prod([candidates[k] ** float(power) for k, power in powers.items()], axis=0)
        rows = ~np.isnan(values) & ~np.isnan([candidates[k] for k in powers]).any(axis=0)
        values, formula = values[rows], formula[rows]
        usable = np.isfinite(formula) & (formula != 0)
        if usable.sum() < FEWEST_ROWS:
            return Product(powers, np.nan, 0.0)
        large = usable & (np.abs(formula) >= np.median(np.abs(formula[usable])))
        constant = float(np.median(values[large] / formula[large]))
        # Where a formula divides by zero, tables usually hold 0 or nothing.
        truth, predicted = scaler(values), scaler(np.where(np.isfinite(formula), constant * formula, 0))
        share = 1 - np.square(truth - predicted).mean() / truth.var()
    return Product(powers, constant, float(share) if share > 0 else 0.0)


def _promising_formulas(values: np.ndarray, candidates: Sequence[np.ndarray]) -> list[dict[int, int]]:
    """The best formula of each length, the shortest first."""
    if len(candidates) < 2:
        return []
    rows = np.flatnonzero(np.abs(values) > 0)
    rows = rows[:: len(rows) // RANKING_ROWS + 1]
    if len(rows) < FEWEST_ROWS:
        return []
    with np.errstate(divide="ignore"):
        logs = np.log(np.abs([column[rows] for column in [values, *candidates]]))
    # Added noise moves the logarithm of a small value most.
    weights = np.exp(2 * (logs[0] - np.median(logs[0])).clip(max=0))

    # Rows that lack a candidate, or have a zero in it, are left out, unless that leaves too few.
    usable, complete = [], np.ones(len(rows), bool)
    for k, own in enumerate(np.isfinite(logs[1:])):
        if (complete & own).sum() >= FEWEST_ROWS:
            usable.append(k)
            complete &= own
    if len(usable) < 2:
        return []
    kept = logs[[0, *(k + 1 for k in usable)]][:, complete]
    covariance = np.cov(kept, aweights=weights[complete], ddof=0)

    found = []
    for length in range(2, min(MOST_FACTORS, len(usable)) + 1):
        slopes = _slopes(len(usable), length)
        left = ((slopes @ covariance) * slopes).sum(axis=1)
        if left.min() < PROMISING * covariance[0, 0]:
            powers = -slopes[left.argmin(), 1:]
            found.append({k: int(power) for k, power in zip(usable, powers, strict=True) if power})
    return found


@functools.cache
def _slopes(candidates: int, length: int) -> np.ndarray:
    """``[formulas, 1 + candidates]``: the weights of the logarithms that add up to a formula's residual."""
    formulas = []
    for factors in itertools.combinations(range(1, candidates + 1), length):
        for powers in itertools.product(POWERS, repeat=length):
            slopes = np.zeros(1 + candidates)
            slopes[0], slopes[list(factors)] = 1, np.negative(powers)
            formulas.append(slopes)
    return np.array(formulas)
