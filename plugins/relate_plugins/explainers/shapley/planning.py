"""Which parts of a model to value, and with which of the general engines."""

from dataclasses import dataclass

import numpy as np

from relate import RelateError
from relate_plugins.explainers.budget import Budget
from relate_plugins.explainers.games import Part
from relate_plugins.explainers.indices import INDICES
from relate_plugins.explainers.shapley.differences import PairedDifferences
from relate_plugins.explainers.shapley.engine import Engine
from relate_plugins.explainers.shapley.enumeration import Enumeration
from relate_plugins.explainers.shapley.permutations import PairedPermutations
from relate_plugins.explainers.shapley.regression import MOST_PLAYERS, PairedRegression

#: Coalitions for each row, where they are sampled. More lower a row's error, and leave fewer rows.
USUAL_COALITIONS = 2048
#: Games of so many players are enumerated always, since sampling would cost as much; where the budget
#: allows; and at the user's wish, up to what fits in memory.
ALWAYS_ENUMERATED, MOST_ENUMERATED, MOST_IN_MEMORY = 11, 16, 24
#: Draws for each background row, and for all of a row's together. The least give an error at all; past
#: enough, it is the background that makes the error.
LEAST_DRAWS, LEAST_DRAWS_A_ROW = 2, 8
ENOUGH_DRAWS, ENOUGH_DRAWS_A_ROW = 4, 128
Plan = list[tuple[Part, Engine]]


@dataclass(frozen=True)
class Planner:
    #: The user's coalitions for each row, if they chose.
    coalitions: int | None
    index: str
    #: Whether all pairs are wanted, and whether any is.
    complete: bool
    with_pairs: bool
    budget: Budget
    rng: np.random.Generator

    def plan(self, whole: Part, terms: list[Part] | None) -> Plan:
        if terms is None:
            return self._plan_for([whole])
        by_term = self._plan_for(terms)
        # On a dense graph every term sees nearly all columns, and one game is cheaper than many.
        if max((part.size for part in terms), default=0) > whole.size / 2:
            try:
                at_once = self._plan_for([whole])
            except RelateError:  # the budget is enough for a term but not for the whole
                return by_term
            return min(by_term, at_once, key=lambda plan: (bool(sampling_engines(plan)), cost(plan)))
        return by_term

    def walks(self, plan: Plan) -> Plan:
        """What gives the Shapley values of the parts whose engine measures only chosen pairs."""
        draws = self._least_draws()
        chosen = [
            part for part, engine in plan if isinstance(engine, PairedDifferences) and not self.complete
        ]
        return [(part, PairedPermutations(part.size, draws)) for part in chosen]

    def _plan_for(self, parts: list[Part]) -> Plan:
        if self.coalitions is not None:
            return [(part, self._engine(part, self.coalitions)) for part in parts]
        # Enumerate as far as the budget goes.
        for most in range(MOST_ENUMERATED, ALWAYS_ENUMERATED - 1, -1):
            budgets = [self._usual_coalitions(part, most) for part in parts]
            total = sum(budget * part.share for part, budget in zip(parts, budgets, strict=True))
            if total <= self.budget.cost_limit() or self.index != "shapley":
                break
        return [(part, self._engine(part, budget)) for part, budget in zip(parts, budgets, strict=True)]

    def _least_draws(self) -> int:
        return max(LEAST_DRAWS, LEAST_DRAWS_A_ROW // self.budget.most.background)

    def _draw_cost(self, part: Part) -> int:
        if not len(part.pairs):
            return PairedPermutations(part.size, 1).cost
        players = part.size if self.complete else len(np.unique(part.pairs))
        return PairedDifferences.cost_of_draw(players, len(part.pairs))

    def _usual_coalitions(self, part: Part, most_enumerated: int) -> int:
        if part.size <= most_enumerated:
            return 2**part.size
        if self.complete and part.size <= MOST_PLAYERS:
            return max(USUAL_COALITIONS, 2 * PairedRegression.least_budget(part.size))
        each = self._draw_cost(part)
        enough = max(ENOUGH_DRAWS, ENOUGH_DRAWS_A_ROW // self.budget.most.background)
        return each * max(self._least_draws(), min(enough, USUAL_COALITIONS // each)) + 2 * self.complete

    def _engine(self, part: Part, budget: int) -> Engine:
        players = part.size
        if budget >= 2**players:
            if players > MOST_IN_MEMORY:
                raise RelateError(
                    f"All coalitions of {players} columns will not fit in memory; lower the budget."
                )
            return Enumeration(players, INDICES[self.index])
        if self.index != "shapley" and len(part.pairs):
            raise RelateError(
                f"index={self.index!r} is only computed exactly, which for {players} columns takes "
                f"budget=2**{players}; give that, make fewer with column_groups, or leave index out."
            )
        if self.complete and players <= MOST_PLAYERS and budget >= PairedRegression.least_budget(players):
            return PairedRegression(players, budget, self.rng)
        each = self._draw_cost(part)
        draws = (budget - 2 * self.complete) // each
        if not len(part.pairs) and (draws or self.with_pairs):
            return PairedPermutations(players, max(draws, 1))
        if draws < 1:
            what = f"{len(part.pairs):,} pairs" if self.with_pairs else f"{players:,} columns"
            raise RelateError(
                f"budget={budget:,} is too small for {what}; give at least "
                f"{min(2**players, each + 2 * self.complete):,}"
                f"{', or measure fewer with pairs=' if self.with_pairs else ''}."
            )
        return PairedDifferences(players, part.pairs, draws, complete=self.complete)


def cost(plan: Plan) -> float:
    """Evaluations of the whole model for one row against one background row."""
    return sum(engine.cost * part.share for part, engine in plan)


def sampling_engines(plan: Plan) -> list[str]:
    return sorted({engine.name for _, engine in plan if not isinstance(engine, Enumeration)})
