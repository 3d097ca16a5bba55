"""The way into the tree engine: from a model, some rows and a background to exact values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd

from relate import Predictor
from relate_plugins.explainers.budget import DEFAULT_ROWS, Counts
from relate_plugins.explainers.indices import INDICES, Index
from relate_plugins.explainers.moments import Moments
from relate_plugins.explainers.players import Players
from relate_plugins.explainers.sampling import chunks, sample_rows, share_among_workers
from relate_plugins.explainers.trees.checking import CheckedTrees, check_trees, read_trees
from relate_plugins.explainers.trees.ensemble import Ensemble
from relate_plugins.explainers.trees.game import TreeGame

#: Rows times leaves that take a few seconds. Trees cost no calls of the model, so this is their budget.
LEAF_VISITS = 10**8
#: Contributions alone are so much cheaper than pairs that they get so many times the rows.
ROWS_FACTOR_WITHOUT_PAIRS = 20
#: Past so many rows with pairs, the scores hardly gain. A report stops sooner, as it runs several methods.
MOST_ROWS, MOST_REPORT_ROWS = 10_000, 1000
#: The background gets this share of the affordable rows, within limits. More lower its share of the error.
BACKGROUND_SHARE = 0.5
LEAST_BACKGROUND, MOST_BACKGROUND = 100, 1000
#: Rows times pairs, past which only each pair's score is kept, to save memory.
MOST_LOCAL_VALUES = 2**24
#: Before a report counts on the trees, they are checked on so many rows. Each run checks its own rows too.
TRIAL_ROWS = 64
#: The background's share of an error is measured on so many rows, against so many parts of it. More give
#: a steadier error, and add to the time of every run.
ERROR_ROWS, ERROR_PARTS = 64, 8
#: Each block of rows goes through the background again, so a thread is worth starting only for so many.
LEAST_ROWS_A_THREAD = 64
#: A block holds at most so many values, to save memory, but never fewer than so many rows.
MOST_BLOCK_VALUES, LEAST_BLOCK_ROWS = 2**22, 16


@dataclass(frozen=True, kw_only=True)
class TreeValues:
    """The exact values of some rows against one background."""

    rows: pd.DataFrame
    background: pd.DataFrame
    pairs: np.ndarray  # [pairs, 2]
    interactions: np.ndarray | None  # [rows, pairs]; None where they are too many to keep
    shapley: np.ndarray  # [rows, players]
    #: ``[pairs + players]``: the mean absolute values, and their errors from both draws.
    sizes: np.ndarray
    stderr: np.ndarray
    #: ``[rows]``: the explained output, and its mean over the background.
    outputs: np.ndarray
    base: np.ndarray


@dataclass(frozen=True)
class TreeEngine:
    """A model's trees. Each use checks them on its own rows, and raises `Unserved` if they fail."""

    model: Predictor
    ensemble: Ensemble
    players: Players

    @classmethod
    def of(cls, model: Predictor, players: Players) -> Self | None:
        """None if the model has no trees."""
        ensemble = read_trees(model)
        if ensemble is None:
            return None
        return cls(model, ensemble, players)

    def usual_counts(self, values_a_row: int, *, with_pairs: bool) -> Counts:
        """How many rows and background rows take a few seconds, and fit in memory."""
        affordable = LEAF_VISITS // self.ensemble.leaves
        if with_pairs:
            fit_in_memory = MOST_LOCAL_VALUES // max(values_a_row, 1)
            rows = min(affordable, fit_in_memory, MOST_ROWS)
        else:
            rows = ROWS_FACTOR_WITHOUT_PAIRS * affordable
        background = np.clip(BACKGROUND_SHARE * affordable, LEAST_BACKGROUND, MOST_BACKGROUND)
        return Counts(max(rows, DEFAULT_ROWS), int(background))

    def report_counts(self, background: pd.DataFrame) -> Counts:
        """The counts for a report, once the trees have passed a trial on some of its background."""
        trial = background.iloc[:TRIAL_ROWS]
        trees = check_trees(self.model, self.ensemble, trial, trial)
        game = TreeGame.of(trees, self.players.of_column, None, INDICES["shapley"])
        usual = self.usual_counts(len(game.pairs), with_pairs=True)
        return Counts(min(usual.rows, MOST_REPORT_ROWS), usual.background)

    def values(
        self,
        rows: pd.DataFrame,
        background: pd.DataFrame,
        wanted: np.ndarray | None,
        index: Index,
        *,
        pool_size: int,
        rng: np.random.Generator,
        n_jobs: int | None,
        report: Callable[[int], Any],
    ) -> TreeValues:
        """The ``index`` of the ``wanted`` pairs, or of all, and the Shapley values.

        The background was drawn from ``pool_size`` rows, and ``rng`` serves to measure the error of that
        draw. ``report`` is told how many rows each block finished.
        """
        trees = check_trees(self.model, self.ensemble, rows, background)
        game = TreeGame.of(trees, self.players.of_column, wanted, index)
        chosen = self.model.chosen(rows)
        interactions, shapley, moments = _value_in_blocks(game, trees, chosen, n_jobs, report)
        sizes, from_rows = moments.sizes()
        from_background = _background_variance(game, trees, chosen, pool_size, rng)
        return TreeValues(
            rows=rows,
            background=background,
            pairs=game.pairs,
            interactions=interactions,
            shapley=shapley,
            sizes=sizes,
            stderr=np.sqrt(from_rows + from_background),
            outputs=trees.outputs[np.arange(len(rows)), chosen],
            base=trees.base[chosen],
        )

    def partial_dependence(
        self, rows: pd.DataFrame, columns: Sequence[str], background: pd.DataFrame
    ) -> np.ndarray:
        """``[rows, outputs]``: the background's mean output, with the row's cells in these columns.

        Make the columns one player, A, and all the others a second. What is wanted is the worth of A
        alone, and in a game of two players v(A) = v(nobody) + shapley(A) - interaction / 2.
        """
        from relate_plugins.explainers.trees import kernel

        trees = check_trees(self.model, self.ensemble, rows, background)
        varied = np.isin(self.model.names, columns)
        if varied.all():
            return trees.outputs
        player_of_column = np.where(varied, 0, 1)
        game = TreeGame.of(trees, player_of_column, np.array([[0, 1]]), INDICES["shapley"])
        row, output = np.indices(trees.outputs.shape).reshape(2, -1)  # each row, once for each output
        blocks = [
            game.values(trees.rows[:, row[block]], output[block], trees.background)
            for block in chunks(len(row), kernel.MOST_ROWS)
        ]
        interaction, shapley_of_varied, _ = np.vstack(blocks).T
        alone = shapley_of_varied - interaction / 2
        return trees.base + alone.reshape(trees.outputs.shape)


def _value_in_blocks(
    game: TreeGame, trees: CheckedTrees, chosen: np.ndarray, n_jobs: int | None, report: Callable[[int], Any]
) -> tuple[np.ndarray | None, np.ndarray, Moments]:
    """The pairs' values, unless they are too many; the Shapley values; and the moments of both."""
    import numba

    rows, pairs = len(chosen), len(game.pairs)
    n_jobs = n_jobs or numba.config.NUMBA_NUM_THREADS
    blocks = list(chunks(rows, _block_size(game, rows, joblib.effective_n_jobs(n_jobs))))
    if len(blocks) == 1:
        n_jobs = 1
    jobs = [(trees.rows[:, block], chosen[block], trees.background) for block in blocks]
    results = share_among_workers(game.values, jobs, n_jobs, prefer="threads")

    interactions = np.empty((rows, pairs)) if rows * pairs <= MOST_LOCAL_VALUES else None
    shapley = np.empty((rows, game.players))
    moments = Moments()
    for block, values in zip(blocks, results, strict=True):
        if interactions is not None:
            interactions[block] = values[:, :pairs]
        shapley[block] = values[:, pairs:]
        moments.add(values)
        report(len(values))
    return interactions, shapley, moments


def _block_size(game: TreeGame, rows: int, threads: int) -> int:
    """The rows in a block: a thread's share of them, as far as memory and the kernel allow."""
    from relate_plugins.explainers.trees import kernel

    share = max(LEAST_ROWS_A_THREAD, math.ceil(rows / threads))
    fit_in_memory = max(LEAST_BLOCK_ROWS, MOST_BLOCK_VALUES // (len(game.pairs) + game.players))
    return min(share, fit_in_memory, kernel.MOST_ROWS)


def _background_variance(
    game: TreeGame, trees: CheckedTrees, chosen: np.ndarray, pool_size: int, rng: np.random.Generator
) -> np.ndarray:
    """How much each mean absolute value varies as the rows' one background is drawn from a pool.

    By the method of random groups (Wolter, 2007): split the background into k parts, value some rows
    against each, and divide the variance among the parts by k.
    """
    size = trees.background.shape[1]
    if size == pool_size:  # nothing was drawn
        return np.array(0)
    if size == 1:  # one row has no spread to measure
        return np.array(np.nan)
    some = sample_rows(len(chosen), ERROR_ROWS, rng)
    parts = np.array_split(rng.permutation(size), min(ERROR_PARTS, size))
    by_part = np.array(  # [parts, rows, pairs + players]
        [game.values(trees.rows[:, some], chosen[some], trees.background[:, part]) for part in parts]
    )
    values = by_part.mean(0)

    # Near a value, its size is the value times its sign: linear, so the parts' sizes average to the whole's.
    sizes = (by_part * np.sign(values)).mean(1)  # [parts, pairs + players]
    variance = sizes.var(0, ddof=1) / len(parts)

    # With a small background, chance also adds to every size. That much is counted as one error.
    moments = Moments()
    moments.add(values, variance=by_part.var(0, ddof=1) / len(parts))
    bias = moments.inflation()

    finite_population_correction = 1 - size / pool_size
    return (variance + bias**2) * finite_population_correction
