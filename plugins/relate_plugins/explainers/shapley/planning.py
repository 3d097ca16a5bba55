"""Which parts of a model to value, and with which of the general engines."""

import dataclasses
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relate import RelateError
from relate_plugins.explainers.budget import DEFAULT_ROWS, Budget
from relate_plugins.explainers.games import Part
from relate_plugins.explainers.indices import INDICES
from relate_plugins.explainers.shapley.differences import PairedDifferences
from relate_plugins.explainers.shapley.engine import Engine
from relate_plugins.explainers.shapley.enumeration import Enumeration
from relate_plugins.explainers.shapley.permutations import PairedPermutations
from relate_plugins.explainers.shapley.regression import MOST_PLAYERS, PairedRegression

#: Against a fixed background, games of so many players are enumerated always; where the budget allows; and
#: at the user's wish, up to what fits in memory. More give exact values more often, on fewer rows.
ALWAYS_ENUMERATED, MOST_ENUMERATED, MOST_IN_MEMORY = 11, 16, 24
#: Any game is enumerated if that costs at most so many sampled draws. More leave fewer background rows.
ENUMERATION_IN_DRAWS = 2
#: The contributions get so many draws for each draw of the pairs. Theirs cost far less, and are read more.
WALKS_A_DRAW = 3
#: Past so many draws of its pairs, a row gets more only for a given background. More lower its errors.
ENOUGH_DRAWS = 128
#: A row's draws cost about so many evaluations for each of the usual background rows, within limits on their
#: number. The least give an error at all; more lower it, and leave fewer rows.
USUAL_COALITIONS = 2048
LEAST_ROUNDS, MOST_ROUNDS, LEAST_DRAWS = 2, 8, 8

Steps = list[tuple[Part, Engine]]


class Plan(NamedTuple):
    """The parts of the model to value, each with its engine."""

    main: Steps
    #: What gives the contributions, if ``main`` samples pairs and so does not.
    walks: Steps

    @property
    def cost(self) -> float:
        """Evaluations of the whole model for one draw of ``main``, with its share of the walks."""
        return cost(self.main) + WALKS_A_DRAW * cost(self.walks)

    @property
    def regresses(self) -> bool:
        return any(isinstance(engine, PairedRegression) for _, engine in self.main)

    @property
    def sampling_engines(self) -> list[str]:
        return sorted({engine.name for _, engine in self.main + self.walks if not engine.exact})


@dataclass(frozen=True)
class Planner:
    """Enumerates where that gives exact values or costs little, and samples elsewhere.

    Most of a row's error comes from which background rows it meets. So unless the background is fixed,
    evaluations are better spent on a new background row for each coalition than on all coalitions of a few.
    """

    #: The user's coalitions for each row and background row, if they chose.
    coalitions: int | None
    index: str
    with_pairs: bool
    #: Its background is the one that enumeration would meet, and that ``coalitions`` is counted for.
    budget: Budget
    #: The most background rows that a row may meet.
    most_background: int
    #: Whether every row meets the whole of a small background, so that all the error is the coalitions'.
    meets_all: bool
    #: Of the coalitions that a regression's draws share.
    seed: int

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
            return min(by_term, at_once, key=self._demerit)
        return by_term

    def draws(self, plan: Plan) -> int:
        """How many draws each row should get. It does not depend on how many rows there are."""
        usual, cost = self.budget.most.background, max(plan.cost, 1)
        sampled = [engine.cost for _, engine in plan.main if not engine.exact]
        if self.coalitions is not None:
            return usual * max(1, self.coalitions // max(sampled, default=self.coalitions))

        # What the usual number of rows leaves of the budget goes to further draws.
        affordable = int(self.budget.evaluations / DEFAULT_ROWS // cost)
        further = min(affordable, ENOUGH_DRAWS if self.with_pairs else WALKS_A_DRAW * ENOUGH_DRAWS)
        if not sampled:
            return max(usual, min(further, self.most_background))
        enumeration = sum(2.0 ** min(part.size, MOST_IN_MEMORY) * part.share for part, _ in plan.main)
        rounds = int(np.clip(min(USUAL_COALITIONS, enumeration) // cost, LEAST_ROUNDS, MOST_ROUNDS))
        # With a regression a row meets all the background, and only the draws that return show its error.
        least = usual + LEAST_DRAWS if plan.regresses else LEAST_DRAWS
        return max(rounds * usual, least, further)

    def walks(self, draws: int) -> int:
        """The contributions' draws beside so many of the pairs: more, if there is background for them."""
        return max(draws, min(WALKS_A_DRAW * draws, LEAST_ROUNDS * self.most_background))

    @property
    def _background_is_fixed(self) -> bool:
        return self.most_background <= self.budget.most.background

    def _demerit(self, plan: Plan) -> tuple[bool, float]:
        """Exact values come first, where there can be any, and then the lower cost."""
        return self._background_is_fixed and bool(plan.sampling_engines), plan.cost

    def _plan_for(self, parts: list[Part]) -> Plan:
        # Enumerate as far as the budget goes.
        for most in range(MOST_ENUMERATED, ALWAYS_ENUMERATED - 1, -1):
            steps = [(part, self._engine(part, most)) for part in parts]
            if cost(steps) <= self.budget.cost_limit() or self.index != "shapley":
                break
        if gives_contributions(steps):
            return Plan(steps, [])
        without_pairs = [dataclasses.replace(part, pairs=part.pairs[:0]) for part in parts]
        return Plan(
            [(part, engine) for part, engine in steps if len(part.pairs)],
            [(part, PairedPermutations(part.size)) for part in without_pairs],
        )

    def _engine(self, part: Part, most_enumerated: int) -> Engine:
        players = part.size
        sampled = PairedDifferences(part.pairs) if len(part.pairs) else PairedPermutations(players)
        if self._enumerates(players, sampled, most_enumerated):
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
        if self.meets_all and players <= MOST_PLAYERS and len(part.pairs) == math.comb(players, 2):
            regression = PairedRegression(players, self.seed)
            if self.coalitions is None or self.coalitions >= LEAST_ROUNDS * regression.cost:
                return regression
        paid_for = len(part.pairs) or not self.with_pairs  # beside pairs, the walks come on top
        if paid_for and self.coalitions is not None and self.coalitions < sampled.cost:
            what = f"{len(part.pairs):,} pairs" if self.with_pairs else f"{players:,} columns"
            raise RelateError(
                f"budget={self.coalitions:,} is too small for {what}; give at least "
                f"{min(2**players, sampled.cost):,}"
                f"{', or measure fewer with pairs=' if self.with_pairs else ''}."
            )
        return sampled

    def _enumerates(self, players: int, sampled: Engine, most_enumerated: int) -> bool:
        if self.coalitions is not None:
            return self.coalitions >= 2**players
        if self._background_is_fixed or (self.index != "shapley" and self.with_pairs):
            return players <= most_enumerated
        return 2**players <= ENUMERATION_IN_DRAWS * sampled.cost


def cost(steps: Steps) -> float:
    """The most evaluations of the whole model for one draw."""
    return sum(engine.cost * part.share for part, engine in steps)


def is_exact(steps: Steps) -> bool:
    return all(engine.exact for _, engine in steps)


def gives_contributions(steps: Steps) -> bool:
    return not any(isinstance(engine, PairedDifferences) for _, engine in steps)
