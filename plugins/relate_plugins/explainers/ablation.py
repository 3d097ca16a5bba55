"""Double ablation: the quick screen for pairs that a model combines."""

import contextlib
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from relate import Capabilities, EdgeScores, Predictor
from relate_plugins.explainers import games
from relate_plugins.explainers.background import (
    LEAST_POOL_IF_RANDOM,
    BackgroundExplainer,
    Generators,
    pair_notes,
    report_settings,
)
from relate_plugins.explainers.budget import Counts
from relate_plugins.explainers.faithfulness import faithfulness
from relate_plugins.explainers.games import Part
from relate_plugins.explainers.indices import at_the_row
from relate_plugins.explainers.moments import Moments
from relate_plugins.explainers.players import players_of
from relate_plugins.explainers.sampling import chunks, progress_bar, randomness_notes, sample_rows
from relate_plugins.explainers.trees.ensemble import Unserved

#: Background rows for each row. A screen wants many rows more than it wants quiet ones.
USUAL_BACKGROUND = 4
#: What a report measures however wide the table is, even past its budget.
LEAST_IN_A_REPORT = Counts(rows=16, background=1)
#: The most differences that are held at once. More take memory, and save little.
BLOCK_VALUES = 2**21


@dataclass(frozen=True)
class Ablation(BackgroundExplainer):
    """Second differences against background rows.

    A pair's value in a row is f(row) - f(i replaced) - f(j replaced) + f(both replaced), averaged
    over background rows. It is zero wherever the model is additive in the two columns. A
    score is the mean size of the rows' values, less what the draw of background rows adds to it.

    Parameters
    ----------
    background : DataFrame or array, optional
        The rows that replacements come from. By default, the other rows of the explained table.
    pairs : list of pairs, optional
        Measure only these, by name or position.
    column_groups : mapping, optional
        From a name to some columns, which are then replaced together and scored as one.
    max_rows, max_background : int, optional
        The most rows to explain, and background rows for each. By default up to 200 rows, as time
        allows, and 4 background rows, or up to 100 of a given background. Each row draws its own,
        but a tree ensemble with a given background is valued exactly, against the same rows for all.
    max_evaluations : int, optional
        A cap on the mixed rows that the model evaluates. It overrides the two settings above.
    batch_size : int, optional
        The most mixed rows in one call of the model.
    """

    name: ClassVar[str] = "ablation"
    capabilities = Capabilities(
        quantity="interaction",
        effect_sizes=True,
        screens=True,
        description="How much replacing both columns differs from replacing each in turn.",
    )

    def within_budget(
        self, model: Predictor, evaluations: float, shortlist: pd.DataFrame | None
    ) -> dict[str, Any]:
        if settings := self._tree_settings(model, evaluations):
            return settings
        players = players_of(model.names, self.column_groups)
        cost = games.least_cost(model, players, lambda size: size * (size + 1) / 2)
        return report_settings(evaluations, cost, LEAST_IN_A_REPORT)

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        row_rng, rng = np.random.default_rng(self.random_state).spawn(2)
        pool, players = self._pool(model, data), players_of(model.names, self.column_groups)
        wanted = self._wanted_pairs(players.names)
        with contextlib.suppress(Unserved):
            if self.background is not None and (scores := self._tree_scores(model, data, pool, wanted)):
                return scores
        randomness = randomness_notes(model, data)
        if randomness and self.background is not None and len(pool) < LEAST_POOL_IF_RANDOM:
            pool = pd.concat([pool] * LEAST_POOL_IF_RANDOM)
        parts = [games.whole(players, wanted)]
        if (terms := games.terms(model, players, wanted)) is not None:
            parts = min([part for part in terms if len(part.pairs)], parts, key=_cost)
        own = self.background is None  # a row is never its own background
        choices = len(pool) - own
        budget = self._budget(model, self._wanted_counts(len(data), choices, USUAL_BACKGROUND))
        count, draws = self._affordable_counts(budget, _cost(parts), 1, budget.most.background)
        positions, notes = self._rows(data, count, budget.most.rows, row_rng)
        rows = data.iloc[positions]
        others = np.array([sample_rows(choices, draws, rng) for _ in positions])
        if own:
            others += others >= positions[:, None]
        if draws < choices:
            notes.append(f"Each row was set against {draws} of {choices:,} background rows, drawn at random.")

        pairs, slots = games.pair_slots(parts, wanted, len(players.names))
        values, spread, evaluations = self._run(model, parts, slots, len(pairs), rows, pool, others)
        unseen, moments = 1 if randomness else 1 - draws / choices, Moments()
        variance = spread * unseen / (draws - 1) if unseen and draws > 1 else None
        moments.add(values, variance)
        sizes, over_rows = moments.sizes()
        return EdgeScores.from_pairs(
            players.names,
            pairs,
            values,
            local_stderr=None if variance is None else np.sqrt(variance),
            scores=sizes,
            stderr=np.sqrt(over_rows),
            others=0 if wanted is None else np.nan,
            method=self.name,
            quantity="interaction",
            output=model.output,
            rows=rows,
            exact=not unseen,
            notes=notes + pair_notes(wanted) + randomness,
            details={
                "by_term": all(part.is_term for part in parts),
                "evaluations": round(evaluations),
                "random": bool(randomness),
                "outputs": model.explained(rows),
                "faithfulness": None if self.column_groups else faithfulness(model, rows, pairs, values, rng),
            },
        )

    def _tree_scores(
        self, model: Predictor, data: pd.DataFrame, pool: pd.DataFrame, wanted: np.ndarray | None
    ) -> EdgeScores | None:
        """Exact scores; None if the model has no trees, or the rows' values are too many to keep."""
        engine = self._tree_engine(model)
        if engine is None:
            return None
        row_rng, rng = np.random.default_rng(self.random_state).spawn(2)
        counts = self._wanted_counts(len(data), len(pool), USUAL_BACKGROUND)
        generators = Generators(rows=row_rng, background=rng, other=rng)
        found, notes = self._by_leaves(engine, data, pool, counts, wanted, at_the_row, generators)
        if found.interactions is None:
            return None
        return EdgeScores.from_pairs(
            engine.players.names,
            found.pairs,
            found.interactions,
            stderr=found.stderr[: len(found.pairs)],
            others=0 if wanted is None else np.nan,
            method=self.name,
            quantity="interaction",
            output=model.output,
            rows=found.rows,
            notes=notes + pair_notes(wanted),
            details={"by_term": False, "evaluations": 0, "outputs": found.outputs, "faithfulness": None},
        )

    def _run(
        self,
        model: Predictor,
        parts: list[Part],
        slots: list[np.ndarray],
        pairs: int,
        rows: pd.DataFrame,
        pool: pd.DataFrame,
        others: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The mean and variance of each row's differences over its background rows, and what they cost."""
        used, other = np.unique(others, return_inverse=True)
        draws = others.shape[1]
        values, variance = np.zeros((2, len(rows), pairs))
        with progress_bar(self, sum(map(_evaluations, parts)) * others.size) as bar:
            played = games.games_of(model, parts, rows, pool.iloc[used], self._batch_size(model), bar.update)
            for at in chunks(len(rows), BLOCK_VALUES // max(1, draws * pairs)):
                row = np.arange(at.start, at.stop).repeat(draws)
                total = np.zeros((len(row), pairs))
                for game, slot in zip(played, slots, strict=True):
                    full = np.ones((len(row), game.players), dtype=bool)
                    total[:, slot] += game.second_differences(
                        row, other.reshape(others.shape)[at].ravel(), full
                    )
                by_row = total.reshape(at.stop - at.start, draws, pairs)
                values[at], variance[at] = by_row.mean(1), by_row.var(1)
        return values, variance, sum(game.evaluations for game in played)


def _evaluations(part: Part) -> int:
    return 1 + len(np.unique(part.pairs)) + len(part.pairs)


def _cost(parts: list[Part]) -> float:
    return sum(_evaluations(part) * part.share for part in parts)
