"""The search for a short rule whose rows have a high mean loss.

A rule is one or two conditions, each a set of one variable's bins. Its merit is Kulldorff's (1997) scan
statistic: the quasi-Poisson log-likelihood that a mean inside it and another outside gain over a single one.
As in BIC, each bound or category that it names costs some of that.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import xlogy

#: So many conditions are each joined with every other, and no more than a few of them are of one variable.
#: More find a rule whose conditions are both weak alone, and take longer.
BEAM = 40
BEAM_OF_A_VARIABLE = 4
#: The best rules' second conditions are the next round's beam.
ROUNDS = 3
#: A rule has at most this share of the rows' weight; a larger one is the table, and no segment of it.
LARGEST_SHARE = 0.5


class Conditions(NamedTuple):
    #: ``[rows, bins]`` and ``[conditions, bins]``, of 0 and 1, over the bins of all variables.
    bins: sparse.csr_array
    covers: sparse.csr_array
    #: ``[conditions]``: each one's variable, and the number of bounds or categories that it names.
    variables: np.ndarray
    lengths: np.ndarray

    def met(self, conditions: list[int] | np.ndarray) -> np.ndarray:
        """``[rows, conditions]`` booleans."""
        return self.bins @ self.covers[conditions].T.toarray() > 0

    def of_rows(self, rows: np.ndarray) -> "Conditions":
        return self._replace(bins=self.bins[rows])


def best_rule(
    conditions: Conditions, losses: np.ndarray, weights: np.ndarray, least_weight: float
) -> list[int]:
    """The conditions of the best rule, or none if no rule has a higher mean than the other rows."""
    total_weight, total_loss = weights.sum(), weights @ losses
    if not total_loss or not np.ptp(losses):
        return []
    mean = total_loss / total_weight
    dispersion = weights @ np.square(losses - mean) / total_loss
    cost = np.log(len(conditions.lengths)) / 2

    def merits(within: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """``[conditions, sets]``: of each condition within each of some ``[rows, sets]``."""
        weight, loss = (
            conditions.covers @ (conditions.bins.T @ (within * values[:, None]))
            for values in (weights, weights * losses)
        )
        is_allowed = (
            (weight >= least_weight) & (weight < total_weight - least_weight) & (loss > mean * weight)
        )
        weight = np.where(is_allowed, weight, total_weight / 2)
        rest = (total_loss - loss).clip(min=0)
        gain = xlogy(loss, loss / (mean * weight)) + xlogy(rest, rest / (mean * (total_weight - weight)))
        merit = np.where(
            is_allowed, gain / dispersion - cost * (conditions.lengths[:, None] + lengths), -np.inf
        )
        return np.stack([merit, np.where(weight <= LARGEST_SHARE * total_weight, merit, -np.inf)])

    # A condition that holds in most rows is no rule, but may be half of one.
    as_half, as_rule = merits(np.ones((len(losses), 1)), np.zeros(1))[..., 0]
    best, rule = as_rule.max(), [int(as_rule.argmax())]
    for _ in range(ROUNDS):
        beam = _beam(as_half, conditions.variables)
        joined = merits(conditions.met(beam), conditions.lengths[beam])[1]
        joined[conditions.variables[:, None] == conditions.variables[beam]] = -np.inf
        second, first = np.unravel_index(joined.argmax(), joined.shape)
        if joined[second, first] > best:
            best, rule = joined[second, first], sorted([int(beam[first]), int(second)])
        as_half = joined.max(axis=1)
    return rule if np.isfinite(best) else []


def _beam(merits: np.ndarray, variables: np.ndarray) -> np.ndarray:
    taken, beam = np.zeros(variables.max() + 1, int), []
    for condition in np.argsort(-merits, kind="stable"):
        taken[variables[condition]] += 1
        if taken[variables[condition]] <= BEAM_OF_A_VARIABLE:
            beam.append(condition)
        if len(beam) == BEAM:
            break
    return np.array(beam)
