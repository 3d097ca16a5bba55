"""The shap explainer: choosing the engine, and saying what it found."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from relate import Capabilities, EdgeScores, Predictor, RelateError
from relate_plugins.explainers import games
from relate_plugins.explainers.background import (
    LEAST_POOL_IF_RANDOM,
    LEAST_ROWS,
    BackgroundExplainer,
    Generators,
    pair_notes,
    report_settings,
)
from relate_plugins.explainers.budget import DEFAULT_ROWS, Budget, Counts
from relate_plugins.explainers.faithfulness import faithfulness
from relate_plugins.explainers.indices import INDICES
from relate_plugins.explainers.moments import Moments
from relate_plugins.explainers.players import Players, is_whole, players_of
from relate_plugins.explainers.sampling import (
    check_counts,
    explained_rows,
    progress_bar,
    randomness_notes,
    sample_rows,
)
from relate_plugins.explainers.shapley import planning
from relate_plugins.explainers.shapley.differences import PairedDifferences
from relate_plugins.explainers.shapley.enumeration import Enumeration
from relate_plugins.explainers.shapley.general import GeneralRun, to_common_base
from relate_plugins.explainers.shapley.path_dependent import path_dependent_scores
from relate_plugins.explainers.shapley.permutations import PairedPermutations
from relate_plugins.explainers.shapley.result import Result
from relate_plugins.explainers.trees.engine import TreeEngine
from relate_plugins.explainers.trees.ensemble import Unserved

#: Background rows for each row, and the fewest that a tight budget leaves. More make a row's values
#: quieter, and leave fewer rows.
USUAL_BACKGROUND, LEAST_BACKGROUND = 16, 4
#: Rows draw their own background rows from at most so many, whose mean output is the base value. More
#: steady it, at one evaluation each, so they also keep to a share of what the rows themselves take.
MOST_BASE_ROWS = 2048
BASE_ROWS_SHARE = 1 / 8
#: What a report measures however wide the table is, even past its budget.
LEAST_IN_A_REPORT = Counts(rows=48, background=8)
#: The most rows in a report's run for contributions alone. More fill out its curves, and take longer.
MOST_WALKED_ROWS = 500
#: Coalitions for each row, past which a report measures only a shortlist: fewer pairs, but on more rows.
MOST_UNSCREENED = 2**10
#: Draws of coalitions for a shortlist. Few against each of many background rows err less than many
#: against each of a few.
SHORTLIST_DRAWS = 2


@dataclass(frozen=True)
class SHAP(BackgroundExplainer):
    """Shapley values and interactions: how much of a prediction comes from each column, and from each pair.

    A pair's Shapley interaction index is halved across the diagonal, and the diagonal holds the
    rest of each column's Shapley value. A row's matrix therefore adds up to its output less the
    background's mean output.

    Parameters
    ----------
    budget : int, optional
        Coalitions for each row. Values are exact if it covers them all, and otherwise sampled, with
        standard errors. By default they are exact where that is affordable. Trees need none.
    engine : {"auto", "general", "tree"}
        "auto" values tree ensembles leaf by leaf, and ``gat`` and ``pairwise`` term by term. "general"
        treats every model as a black box; both define the same values. "tree" is shap's path-dependent
        TreeExplainer.
    background : DataFrame or array, optional
        The rows that fill absent cells. By default they are drawn from the explained table.
    pairs : list of pairs, optional
        Measure only these, by name or position. The diagonal is then not measured; contributions are.
    interactions : bool
        False measures no pair, and gives only the contributions, which is quicker.
    column_groups : mapping, optional
        From a name to some columns, which are then kept or replaced together and scored as one.
    index : {"shapley", "shapley-taylor", "banzhaf"}
        The pairs' index of interaction. The last two need an exact engine. Contributions are always
        Shapley values.
    max_rows, max_background : int, optional
        The most rows to explain, and background rows for each. For trees, by default up to 10,000 and
        1,000. Otherwise up to 200 rows, as time allows, and 16 background rows, or up to 100 of a given
        background.
    max_evaluations : int, optional
        A cap on the mixed rows that the general engines ask about. It overrides the two settings above.
    batch_size : int, optional
        The most mixed rows in one call of the model.
    n_jobs : int, optional
        Workers that share the rows, on joblib's backend; -1 is one for each core. By default trees use
        a thread on each core, and other models run in this process.
    """

    name: ClassVar[str] = "shap"
    budget: int | None = None
    engine: Literal["auto", "general", "tree"] = "auto"
    interactions: bool = field(default=True, kw_only=True)
    index: Literal["shapley", "shapley-taylor", "banzhaf"] = field(default="shapley", kw_only=True)
    n_jobs: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "budget")
        if self.engine not in ("auto", "general", "tree"):
            raise RelateError(f"engine must be 'auto', 'general' or 'tree', not {self.engine!r}.")
        if self.index not in tuple(INDICES):
            raise RelateError(f"index must be one of {', '.join(map(repr, INDICES))}, not {self.index!r}.")
        if self.n_jobs is not None and not (is_whole(self.n_jobs) and self.n_jobs):
            raise RelateError(
                f"n_jobs must be a number of workers, or -1 for one on each core, not {self.n_jobs!r}."
            )
        if not isinstance(self.interactions, bool | np.bool_):
            raise RelateError(f"interactions must be True or False, not {self.interactions!r}.")
        if not self.interactions and self.pairs is not None:
            raise RelateError("interactions=False measures no pair; leave it out, or leave out pairs.")
        if self.engine == "tree":
            given = ("background", "max_background", "budget", "pairs", "column_groups", "n_jobs")
            refused = [name for name in given if getattr(self, name) is not None]
            for name in (
                refused + ["index"] * (self.index != "shapley") + ["interactions"] * (not self.interactions)
            ):
                raise RelateError(f"engine='tree' follows the trees' own paths and takes no {name}.")

    @property
    def capabilities(self) -> Capabilities:
        # Along the trees' paths, columns that are merely correlated can seem to interact.
        sound, index = self.engine != "tree", f"{self.index.title()} interaction index"
        about = f"A pair’s share of the output beyond its two columns’ own ({index})."
        return Capabilities(quantity="interaction", effect_sizes=sound, shapley=sound, description=about)

    def within_budget(
        self, model: Predictor, evaluations: float, shortlist: pd.DataFrame | None
    ) -> dict[str, Any]:
        if self.engine == "tree":
            return {}
        if settings := self._tree_settings(model, evaluations):
            return settings
        players = players_of(model.names, self.column_groups)
        size = len(players.names)
        if not self.interactions:
            walk = PairedPermutations(size, 1).cost
            budget = Budget(evaluations, Counts(MOST_WALKED_ROWS, USUAL_BACKGROUND), enough_rows=LEAST_ROWS)
            counts = budget.counts(walk, least=Counts(LEAST_ROWS, USUAL_BACKGROUND))
            return {"engine": "general", "budget": walk, **counts.as_settings()}
        cost = games.least_cost(model, players, lambda size: 2.0 ** min(size, 64))  # or a float overflows
        if cost <= MOST_UNSCREENED:
            return report_settings(evaluations, cost, LEAST_IN_A_REPORT)
        if shortlist is None:
            return LEAST_IN_A_REPORT.as_settings()
        shortlisted_players = min(size, 2 * len(shortlist))
        coalitions = SHORTLIST_DRAWS * PairedDifferences.cost_of_draw(shortlisted_players, len(shortlist))
        cost = coalitions + PairedPermutations(size, SHORTLIST_DRAWS).cost
        return {
            "pairs": shortlist,
            "budget": self.budget or coalitions,
            **report_settings(evaluations, cost, LEAST_IN_A_REPORT),
        }

    def narrowed(
        self, *, pairs: Sequence[Sequence[str]] | None = None, background: pd.DataFrame | None = None
    ) -> Self | None:
        if self.engine == "tree":
            return None
        if pairs is not None and not len(pairs):
            return self.replace(interactions=False, pairs=None).narrowed(background=background)
        return super().narrowed(pairs=pairs, background=background)

    def partial_dependence(
        self, model: Predictor, rows: pd.DataFrame, columns: Sequence[str], background: pd.DataFrame
    ) -> np.ndarray | None:
        with contextlib.suppress(Unserved):
            if (engine := self._tree_engine(model)) is not None:
                return engine.partial_dependence(rows, columns, background)
        return None

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        if self.engine == "tree":
            positions, notes = explained_rows(data, self.max_rows or DEFAULT_ROWS, self._generators().rows)
            return path_dependent_scores(model, data.iloc[positions], self.name, notes)
        pool, players = self._pool(model, data), players_of(model.names, self.column_groups)
        wanted = self._wanted_pairs(players.names) if self.interactions else np.zeros((0, 2), int)
        result, notes = None, []
        try:
            if (engine := self._tree_engine(model)) is not None:
                result = self._tree_result(engine, data, pool, wanted)
        except Unserved as reason:
            notes.append(
                f"The exact engine for trees cannot serve this model: {reason}. The general engine did."
            )
        result = result or self._by_coalitions(model, data, pool, players, wanted)
        method = self.name if self.index == "shapley" else f"{self.name} ({self.index})"
        scores = result.scores(players.names, wanted is None, method=method, output=model.output)
        return scores.with_notes(*notes, *pair_notes(wanted))

    def _generators(self) -> Generators:
        return Generators(*np.random.default_rng(self.random_state).spawn(3))

    def _tree_engine(self, model: Predictor) -> TreeEngine | None:
        return super()._tree_engine(model) if self.engine == "auto" else None

    def _tree_result(
        self, engine: TreeEngine, data: pd.DataFrame, pool: pd.DataFrame, wanted: np.ndarray | None
    ) -> Result:
        values_a_row = len(engine.players.names) ** 2 if wanted is None else len(wanted)
        usual = engine.usual_counts(values_a_row, with_pairs=self.interactions)
        counts = Counts(self.max_rows or usual.rows, self.max_background or usual.background)
        found, notes = self._by_leaves(
            engine, data, pool, counts, wanted, INDICES[self.index], self._generators(), self.n_jobs
        )
        if found.interactions is None:
            notes.append(
                f"{len(found.pairs):,} pairs in {len(found.rows):,} rows are too many to keep row by row, so "
                "pairs have only their scores; pairs= keeps the rows' values for some."
            )
        return Result(
            rows=found.rows,
            pairs=found.pairs,
            interactions=found.interactions,
            shapley=found.shapley,
            sizes=found.sizes,
            stderr=found.stderr,
            local_stderr=None,
            sampled=len(found.rows) < len(data) or len(found.background) < len(pool),
            base=found.base,
            outputs=found.outputs,
            notes=notes,
            details={
                "engine": "exact trees",
                "by_term": False,
                "budget": 0,
                "evaluations": 0,
                "background_rows": found.background.index,
                "faithfulness": None,
            },
        )

    def _by_coalitions(
        self,
        model: Predictor,
        data: pd.DataFrame,
        pool: pd.DataFrame,
        players: Players,
        wanted: np.ndarray | None,
    ) -> Result:
        row_rng, background_rng, rng = self._generators()
        size, randomness = len(players.names), randomness_notes(model, data)
        if randomness and len(pool) < LEAST_POOL_IF_RANDOM:
            pool = pd.concat([pool] * LEAST_POOL_IF_RANDOM)
        budget = self._budget(model, self._wanted_counts(data, len(pool), USUAL_BACKGROUND))
        plan, with_shapley = self._plan(model, players, wanted, budget, rng)
        cost = planning.cost(plan)
        count, draws = self._affordable_counts(
            budget, cost, LEAST_BACKGROUND, chose_cost=self.budget is not None
        )
        positions, notes = self._rows(data, count, budget.most.rows, row_rng)
        rows = data.iloc[positions]
        most = max(draws, min(MOST_BASE_ROWS, int(cost * count * draws * BASE_ROWS_SHARE)))
        background = pool.iloc[sample_rows(len(pool), most, background_rng)]
        others = np.array([sample_rows(len(background), draws, background_rng) for _ in positions])

        pairs, slots = games.pair_slots([part for part, _ in plan], wanted, size)
        slots = [
            np.append(slot, len(pairs) + part.players) for slot, (part, _) in zip(slots, plan, strict=True)
        ]
        run = GeneralRun(model, plan, slots, len(pairs) + size, size, self._batch_size(model))
        coalitions = sum(engine.cost for _, engine in plan)
        with progress_bar(self, coalitions * others.size) as bar:
            found = run.values(rows, background, others, rng, self.n_jobs, bar.update)
        outputs, chosen = model.outputs(background), model.chosen(rows)
        base = outputs.mean(0)[chosen]
        if draws < len(background):
            own = outputs[others, chosen[:, None]].mean(1)
            moved = to_common_base(found, size, own - base)
            found, base = (found, own) if moved is None else (moved, base)

        # The spread among a row's background rows also holds the noise of what is drawn anew for each.
        unseen = 1 if randomness else 1 - draws / len(pool)
        variance = found.own_variance * (1 - unseen) + found.shared_variance
        common = np.sqrt(found.shared_variance).mean(0) ** 2  # what no number of rows averages out
        if unseen:
            variance += found.spread * unseen / draws
            common += np.nan_to_num(found.spread.mean(0)) * (1 / len(background) - 1 / len(pool))
        moments = Moments()
        moments.add(found.values, variance)
        sizes, over_rows = moments.sizes()

        sampling = planning.sampling_engines(plan)
        notes += self._background_notes(len(background), len(pool)) + randomness
        if draws < len(background):
            notes.append(f"Each row was set against {draws} of the background's rows, drawn anew for each.")
        if unseen and draws == 1:
            notes.append(
                "With one background row for each row, noise cannot be measured and inflates the scores."
            )
        if sampling:
            notes.append(f"The values are estimates from {coalitions:,} coalitions for each row.")
        if not with_shapley:
            notes.append("max_evaluations leaves no room for the columns' contributions.")
        interactions, is_exact = (
            found.values[:, : len(pairs)],
            not (sampling or randomness or draws < len(background)),
        )
        trusted = None if self.column_groups else faithfulness(model, rows, pairs, interactions, rng)
        return Result(
            rows=rows,
            pairs=pairs,
            interactions=interactions,
            shapley=found.values[:, len(pairs) :] if with_shapley else None,
            sizes=sizes,
            stderr=np.sqrt(over_rows + common),
            local_stderr=None if is_exact else np.sqrt(variance[:, : len(pairs)]),
            sampled=not is_exact or len(rows) < len(data) or len(background) < len(pool),
            base=base,
            outputs=model.explained(rows),
            notes=notes,
            details={
                "engine": ", ".join(sampling) or Enumeration.name,
                "by_term": all(part.is_term for part, _ in plan),
                "budget": coalitions,
                "evaluations": round(cost * others.size),
                "background_rows": background.index,
                "faithfulness": trusted,
                "random": bool(randomness),
            },
        )

    def _plan(
        self,
        model: Predictor,
        players: Players,
        wanted: np.ndarray | None,
        budget: Budget,
        rng: np.random.Generator,
    ) -> tuple[planning.Plan, bool]:
        """The parts of the model to value, each with its engine, and whether they give Shapley values."""
        planner = planning.Planner(self.budget, self.index, wanted is None, self.interactions, budget, rng)
        terms = games.terms(model, players, wanted) if self.engine == "auto" else None
        plan = planner.plan(games.whole(players, wanted), terms)
        full = plan + planner.walks(plan)
        if (
            self.interactions
            and planning.cost(full) > (self.max_evaluations or np.inf)
            and wanted is not None
        ):
            return [(part, engine) for part, engine in plan if len(part.pairs)], False
        return full, True
