"""The shap explainer: choosing the engine, and saying what it found."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from relate import Capabilities, EdgeScores, Predictor, RelateError
from relate_plugins.explainers import games
from relate_plugins.explainers.faithfulness import faithfulness
from relate_plugins.explainers.indices import INDICES
from relate_plugins.explainers.moments import Moments
from relate_plugins.explainers.players import Players, is_whole, players_of
from relate_plugins.explainers.sampling import (
    DEFAULT_ROWS,
    BackgroundExplainer,
    check_counts,
    explained_rows,
    progress_bar,
    randomness_notes,
    report_settings,
    sample_rows,
)
from relate_plugins.explainers.shapley import planning
from relate_plugins.explainers.shapley.differences import PairedDifferences
from relate_plugins.explainers.shapley.enumeration import Enumeration
from relate_plugins.explainers.shapley.general import GeneralRun, to_common_base
from relate_plugins.explainers.shapley.path_dependent import path_dependent_scores
from relate_plugins.explainers.shapley.permutations import PairedPermutations
from relate_plugins.explainers.shapley.result import Result
from relate_plugins.explainers.trees import exact
from relate_plugins.explainers.trees.checking import check_trees, read_trees
from relate_plugins.explainers.trees.ensemble import Ensemble, Unserved

USUAL_BACKGROUND = 16
#: Rows draw their own background rows from at most so many, whose mean output is the base value.
MOST_BASE_ROWS = 2048
MOST_WALKED_ROWS = 500  # in a report, for contributions alone
MOST_UNSCREENED = 2**10  # coalitions for each row, past which a report measures only a shortlist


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
        players = players_of(model.names, self.column_groups)
        size = len(players.names)
        if self.engine == "auto" and (
            settings := exact.report_counts(model, self.background, players, evaluations)
        ):
            return settings
        if not self.interactions:
            walk = PairedPermutations(len(players.names), 1).cost
            rows = int(np.clip(evaluations // (walk * USUAL_BACKGROUND), 16, MOST_WALKED_ROWS))
            return {"engine": "general", "budget": walk, "max_rows": rows, "max_background": USUAL_BACKGROUND}
        cost, least = games.least_cost(model, players, lambda size: 2.0 ** min(size, 64)), (48, 8)
        if cost <= MOST_UNSCREENED:
            return report_settings(evaluations, cost, least)
        if shortlist is None:
            return report_settings(0, cost, least)
        # Two draws against each of many background rows err less than many against each of a few.
        budget = 2 * PairedDifferences.cost_of_draw(min(size, 2 * len(shortlist)), len(shortlist))
        cost = budget + PairedPermutations(size, 2).cost
        return {
            "pairs": shortlist,
            "budget": self.budget or budget,
            **report_settings(evaluations, cost, least),
        }

    def partial_dependence(
        self, model: Predictor, rows: pd.DataFrame, columns: Sequence[str], background: pd.DataFrame
    ) -> np.ndarray | None:
        with contextlib.suppress(Unserved):
            if (ensemble := self._trees(model)) is not None:
                trees = check_trees(model, ensemble, rows, background)
                return exact.partial_dependence(trees, np.isin(model.names, columns))
        return None

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        if self.engine == "tree":
            positions, notes = explained_rows(data, self.max_rows or DEFAULT_ROWS, self._generators()[0])
            return path_dependent_scores(model, data.iloc[positions], self.name, notes)
        pool, players = self._pool(model, data), players_of(model.names, self.column_groups)
        wanted = self._wanted_pairs(players.names) if self.interactions else np.zeros((0, 2), int)
        result, notes = None, []
        try:
            if (ensemble := self._trees(model)) is not None:
                result = self._by_leaves(model, ensemble, data, pool, players, wanted)
        except Unserved as reason:
            notes.append(
                f"The exact engine for trees cannot serve this model: {reason}. The general engine did."
            )
        result = result or self._by_coalitions(model, data, pool, players, wanted)
        if wanted is not None and len(wanted):
            notes.append(f"Only {len(wanted):,} chosen pairs were measured.")
        method = self.name if self.index == "shapley" else f"{self.name} ({self.index})"
        return result.scores(players.names, wanted is None, method=method, output=model.output).with_notes(
            *notes
        )

    def _generators(self) -> list[np.random.Generator]:
        """For the rows, for the background, and for all else."""
        return np.random.default_rng(self.random_state).spawn(3)

    def _trees(self, model: Predictor) -> Ensemble | None:
        return read_trees(model) if self.engine == "auto" else None

    def _background_notes(self, used: int, pool: int) -> list[str]:
        if used < pool:
            return [f"The background is {used:,} of {pool:,} rows, drawn at random."]
        own = f"The background is the table's own {pool:,} rows; background= sets others."
        return [own] if self.background is None else []

    def _by_leaves(
        self,
        model: Predictor,
        ensemble: Ensemble,
        data: pd.DataFrame,
        pool: pd.DataFrame,
        players: Players,
        wanted: np.ndarray | None,
    ) -> Result:
        row_rng, background_rng, rng = self._generators()
        cells = len(players.names) ** 2 if wanted is None else len(wanted)
        most_rows, most_background = exact.usual_counts(ensemble, cells, with_pairs=self.interactions)
        positions, notes = explained_rows(data, self.max_rows or most_rows, row_rng)
        rows = data.iloc[positions]
        background = pool.iloc[sample_rows(len(pool), self.max_background or most_background, background_rng)]
        trees = check_trees(model, ensemble, rows, background)
        game, chosen = (
            exact.TreeGame.of(trees, players.of_column, wanted, INDICES[self.index]),
            model.chosen(rows),
        )
        with progress_bar(self, len(rows)) as bar:
            local, shapley, moments = exact.tree_values(game, trees, chosen, self.n_jobs, bar.update)
        sizes, variance = moments.sizes()
        variance += exact.background_variance(game, trees, chosen, len(pool), rng)
        notes += self._background_notes(len(background), len(pool))
        if local is None:
            notes.append(
                f"{len(game.pairs):,} pairs in {len(rows):,} rows are too many to keep row by row, so pairs "
                "have only their scores; pairs= keeps the rows' values for some."
            )
        return Result(
            rows=rows,
            pairs=game.pairs,
            interactions=local,
            shapley=shapley,
            sizes=sizes,
            stderr=np.sqrt(variance),
            local_stderr=None,
            sampled=len(rows) < len(data) or len(background) < len(pool),
            base=trees.base[chosen],
            outputs=trees.outputs[np.arange(len(rows)), chosen],
            notes=notes,
            details={
                "engine": "exact trees",
                "by_term": False,
                "budget": 0,
                "evaluations": 0,
                "background_rows": background.index,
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
        if randomness and len(pool) < 4:  # noise shows only between background rows
            pool = pd.concat([pool] * 4)
        counts = self._wanted_counts(data, pool, USUAL_BACKGROUND)
        plan, with_shapley = self._plan(model, players, wanted, counts, rng)
        cost = planning.cost(plan)
        count, draws = self._affordable_counts(model, counts, cost, 4, firm=self.budget is not None)
        positions, notes = self._rows(data, count, counts[0], row_rng)
        rows = data.iloc[positions]
        most = max(draws, min(MOST_BASE_ROWS, int(cost * count * draws) // 8))
        background = pool.iloc[sample_rows(len(pool), most, background_rng)]
        others = np.array([sample_rows(len(background), draws, background_rng) for _ in positions])

        pairs, slots = games.pair_slots([part for part, _ in plan], wanted, size)
        slots = [
            np.append(slot, len(pairs) + part.players) for slot, (part, _) in zip(slots, plan, strict=True)
        ]
        run = GeneralRun(model, plan, slots, len(pairs) + size, size, self._batch_size(model))
        budget = sum(engine.cost for _, engine in plan)
        with progress_bar(self, budget * others.size) as bar:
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
            notes.append(f"The values are estimates from {budget:,} coalitions for each row.")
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
                "budget": budget,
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
        counts: tuple[int, int],
        rng: np.random.Generator,
    ) -> tuple[planning.Plan, bool]:
        """The parts of the model to value, each with its engine, and whether they give Shapley values."""
        rows, background = counts
        allowance = self._allowance(model) / (min(rows, 32) * background)
        planner = planning.Planner(
            self.budget, self.index, wanted is None, self.interactions, background, allowance, rng
        )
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
