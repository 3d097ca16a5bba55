"""The shap explainer: choosing the engines, and adding up what they find."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from relate import Capabilities, EdgeScores, Predictor, RelateError
from relate_plugins.explainers import games
from relate_plugins.explainers.faithfulness import faithfulness
from relate_plugins.explainers.games import Game, Part
from relate_plugins.explainers.sampling import (
    DEFAULT_ROWS,
    BackgroundExplainer,
    check_counts,
    chunks,
    explained_rows,
    progress_bar,
    report_settings,
    sample_rows,
)
from relate_plugins.explainers.shapley.differences import PairedDifferences
from relate_plugins.explainers.shapley.engine import Engine
from relate_plugins.explainers.shapley.enumeration import Enumeration
from relate_plugins.explainers.shapley.permutations import PairedPermutations
from relate_plugins.explainers.shapley.regression import MOST_PLAYERS, PairedRegression
from relate_plugins.explainers.shapley.trees import tree_values

USUAL_BACKGROUND = 16
USUAL_BUDGET = 2048
MOST_ENUMERATED = 16  # players, unless the budget asks for more
MOST_UNSCREENED = 2**10  # coalitions for each row, past which a report measures only a shortlist
Plan = list[tuple[Part, Engine]]


@dataclass(frozen=True)
class SHAP(BackgroundExplainer):
    """Shapley interaction values: how much of a prediction comes from each pair acting together.

    A pair's Shapley interaction index is halved across the diagonal, and the diagonal holds the
    rest of each column's Shapley value. A row's matrix therefore adds up to its output less the
    background's mean output.

    Parameters
    ----------
    budget : int, optional
        Coalitions for each row. Values are exact if it covers them all, and otherwise sampled, with
        standard errors. By default they are exact where that is affordable.
    engine : {"auto", "general", "tree"}
        "auto" values ``gat`` and ``pairwise`` term by term, and "general" treats every model as a
        black box; both give the same values. "tree" is shap's path-dependent TreeExplainer.
    background : DataFrame or array, optional
        The rows that fill absent cells. By default they are drawn from the explained table.
    pairs : list of pairs, optional
        Measure only these, by name or position. The diagonal is then not measured.
    max_rows, max_background : int, optional
        The most rows to explain, and to use as background. By default up to 200 rows, as time
        allows, and 16 background rows, or up to 100 of a given background.
    max_evaluations : int, optional
        A cap on the mixed rows that the model evaluates. It overrides the two settings above.
    batch_size : int, optional
        The most mixed rows in one call of the model.
    """

    name: ClassVar[str] = "shap"
    budget: int | None = None
    engine: Literal["auto", "general", "tree"] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "budget")
        if self.engine not in ("auto", "general", "tree"):
            raise RelateError(f"engine must be 'auto', 'general' or 'tree', not {self.engine!r}.")
        if self.engine == "tree":
            for name in ("background", "max_background", "budget", "pairs"):
                if getattr(self, name) is not None:
                    raise RelateError(f"engine='tree' follows the trees' own paths and takes no {name}.")

    @property
    def capabilities(self) -> Capabilities:
        # Along the trees' paths, columns that are merely correlated can seem to interact.
        sound = self.engine != "tree"
        about = "A pair’s share of the output beyond its two columns’ own (Shapley interaction index)."
        return Capabilities(quantity="interaction", effect_sizes=sound, shapley=sound, description=about)

    def within_budget(
        self, model: Predictor, evaluations: float, shortlist: pd.DataFrame | None
    ) -> dict[str, Any]:
        if self.engine == "tree":
            return {}
        cost, least = games.least_cost(model, lambda size: 2.0 ** min(size, 64)), (48, 8)
        if cost <= MOST_UNSCREENED:
            return report_settings(evaluations, cost, least)
        if shortlist is None:
            return report_settings(0, cost, least)
        return {"pairs": shortlist, **report_settings(evaluations, MOST_UNSCREENED, least)}

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        row_rng, background_rng, rng = np.random.default_rng(self.random_state).spawn(3)
        if self.engine == "tree":
            return self._explain_trees(model, data, row_rng)
        pool, wanted = self._pool(model, data), self._wanted_pairs(model.names)
        counts = self._wanted_counts(data, pool, USUAL_BACKGROUND)
        plan = self._plan(model, wanted, counts, rng)
        plan += [
            (replace(part, pairs=part.pairs[:0]), PairedPermutations(len(part.scope), 1, rng))
            for part, engine in plan
            if wanted is not None and isinstance(engine, PairedDifferences)
        ]
        row_count, background_count = self._affordable_counts(
            model, counts, _cost(plan), 4, firm=self.budget is not None
        )
        positions, notes = self._rows(data, row_count, counts[0], row_rng)
        rows = data.iloc[positions]
        background = pool.iloc[sample_rows(len(pool), background_count, background_rng)]
        if len(background) < len(pool):
            notes.append(f"The background is {len(background):,} of {len(pool):,} rows, drawn at random.")
        elif self.background is None:
            notes.append(f"The background is the table's own {len(pool):,} rows; background= sets others.")

        pairs, interactions, variance, shapley = self._run(model, plan, wanted, rows, background)
        contributions = shapley.copy()
        for ends in pairs.T:
            np.subtract.at(shapley.T, ends, interactions.T / 2)
        sampled = sorted({engine.name for _, engine in plan if not isinstance(engine, Enumeration)})
        budget = sum(engine.cost for _, engine in plan)
        if sampled:
            notes.append(
                f"The values are estimates from {budget:,} coalitions for each row. Their standard errors "
                "cover the sampling of coalitions, not that of rows or background."
            )
        if wanted is not None:
            notes.append(f"Only {len(wanted):,} chosen pairs were measured.")
        base, outputs = model.outputs(background).mean(0)[model.chosen(rows)], model.explained(rows)
        details: dict[str, Any] = {
            "engine": ", ".join(sampled) or Enumeration.name,
            "by_term": all(part.is_term for part, _ in plan),
            "budget": budget,
            "evaluations": round(_cost(plan) * len(rows) * len(background)),
            "background_rows": background.index,
            "base_values": base,
            "outputs": outputs,
            "faithfulness": faithfulness(model, rows, pairs, interactions, rng),
        }
        if wanted is None:
            details["residual"] = shapley.sum(1) + interactions.sum(1) - (outputs - base)
        return EdgeScores.from_pairs(
            model.names,
            pairs,
            interactions,
            main_effects=shapley if wanted is None else np.full_like(shapley, np.nan),
            contributions=contributions,
            base_values=base,
            local_stderr=np.sqrt(variance) if sampled else None,
            others=0 if wanted is None else np.nan,
            method=self.name,
            quantity="interaction",
            output=model.output,
            rows=rows,
            exact=not sampled,
            notes=notes,
            details=details,
        )

    def _plan(
        self, model: Predictor, wanted: np.ndarray | None, counts: tuple[int, int], rng: np.random.Generator
    ) -> Plan:
        """The parts of the model to value, each with its engine."""
        rows, background = counts

        def plan_for(parts: list[Part]) -> Plan:
            if self.budget is not None:
                return [(part, _engine(part, self.budget, wanted is None, rng)) for part in parts]
            # Enumerate as far as the allowance goes. The smallest games are never worth sampling.
            for most in range(MOST_ENUMERATED, 10, -1):
                budgets = [_usual_budget(part, most, wanted is None, background) for part in parts]
                cost = sum(budget * part.share for part, budget in zip(parts, budgets, strict=True))
                if cost * min(rows, 32) * background <= self._allowance(model):
                    break
            return [
                (part, _engine(part, budget, wanted is None, rng))
                for part, budget in zip(parts, budgets, strict=True)
            ]

        terms = games.terms(model, wanted) if self.engine == "auto" else None
        if terms is None:
            return plan_for([games.whole(model, wanted)])
        by_term = plan_for(terms)
        # On a dense graph every term sees nearly all columns, and one game is cheaper than many.
        if max((len(part.scope) for part in terms), default=0) > len(model.names) / 2:
            try:
                at_once = plan_for([games.whole(model, wanted)])
            except RelateError:  # the budget is enough for a term but not for the whole
                return by_term
            return min(by_term, at_once, key=lambda plan: (not _is_exact(plan), _cost(plan)))
        return by_term

    def _run(
        self,
        model: Predictor,
        plan: Plan,
        wanted: np.ndarray | None,
        rows: pd.DataFrame,
        background: pd.DataFrame,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The pairs, their interactions and variances, and the Shapley values, summed over the parts."""
        parts, size = [part for part, _ in plan], len(model.names)
        pairs, slots = games.pair_slots(parts, wanted, size)
        interactions, variance = np.zeros((2, len(rows), len(pairs)))
        shapley = np.zeros((len(rows), size))
        mixers = games.mixers(model, parts, rows, background)
        with progress_bar(self, sum(engine.cost for _, engine in plan) * len(rows) * len(background)) as bar:
            report: Callable[[int], Any] = bar.update
            for (part, engine), mixer, slot in zip(plan, mixers, slots, strict=True):
                game = Game(mixer, len(part.scope), self._batch_size(model), report)
                for at in chunks(len(rows), 2**20 // engine.cost):
                    found = engine.run(game, np.arange(at.start, at.stop), len(background))
                    interactions[at, slot] += found.interactions
                    variance[at, slot] += found.variance
                    shapley[at, part.scope] += found.shapley
        return pairs, interactions, variance, shapley

    def _explain_trees(self, model: Predictor, data: pd.DataFrame, rng: np.random.Generator) -> EdgeScores:
        positions, notes = explained_rows(data, self.max_rows or DEFAULT_ROWS, rng)
        rows = data.iloc[positions]
        local, base = tree_values(model, rows)
        outputs = model.explained(rows)
        notes.append(
            "These values are path-dependent: absent columns follow the trees' training counts, not a "
            "background, so columns that are merely correlated can seem to interact."
        )
        return EdgeScores(
            model.names,
            local,
            method=f"{self.name} (path-dependent)",
            quantity="interaction",
            output=model.output,
            rows=rows,
            notes=notes,
            details={
                "engine": "tree",
                "base_values": base,
                "outputs": outputs,
                "residual": local.sum((1, 2)) - (outputs - base),
                "faithfulness": None,
            },
        )


def _cost(plan: Plan) -> float:
    return sum(engine.cost * part.share for part, engine in plan)


def _is_exact(plan: Plan) -> bool:
    return all(isinstance(engine, Enumeration) for _, engine in plan)


def _draw_cost(part: Part, complete: bool) -> int:
    players = len(part.scope) if complete else len(np.unique(part.pairs))
    return PairedDifferences.cost_of_draw(players, len(part.pairs))


def _usual_budget(part: Part, most_enumerated: int, complete: bool, background: int) -> int:
    players = len(part.scope)
    if players <= most_enumerated:
        return 2**players
    if complete and players <= MOST_PLAYERS:
        return max(USUAL_BUDGET, 2 * PairedRegression.least_budget(players))
    cost = _draw_cost(part, complete)
    enough, least = max(4, 128 // background), max(2, 8 // background)
    return cost * max(least, min(enough, USUAL_BUDGET // cost)) + 2 * complete


def _engine(part: Part, budget: int, complete: bool, rng: np.random.Generator) -> Engine:
    players = len(part.scope)
    if budget >= 2**players:
        if players > 24:
            raise RelateError(
                f"All coalitions of {players} columns will not fit in memory; lower the budget."
            )
        return Enumeration(players, part.pairs)
    if complete and players <= MOST_PLAYERS and budget >= PairedRegression.least_budget(players):
        return PairedRegression(players, budget, rng)
    cost = _draw_cost(part, complete)
    if (draws := (budget - 2 * complete) // cost) < 1:
        raise RelateError(
            f"budget={budget:,} is too small for {len(part.pairs):,} pairs; "
            f"give at least {min(2**players, cost + 2 * complete):,}, or measure fewer with pairs=."
        )
    return PairedDifferences(players, part.pairs, draws, rng, complete=complete)
