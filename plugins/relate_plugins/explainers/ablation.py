"""Double ablation: the quick screen for pairs that a model combines."""

import contextlib
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from relate import Capabilities, EdgeScores, Predictor
from relate_plugins.explainers import games
from relate_plugins.explainers.faithfulness import faithfulness
from relate_plugins.explainers.games import Game, Part
from relate_plugins.explainers.indices import at_the_row
from relate_plugins.explainers.moments import Moments
from relate_plugins.explainers.players import Players, players_of
from relate_plugins.explainers.sampling import (
    BackgroundExplainer,
    chunks,
    progress_bar,
    randomness_notes,
    report_settings,
    sample_rows,
)
from relate_plugins.explainers.trees import exact
from relate_plugins.explainers.trees.checking import check_trees, read_trees
from relate_plugins.explainers.trees.ensemble import Unserved

USUAL_BACKGROUND = 4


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
        players = players_of(model.names, self.column_groups)
        if settings := exact.report_counts(model, self.background, players, evaluations):
            return settings
        cost = games.least_cost(model, players, lambda size: size * (size + 1) / 2)
        return report_settings(evaluations, cost, (16, 1))

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        row_rng, rng = np.random.default_rng(self.random_state).spawn(2)
        pool, players = self._pool(model, data), players_of(model.names, self.column_groups)
        wanted = self._wanted_pairs(players.names)
        with contextlib.suppress(Unserved):
            if self.background is not None and (
                scores := self._by_leaves(model, data, pool, players, wanted)
            ):
                return scores
        randomness = randomness_notes(model, data)
        if randomness and self.background is not None and len(pool) < 4:  # noise shows only between draws
            pool = pd.concat([pool] * 4)
        parts = [games.whole(players, wanted)]
        if (terms := games.terms(model, players, wanted)) is not None:
            parts = min([part for part in terms if len(part.pairs)], parts, key=_cost)
        own = self.background is None  # a row is never its own background
        choices = len(pool) - own
        most_rows, most_draws = self._wanted_counts(data, pool, USUAL_BACKGROUND)
        count, draws = self._affordable_counts(model, (most_rows, min(most_draws, choices)), _cost(parts), 1)
        positions, notes = self._rows(data, count, most_rows, row_rng)
        rows = data.iloc[positions]
        others = np.array([rng.choice(choices, draws, replace=False) for _ in positions])
        if own:
            others += others >= positions[:, None]
        if draws < choices:
            notes.append(f"Each row was set against {draws} of {choices:,} background rows, drawn at random.")

        pairs, slots = games.pair_slots(parts, wanted, len(players.names))
        values, spread = self._run(model, parts, slots, len(pairs), rows, pool, others)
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
            notes=notes + _pair_notes(wanted) + randomness,
            details={
                "by_term": all(part.is_term for part in parts),
                "evaluations": round(_cost(parts) * others.size),
                "random": bool(randomness),
                "outputs": model.explained(rows),
                "faithfulness": None if self.column_groups else faithfulness(model, rows, pairs, values, rng),
            },
        )

    def _by_leaves(
        self,
        model: Predictor,
        data: pd.DataFrame,
        pool: pd.DataFrame,
        players: Players,
        wanted: np.ndarray | None,
    ) -> EdgeScores | None:
        if (ensemble := read_trees(model)) is None:
            return None
        row_rng, rng = np.random.default_rng(self.random_state).spawn(2)
        count, others = self._wanted_counts(data, pool, USUAL_BACKGROUND)
        positions, notes = self._rows(data, count, count, row_rng)
        rows, background = data.iloc[positions], pool.iloc[sample_rows(len(pool), others, rng)]
        trees, chosen = check_trees(model, ensemble, rows, background), model.chosen(rows)
        game = exact.TreeGame.of(trees, players.of_column, wanted, at_the_row)
        with progress_bar(self, len(rows)) as bar:
            values, _, moments = exact.tree_values(game, trees, chosen, None, bar.update)
        if values is None:
            return None
        variance = moments.sizes()[1] + exact.background_variance(game, trees, chosen, len(pool), rng)
        if others < len(pool):
            notes.append(f"The background is {others:,} of {len(pool):,} rows, drawn at random.")
        details = {"by_term": False, "evaluations": 0, "outputs": trees.outputs[np.arange(count), chosen]}
        return EdgeScores.from_pairs(
            players.names,
            game.pairs,
            values,
            stderr=np.sqrt(variance[: len(game.pairs)]),
            others=0 if wanted is None else np.nan,
            method=self.name,
            quantity="interaction",
            output=model.output,
            rows=rows,
            notes=notes + _pair_notes(wanted),
            details=details | {"faithfulness": None},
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
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each row's differences over its background rows."""
        used, other = np.unique(others, return_inverse=True)
        mixers = games.mixers(model, parts, rows, pool.iloc[used])
        draws = others.shape[1]
        values, variance = np.zeros((2, len(rows), pairs))
        with progress_bar(self, sum(map(_evaluations, parts)) * others.size) as bar:
            for at in chunks(len(rows), 2**21 // max(1, draws * pairs)):
                row = np.arange(at.start, at.stop).repeat(draws)
                total = np.zeros((len(row), pairs))
                for part, mixer, slot in zip(parts, mixers, slots, strict=True):
                    game = Game(mixer, part, self._batch_size(model), bar.update)
                    full = np.ones((len(row), game.players), dtype=bool)
                    _, second = game.differences(
                        row, other.reshape(others.shape)[at].ravel(), full, np.unique(part.pairs), part.pairs
                    )
                    total[:, slot] += second
                by_row = total.reshape(at.stop - at.start, draws, pairs)
                values[at], variance[at] = by_row.mean(1), by_row.var(1)
        return values, variance


def _pair_notes(wanted: np.ndarray | None) -> list[str]:
    return [] if wanted is None else [f"Only {len(wanted):,} chosen pairs were measured."]


def _evaluations(part: Part) -> int:
    return 1 + len(np.unique(part.pairs)) + len(part.pairs)


def _cost(parts: list[Part]) -> float:
    return sum(_evaluations(part) * part.share for part in parts)
