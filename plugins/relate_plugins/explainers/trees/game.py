"""Checked trees as a game between the table's columns, laid out for the kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from relate_plugins.explainers.indices import Index, leaf_weights
from relate_plugins.explainers.sampling import chunks
from relate_plugins.explainers.trees.checking import CheckedTrees
from relate_plugins.explainers.trees.ensemble import Nodes, Unserved

#: The most players on a path from a root to a leaf: the kernel holds a set of them as the bits of one word.
MOST_ON_A_PATH = 64


@dataclass(frozen=True)
class TreeGame:
    """All that a worker needs to value rows: no part of the model itself.

    A coalition's worth is the mean output over background rows, each with the row's cells put in for the
    coalition's players: the interventional game of Lundberg et al. (2020).
    """

    nodes: Nodes
    player_of: np.ndarray  # [features]
    #: The most splits on a path.
    depth: int
    slopes: np.ndarray  # [outputs, sums]
    weights: np.ndarray  # see `leaf_weights`
    #: ``[pairs, 2]``: those that were asked for, or else those that share a path. The others are zero.
    pairs: np.ndarray
    slots: np.ndarray  # see `_slots`

    @classmethod
    def of(cls, trees: CheckedTrees, players: np.ndarray, wanted: np.ndarray | None, index: Index) -> Self:
        """``players`` has the player of each of the table's columns, and ``wanted`` the pairs to value."""
        from relate_plugins.explainers.trees import kernel

        nodes = trees.ensemble.nodes
        player_of = players[trees.columns]
        count = players.max() + 1
        share_a_path = np.zeros((count, count), bool)
        depth, most_players = kernel.survey(nodes, player_of, share_a_path)
        if most_players > MOST_ON_A_PATH:
            raise Unserved(
                f"one of its paths splits on {most_players} columns, and the most is {MOST_ON_A_PATH}"
            )
        pairs = np.argwhere(np.triu(share_a_path)) if wanted is None else wanted
        weights = leaf_weights(index, most_players)
        return cls(nodes, player_of, depth, trees.slopes, weights, pairs, _slots(pairs, count))

    @property
    def players(self) -> int:
        return len(self.slots)

    def values(self, rows: np.ndarray, chosen: np.ndarray, background: np.ndarray) -> np.ndarray:
        """``[rows, pairs + players]``: each pair's index, and then each player's Shapley value.

        ``rows`` and ``background`` are ``[features, rows]``, and ``chosen`` has each row's explained output.
        """
        from relate_plugins.explainers.trees import kernel

        totals = np.zeros((len(self.pairs) + self.players, rows.shape[1]))
        # The kernel gets only the outputs that some row explains, so it skips the other classes' trees.
        outputs, output_of_row = np.unique(chosen, return_inverse=True)
        for part in chunks(background.shape[1], kernel.MOST_ROWS):
            kernel.add_values(
                self.nodes,
                self.player_of,
                self.depth,
                np.ascontiguousarray(np.hstack([rows, background[:, part]])),
                self.slopes[outputs],
                output_of_row.astype(np.uint32),
                self.weights,
                self.slots,
                len(self.pairs) > 0,
                totals,
            )
        totals /= background.shape[1]
        return totals.T


def _slots(pairs: np.ndarray, players: int) -> np.ndarray:
    """``[players, players]``: where a pair is among a row's values, or -1. The diagonal has the players."""
    slots = np.full((players, players), -1, np.int32)
    first, second = pairs.T
    slots[first, second] = slots[second, first] = np.arange(len(pairs))
    np.fill_diagonal(slots, len(pairs) + np.arange(players))
    return slots
