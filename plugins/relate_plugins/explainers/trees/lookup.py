"""A tree game with its background gone through once, so that a row's Shapley values are looked up."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from relate_plugins.explainers.sampling import chunks
from relate_plugins.explainers.trees import kernel, lookup_kernel
from relate_plugins.explainers.trees.ensemble import Nodes
from relate_plugins.explainers.trees.game import TreeGame
from relate_plugins.explainers.trees.lookup_kernel import LEAF, SPLIT, TERM, BackgroundKinds, Forest

#: The numbers in all the tables, at 8 bytes each. More leave fewer leaves deep, and take longer to fill.
MOST_TABLE_VALUES = 2**23
#: The kinds of background row that may have to be kept, at 10 bytes each. Trees that could have more go
#: through their background at each call, which is slow for a few rows.
MOST_KINDS = 2**24
#: A tree's nodes times the rows that go through it together, at 8 bytes each. More rows share each reading
#: of a table.
MOST_BLOCK_SETS = 2**22


class Paths(NamedTuple):
    """The way from its root to each node."""

    depth: np.ndarray  # [nodes]
    length: np.ndarray  # [nodes]: how many players are on the way
    players: np.ndarray  # [nodes, most players]: in the order in which they are met, and then -1
    place: np.ndarray  # [nodes]: where a split's own player is on its children's way


@dataclass(frozen=True)
class Lookup:
    """Nothing in it changes once it is made, so any number of threads may use it."""

    game: TreeGame
    background_size: int
    forest: Forest
    kinds: BackgroundKinds
    tables: np.ndarray
    #: ``[outputs, leaves]``: what each leaf adds to each of the model's outputs.
    payoffs: np.ndarray

    @classmethod
    def of(cls, game: TreeGame, background: np.ndarray) -> Self | None:
        """None if it would be too large. ``background`` is ``[features, rows]``."""
        size, paths = background.shape[1], _paths(game)
        sets = 2.0 ** paths.length[game.nodes.left < 0]  # [leaves]: how many a row could fail
        most_kinds = int(np.minimum(sets, size).sum())
        if most_kinds > MOST_KINDS or size > kernel.MOST_ROWS:
            return None
        forest, table_values = _forest(game, paths)
        kinds = BackgroundKinds(
            first=np.zeros(len(sets) + 1, np.int64),
            fails=np.zeros(most_kinds, np.uint64),
            rows=np.zeros(most_kinds, np.uint16),
        )
        tables = np.empty(table_values)
        lookup_kernel.go_through_background(forest, background.copy("C"), game.weights, kinds, tables)
        return cls(game, size, forest, kinds, tables, _payoffs(game))

    def values(self, rows: np.ndarray, output: int) -> np.ndarray:
        """``[rows, players]``: the Shapley values of one output, for rows given as ``[features, rows]``."""
        values = np.empty((rows.shape[1], self.game.players))
        block_rows = min(kernel.MOST_ROWS, MOST_BLOCK_SETS // self.forest.most_nodes)
        for block in chunks(len(values), block_rows):
            cells = rows[:, block].copy("C")
            totals = np.zeros((self.game.players, cells.shape[1]))
            lookup_kernel.add_contributions(
                self.forest, cells, self.game.weights, self.kinds, self.tables, self.payoffs[output], totals
            )
            values[block] = totals.T / self.background_size
        return values


def _paths(game: TreeGame) -> Paths:
    """Go down all the trees together, a level at a time."""
    nodes, most_players = game.nodes, len(game.weights) - 1
    depth, count, place = np.zeros((3, len(nodes.left)), np.int64)
    players = np.full((len(nodes.left), most_players), -1, np.int32)
    level = nodes.roots
    while len(splits := level[nodes.left[level] >= 0]):
        player = game.player_of[nodes.feature[splits]]
        is_met = players[splits] == player[:, None]
        place[splits] = np.where(is_met.any(1), is_met.argmax(1), count[splits])
        for children in (nodes.left[splits], nodes.right[splits]):
            players[children] = players[splits]
            players[children, place[splits]] = player
            count[children] = np.maximum(count[splits], place[splits] + 1)
            depth[children] = depth[splits] + 1
        level = np.concatenate([nodes.left[splits], nodes.right[splits]])
    return Paths(depth, count, players, place)


def _forest(game: TreeGame, paths: Paths) -> tuple[Forest, int]:
    """The trees as the kernel's lists, and how many numbers their tables hold."""
    nodes = game.nodes
    at_splits, at_leaves = np.flatnonzero(nodes.left >= 0), np.flatnonzero(nodes.left < 0)
    bounds = np.append(nodes.roots, len(nodes.left))
    first_leaf = np.searchsorted(at_leaves, bounds)

    leaves = np.zeros(len(at_leaves), LEAF)
    leaves["node"] = at_leaves - nodes.roots[_tree_of(nodes, at_leaves)]
    leaves["players"] = paths.length[at_leaves]
    leaves["is_deep"], table_sizes = _share_tables(leaves["players"])
    leaves["table"] = np.cumsum(table_sizes) - table_sizes

    to_leaves = paths.players[at_leaves]
    leaf, place = np.nonzero((to_leaves >= 0) & ~leaves["is_deep"][:, None])
    terms = np.zeros(len(leaf), TERM)
    terms["leaf"], terms["place"], terms["player"] = leaf, place, to_leaves[leaf, place]

    forest = Forest(
        splits=_splits(nodes, paths, at_splits),
        first_split=np.searchsorted(at_splits, bounds),
        words=nodes.words,
        leaves=leaves,
        first_leaf=first_leaf,
        terms=terms,
        first_term=np.searchsorted(leaf, first_leaf),
        paths=to_leaves.astype(np.uint32),
        most_nodes=int(np.diff(bounds).max()),
    )
    return forest, int(table_sizes.sum())


def _splits(nodes: Nodes, paths: Paths, at: np.ndarray) -> np.ndarray:
    """The splits at these nodes, tree by tree, and in a tree from the root down."""
    at = at[np.lexsort((paths.depth[at], _tree_of(nodes, at)))]
    root = nodes.roots[_tree_of(nodes, at)]
    splits = np.zeros(len(at), SPLIT)
    splits["node"] = at - root
    splits["left"], splits["right"] = nodes.left[at] - root, nodes.right[at] - root
    splits["feature"], splits["place"] = nodes.feature[at], paths.place[at]
    splits["threshold"], splits["missing_left"] = nodes.threshold[at], nodes.missing_left[at]
    splits["first_word"], splits["stop_word"] = nodes.first_word[at], nodes.first_word[at + 1]
    return splits


def _share_tables(players: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give tables to as many leaves as fit, the smallest first. Returns which got none, and the sizes."""
    wanted = players * 2.0**players
    order = np.argsort(wanted, kind="stable")
    is_deep = np.empty(len(players), bool)
    is_deep[order] = np.cumsum(wanted[order]) > MOST_TABLE_VALUES
    return is_deep, np.where(is_deep, 0, wanted).astype(np.int64)


def _payoffs(game: TreeGame) -> np.ndarray:
    """``[outputs, leaves]``. A leaf's values belong to the sums from its tree's first on."""
    nodes = game.nodes
    leaves = np.flatnonzero(nodes.left < 0)
    first_sum = nodes.first_sums[_tree_of(nodes, leaves)]
    payoffs = np.zeros((len(game.slopes), len(leaves)))
    for k in range(nodes.values.shape[1]):
        payoffs += game.slopes[:, first_sum + k] * nodes.values[leaves, k]
    return payoffs


def _tree_of(nodes: Nodes, at: np.ndarray) -> np.ndarray:
    return np.searchsorted(nodes.roots, at, side="right") - 1
