"""The budget of model calls: how a number of evaluations becomes rows and background rows.

A *couple* is one row set against one background row, and a method's *cost* is the evaluations that one
couple takes. The number of evaluations comes from the user's ``max_evaluations``, or else from
``Predictor.budget``; a report passes its share of that to ``within_budget``.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

#: The rows that are explained unless the user says otherwise. A score's error falls with their square root.
DEFAULT_ROWS = 200


class Counts(NamedTuple):
    """How many rows are explained, and how many background rows each of them meets."""

    rows: int
    background: int

    def as_settings(self) -> dict[str, Any]:
        return {"max_rows": self.rows, "max_background": self.background}


@dataclass(frozen=True)
class Budget:
    """So many evaluations of the model, and what to spend them on."""

    evaluations: float
    #: The counts that would be used if evaluations cost nothing.
    most: Counts
    #: Rows come first, up to so many. Then the background grows to its most, and then the rows again.
    enough_rows: int

    def couples(self, cost: float) -> int:
        """How many couples it pays for."""
        return int(self.evaluations // max(cost, 1))

    def cost_limit(self) -> float:
        """The highest cost at which it still pays for enough rows, each against the whole background."""
        return self.evaluations / (self.enough_rows * self.most.background)

    def divide(self, couples: int, least: Counts) -> Counts:
        """Rows and background rows whose product is about ``couples``, or ``least`` if that is more."""
        background = min(self.most.background, max(least.background, couples // self.enough_rows))
        rows = min(self.most.rows, max(least.rows, couples // background))
        return Counts(rows, background)

    def counts(self, cost: float, least: Counts) -> Counts:
        """The rows and background rows that it pays for, or ``least`` if that is more."""
        return self.divide(self.couples(cost), least)
