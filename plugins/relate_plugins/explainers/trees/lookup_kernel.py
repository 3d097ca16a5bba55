"""The compiled loops that value rows against a background that was gone through once, beforehand.

The game, and the words *fail*, *kept*, *dropped* and *kind*, are those of `kernel`. What a leaf gives a row
depends only on which of the path's players the row fails. So a leaf with k players has 2^k possible answers,
which are worked out once and then looked up; Fast TreeSHAP v2 (Yang, 2021) does so for the path-dependent
game. A leaf whose table would be too large is *deep*: its answers are worked out for the rows at hand.

One row must be quick too, so the usual loops run over flat lists, with no branch that the processor could not
predict. Their indices are unsigned, which spares numba a test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from relate_plugins.explainers.indices import DROPPED, KEPT
from relate_plugins.explainers.trees.kernel import (
    HASH_BITS,
    ONE,
    HashTable,
    _count_players,
    _holds,
    _is_listed,
    _number_distinct,
)
from relate_plugins.kernels.compiling import compiled, inner

# A node's number counts from its own tree's root, which is 0.
SPLIT = np.dtype(
    [
        ("threshold", np.float64),
        *[(name, np.uint32) for name in ("node", "left", "right", "feature", "first_word", "stop_word")],
        ("place", np.uint8),  # of its player on the path
        ("missing_left", np.bool_),
    ],
    align=True,
)
LEAF = np.dtype(
    [("node", np.uint32), ("players", np.uint32), ("table", np.uint32), ("is_deep", np.bool_)], align=True
)
#: One player on the path to a leaf that has a table.
TERM = np.dtype([("leaf", np.uint32), ("player", np.uint32), ("place", np.uint32)])


class Forest(NamedTuple):
    """Lists of the trees' parts. Tree t has those from ``first[t]`` to ``first[t + 1]`` of each."""

    splits: np.ndarray  # of SPLIT, each after its parent
    first_split: np.ndarray
    words: np.ndarray  # as in `ensemble.Nodes`
    leaves: np.ndarray  # of LEAF
    first_leaf: np.ndarray
    terms: np.ndarray  # of TERM
    first_term: np.ndarray
    paths: np.ndarray  # [leaves, most players]
    most_nodes: int  # in one tree


class BackgroundKinds(NamedTuple):
    """The kinds of background row at each leaf, end to end."""

    first: np.ndarray  # [leaves + 1]: where a leaf's kinds start
    fails: np.ndarray  # [kinds]: a set of players
    rows: np.ndarray  # [kinds]: how many background rows are of the kind


@compiled
def go_through_background(
    forest: Forest, cells: np.ndarray, weights: np.ndarray, kinds: BackgroundKinds, tables: np.ndarray
) -> None:
    """Fill in the kinds, which come in as zeros, and the tables.

    From ``leaf.table`` on, ``tables`` gets what `_value_sets` gives for every set that a row could fail.
    """
    size = cells.shape[1]
    fails = np.zeros((forest.most_nodes, size), np.uint64)
    hashes = HashTable(np.full(1 << HASH_BITS, -1, np.int16), np.empty(size, np.uint32))
    kind_of_row = np.empty(size, np.uint16)
    for tree in range(len(forest.first_leaf) - 1):
        _follow_rows(
            forest.splits[forest.first_split[tree] : forest.first_split[tree + 1]], forest.words, cells, fails
        )
        for number in range(forest.first_leaf[tree], forest.first_leaf[tree + 1]):
            leaf, first = forest.leaves[number], kinds.first[number]
            players = np.int64(leaf.players)
            count = _number_distinct(fails[leaf.node], players, hashes, kinds.fails[first:], kind_of_row)
            kinds.first[number + 1] = first + count
            for row in range(size):
                kinds.rows[first + kind_of_row[row]] += 1
            if not leaf.is_deep:
                every_set = np.empty(1 << players, np.uint64)
                for bits in range(len(every_set)):
                    every_set[bits] = bits
                _value_sets(every_set, players, kinds, number, weights, tables[leaf.table :])


@compiled
def add_contributions(
    forest: Forest,
    cells: np.ndarray,  # [features, rows]
    weights: np.ndarray,
    kinds: BackgroundKinds,
    tables: np.ndarray,
    payoffs: np.ndarray,  # [leaves]
    totals: np.ndarray,  # [players, rows]
) -> float:
    """Add to ``totals`` each row's Shapley values, summed over the background.

    What it returns means nothing, but keeps the compiler from leaving out `_read_ahead`.
    """
    size = cells.shape[1]
    splits, first_split, words, leaves, first_leaf, terms, first_term, paths, most_nodes = forest
    fails = np.zeros((most_nodes, size), np.uint64)
    hashes = HashTable(np.full(1 << HASH_BITS, -1, np.int16), np.empty(size, np.uint32))
    distinct, kind_of_row = np.empty(size, np.uint64), np.empty(size, np.uint16)
    values = np.empty(size * paths.shape[1])
    read = 0.0
    for tree in range(len(first_leaf) - 1):
        _follow_rows(splits[first_split[tree] : first_split[tree + 1]], words, cells, fails)
        read += _read_ahead(leaves[first_leaf[tree] : first_leaf[tree + 1]], tables, fails)
        _add_terms(terms[first_term[tree] : first_term[tree + 1]], leaves, tables, payoffs, fails, totals)
        for number in range(first_leaf[tree], first_leaf[tree + 1]):
            if not leaves[number].is_deep:
                continue
            players, payoff = np.int64(leaves[number].players), payoffs[number]
            count = _number_distinct(fails[leaves[number].node], players, hashes, distinct, kind_of_row)
            _value_sets(distinct[:count], players, kinds, number, weights, values)
            for place in range(players):
                player = paths[number, place]
                for row in range(size):
                    totals[player, row] += payoff * values[np.uint64(kind_of_row[row] * players + place)]
    return read


@inner
def _follow_rows(splits: np.ndarray, words: np.ndarray, cells: np.ndarray, fails: np.ndarray) -> None:
    """Fill in ``fails``, ``[nodes, rows]``: the players that a row fails on the way to a tree's node."""
    for split in splits:
        node, left, right, feature = split.node, split.left, split.right, split.feature
        threshold, missing_left = split.threshold, split.missing_left
        start, stop = np.int64(split.first_word), np.int64(split.stop_word)
        bit = ONE << np.uint64(split.place)
        if stop > start:  # a split on categories
            for row in range(cells.shape[1]):
                cell, so_far = cells[feature, row], fails[node, row]
                goes_left = missing_left if np.isnan(cell) else _is_listed(cell, words, start, stop)
                fails[left, row], fails[right, row] = _at_children(so_far, bit, goes_left)
        else:
            for row in range(cells.shape[1]):
                cell, so_far = cells[feature, row], fails[node, row]
                goes_left = (cell <= threshold) | (np.isnan(cell) & missing_left)
                fails[left, row], fails[right, row] = _at_children(so_far, bit, goes_left)


@inner
def _at_children(fails: np.uint64, player: np.uint64, goes_left: bool) -> tuple[np.uint64, np.uint64]:
    """A row's sets at the left and the right child: it fails the player on the side that it does not take."""
    fails_right = player * np.uint64(goes_left)
    return fails | (player ^ fails_right), fails | fails_right


@inner
def _read_ahead(leaves: np.ndarray, tables: np.ndarray, fails: np.ndarray) -> float:
    """Read both ends of the first row's values at each leaf, which brings them into the processor's cache.

    A lone row mostly waits for memory, and in so short a loop the processor waits for many leaves at once.
    """
    total = 0.0
    for leaf in leaves:
        if leaf.players and not leaf.is_deep:
            first = leaf.table + fails[leaf.node, 0] * leaf.players
            total += tables[first] + tables[first + leaf.players - ONE]
    return total


@inner
def _add_terms(
    terms: np.ndarray,
    leaves: np.ndarray,
    tables: np.ndarray,
    payoffs: np.ndarray,
    fails: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Look up each term for each row, and add it, times what its leaf pays, to the player's total."""
    for term in terms:
        leaf, player, payoff = leaves[term.leaf], term.player, payoffs[term.leaf]
        node, players, first = leaf.node, leaf.players, leaf.table + term.place
        for row in range(totals.shape[1]):
            totals[player, row] += payoff * tables[first + fails[node, row] * players]


@inner
def _value_sets(
    sets: np.ndarray, players: int, kinds: BackgroundKinds, leaf: int, weights: np.ndarray, values: np.ndarray
) -> None:
    """The Shapley values of a leaf that pays 1, summed over the background, for rows that fail these sets.

    ``values`` gets them as ``[sets, players]``, flattened.
    """
    first, fails, rows = kinds
    for number in range(len(sets)):
        dropped, start = sets[number], number * players
        drops = _count_players(dropped)
        for place in range(players):
            values[start + place] = 0
        of_dropped = 0.0
        for kind in range(np.uint64(first[leaf]), np.uint64(first[leaf + 1])):
            kept = fails[kind]
            if kept & dropped:  # no mixture of the two rows reaches the leaf
                continue
            keeps = _count_players(kept)
            of_dropped += rows[kind] * weights[keeps, drops, DROPPED]
            of_kept = rows[kind] * weights[keeps, drops, KEPT]
            while kept:
                values[np.uint64(start) + trailing_zeros(kept)] += of_kept
                kept &= kept - ONE
        for place in range(players):
            if _holds(dropped, place):
                values[start + place] = of_dropped
