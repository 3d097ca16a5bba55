"""How the shap explainer spends a report's budget on a black box."""

import math
from typing import Any

import numpy as np
import pandas as pd

from relate import Predictor
from relate_plugins.explainers import games
from relate_plugins.explainers.background import ENOUGH_REPORT_ROWS, LEAST_ROWS, report_settings
from relate_plugins.explainers.budget import DEFAULT_ROWS, Budget, Counts
from relate_plugins.explainers.players import Players
from relate_plugins.explainers.shapley.differences import PairedDifferences
from relate_plugins.explainers.shapley.permutations import PairedPermutations
from relate_plugins.explainers.shapley.planning import ENUMERATION_IN_DRAWS, LEAST_ROUNDS

#: What is measured however wide the table is, even past the budget; and the most that is sampled.
LEAST, MOST_SAMPLED = Counts(rows=48, background=8), Counts(rows=DEFAULT_ROWS, background=64)
#: The same in a run for contributions alone. More fill out and quieten the curves, and take longer.
LEAST_WALKED, MOST_WALKED = Counts(rows=LEAST_ROWS, background=16), Counts(rows=500, background=48)
#: The cost up to which a model's terms are enumerated. More measure every pair of more models, on fewer rows.
MOST_ENUMERATED_COST = 2**10
#: The cost of a draw past which only a shortlist is measured: fewer pairs, but on more rows.
MOST_UNSCREENED_COST = 2**9


def settings_in_a_report(
    model: Predictor,
    players: Players,
    evaluations: float,
    shortlist: pd.DataFrame | None,
    with_pairs: bool,
) -> dict[str, Any]:
    """The answer of ``within_budget``. Each background row gets one draw, or else all coalitions."""
    size = len(players.names)
    walk = PairedPermutations(size).cost
    if not with_pairs:
        counts = Budget(evaluations, MOST_WALKED, enough_rows=MOST_WALKED.rows).counts(walk, LEAST_WALKED)
        return {"engine": "general", "budget": walk, **counts.as_settings()}

    draw = PairedDifferences.cost_of(size, math.comb(size, 2))
    enumeration = games.least_cost(model, players, _all_coalitions)
    terms_are_cheap = enumeration < _all_coalitions(size) and enumeration <= MOST_ENUMERATED_COST
    if terms_are_cheap or _all_coalitions(size) <= ENUMERATION_IN_DRAWS * draw:
        return report_settings(evaluations, enumeration, LEAST)

    settings: dict[str, Any] = {"engine": "general"}
    walks = LEAST_ROUNDS * walk
    if draw + walks > MOST_UNSCREENED_COST and shortlist is not None:
        settings["pairs"] = shortlist
        draw = PairedDifferences.cost_of(len(np.unique(shortlist.iloc[:, :2])), len(shortlist))
    counts = Budget(evaluations, MOST_SAMPLED, ENOUGH_REPORT_ROWS).counts(draw + walks, LEAST)
    return {**settings, "budget": draw, **counts.as_settings()}


def _all_coalitions(players: int) -> float:
    return 2.0 ** min(players, 64)  # or a float overflows
