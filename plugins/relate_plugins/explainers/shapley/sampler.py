"""Running the general engines on any rows, each against background rows of its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from relate import Predictor
from relate_plugins.explainers import games
from relate_plugins.explainers.sampling import chunks, row_seeds, share_among_workers
from relate_plugins.explainers.shapley.estimates import Draws, estimate
from relate_plugins.explainers.shapley.planning import Steps, gives_contributions, is_exact

#: Blocks of rows are what workers share. More balance the load; but each has a cost to set up, so it has
#: at least so many rows, and evaluations for each part, unless its values would not fit in memory.
MOST_BLOCKS = 32
LEAST_BLOCK_ROWS, LEAST_BLOCK_EVALUATIONS = 8, 2**16
MOST_BLOCK_VALUES = 2**22


class RowValues(NamedTuple):
    """The arrays are ``[rows, pairs + players]``; with no pairs, the contributions and their variances."""

    values: np.ndarray
    variance: np.ndarray
    #: The variance among a row's background rows.
    spread: np.ndarray
    #: On how many mixed rows the model was evaluated. A term counts as its share of the columns.
    evaluations: float


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """A black box and a background, prepared once. It holds no state that a call changes.

    A row's draws are seeded by its own cells, so it gets the same values in any batch and on any worker,
    while the errors of different rows are independent.
    """

    model: Predictor
    steps: Steps
    players: int
    #: The pairs to value, ``[pairs, 2]``; None for all that the steps have.
    wanted: np.ndarray | None
    draws: Draws
    background: pd.DataFrame
    #: ``[background rows, outputs]``. Their mean is the base value.
    background_outputs: np.ndarray
    #: How many rows the background was drawn from; infinite for a model that answers anew each time.
    pool_size: float
    seed: int
    batch_size: int

    @property
    def base(self) -> np.ndarray:
        """``[outputs]``: what the contributions start from."""
        return self.background_outputs.mean(0)

    @property
    def pairs(self) -> np.ndarray:
        return self._pair_slots()[0]

    @property
    def most_evaluations(self) -> int:
        """For one row, counting each term's as one."""
        draws = self.draws
        return sum(
            engine.cost * (draws.background if engine.exact else draws.total) for _, engine in self.steps
        )

    def values(
        self, rows: pd.DataFrame, n_jobs: int | None = 1, report: Callable[[int], Any] = int
    ) -> RowValues:
        """``rows`` has the model's columns. ``report`` counts up to `most_evaluations` for each."""
        worth_a_call = max(
            LEAST_BLOCK_ROWS,
            LEAST_BLOCK_EVALUATIONS * len(self.steps) // max(self.most_evaluations, 1),
            math.ceil(len(rows) / MOST_BLOCKS),
        )
        fit_in_memory = MOST_BLOCK_VALUES // (self.draws.total * (len(self.pairs) + self.players))
        blocks = [rows.iloc[at] for at in chunks(len(rows), min(worth_a_call, fit_in_memory))]

        if joblib.effective_n_jobs(n_jobs) == 1 or len(blocks) == 1:
            found = [self._block(block, report) for block in blocks]
        else:
            found = []
            for block in share_among_workers(self._block, [(block, int) for block in blocks], n_jobs):
                found.append(block)
                report(self.most_evaluations * len(block.values))
        values, variance, spread, evaluations = zip(*found, strict=True)
        return RowValues(np.vstack(values), np.vstack(variance), np.vstack(spread), sum(evaluations))

    def _pair_slots(self) -> tuple[np.ndarray, list[np.ndarray]]:
        return games.pair_slots([part for part, _ in self.steps], self.wanted, self.players)

    def _block(self, rows: pd.DataFrame, report: Callable[[int], Any]) -> RowValues:
        generators = [np.random.default_rng([self.seed, seed]) for seed in row_seeds(rows)]
        chosen = self.model.chosen(rows)
        ranks = self.background_outputs.argsort(0, kind="stable").argsort(0)
        others = np.array(
            [
                _stratified(ranks[:, output], self.draws.background, rng)
                for output, rng in zip(chosen, generators, strict=True)
            ]
        )
        samples, evaluations = self._samples(rows, others, generators, report)

        gaps = None
        if gives_contributions(self.steps):
            gaps = self.background_outputs[others, chosen[:, None]].mean(1) - self.base[chosen]
        found = estimate(
            samples,
            self.draws,
            exact=is_exact(self.steps),
            background_size=len(self.background),
            pool_size=self.pool_size,
            players=slice(-self.players, None),
            gaps=gaps,
        )
        return RowValues(*found, evaluations)

    def _samples(
        self,
        rows: pd.DataFrame,
        others: np.ndarray,
        generators: list[np.random.Generator],
        report: Callable[[int], Any],
    ) -> tuple[np.ndarray, float]:
        """The sum of the parts' values, ``[rows, draws, pairs + players]``; and what they cost."""
        used, own = np.unique(others, return_inverse=True)
        own, places = own.reshape(others.shape), self.draws.places
        parts = [part for part, _ in self.steps]
        played = games.games_of(self.model, parts, rows, self.background.iloc[used], self.batch_size, report)

        pairs, slots = self._pair_slots()
        samples = np.zeros((len(rows), self.draws.total, len(pairs) + self.players))
        for (part, engine), game, slot in zip(self.steps, played, slots, strict=True):
            if engine.exact:  # a second draw would give the same
                found = engine.run(game, own, generators)[:, places]
            else:
                found = engine.run(game, own[:, places], generators)
            samples[..., np.append(slot, len(pairs) + part.players)] += found
        return samples, sum(game.evaluations for game in played)


def _stratified(ranks: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """So many positions, each as likely as any other, that span the ranks evenly; in a random order.

    It is a systematic sample, after a shuffle among near ranks so that no two rows are always drawn together.
    """
    step = len(ranks) / count
    order = np.argsort(ranks + 2 * step * rng.random(len(ranks)))
    places = (rng.integers(len(ranks)) + np.arange(count) * len(ranks)) // count
    return rng.permutation(order[places])
