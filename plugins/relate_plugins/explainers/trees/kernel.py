"""The compiled loops of interventional TreeSHAP (Lundberg et al., 2020), for players and for pairs.

An ensemble is a sum over leaves, and so are its values. Take one leaf, one row and one background row.

- A row *fails* a player if one of that player's splits on the path to the leaf sends it the other way.
- A mixture of the two rows reaches the leaf only if it takes the row's cells for every player that the
  background row fails (the *kept* players), and the background row's for every player that the row fails
  (the *dropped* players). If both fail the same player, no mixture reaches it.
- So the leaf is a game that pays when some players are kept and some others are dropped. Its values depend
  only on how many there are of each, and `indices.leaf_weights` has them in a table.

Two things save work. In a tree, rows that take the same side at every split are followed as one *group*.
At a leaf, groups that fail the same players are valued as one *kind*.

``cells`` is always ``[features, rows]``. A set of players is one word, whose bit i is the i-th player on the
path. Arrays are allocated once, at their largest, and filled by plain loops, which compile fastest.
"""

from typing import NamedTuple

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from relate_plugins.explainers.indices import BOTH_DROPPED, BOTH_KEPT, DROPPED, KEPT, ONE_KEPT
from relate_plugins.explainers.trees.ensemble import Nodes
from relate_plugins.kernels.compiling import compiled, inner

ONE = np.uint64(1)
WORD_BITS = 64
#: The hash table has 2 ** HASH_BITS places. A larger one takes more rows at once, but leaves the cache.
HASH_BITS = 13
#: 2 ** 64 over the golden ratio, for Fibonacci hashing (Knuth, volume 3, section 6.4).
HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
#: The most rows, or background rows, in one call of `add_values`. Together they half fill the hash table.
MOST_ROWS = 2 ** (HASH_BITS - 2)


class HashTable(NamedTuple):
    """Numbers the distinct words of a list. It is empty between uses."""

    number_at: np.ndarray  # [2 ** HASH_BITS]: the number of the word at each place, or -1
    place_of: np.ndarray  # [words]: the place of each number


class Groups(NamedTuple):
    """The rows that take the same side at every split of one tree. The background's groups come last."""

    of_row: np.ndarray  # [rows + background]
    example: np.ndarray  # [groups]: one of its rows
    size: np.ndarray  # [groups]


class Kinds(NamedTuple):
    """The groups that fail the same players at one leaf."""

    fails: np.ndarray  # [kinds]: a set of players
    of_group: np.ndarray  # [groups]


class Tally(NamedTuple):
    """The background at one leaf, and the weights that it gives to one kind of row."""

    rows: np.ndarray  # [background kinds]: how many background rows are of the kind
    kept: np.ndarray  # [background kinds]: how many players the kind fails
    reaching: np.ndarray  # the background kinds with which this kind of row can reach the leaf
    of_kept: np.ndarray  # [entries]: the value of a kept player, or of two; see `_entry`
    with_dropped: np.ndarray  # [players on the path]: the value of a kept player's pair with a dropped one


class TreeTotals(NamedTuple):
    """One tree's values so far. A tree touches few slots, so only those are read and cleared."""

    by_group: np.ndarray  # [slots, groups]
    is_touched: np.ndarray  # [slots]
    touched: np.ndarray  # the slots that are, in a list


@compiled
def add_sums(nodes: Nodes, cells: np.ndarray, sums: np.ndarray) -> None:
    """Predict: add the leaf that each row reaches in each tree to ``sums``, which is ``[rows, sums]``."""
    left, right, first_word, words = nodes.left, nodes.right, nodes.first_word, nodes.words
    for tree in range(len(nodes.roots)):
        for row in range(cells.shape[1]):
            node = nodes.roots[tree]
            while left[node] >= 0:
                cell = cells[nodes.feature[node], row]
                if np.isnan(cell):
                    goes_left = nodes.missing_left[node]
                elif first_word[node + 1] > first_word[node]:  # a split on categories
                    goes_left = _is_listed(cell, words, first_word[node], first_word[node + 1])
                else:
                    goes_left = cell <= nodes.threshold[node]
                node = left[node] if goes_left else right[node]
            for k in range(nodes.values.shape[1]):
                sums[row, nodes.first_sums[tree] + k] += nodes.values[node, k]


@compiled
def survey(nodes: Nodes, player_of: np.ndarray, share_a_path: np.ndarray) -> tuple[int, int]:
    """The most splits, and the most players, on any path. Also marks the players that ``share_a_path``."""
    stack = np.empty((len(nodes.left), 2), np.int64)  # see `_push_children`
    path = np.empty(len(share_a_path), np.int64)  # the players met since the root, each once
    depth = most_players = 0
    for root in nodes.roots:
        top = 0
        stack[top, 0], stack[top, 1] = root, 0
        while top >= 0:
            node, players = stack[top, 0], stack[top, 1]
            if nodes.left[node] < 0:
                depth = max(depth, top)
                most_players = max(most_players, players)
                top -= 1
                continue
            player = player_of[nodes.feature[node]]
            is_new = _place_on_path(path, players, player) == players
            if is_new:
                for i in range(players):
                    share_a_path[path[i], player] = share_a_path[player, path[i]] = True
                players += 1
            _push_children(stack, top, nodes.left[node], nodes.right[node], players)
            top += 1
    return depth, most_players


@compiled
def add_values(
    nodes: Nodes,
    player_of: np.ndarray,  # [features]
    depth: int,  # as `survey` gives it
    cells: np.ndarray,  # the rows, and then the background
    slopes: np.ndarray,  # [outputs, sums]
    chosen: np.ndarray,  # [rows]: an output
    weights: np.ndarray,  # [players kept, players dropped, 5], as `indices.leaf_weights` gives
    slots: np.ndarray,  # [players, players]: a place in `totals`, or -1; the diagonal is for single players
    with_pairs: bool,
    totals: np.ndarray,  # [slots, rows]
) -> None:
    """Add to ``totals`` each row's values against every background row.

    Each tree is walked depth first, with the set of players that each group has failed so far. At a leaf,
    those sets give the values of a leaf that pays 1, which are then scaled by what this one pays.
    """
    everyone, most_players = cells.shape[1], len(weights) - 1
    most_entries = (most_players + 1) * (most_players + 2) // 2

    stack = np.empty((depth + 1, 2), np.int64)  # see `_push_children`
    path = np.empty(most_players + 1, np.int64)  # the players met since the root, each once
    fails = np.empty((depth + 2, everyone), np.uint64)  # [stack, groups]: a set of players
    group_cells = np.empty(everyone)
    payoff_by_output, payoff = np.empty(len(slopes)), np.empty(len(chosen))
    unit_values = np.empty(most_entries * len(chosen))  # see `_value_unit_leaf`
    hashes = HashTable(np.full(1 << HASH_BITS, -1, np.int16), np.empty(everyone, np.uint32))
    groups = Groups(np.empty(everyone, np.uint16), np.empty(everyone, np.uint32), np.empty(everyone))
    own = Kinds(np.empty(everyone, np.uint64), np.empty(everyone, np.uint16))
    others = Kinds(np.empty(everyone, np.uint64), np.empty(everyone, np.uint16))
    tally = Tally(
        np.empty(everyone),
        np.empty(everyone, np.uint32),
        np.empty(everyone, np.uint32),
        np.empty(most_entries),
        np.empty(most_players + 1),
    )
    found = TreeTotals(
        np.zeros(totals.shape), np.zeros(len(totals), np.bool_), np.empty(len(totals), np.int64)
    )

    for tree in range(len(nodes.roots)):
        all_groups = _group_rows(nodes, tree, cells, chosen, fails, hashes, own.fails, groups.of_row)
        row_groups = _describe_groups(groups, all_groups, len(chosen))
        for group in range(all_groups):
            fails[0, group] = 0
        top = touched = 0
        stack[top, 0], stack[top, 1] = nodes.roots[tree], 0
        while top >= 0:
            node, players = stack[top, 0], stack[top, 1]
            if nodes.left[node] >= 0:
                feature = nodes.feature[node]
                place = _place_on_path(path, players, player_of[feature])
                for group in range(all_groups):
                    group_cells[group] = cells[feature, groups.example[group]]
                _split(nodes, node, group_cells[:all_groups], place, fails[top], fails[top + 1])
                _push_children(stack, top, nodes.left[node], nodes.right[node], max(players, place + 1))
                top += 1
                continue

            at_leaf = fails[top]
            top -= 1
            if not _leaf_payoffs(nodes.values[node], nodes.first_sums[tree], slopes, payoff_by_output):
                continue
            for group in range(row_groups):
                payoff[group] = payoff_by_output[chosen[groups.example[group]]]
            kinds = _number_distinct(at_leaf[:row_groups], players, hashes, own.fails, own.of_group)
            other_kinds = _number_distinct(
                at_leaf[row_groups:all_groups], players, hashes, others.fails, others.of_group
            )
            _count_background(others, other_kinds, groups.size[row_groups:all_groups], tally)
            _value_unit_leaf(
                own.fails[:kinds],
                others.fails[:other_kinds],
                players,
                weights,
                with_pairs,
                tally,
                unit_values,
            )
            touched = _add_leaf(
                unit_values,
                kinds,
                own.of_group,
                payoff[:row_groups],
                path[:players],
                slots,
                with_pairs,
                found,
                touched,
            )
        _move_to_rows(found, touched, groups.of_row, row_groups, totals)


# Walking a tree


@inner
def _push_children(stack: np.ndarray, top: int, left: int, right: int, players: int) -> None:
    """Replace the node on top of the stack by its children, the left above the right.

    An entry is a node that is still to be visited, and the number of players on the path to it.
    """
    stack[top, 0], stack[top, 1] = right, players
    stack[top + 1, 0], stack[top + 1, 1] = left, players


@inner
def _place_on_path(path: np.ndarray, players: int, player: int) -> int:
    """Where a player is among the first ``players`` of the path; it is put next if it is not there."""
    for place in range(players):
        if path[place] == player:
            return place
    path[players] = player
    return players


@numba.njit(inline="always")
def _is_listed(cell: float, words: np.ndarray, start: int, stop: int) -> bool:
    """Whether a category's code is in the set whose bits are the 32-bit ``words[start:stop]``."""
    if not -1 < cell < 32 * (stop - start):
        return False
    code = int(cell)
    word, bit = words[start + (code >> 5)], code & 31  # divided by 32, and the remainder
    return (word >> bit) & 1 == 1


@inner
def _split(
    nodes: Nodes, node: int, cells: np.ndarray, place: int, right: np.ndarray, left: np.ndarray
) -> None:
    """The sets that rows fail at a node's two children. ``right`` comes in with the sets at the node.

    A row that goes left gets bit ``place`` at the right child, and one that goes right gets it at the left.
    The loops have no branch on the side, which the processor could not predict.
    """
    bit = ONE << np.uint64(place)
    start, stop, words = nodes.first_word[node], nodes.first_word[node + 1], nodes.words
    threshold, missing_left = nodes.threshold[node], nodes.missing_left[node]
    if stop > start:  # a split on categories
        for row in range(len(cells)):
            goes_left = missing_left if np.isnan(cells[row]) else _is_listed(cells[row], words, start, stop)
            fails_right = bit * np.uint64(goes_left)
            left[row] = right[row] | (bit ^ fails_right)
            right[row] |= fails_right
    else:
        for row in range(len(cells)):
            goes_left = (cells[row] <= threshold) | (np.isnan(cells[row]) & missing_left)
            fails_right = bit * np.uint64(goes_left)
            left[row] = right[row] | (bit ^ fails_right)
            right[row] |= fails_right


# Treating alike rows as one


@inner
def _group_rows(
    nodes: Nodes,
    tree: int,
    cells: np.ndarray,
    chosen: np.ndarray,
    spare_rows: np.ndarray,
    hashes: HashTable,
    spare_words: np.ndarray,
    group_of_row: np.ndarray,
) -> int:
    """Give one number to the rows that are alike at every split of a tree, and in their explained output.

    A row's key has its group so far in the low bits, and then a bit for each further split. When the word
    is full, the keys are numbered and begin again. Returns how many groups there are.
    """
    keys, ignored = spare_rows[0], spare_rows[1]
    for row in range(len(keys)):
        keys[row] = chosen[row] + 1 if row < len(chosen) else 0  # no background row joins a row's group
    bits = np.int64(HASH_BITS)
    stop = nodes.roots[tree + 1] if tree + 1 < len(nodes.roots) else len(nodes.left)
    for node in range(nodes.roots[tree], stop):
        if nodes.left[node] < 0:
            continue
        if bits == WORD_BITS:
            _number_distinct(keys, bits, hashes, spare_words, group_of_row)
            for row in range(len(keys)):
                keys[row] = group_of_row[row]
            bits = np.int64(HASH_BITS)
        _split(nodes, node, cells[nodes.feature[node]], bits, keys, ignored)
        bits += 1
    return _number_distinct(keys, bits, hashes, spare_words, group_of_row)


@inner
def _describe_groups(groups: Groups, count: int, rows: int) -> int:
    """Fill in each group's example and size. Returns how many groups the first ``rows`` rows make."""
    for group in range(count):
        groups.size[group] = 0
    row_groups = 0
    for row in range(len(groups.of_row)):
        group = groups.of_row[row]
        groups.example[group] = row
        groups.size[group] += 1
        if row < rows:
            row_groups = max(row_groups, group + 1)
    return row_groups


@inner
def _number_distinct(
    words: np.ndarray, bits: int, hashes: HashTable, distinct: np.ndarray, number_of: np.ndarray
) -> int:
    """List the ``distinct`` words as they first appear, and give each word its number in that list.

    Words of few ``bits`` are their own places in the table. Longer ones are hashed, with linear probing.
    Returns how many distinct words there are.
    """
    number_at, place_of = hashes
    count = 0
    for i in range(len(words)):
        place = words[i]
        if bits > HASH_BITS:
            place = (place * HASH_FACTOR) >> np.uint64(WORD_BITS - HASH_BITS)
            while number_at[place] >= 0 and distinct[number_at[place]] != words[i]:
                place = (place + ONE) & np.uint64(len(number_at) - 1)  # the next, and round to the first
        if number_at[place] < 0:
            number_at[place] = count
            place_of[count] = place
            distinct[count] = words[i]
            count += 1
        number_of[i] = number_at[place]
    for number in range(count):
        number_at[place_of[number]] = -1
    return count


# Valuing a leaf


@inner
def _leaf_payoffs(leaf: np.ndarray, first_sum: int, slopes: np.ndarray, payoffs: np.ndarray) -> bool:
    """Fill in what a leaf adds to each explained output. Returns whether it adds to any."""
    pays = False
    for output in range(len(slopes)):
        payoffs[output] = 0
        for k in range(len(leaf)):
            payoffs[output] += slopes[output, first_sum + k] * leaf[k]
        pays |= payoffs[output] != 0
    return pays


@inner
def _count_background(others: Kinds, kinds: int, group_sizes: np.ndarray, tally: Tally) -> None:
    """For each kind of background row, count its rows, and the players that it fails."""
    for kind in range(kinds):
        tally.rows[kind] = 0
        tally.kept[kind] = _count_players(others.fails[kind])
    for group in range(len(group_sizes)):
        tally.rows[others.of_group[group]] += group_sizes[group]


@inner
def _value_unit_leaf(
    row_fails: np.ndarray,
    other_fails: np.ndarray,
    players: int,
    weights: np.ndarray,
    with_pairs: bool,
    tally: Tally,
    unit_values: np.ndarray,
) -> None:
    """The values of a leaf that pays 1, for each kind of row, summed over the background.

    ``unit_values`` gets them as ``[entries, kinds]``, flattened; see `_entry`.
    """
    kinds = np.uint64(len(row_fails))
    for kind in range(kinds):
        dropped = row_fails[kind]
        one_dropped, both_dropped = _tally_weights(dropped, other_fails, players, weights, with_pairs, tally)
        for i in range(players):
            drops_i = _holds(dropped, i)
            single = _entry(i, i)
            unit_values[single * kinds + kind] = one_dropped if drops_i else tally.of_kept[single]
            if not with_pairs:
                continue
            for j in range(i):
                drops_j = _holds(dropped, j)
                if drops_i and drops_j:
                    value = both_dropped
                elif drops_i:
                    value = tally.with_dropped[j]
                elif drops_j:
                    value = tally.with_dropped[i]
                else:
                    value = tally.of_kept[_entry(i, j)]
                unit_values[_entry(i, j) * kinds + kind] = value


@numba.njit(inline="always")
def _tally_weights(
    dropped: np.uint64,
    other_fails: np.ndarray,
    players: int,
    weights: np.ndarray,
    with_pairs: bool,
    tally: Tally,
) -> tuple[float, float]:
    """Add up the leaf's weights over the background, for a row that fails the ``dropped`` players.

    What involves a kept player differs among the players, and goes into ``tally``. The value of a dropped
    player, and that of two, is the same for all of them, and is returned.
    """
    count = 0
    for other in range(len(other_fails)):  # with no branch: a kind that cannot reach is overwritten
        tally.reaching[count] = other
        count += (dropped & other_fails[other]) == 0
    for entry in range(_entry(players, 0)):
        tally.of_kept[entry] = 0
    for i in range(players):
        tally.with_dropped[i] = 0

    one_dropped = both_dropped = 0.0
    drops = _count_players(dropped)
    for reached in range(count):
        other = tally.reaching[reached]
        keeps, rows = tally.kept[other], tally.rows[other]
        one_dropped += rows * weights[keeps, drops, DROPPED]
        both_dropped += rows * weights[keeps, drops, BOTH_DROPPED]
        single = rows * weights[keeps, drops, KEPT]
        one_kept = rows * weights[keeps, drops, ONE_KEPT]
        both_kept = rows * weights[keeps, drops, BOTH_KEPT]
        kept = other_fails[other]
        while kept:
            j = trailing_zeros(kept)  # the first player in the set
            kept &= kept - ONE  # and the set without it
            tally.of_kept[_entry(j, j)] += single
            tally.with_dropped[j] += one_kept
            later = kept if with_pairs else np.uint64(0)
            while later:
                i = trailing_zeros(later)
                later &= later - ONE
                tally.of_kept[_entry(i, j)] += both_kept
    return one_dropped, both_dropped


@inner
def _add_leaf(
    unit_values: np.ndarray,
    kinds: int,
    kind_of_group: np.ndarray,
    payoff: np.ndarray,
    path: np.ndarray,
    slots: np.ndarray,
    with_pairs: bool,
    found: TreeTotals,
    touched: int,
) -> int:
    """Add to each group's totals its kind's unit values, times what the leaf pays that group.

    ``touched`` counts the slots that the tree has touched so far, and the new count is returned.
    """
    for i in range(len(path)):
        first_partner = 0 if with_pairs else i
        for j in range(first_partner, i + 1):
            slot = slots[path[i], path[j]]
            if slot < 0:  # a pair that nobody asked for
                continue
            if not found.is_touched[slot]:
                found.is_touched[slot] = True
                found.touched[touched] = slot
                touched += 1
            start = _entry(i, j) * np.uint64(kinds)
            for group in range(len(payoff)):
                found.by_group[slot, group] += unit_values[start + kind_of_group[group]] * payoff[group]
    return touched


@inner
def _move_to_rows(
    found: TreeTotals, touched: int, group_of_row: np.ndarray, groups: int, totals: np.ndarray
) -> None:
    """Give each row its group's totals for a finished tree, and clear them for the next."""
    for slot in found.touched[:touched]:
        for row in range(totals.shape[1]):
            totals[slot, row] += found.by_group[slot, group_of_row[row]]
        for group in range(groups):
            found.by_group[slot, group] = 0
        found.is_touched[slot] = False


# Sets of players


@inner
def _entry(i: int, j: int) -> np.uint64:
    """Where the path's players j <= i are in a flattened lower triangle: i(i + 1)/2 + j.

    The diagonal, j = i, stands for the player alone. It is unsigned, which spares numba a test for negative
    indices.
    """
    row = np.uint64(i)
    return ((row * (row + ONE)) >> ONE) + np.uint64(j)


@inner
def _holds(players: np.uint64, place: int) -> bool:
    """Whether a set holds the player at this place on the path."""
    return (players >> np.uint64(place)) & ONE == ONE


@inner
def _count_players(players: np.uint64) -> int:
    """The size of a set: each turn clears its lowest bit."""
    count = 0
    while players:
        players &= players - ONE
        count += 1
    return count
