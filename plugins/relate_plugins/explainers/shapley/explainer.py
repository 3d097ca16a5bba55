"""The shap explainer: choosing the engine, and saying what it found."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from relate import Capabilities, EdgeScores, Predictor, RelateError
from relate_plugins.explainers import games
from relate_plugins.explainers.background import (
    LEAST_POOL_IF_RANDOM,
    BackgroundExplainer,
    Generators,
    pair_notes,
)
from relate_plugins.explainers.budget import DEFAULT_ROWS, Counts
from relate_plugins.explainers.faithfulness import faithfulness
from relate_plugins.explainers.indices import INDICES
from relate_plugins.explainers.players import Players, is_whole, players_of
from relate_plugins.explainers.sampling import (
    check_counts,
    explained_rows,
    progress_bar,
    randomness_notes,
    sample_rows,
)
from relate_plugins.explainers.shapley import planning, serving
from relate_plugins.explainers.shapley.enumeration import Enumeration
from relate_plugins.explainers.shapley.estimates import Draws
from relate_plugins.explainers.shapley.in_reports import settings_in_a_report
from relate_plugins.explainers.shapley.path_dependent import path_dependent_scores
from relate_plugins.explainers.shapley.prepared import Prepared
from relate_plugins.explainers.shapley.result import Result
from relate_plugins.explainers.shapley.sampler import Sampler
from relate_plugins.explainers.trees.engine import TreeEngine
from relate_plugins.explainers.trees.ensemble import Unserved

#: The fewest draws that a row gets by default, and under a tight budget. More make its values quieter, and
#: leave fewer rows. `planning.Planner.draws` gives it more where they are cheap.
USUAL_BACKGROUND, LEAST_BACKGROUND = 16, 4
#: A given background of up to so many rows is met whole by every row, with many coalitions for each.
SMALL_BACKGROUND = 32
#: Rows draw their own background rows from at most so many, whose mean output is the base value. More
#: steady it, at one evaluation each, so they also keep to a share of the budget.
MOST_BASE_ROWS = 2048
BASE_ROWS_SHARE = 1 / 8


@dataclass(frozen=True)
class SHAP(BackgroundExplainer):
    """Shapley values and interactions: how much of a prediction comes from each column, and from each pair.

    A pair's Shapley interaction index is halved across the diagonal, and the diagonal holds the
    rest of each column's Shapley value. A row's matrix therefore adds up to its output less the
    background's mean output.

    Parameters
    ----------
    budget : int, optional
        Coalitions for each row and each of 16 background rows, or of ``max_background``, or of up to 100
        of a given background. If it covers all coalitions, they are enumerated. Otherwise those evaluations
        are spread over as many background rows as may be, and the values have standard errors. Beside pairs,
        the contributions come on top. By default a small background gives exact values where they are
        affordable, and else, if it was given and has up to 32 rows, a regression on coalitions for up to 48
        columns. Trees need none.
    engine : {"auto", "general", "tree"}
        "auto" values tree ensembles leaf by leaf, and ``gat`` and ``pairwise`` term by term. "general"
        treats every model as a black box; both define the same values. "tree" is shap's path-dependent
        TreeExplainer, whose values use no background, differ from the others, and drive no verdict.
    background : DataFrame or array, optional
        The rows that fill absent cells. By default they are drawn from the explained table, so give
        some if that has only a few rows.
    pairs : list of pairs, optional
        Measure only these, by name or position, or as a table such as ``pairs().head(20)``. The
        diagonal is then not measured; contributions are.
    interactions : bool
        False measures no pair, and gives only the contributions, which is quicker.
    column_groups : mapping, optional
        From a name to some columns, which are then kept or replaced together and scored as one.
    index : {"shapley", "shapley-taylor", "banzhaf"}
        The pairs' index of interaction. The last two need an exact engine. Contributions are always
        Shapley values.
    max_rows, max_background : int, optional
        The most rows to explain, and background rows for each. For trees, by default up to 10,000 and
        1,000. Otherwise up to 200 rows, as time allows, each with as many background rows of its own as
        the budget allows: some 100 for its pairs, and 300 for its contributions.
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
        settings = settings_in_a_report(model, players, evaluations, shortlist, self.interactions)
        if self.budget is not None and self.interactions:
            settings["budget"] = self.budget
        return settings

    def is_fast(self, model: Predictor) -> bool:
        return self._tree_report_counts(model) is not None

    def without_pairs(self) -> Self | None:
        if self.engine == "tree":
            return None
        return self.replace(interactions=False, pairs=None)

    def partial_dependence(
        self, model: Predictor, rows: pd.DataFrame, columns: Sequence[str], background: pd.DataFrame
    ) -> np.ndarray | None:
        with contextlib.suppress(Unserved):
            if (engine := self._tree_engine(model)) is not None:
                return engine.partial_dependence(rows, columns, background)
        return None

    def prepare(self, model: Predictor, background: pd.DataFrame) -> Any:
        return serving.prepare(self, model, background)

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
            shapley_stderr=None,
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

    def _contribution_sampler(self, model: Predictor, background: pd.DataFrame) -> Sampler:
        """A black box's contributions, for any rows in any batches: ``values(rows).values`` and ``base``.

        ``background`` has the model's columns. They are what ``explain`` gives with it, for a table of many
        rows, ``interactions=False`` and a ``max_rows``.
        """
        rows = DEFAULT_ROWS
        explainer = self.replace(background=background, interactions=False, pairs=None, max_rows=rows)
        players, no_pairs = players_of(model.names, self.column_groups), np.zeros((0, 2), int)
        is_random = bool(randomness_notes(model, background))
        return explainer._prepare(model, rows, background, players, no_pairs, is_random).main

    def _prepare(
        self,
        model: Predictor,
        rows: int,
        pool: pd.DataFrame,
        players: Players,
        wanted: np.ndarray | None,
        is_random: bool,
    ) -> Prepared:
        """Choose the engines for a table of so many rows, divide the budget, and draw the background."""
        if is_random and len(pool) < LEAST_POOL_IF_RANDOM:
            pool = pd.concat([pool] * LEAST_POOL_IF_RANDOM)
        usual = self._wanted_counts(rows, len(pool), USUAL_BACKGROUND)
        budget = self._budget(model, usual)
        most_background = min(len(pool), self.max_background or MOST_BASE_ROWS)
        _, background_rng, rng = self._generators()
        seed = int(rng.integers(2**63))
        is_given = self.background is not None and self.max_evaluations is None
        meets_all = is_given and most_background == len(pool) <= SMALL_BACKGROUND
        planner = planning.Planner(
            self.budget, self.index, self.interactions, budget, most_background, meets_all, seed
        )
        terms = games.terms(model, players, wanted) if self.engine == "auto" else None
        plan = planner.plan(games.whole(players, wanted), terms)
        if plan.cost > (self.max_evaluations or math.inf):
            plan = plan._replace(walks=[])

        budget = self._budget(model, Counts(usual.rows, planner.draws(plan)))
        counts = self._affordable_counts(
            budget,
            plan.cost,
            LEAST_BACKGROUND,
            planning.LEAST_ROUNDS * usual.background if plan.regresses else usual.background,
            chose_cost=self.budget is not None,
        )
        base_rows = max(counts.background, min(MOST_BASE_ROWS, int(budget.evaluations * BASE_ROWS_SHARE)))
        background = pool.iloc[sample_rows(len(pool), base_rows, background_rng)]
        outputs = model.outputs(background)
        pool_size = math.inf if is_random else len(pool)

        def sampler(steps: planning.Steps, draws: int, wanted: np.ndarray | None) -> Sampler:
            most = min(len(background), self.max_background or len(background))
            return Sampler(
                model=model,
                steps=steps,
                players=len(players.names),
                wanted=wanted,
                draws=Draws.of(draws, most, pool_size, exact=planning.is_exact(steps)),
                background=background,
                background_outputs=outputs,
                pool_size=pool_size,
                seed=seed,
                batch_size=self._batch_size(model),
            )

        main, walks = sampler(plan.main, counts.background, wanted), None
        if plan.walks:
            walks = sampler(plan.walks, planner.walks(counts.background), None)
        return Prepared(plan, main, walks, counts.rows, usual.rows, len(pool))

    def _by_coalitions(
        self,
        model: Predictor,
        data: pd.DataFrame,
        pool: pd.DataFrame,
        players: Players,
        wanted: np.ndarray | None,
    ) -> Result:
        randomness = randomness_notes(model, data)
        prepared = self._prepare(model, len(data), pool, players, wanted, bool(randomness))
        row_rng, _, rng = self._generators()
        positions, notes = self._rows(data, prepared.rows, prepared.wanted_rows, row_rng)
        rows = data.iloc[positions]
        with progress_bar(self, len(rows) * prepared.most_evaluations) as bar:
            found = prepared.values(rows, self.n_jobs, bar.update)
        sizes, stderr = prepared.sizes(rows, found)

        main = prepared.main
        pairs, background = main.pairs, main.background
        interactions, shapley = np.hsplit(found.values, [len(pairs)])
        local_stderr, shapley_stderr = np.hsplit(np.sqrt(found.variance), [len(pairs)])
        is_exact = prepared.is_exact and not randomness
        notes += self._background_notes(len(background), prepared.pool_size) + randomness + prepared.notes()
        trusted = None if self.column_groups else faithfulness(model, rows, pairs, interactions, rng)
        coalitions = math.ceil(main.most_evaluations / main.draws.background)
        return Result(
            rows=rows,
            pairs=pairs,
            interactions=interactions,
            shapley=shapley if prepared.gives_contributions else None,
            sizes=sizes,
            stderr=stderr,
            local_stderr=None if is_exact else local_stderr,
            shapley_stderr=None if is_exact else shapley_stderr,
            sampled=not is_exact or len(rows) < len(data) or len(background) < len(pool),
            base=main.base[model.chosen(rows)],
            outputs=model.explained(rows),
            notes=notes,
            details={
                "engine": ", ".join(prepared.plan.sampling_engines) or Enumeration.name,
                "by_term": all(part.is_term for part, _ in prepared.plan.main),
                "budget": coalitions,
                "evaluations": round(found.evaluations),
                "background_rows": background.index,
                "faithfulness": trusted,
                "random": bool(randomness),
            },
        )
