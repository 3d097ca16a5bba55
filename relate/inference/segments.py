"""Where is a loss highest? Short rules, found on half of the rows and confirmed on the other half.

The rules are tested in the order in which they are found, each among the rows that no earlier one covers,
and the first failure ends the search. So even losses have a segment no more often than one test errs.
"""

from dataclasses import dataclass

import numpy as np

from relate.data.table import Table
from relate.inference.conditions import Condition, list_conditions
from relate.stats.families import Gaussian, Response
from relate.stats.given_predictions import GivenPredictions
from relate.stats.rule_search import best_rule

#: The chance that any segment is named where the loss is even.
LEVEL = 0.05
#: A segment whose loss is less than this many times the other rows' is not worth telling, however clear.
LEAST_RATIO = 1.25
MOST_SEGMENTS = 3
#: In the searched half, a segment has at least so many rows, and this share of them.
FEWEST_SEGMENT_ROWS = 15
LEAST_SHARE = 0.01
#: Fewer rows, or fewer groups or stretches of a series, leave each half too few for a search or a test.
FEWEST_ROWS = 100
FEWEST_UNITS = 20
#: More rows would hardly move a rule's bounds.
MOST_SEARCHED_ROWS = 10_000
#: Losses are capped at this quantile, so that a few wild rows neither make a segment nor hide one.
CAP_QUANTILE = 0.995


@dataclass(frozen=True)
class Segment:
    conditions: list[Condition]
    #: The positions of all its rows, and of those that played no part in finding it.
    rows: np.ndarray
    confirming_rows: np.ndarray
    #: The mean loss of all its rows, and of all the others.
    loss: float
    other_loss: float

    @property
    def ratio(self) -> float:
        return self.loss / self.other_loss if self.other_loss else np.inf


def find_segments(table: Table, losses: np.ndarray, seed: int) -> list[Segment] | None:
    """The clearest first. None if the rows are too few to look."""
    if len(table) < FEWEST_ROWS or table.dependence.units(FEWEST_UNITS).max() + 1 < FEWEST_UNITS:
        return None
    weights = Response.of(Gaussian(), losses, table.weights).weights
    capped = losses.clip(max=np.quantile(losses, CAP_QUANTILE) or np.inf)
    confirming, searched = table.dependence.split(min(0.5, MOST_SEARCHED_ROWS / len(table)), seed=seed)
    listed, conditions = list_conditions(table, capped, searched)
    least_weight = max(FEWEST_SEGMENT_ROWS, LEAST_SHARE * weights[searched].sum())

    segments: list[Segment] = []
    is_free = np.ones(len(table), bool)
    while listed and len(segments) < MOST_SEGMENTS:
        rows = searched[is_free[searched]]
        rule = best_rule(conditions.of_rows(rows), capped[rows], weights[rows], least_weight)
        if not rule:
            break
        inside = conditions.met(rule).min(axis=1)
        if not _is_confirmed(table, capped, weights, inside, confirming[is_free[confirming]]):
            break
        loss, other_loss = (float(np.average(losses[own], weights=weights[own])) for own in (inside, ~inside))
        is_free &= ~inside
        # One that only stands out once the earlier ones are set aside is no worse than the table.
        if loss < LEAST_RATIO * other_loss:
            break
        named = [listed[condition] for condition in rule]
        segments.append(
            Segment(named, np.flatnonzero(inside), confirming[inside[confirming]], loss, other_loss)
        )
    return segments


def _is_confirmed(
    table: Table, losses: np.ndarray, weights: np.ndarray, inside: np.ndarray, rows: np.ndarray
) -> bool:
    """The one-sided score test of the rule's indicator, against one mean loss for these rows."""
    if inside[rows].all() or not inside[rows].any():
        return False
    response = Response.of(Gaussian(), losses[rows], weights[rows])
    units = table.dependence.error_units()
    given = GivenPredictions(response, np.full(len(rows), response.average[0]), _taken(units, rows))
    shift = given.shift(given.orthonormal(np.column_stack([np.ones(len(rows)), inside[rows]]))[:, 1:])
    return shift.upward and shift.p_value / 2 <= LEVEL


def _taken(units: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if units is None else np.unique(units[rows], return_inverse=True)[1]
