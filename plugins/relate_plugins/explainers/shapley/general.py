"""Running the general engines over blocks of rows, each row against background rows of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from relate import Predictor
from relate_plugins.explainers import games
from relate_plugins.explainers.games import Game
from relate_plugins.explainers.sampling import chunks
from relate_plugins.explainers.shapley.planning import Plan
from relate_plugins.explainers.shapley.regression import PairedRegression

#: Blocks of rows are what workers share. More balance the load; but each has a cost to set up, so it has
#: at least so many rows, and evaluations for each part, unless its values would not fit in memory.
MOST_BLOCKS = 32
LEAST_BLOCK_ROWS, LEAST_BLOCK_EVALUATIONS = 8, 2**13
MOST_BLOCK_VALUES = 2**22


class RowValues(NamedTuple):
    """Each is ``[rows, pairs + players]``."""

    values: np.ndarray
    #: The variance among a row's background rows, and the covariance there with the Shapley values' sum.
    spread: np.ndarray
    with_sum: np.ndarray
    #: The variance from coalitions that were drawn for this row alone, and from those that serve every row.
    own_variance: np.ndarray
    shared_variance: np.ndarray


@dataclass(frozen=True)
class GeneralRun:
    model: Predictor
    plan: Plan
    #: Where each part's pairs, and then its players, are among the ``size`` values of a row.
    slots: list[np.ndarray]
    size: int
    players: int
    batch_size: int

    def values(
        self,
        rows: pd.DataFrame,
        background: pd.DataFrame,
        others: np.ndarray,
        rng: np.random.Generator,
        n_jobs: int | None,
        report: Callable[[int], Any],
    ) -> RowValues:
        """``others`` has each row's positions in the background. The blocks do not depend on ``n_jobs``."""
        each = others.shape[1] * sum(engine.cost for _, engine in self.plan)
        worth_a_call = max(
            LEAST_BLOCK_ROWS,
            LEAST_BLOCK_EVALUATIONS * len(self.plan) // max(each, 1),
            -(-len(rows) // MOST_BLOCKS),
        )
        blocks = list(
            chunks(len(rows), min(worth_a_call, MOST_BLOCK_VALUES // (others.shape[1] * self.size)))
        )
        here = joblib.effective_n_jobs(n_jobs) == 1 or len(blocks) == 1

        def job(at: slice, rng: np.random.Generator) -> Any:
            used, own = np.unique(others[at], return_inverse=True)
            arguments = rows.iloc[at], background.iloc[used], own.reshape(others[at].shape), rng
            return joblib.delayed(self._block)(*arguments, report if here else int)

        jobs, found = map(job, blocks, rng.spawn(len(blocks))), []
        for block in joblib.Parallel(1 if here else n_jobs, return_as="generator")(jobs):
            found.append(block)
            report(0 if here else each * len(block.values))
        return RowValues(*map(np.vstack, zip(*found, strict=True)))

    def _block(
        self,
        rows: pd.DataFrame,
        background: pd.DataFrame,
        others: np.ndarray,
        rng: np.random.Generator,
        report: Callable[[int], Any],
    ) -> RowValues:
        draws, (own, shared) = np.zeros((*others.shape, self.size)), np.zeros((2, len(rows), self.size))
        mixers = games.mixers(self.model, [part for part, _ in self.plan], rows, background)
        for (part, engine), mixer, slot in zip(self.plan, mixers, self.slots, strict=True):
            found = engine.run(Game(mixer, part, self.batch_size, report), others, rng)
            draws[..., slot] += found.values
            (shared if isinstance(engine, PairedRegression) else own)[:, slot] += found.variance
        values, freedom = draws.mean(1), others.shape[1] - 1 or np.nan
        draws -= values[:, None]
        with_sum = np.einsum("rbv,rb->rv", draws, draws[..., -self.players :].sum(2))
        return RowValues(values, (draws**2).sum(1) / freedom, with_sum / freedom, own, shared)


def to_common_base(found: RowValues, players: int, gaps: np.ndarray) -> RowValues | None:
    """The values from one base for all rows, whose own background rows' mean output is ``gaps`` above it.

    Each player takes a share of the gap: the slope of its value on the values' sum, among background rows.
    As a control variate, that also lowers its error. None where there are no slopes to measure.
    """
    with_sum = found.with_sum[:, -players:]
    if not with_sum.sum() > 0:
        return None
    slopes, values, spread = with_sum.sum(0) / with_sum.sum(), found.values.copy(), found.spread.copy()
    values[:, -players:] += np.outer(gaps, slopes)
    spread[:, -players:] += slopes * (slopes * with_sum.sum(1, keepdims=True) - 2 * with_sum)
    return found._replace(values=values, spread=np.maximum(spread, 0))
