"""Double ablation: the quick screen for pairs that a model combines."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from relate import Capabilities, EdgeScores, Predictor
from relate_plugins.explainers import games
from relate_plugins.explainers.faithfulness import faithfulness
from relate_plugins.explainers.games import Game, Part
from relate_plugins.explainers.sampling import BackgroundExplainer, chunks, progress_bar, report_settings

USUAL_BACKGROUND = 4


@dataclass(frozen=True)
class Ablation(BackgroundExplainer):
    """Second differences against background rows.

    A pair's value in a row is f(row) - f(i replaced) - f(j replaced) + f(both replaced), averaged
    over background rows. It is zero wherever the model is additive in the two columns. The
    standard error of a score is that of a mean over rows.

    Parameters
    ----------
    background : DataFrame or array, optional
        The rows that replacements come from. By default, the other rows of the explained table.
    pairs : list of pairs, optional
        Measure only these, by name or position.
    max_rows, max_background : int, optional
        The most rows to explain, and background rows for each. By default up to 200 rows, as time
        allows, and 4 background rows, or up to 100 of a given background. Each row draws its own.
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
        return report_settings(
            evaluations, games.least_cost(model, lambda size: size * (size + 1) / 2), (16, 1)
        )

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        row_rng, rng = np.random.default_rng(self.random_state).spawn(2)
        pool, wanted = self._pool(model, data), self._wanted_pairs(model.names)
        parts = [games.whole(model, wanted)]
        if (terms := games.terms(model, wanted)) is not None:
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
        if wanted is not None:
            notes.append(f"Only {len(wanted):,} chosen pairs were measured.")

        pairs, values, variance = self._run(model, parts, wanted, rows, pool, others)
        unseen = 1 - draws / choices
        return EdgeScores.from_pairs(
            model.names,
            pairs,
            values,
            local_stderr=np.sqrt(variance * unseen / (draws - 1)) if unseen and draws > 1 else None,
            stderr=np.abs(values).std(0, ddof=1) / count**0.5 if count > 1 else np.full(len(pairs), np.nan),
            others=0 if wanted is None else np.nan,
            method=self.name,
            quantity="interaction",
            output=model.output,
            rows=rows,
            exact=not unseen,
            notes=notes,
            details={
                "by_term": all(part.is_term for part in parts),
                "evaluations": round(_cost(parts) * others.size),
                "outputs": model.explained(rows),
                "faithfulness": faithfulness(model, rows, pairs, values, rng),
            },
        )

    def _run(
        self,
        model: Predictor,
        parts: list[Part],
        wanted: np.ndarray | None,
        rows: pd.DataFrame,
        pool: pd.DataFrame,
        others: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs, and the mean and variance of each row's differences over its background rows."""
        pairs, slots = games.pair_slots(parts, wanted, len(model.names))
        used, other = np.unique(others, return_inverse=True)
        mixers = games.mixers(model, parts, rows, pool.iloc[used])
        draws = others.shape[1]
        values, variance = np.zeros((2, len(rows), len(pairs)))
        with progress_bar(self, sum(map(_evaluations, parts)) * others.size) as bar:
            for at in chunks(len(rows), 2**21 // max(1, draws * len(pairs))):
                row = np.arange(at.start, at.stop).repeat(draws)
                total = np.zeros((len(row), len(pairs)))
                for part, mixer, slot in zip(parts, mixers, slots, strict=True):
                    game = Game(mixer, len(part.scope), self._batch_size(model), bar.update)
                    full = np.ones((len(row), game.players), dtype=bool)
                    _, second = game.differences(
                        row, other.reshape(others.shape)[at].ravel(), full, np.unique(part.pairs), part.pairs
                    )
                    total[:, slot] += second
                by_row = total.reshape(at.stop - at.start, draws, len(pairs))
                values[at], variance[at] = by_row.mean(1), by_row.var(1)
        return pairs, values, variance


def _evaluations(part: Part) -> int:
    return 1 + len(np.unique(part.pairs)) + len(part.pairs)


def _cost(parts: list[Part]) -> float:
    return sum(_evaluations(part) * part.share for part in parts)
