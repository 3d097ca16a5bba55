"""The paper's masked attention and its gradients, with no ``[rows, heads, p, p]`` array.

``scores`` is ``[nodes, heads, 2, rows]``, a node's as receiver and as sender, and ``values`` is ``[nodes,
heads, channels, rows]``; the rows fill whole lanes. ``graph`` is ``[senders, the last nodes]``.

e to the LeakyReLU of a + b is the larger of e^a e^b and e^(0.2 a) e^(0.2 b). With the largest score
taken out first, as in any softmax, no factor is above 1.
"""

from typing import Any

import numpy as np

from relate_plugins.kernels.compiling import compiled, inner
from relate_plugins.kernels.lanes import LANES, exp, full, maximum, total, view, where_above


def sums(scores: np.ndarray, values: np.ndarray, graph: np.ndarray) -> np.ndarray:
    """Laid out like the receivers' ``values``."""
    found = np.empty_like(values[: graph.shape[1]])
    _attend(*_in_blocks(scores, values, found), graph, np.empty((4, len(graph), LANES), np.float32))
    return found


def gradients(
    scores: np.ndarray, values: np.ndarray, graph: np.ndarray, result: np.ndarray, of_result: np.ndarray
) -> list[np.ndarray]:
    found = [np.zeros_like(given) for given in (scores, values, graph)]
    by_row = _in_blocks(scores, values, result, of_result, *found[:2])
    _pass_back(*by_row, graph, found[2], np.empty((4, len(graph), LANES), np.float32))
    return found


def _in_blocks(*arrays: np.ndarray) -> list[np.ndarray]:
    return [values.reshape(*values.shape[:-1], -1, LANES) for values in arrays]


@compiled
def _attend(
    scores: np.ndarray, values: np.ndarray, sums: np.ndarray, graph: np.ndarray, room: np.ndarray
) -> None:
    score, value, result, weights = view(scores), view(values), view(sums), view(room)[2]
    nodes, receivers = graph.shape
    for h in range(value.shape[1]):
        for b in range(value.shape[3]):
            top = _sending(score, h, b, view(room))
            for i in range(receivers):
                _softmax(score[nodes - receivers + i, h, 0, b] + top, view(room))
                for c in range(value.shape[2]):
                    gathered = full(0)
                    for j in range(nodes):
                        gathered += graph[j, i] * weights[j] * value[j, h, c, b]
                    result[i, h, c, b] = gathered


@compiled
def _pass_back(
    scores: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
    d_sums: np.ndarray,
    d_scores: np.ndarray,
    d_values: np.ndarray,
    graph: np.ndarray,
    d_graph: np.ndarray,
    room: np.ndarray,
) -> None:
    score, value, result, weights, slopes = (
        view(scores),
        view(values),
        view(sums),
        view(room)[2],
        view(room)[3],
    )
    d_score, d_value, d_result = view(d_scores), view(d_values), view(d_sums)
    nodes, receivers = graph.shape
    for h in range(value.shape[1]):
        for b in range(value.shape[3]):
            top = _sending(score, h, b, view(room))
            for i in range(receivers):
                _softmax(score[nodes - receivers + i, h, 0, b] + top, view(room))
                d_mean, d_receiving = full(0), full(0)
                for c in range(value.shape[2]):
                    d_mean += d_result[i, h, c, b] * result[i, h, c, b]
                for j in range(nodes):
                    d_masked, masked = full(0), graph[j, i] * weights[j]
                    for c in range(value.shape[2]):
                        d_masked += d_result[i, h, c, b] * value[j, h, c, b]
                        d_value[j, h, c, b] += masked * d_result[i, h, c, b]
                    d_graph[j, i] += total(d_masked * weights[j])
                    d_sum = slopes[j] * (masked * d_masked - weights[j] * d_mean)
                    d_receiving += d_sum
                    d_score[j, h, 1, b] += d_sum
                d_score[nodes - receivers + i, h, 0, b] += d_receiving


@inner
def _sending(score: Any, h: int, b: int, room: Any) -> Any:
    """Put the senders' two factors in ``room[:2]``, and give their largest score."""
    top = score[0, h, 1, b]
    for j in range(len(score)):
        top = maximum(top, score[j, h, 1, b])
    for j in range(len(score)):
        room[0, j], room[1, j] = exp(score[j, h, 1, b] - top), exp(0.2 * (score[j, h, 1, b] - top))
    return top


@inner
def _softmax(largest: Any, room: Any) -> None:
    """Put one receiver's weights in ``room[2]``, and the LeakyReLU's slopes in ``room[3]``."""
    shift = maximum(largest, 0.2 * largest)
    steep, shallow, weights = exp(largest - shift), exp(0.2 * largest - shift), full(0)
    for j in range(room.shape[1]):
        high, low = steep * room[0, j], shallow * room[1, j]
        room[2, j], room[3, j] = maximum(high, low), where_above(high, low, 1, 0.2)
        weights += room[2, j]
    scale = 1 / weights
    for j in range(room.shape[1]):
        room[2, j] *= scale
