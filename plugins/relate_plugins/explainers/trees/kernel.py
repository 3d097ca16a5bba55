"""The compiled loops. ``cells`` is always ``[features, rows]``.

A row *fails* a player at a leaf if one of that player's splits on the path sends it the other way. A mixture
of a row and a background row reaches the leaf when it keeps the row's cells for every player that the
background row fails, and for none that the row fails. So the leaf's values depend only on those two sets,
and on nothing but their sizes once it is known which set a player is in: that is the table of weights.
Rows that fail the same players are worked out once.
"""

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from relate_plugins.explainers.trees.ensemble import Nodes
from relate_plugins.kernels.compiling import compiled, inner

ONE = np.uint64(1)
HASH_BITS = 13
#: The most rows, or background rows, in one call of `add_values`. Together they half fill the hash table.
MOST_ROWS = 2 ** (HASH_BITS - 2)


@numba.njit(inline="always")
def _is_listed(cell: float, words: np.ndarray, start: int, stop: int) -> bool:
    return -1 < cell < 32 * (stop - start) and words[start + (int(cell) >> 5)] >> (int(cell) & 31) & 1 == 1


@compiled
def add_sums(nodes: Nodes, cells: np.ndarray, sums: np.ndarray) -> None:
    """Add each row's leaves to ``sums``, which is ``[rows, sums]``."""
    left, right, first_word, words = nodes.left, nodes.right, nodes.first_word, nodes.words
    for tree in range(len(nodes.roots)):
        for row in range(cells.shape[1]):
            node = nodes.roots[tree]
            while left[node] >= 0:
                cell = cells[nodes.feature[node], row]
                if np.isnan(cell):
                    goes_left = nodes.missing_left[node]
                elif first_word[node + 1] > first_word[node]:
                    goes_left = _is_listed(cell, words, first_word[node], first_word[node + 1])
                else:
                    goes_left = cell <= nodes.threshold[node]
                node = left[node] if goes_left else right[node]
            for k in range(nodes.values.shape[1]):
                sums[row, nodes.first_sums[tree] + k] += nodes.values[node, k]


@compiled
def survey(nodes: Nodes, player_of: np.ndarray, met: np.ndarray) -> tuple[int, int]:
    """The most splits and the most players on a path. Marks in ``met`` the players that share one."""
    stack, path = np.empty((len(nodes.left), 2), np.int64), np.empty(len(met), np.int64)
    deepest = widest = 0
    for root in nodes.roots:
        stack[0, 0], stack[0, 1], top = root, 0, 0
        while top >= 0:
            node, size = stack[top, 0], stack[top, 1]
            if nodes.left[node] < 0:
                deepest, widest, top = max(deepest, top), max(widest, size), top - 1
                continue
            player = player_of[nodes.feature[node]]
            if _place(path, size, player) == size:
                for i in range(size):
                    met[path[i], player] = met[player, path[i]] = True
                size += 1
            stack[top, 0], stack[top + 1, 0] = nodes.right[node], nodes.left[node]
            stack[top, 1] = stack[top + 1, 1] = size
            top += 1
    return deepest, widest


@compiled
def add_values(
    nodes: Nodes,
    player_of: np.ndarray,
    depth: int,
    cells: np.ndarray,  # the rows, and then the background
    slopes: np.ndarray,  # [outputs, sums]
    chosen: np.ndarray,  # [rows]: an output
    weights: np.ndarray,  # [players kept, players dropped, 5], as `indices.leaf_weights` gives
    slots: np.ndarray,  # [players, players]: a place in `totals`, or -1; the diagonal is for single players
    with_pairs: bool,
    totals: np.ndarray,  # [slots, rows]
) -> None:
    """Add to ``totals`` each row's values against every background row."""
    everyone, widest = cells.shape[1], len(weights) - 1
    stack, path = np.empty((depth + 1, 2), np.int64), np.empty(widest + 1, np.int64)
    fails = np.empty((depth + 2, everyone), np.uint64)  # bit i is the player path[i]
    seen, spare = np.full(1 << HASH_BITS, -1, np.int16), np.empty((2, everyone), np.uint32)
    # In each tree a group of rows that take the same side at every split is followed as one.
    group, firsts, gathered = np.empty(everyone, np.uint16), np.empty(everyone, np.uint32), np.empty(everyone)
    members, by_group = np.empty(everyone), np.zeros(totals.shape)
    touched, is_touched = np.empty(len(totals), np.int64), np.zeros(len(totals), np.bool_)
    # At each leaf the groups fall into kinds, by the set of players that they fail.
    row_sets, row_kind = np.empty(everyone, np.uint64), np.empty(everyone, np.uint16)
    other_sets, other_kind = np.empty(everyone, np.uint64), np.empty(everyone, np.uint16)
    counts, table = np.empty(everyone), np.empty(len(chosen) * (widest + 1) * (widest + 2) // 2)
    effects, scale = np.empty(len(slopes)), np.empty(len(chosen))
    for tree in range(len(nodes.roots)):
        groups = _group(nodes, tree, cells, chosen, fails, seen, spare[0], row_sets, group)
        for g in range(groups):
            members[g], fails[0, g] = 0, 0
        rows = touches = 0  # the rows' groups come before the background's
        for row in range(everyone):
            firsts[group[row]] = row
            members[group[row]] += 1
            if row < len(chosen):
                rows = max(rows, group[row] + 1)
        stack[0, 0], stack[0, 1], top = nodes.roots[tree], 0, 0
        while top >= 0:
            node, size = stack[top, 0], stack[top, 1]
            if nodes.left[node] >= 0:
                feature = nodes.feature[node]
                place = _place(path, size, player_of[feature])
                for g in range(groups):
                    gathered[g] = cells[feature, firsts[g]]
                _split(nodes, node, gathered[:groups], ONE << np.uint64(place), fails[top], fails[top + 1])
                stack[top, 0], stack[top + 1, 0] = nodes.right[node], nodes.left[node]
                stack[top, 1] = stack[top + 1, 1] = max(size, place + 1)
                top += 1
                continue
            top -= 1
            matters = False
            for output in range(len(slopes)):
                effects[output] = 0
                for k in range(nodes.values.shape[1]):
                    effects[output] += slopes[output, nodes.first_sums[tree] + k] * nodes.values[node, k]
                matters |= effects[output] != 0
            if not matters:
                continue
            for g in range(rows):
                scale[g] = effects[chosen[firsts[g]]]
            kinds = _distinct(fails[top + 1, :rows], size, seen, spare[0], row_sets, row_kind)
            other_kinds = _distinct(fails[top + 1, rows:groups], size, seen, spare[0], other_sets, other_kind)
            for kind in range(other_kinds):
                counts[kind] = 0
            for g in range(groups - rows):
                counts[other_kind[g]] += members[rows + g]
            _tabulate(
                row_sets[:kinds], other_sets[:other_kinds], counts, size, weights, with_pairs, spare, table
            )
            for i in range(size):
                for j in range(0 if with_pairs else i, i + 1):
                    slot, entry = slots[path[i], path[j]], np.uint64((i * (i + 1) // 2 + j) * kinds)
                    if slot < 0:
                        continue
                    if not is_touched[slot]:
                        is_touched[slot], touched[touches] = True, slot
                        touches += 1
                    for g in range(rows):
                        by_group[slot, g] += table[entry + row_kind[g]] * scale[g]
        for slot in touched[:touches]:
            is_touched[slot] = False
            for row in range(len(chosen)):
                totals[slot, row] += by_group[slot, group[row]]
            for g in range(rows):
                by_group[slot, g] = 0


@inner
def _group(
    nodes: Nodes,
    tree: int,
    cells: np.ndarray,
    chosen: np.ndarray,
    scratch: np.ndarray,
    seen: np.ndarray,
    used: np.ndarray,
    sets: np.ndarray,
    group: np.ndarray,
) -> int:
    """Numbers the rows so that those alike at every split, and in the output chosen, share a number.

    A row's key is its group so far, and then a bit for each further split until the word is full.
    """
    keys, place = scratch[0], np.int64(HASH_BITS)
    for row in range(len(keys)):
        keys[row] = chosen[row] + 1 if row < len(chosen) else 0
    stop = nodes.roots[tree + 1] if tree + 1 < len(nodes.roots) else len(nodes.left)
    for node in range(nodes.roots[tree], stop):
        if nodes.left[node] < 0:
            continue
        if place == 64:
            _distinct(keys, place, seen, used, sets, group)
            for row in range(len(keys)):
                keys[row] = group[row]
            place = np.int64(HASH_BITS)
        _split(nodes, node, cells[nodes.feature[node]], ONE << np.uint64(place), keys, scratch[1])
        place += 1
    return _distinct(keys, place, seen, used, sets, group)


@inner
def _place(path: np.ndarray, size: int, player: int) -> int:
    """Where a player is among the first ``size`` of the path; it is put next if it is not there."""
    for place in range(size):
        if path[place] == player:
            return place
    path[size] = player
    return size


@inner
def _split(
    nodes: Nodes, node: int, cells: np.ndarray, bit: np.uint64, right: np.ndarray, left: np.ndarray
) -> None:
    """The sets that rows fail at a node's two children. ``right`` comes in with those at the node."""
    start, stop, words = nodes.first_word[node], nodes.first_word[node + 1], nodes.words
    threshold, missing_left = nodes.threshold[node], nodes.missing_left[node]
    if stop > start:
        for row in range(len(cells)):
            goes_left = missing_left if np.isnan(cells[row]) else _is_listed(cells[row], words, start, stop)
            mark = bit * np.uint64(goes_left)
            left[row], right[row] = right[row] | (bit ^ mark), right[row] | mark
    else:
        for row in range(len(cells)):
            mark = bit * np.uint64((cells[row] <= threshold) | (np.isnan(cells[row]) & missing_left))
            left[row], right[row] = right[row] | (bit ^ mark), right[row] | mark


@inner
def _distinct(
    fails: np.ndarray, size: int, seen: np.ndarray, used: np.ndarray, sets: np.ndarray, set_of: np.ndarray
) -> int:
    """Lists the different ``sets`` and says which each row has. ``seen`` is all -1, before and after."""
    count = 0
    for row in range(len(fails)):
        at = fails[row]
        if size > HASH_BITS:
            at = at * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - HASH_BITS)
            while seen[at] >= 0 and sets[seen[at]] != fails[row]:
                at = (at + ONE) & np.uint64(len(seen) - 1)
        if seen[at] < 0:
            seen[at], used[count], sets[count] = count, at, fails[row]
            count += 1
        set_of[row] = seen[at]
    for kind in range(count):
        seen[used[kind]] = -1
    return count


@inner
def _tabulate(
    row_sets: np.ndarray,
    other_sets: np.ndarray,
    counts: np.ndarray,
    size: int,
    weights: np.ndarray,
    with_pairs: bool,
    spare: np.ndarray,
    table: np.ndarray,
) -> None:
    """A leaf's values for each kind of row, as ``[entries, kinds]``: pair j <= i is entry i(i + 1)/2 + j."""
    kinds, reaching, sizes = len(row_sets), spare[0], spare[1]
    entries = np.empty(size * (size + 1) // 2)
    crossed = np.empty(size)
    for other in range(len(other_sets)):
        sizes[other] = _members(other_sets[other])
    for kind in range(kinds):
        dropped, count = row_sets[kind], 0
        for other in range(len(other_sets)):
            reaching[count] = other
            count += dropped & other_sets[other] == 0
        for entry in range(len(entries)):
            entries[entry] = 0
        for i in range(size):
            crossed[i] = 0
        alone = together = 0.0
        drops = _members(dropped)
        for reached in range(count):
            other = reaching[reached]
            kept, keeps, times = other_sets[other], sizes[other], counts[other]
            single, cross = times * weights[keeps, drops, 0], times * weights[keeps, drops, 3]
            both = times * weights[keeps, drops, 2]
            alone += times * weights[keeps, drops, 1]
            together += times * weights[keeps, drops, 4]
            while kept:
                j = trailing_zeros(kept)
                kept &= kept - ONE
                entries[j * (j + np.uint64(3)) >> ONE] += single
                crossed[j] += cross
                later = kept if with_pairs else np.uint64(0)
                while later:
                    i = trailing_zeros(later)
                    later &= later - ONE
                    entries[(i * (i + ONE) >> ONE) + j] += both
        for i in range(size):
            first, drops_i = i * (i + 1) // 2, dropped >> np.uint64(i) & ONE
            table[(first + i) * kinds + kind] = alone if drops_i else entries[first + i]
            for j in range(i if with_pairs else 0):
                if dropped >> np.uint64(j) & ONE:
                    table[(first + j) * kinds + kind] = together if drops_i else crossed[i]
                else:
                    table[(first + j) * kinds + kind] = crossed[j] if drops_i else entries[first + j]


@inner
def _members(bits: np.uint64) -> int:
    count = 0
    while bits:
        bits &= bits - ONE
        count += 1
    return count
