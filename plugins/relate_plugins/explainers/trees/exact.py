"""The values of checked trees, for blocks of rows at a time."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np

from relate import Predictor
from relate_plugins.explainers.indices import INDICES, Index, leaf_weights
from relate_plugins.explainers.moments import Moments
from relate_plugins.explainers.players import Players
from relate_plugins.explainers.sampling import chunks
from relate_plugins.explainers.trees.checking import CheckedTrees, check_trees, read_trees
from relate_plugins.explainers.trees.ensemble import Ensemble, Nodes, Unserved

MOST_REPORT_ROWS = 1000
MOST_ON_A_PATH = 64  # players, since a set of them is one word
#: Rows times pairs, past which only each pair's score is kept.
MOST_LOCAL_VALUES = 2**24
#: The background's share of an error is measured on so many rows, against so many parts of it.
ERROR_ROWS, ERROR_PARTS = 64, 8


def usual_counts(ensemble: Ensemble, values: int, *, with_pairs: bool) -> tuple[int, int]:
    """How many rows and background rows take a few seconds, and fit in memory with so many values a row."""
    affordable = 10**8 // ensemble.leaves
    rows = min(affordable, 10_000, MOST_LOCAL_VALUES // max(values, 1)) if with_pairs else 20 * affordable
    return max(rows, 200), int(np.clip(affordable // 2, 100, 1000))


def report_counts(model: Predictor, background: Any, players: Players, evaluations: float) -> dict[str, Any]:
    """The settings for a report if the model's trees serve on some background rows, and otherwise none."""
    with contextlib.suppress(Unserved):
        if background is not None and (ensemble := read_trees(model)) is not None:
            some = model.frame(background, "background").iloc[:64]
            game = TreeGame.of(
                check_trees(model, ensemble, some, some), players.of_column, None, INDICES["shapley"]
            )
            rows, others = usual_counts(ensemble, len(game.pairs), with_pairs=True)
            return {
                "max_rows": min(rows, MOST_REPORT_ROWS),
                "max_background": others,
                # If the trees fail their check on other rows, the general engine cannot afford these counts.
                "max_evaluations": int(evaluations),
            }
    return {}


@dataclass(frozen=True)
class TreeGame:
    """All that a worker needs to value rows: no part of the model itself."""

    nodes: Nodes
    player_of: np.ndarray  # [features]
    depth: int
    slopes: np.ndarray
    weights: np.ndarray
    #: ``[pairs, 2]``: those that were asked for, or else those that share a path. The others are zero.
    pairs: np.ndarray
    slots: np.ndarray

    @classmethod
    def of(
        cls, trees: CheckedTrees, players: np.ndarray, wanted: np.ndarray | None, index: Index
    ) -> "TreeGame":
        """``players`` has the player of each of the table's columns."""
        from relate_plugins.explainers.trees import kernel

        nodes, player_of, count = trees.ensemble.nodes, players[trees.columns], players.max() + 1
        met = np.zeros((count, count), bool)
        depth, widest = kernel.survey(nodes, player_of, met)
        if widest > MOST_ON_A_PATH:
            raise Unserved(f"one of its paths splits on {widest} columns, and the most is {MOST_ON_A_PATH}")
        pairs = np.argwhere(np.triu(met)) if wanted is None else wanted
        slots = np.full((count, count), -1, np.int32)
        slots[pairs[:, 0], pairs[:, 1]] = slots[pairs[:, 1], pairs[:, 0]] = np.arange(len(pairs))
        np.fill_diagonal(slots, len(pairs) + np.arange(count))
        return cls(nodes, player_of, depth, trees.slopes, leaf_weights(index, widest), pairs, slots)

    def values(self, rows: np.ndarray, chosen: np.ndarray, background: np.ndarray) -> np.ndarray:
        """``[rows, pairs + players]``: each pair's index, and then each player's Shapley value."""
        from relate_plugins.explainers.trees import kernel

        totals = np.zeros((len(self.pairs) + len(self.slots), rows.shape[1]))
        outputs, chosen = np.unique(chosen, return_inverse=True)
        for part in chunks(background.shape[1], kernel.MOST_ROWS):
            kernel.add_values(
                self.nodes,
                self.player_of,
                self.depth,
                np.ascontiguousarray(np.hstack([rows, background[:, part]])),
                self.slopes[outputs],
                chosen.astype(np.uint32),
                self.weights,
                self.slots,
                len(self.pairs) > 0,
                totals,
            )
        totals /= background.shape[1]
        return totals.T


def tree_values(
    game: TreeGame, trees: CheckedTrees, chosen: np.ndarray, n_jobs: int | None, report: Callable[[int], Any]
) -> tuple[np.ndarray | None, np.ndarray, Moments]:
    """The pairs' values, unless they are too many; the Shapley values; and the moments of both."""
    import numba

    from relate_plugins.explainers.trees import kernel

    count, pairs = len(chosen), len(game.pairs)
    n_jobs = n_jobs or numba.config.NUMBA_NUM_THREADS
    shared = max(64, -(-count // joblib.effective_n_jobs(n_jobs)))
    size = min(shared, kernel.MOST_ROWS, max(16, 2**22 // (pairs + len(game.slots))))
    blocks = list(chunks(count, size))
    found = joblib.Parallel(n_jobs if len(blocks) > 1 else 1, prefer="threads", return_as="generator")(
        joblib.delayed(game.values)(trees.rows[:, at], chosen[at], trees.background) for at in blocks
    )
    local = np.empty((count, pairs)) if count * pairs <= MOST_LOCAL_VALUES else None
    shapley, moments = np.empty((count, len(game.slots))), Moments()
    for at, values in zip(blocks, found, strict=True):
        shapley[at] = values[:, pairs:]
        if local is not None:
            local[at] = values[:, :pairs]
        moments.add(values)
        report(len(values))
    return local, shapley, moments


def background_variance(
    game: TreeGame, trees: CheckedTrees, chosen: np.ndarray, pool: int, rng: np.random.Generator
) -> np.ndarray:
    """How much each mean absolute value varies as the rows' one background is drawn from a pool."""
    count = trees.background.shape[1]
    if count in (1, pool):
        return np.array(0 if count == pool else np.nan)
    row = rng.permutation(len(chosen))[:ERROR_ROWS]
    parts = np.array_split(rng.permutation(count), min(ERROR_PARTS, count))
    values = np.array([game.values(trees.rows[:, row], chosen[row], trees.background[:, p]) for p in parts])
    mean = values.mean(0)
    # With a small background, chance also adds to every size. That much is counted as one error.
    moments = Moments()
    moments.add(mean, values.var(0, ddof=1) / len(parts))
    variance = (values * np.sign(mean)).mean(1).var(0, ddof=1) / len(parts) + moments.inflation() ** 2
    return variance * (1 - count / pool)


def partial_dependence(trees: CheckedTrees, varied: np.ndarray) -> np.ndarray:
    """``[rows, outputs]``: the background's mean output, with the row's cells in the varied columns."""
    from relate_plugins.explainers.trees import kernel

    if varied.all():
        return trees.outputs
    game = TreeGame.of(trees, 1 - varied, np.array([[0, 1]]), INDICES["shapley"])
    row, output = np.indices(trees.outputs.shape).reshape(2, -1)
    blocks = chunks(len(row), kernel.MOST_ROWS)
    pair, own, _ = np.vstack(
        [game.values(trees.rows[:, row[at]], output[at], trees.background) for at in blocks]
    ).T
    # Of two players, what one adds alone is its Shapley value less half of their interaction.
    return trees.base + (own - pair / 2).reshape(trees.outputs.shape)
