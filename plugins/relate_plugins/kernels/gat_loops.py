"""``gat``'s outputs and its weights' gradients, for a block of rows at a time that stays in the cache.

The names are those of ``tasks/gat.py``. ``k`` counts the columns of ``features``, and ``n`` is a node
among the weights: one member's copy of one column.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from relate_plugins.kernels.compiling import compiled, inner
from relate_plugins.kernels.lanes import LANES, exp, full, sin, total, view
from relate_plugins.layers import LOUDNESS_GAIN, NEGATIVE_SLOPE


class Weights(NamedTuple):
    """Each is ``[nodes, outputs, inputs]``. A bias or a wave's setting has one input."""

    frequency: np.ndarray
    phase: np.ndarray
    amplitude: np.ndarray  # given as the loudness, [nodes, 1, 1]
    embedding: np.ndarray
    embedding_bias: np.ndarray
    scores: np.ndarray
    scores_bias: np.ndarray
    value: np.ndarray
    value_bias: np.ndarray
    gate: np.ndarray
    gate_bias: np.ndarray
    read_state: np.ndarray
    read_state_bias: np.ndarray
    read_block: np.ndarray
    read_block_bias: np.ndarray


class Given(NamedTuple):
    """What is not learned."""

    features: np.ndarray  # [rows, k, width]
    columns: np.ndarray  # [k]: its place in the schema
    widths: np.ndarray  # [k]: its channels, without the last, which marks a gap
    neighbours: tuple[np.ndarray, np.ndarray, np.ndarray]
    read: np.ndarray  # each receiver's weight in the sum
    kept: np.ndarray  # dropout's mask, [blocks, hidden or 0, LANES]
    amplitude: np.ndarray  # the waves', before their loudness
    members: int
    bound: float  # of the attention scores


def outputs(weights: Weights, given: Given) -> np.ndarray:
    """``[rows, members, outputs]``."""
    rows, shape = len(given.features), (given.members, weights.read_state.shape[1])
    found, weights = np.zeros((math.ceil(rows / LANES), *shape, LANES), np.float32), _loud(weights, given)
    _run(weights, given, found, weights, False, *_room(weights, given))
    return np.ascontiguousarray(found.transpose(0, 3, 1, 2)).reshape(-1, *shape)[:rows]


def gradients(weights: Weights, given: Given, of_outputs: np.ndarray) -> Weights:
    """The states are computed again, which is faster than reading them back from memory."""
    weights = _loud(weights, given)
    found = Weights(*(np.zeros(values.shape, np.float32) for values in weights))
    _run(weights, given, in_blocks(of_outputs), found, True, *_room(weights, given))
    return found._replace(
        amplitude=LOUDNESS_GAIN * (found.amplitude * weights.amplitude).sum(1, keepdims=True)
    )


def neighbours(graph: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each receiver's list starts, and the lists' senders and strengths, with the self-loops.

    ``graph`` is ``[senders, receivers]``, and the receivers are the first of the senders.
    """
    linked = graph != 0
    np.fill_diagonal(linked, True)
    receivers, senders = np.divmod(np.flatnonzero(linked.T), len(graph))
    starts = np.searchsorted(receivers, np.arange(graph.shape[1] + 1))
    return starts, senders, graph[senders, receivers] + (senders == receivers)


def in_blocks(values: np.ndarray) -> np.ndarray:
    """From ``[rows, ...]`` to ``[blocks, ..., LANES]``, filled up with zeros."""
    count = math.ceil(len(values) / LANES)
    padded = np.zeros((count * LANES, *values.shape[1:]), np.float32)
    padded[: len(values)] = values
    blocks = padded.reshape(count, LANES, *values.shape[1:])
    return np.ascontiguousarray(blocks.transpose(0, *range(2, blocks.ndim), 1))


def _loud(weights: Weights, given: Given) -> Weights:
    return weights._replace(amplitude=given.amplitude * np.exp(LOUDNESS_GAIN * weights.amplitude))


def _room(weights: Weights, given: Given) -> list[np.ndarray]:
    columns, width = given.features.shape[1:]
    (_, hidden, inputs), scores = weights.embedding.shape, weights.scores.shape[1]
    longest = max(hidden, inputs, weights.read_state.shape[1])
    shapes = (columns, width), (2, columns, hidden), (4, columns, scores), (13, longest)
    return [_aligned(*shape, LANES) for shape in shapes]


def _aligned(*shape: int) -> np.ndarray:
    """A vector that crosses a cache line takes twice as long to read."""
    size = math.prod(shape)
    room = np.empty(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)


@compiled
def _run(
    w: Weights,
    given: Given,
    results: np.ndarray,
    d: Weights,
    backward: bool,
    cells: np.ndarray,
    by_unit: np.ndarray,
    by_score: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Add the outputs to ``results`` or, going ``backward``, take their gradients there and add to ``d``."""
    columns, hidden, heads = len(cells), w.value.shape[1], w.scores.shape[1] // 2
    own, d_own = view(by_unit)[0], view(by_unit)[1]
    scores, steep, shallow, d_scores = (
        view(by_score)[0],
        view(by_score)[1],
        view(by_score)[2],
        view(by_score)[3],
    )
    room, kept = view(scratch), view(given.kept)
    inputs, d_inputs, norms, message, state, value = room[0], room[1], room[2], room[3], room[4], room[5]
    gate, opening, block, d_state, d_block, d_gate = room[6], room[7], room[8], room[9], room[10], room[11]
    starts, senders, strengths = given.neighbours
    for b in range(len(results)):
        _load(given.features, b * LANES, given.widths, cells)
        for member in range(given.members):
            result = view(results)[b, member]
            for k in range(columns):
                n = given.columns[k] * given.members + member
                gap, end = cells.shape[1] - 1, _expand(view(cells)[k], given.widths[k], w, n, inputs)
                _set(w.embedding_bias, n, own[k])
                _add_product(w.embedding, n, inputs, 0, given.widths[k], own[k])
                _add_product(w.embedding, n, inputs, gap, end, own[k])
                _set(w.scores_bias, n, scores[k])
                _add_product(w.scores, n, own[k], 0, hidden, scores[k])
                for s in range(2 * heads):
                    scores[k, s] = 1 - 2 / (1 + exp(2 * scores[k, s]))  # tanh
                    factor = exp(NEGATIVE_SLOPE * given.bound * scores[k, s])
                    shallow[k, s], steep[k, s] = factor, factor * (factor * factor) * (factor * factor)
                if backward:
                    _clear(d_own[k], hidden)
                    _clear(d_scores[k], 2 * heads)

            for k in range(len(given.read)):
                if given.read[k] == 0:
                    continue
                n, near = given.columns[k] * given.members + member, slice(starts[k], starts[k + 1])
                _attend(k, senders[near], strengths[near], own, steep, shallow, norms, message)
                for c in range(hidden):
                    state[c] = own[k, c] + message[c]
                _set(w.value_bias, n, value)
                _add_product(w.value, n, own[k], 0, hidden, value)
                _set(w.gate_bias, n, gate)
                _add_product(w.gate, n, state, 0, hidden, gate)
                for c in range(hidden):
                    opening[c] = 1 / (1 + exp(0 - gate[c]))
                    block[c] = value[c] * gate[c] * opening[c]
                for c in range(kept.shape[1]):
                    block[c] *= kept[b, c]
                if not backward:
                    for o in range(len(result)):
                        term = full(w.read_state_bias[n, o, 0] + w.read_block_bias[n, o, 0])
                        for c in range(hidden):
                            term += w.read_state[n, o, c] * state[c] + w.read_block[n, o, c] * block[c]
                        result[o] += given.read[k] * term
                    continue

                d_term = room[12]
                for o in range(len(result)):
                    d_term[o] = given.read[k] * result[o]
                _clear(d_state, hidden)
                _clear(d_block, hidden)
                _pass_back(w.read_state, d.read_state, n, state, 0, hidden, d_term, d_state)
                _pass_back(w.read_block, d.read_block, n, block, 0, hidden, d_term, d_block)
                _add_totals(d.read_state_bias, n, d_term)
                _add_totals(d.read_block_bias, n, d_term)
                for c in range(kept.shape[1]):
                    d_block[c] *= kept[b, c]
                for c in range(hidden):
                    d_gate[c] = d_block[c] * value[c] * opening[c] * (1 + gate[c] * (1 - opening[c]))
                    d_block[c] *= gate[c] * opening[c]  # now the value's
                _pass_back(w.gate, d.gate, n, state, 0, hidden, d_gate, d_state)
                _pass_back(w.value, d.value, n, own[k], 0, hidden, d_block, d_own[k])
                _add_totals(d.gate_bias, n, d_gate)
                _add_totals(d.value_bias, n, d_block)
                size = hidden // heads
                for h in range(heads):
                    for c in range(h * size, (h + 1) * size):
                        d_own[k, c] += d_state[c]
                        d_state[c] *= norms[h]
                    for e in range(starts[k], starts[k + 1]):
                        i = senders[e]
                        high = strengths[e] * steep[i, h] * steep[k, heads + h]
                        low = strengths[e] * shallow[i, h] * shallow[k, heads + h]
                        d_weight = full(0)
                        for c in range(h * size, (h + 1) * size):
                            d_weight += d_state[c] * (own[i, c] - message[c])
                            d_own[i, c] += (high + low) * d_state[c]
                        d_sum = d_weight * (high + NEGATIVE_SLOPE * low)
                        d_scores[i, h] += d_sum
                        d_scores[k, heads + h] += d_sum

            for k in range(columns if backward else 0):
                n = given.columns[k] * given.members + member
                for s in range(2 * heads):
                    d_scores[k, s] *= given.bound * (1 - scores[k, s] * scores[k, s])
                _pass_back(w.scores, d.scores, n, own[k], 0, hidden, d_scores[k], d_own[k])
                _add_totals(d.scores_bias, n, d_scores[k])
                gap, end = cells.shape[1] - 1, _expand(view(cells)[k], given.widths[k], w, n, inputs)
                _clear(d_inputs, end)
                _pass_back(w.embedding, d.embedding, n, inputs, 0, given.widths[k], d_own[k], d_inputs)
                _pass_back(w.embedding, d.embedding, n, inputs, gap, end, d_own[k], d_inputs)
                _add_totals(d.embedding_bias, n, d_own[k])
                for wave in range(end - gap - 1):
                    angle = w.phase[n, wave, 0] + w.frequency[n, wave, 0] * inputs[0]
                    d_wave = d_inputs[gap + 1 + wave]
                    d_angle = d_wave * w.amplitude[n, wave, 0] * sin(angle + math.pi / 2)
                    d.amplitude[n, wave, 0] += total(d_wave * sin(angle))
                    d.phase[n, wave, 0] += total(d_angle)
                    d.frequency[n, wave, 0] += total(d_angle * inputs[0])


@inner
def _load(features: np.ndarray, start: int, widths: np.ndarray, cells: np.ndarray) -> None:
    """Lanes past the last row repeat it."""
    gap = cells.shape[1] - 1
    for k in range(len(cells)):
        for lane in range(LANES):
            row = min(start + lane, len(features) - 1)
            cells[k, gap, lane] = features[row, k, gap]
            for c in range(widths[k]):
                cells[k, c, lane] = features[row, k, c]


@inner
def _expand(cells: Any, width: int, w: Weights, n: int, inputs: Any) -> int:
    """Fill in a cell's channels and, for a number, its waves. Gives their end."""
    gap, waves = len(cells) - 1, w.phase.shape[1]
    inputs[gap] = cells[gap]
    for c in range(width):
        inputs[c] = cells[c]
    if not waves or w.amplitude[n, 0, 0] == 0:
        return gap + 1
    for wave in range(waves):
        angle = w.phase[n, wave, 0] + w.frequency[n, wave, 0] * cells[0]
        inputs[gap + 1 + wave] = w.amplitude[n, wave, 0] * sin(angle)
    return gap + 1 + waves


@inner
def _attend(
    k: int,
    senders: np.ndarray,
    strengths: np.ndarray,
    own: Any,
    steep: Any,
    shallow: Any,
    norms: Any,
    message: Any,
) -> None:
    heads = steep.shape[1] // 2
    size = own.shape[1] // heads
    _clear(message, own.shape[1])
    for h in range(heads):
        weights = full(0)
        for e in range(len(senders)):
            i = senders[e]
            weight = strengths[e] * (
                steep[i, h] * steep[k, heads + h] + shallow[i, h] * shallow[k, heads + h]
            )
            weights += weight
            for c in range(h * size, (h + 1) * size):
                message[c] += weight * own[i, c]
        norms[h] = 1 / weights
        for c in range(h * size, (h + 1) * size):
            message[c] *= norms[h]


@inner
def _clear(values: Any, count: int) -> None:
    for c in range(count):
        values[c] = full(0)


@inner
def _set(bias: np.ndarray, n: int, values: Any) -> None:
    for o in range(bias.shape[1]):
        values[o] = full(bias[n, o, 0])


@inner
def _add_totals(d_bias: np.ndarray, n: int, d_outputs: Any) -> None:
    for o in range(d_bias.shape[1]):
        d_bias[n, o, 0] += total(d_outputs[o])


@inner
def _add_product(weight: np.ndarray, n: int, inputs: Any, start: int, end: int, outputs: Any) -> None:
    """A node's linear map of some of its inputs."""
    for o in range(weight.shape[1]):
        result = outputs[o]
        for c in range(max(start, 0), end):
            result += weight[n, o, c] * inputs[c]
        outputs[o] = result


@inner
def _pass_back(
    weight: np.ndarray,
    d_weight: np.ndarray,
    n: int,
    inputs: Any,
    start: int,
    end: int,
    d_outputs: Any,
    d_inputs: Any,
) -> None:
    """Add the gradients of ``_add_product``."""
    for c in range(max(start, 0), end):
        cell, d_cell = inputs[c], d_inputs[c]
        for o in range(weight.shape[1]):
            d_cell += weight[n, o, c] * d_outputs[o]
            d_weight[n, o, c] += total(cell * d_outputs[o])
        d_inputs[c] = d_cell
