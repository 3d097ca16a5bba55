"""Does deleting the edges that a method ranks first change the output more than deleting others?"""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate import Edges, Predictor
from relate_plugins.explainers.sampling import chunks, sample_rows

#: The rows of the check. More are steadier, and slower.
MOST_ROWS = 64
#: The shuffles of the edges that it compares with: the fewest with which a p-value can reach 0.05.
SHUFFLES = 19
#: Two changes within this share of each other are a tie: the same deletion may round differently.
SAME_CHANGE = 1e-4
#: The share of the edges that a row loses, and the most. With more, top and random sets overlap.
DELETED_SHARE, MOST_DELETED = 0.2, 5
#: The most nodes, and cells of masks, in one call of the network. More take memory, and save little.
BATCH_NODES, BATCH_MASK_CELLS = 2**13, 2**21


def why_no_graph(model: Predictor, method: str) -> str | None:
    if model.network is None:
        return f"{method} needs a relate model with a graph of these columns, not {model.description}."
    if not model.network.uses_graph:
        return f"{method} needs a model that predicts on its graph, and this model's task ignores it."
    return None


def kept_pairs(model: Predictor) -> np.ndarray:
    """``[pairs, 2]``: the pairs that have an edge in either direction, in any of the model's graphs."""
    assert model.network is not None
    kept = model.network.adjacency.ne(0).any(0).cpu().numpy()
    return np.argwhere(np.triu(kept | kept.T, 1))


def masked_output(model: Predictor, features: Tensor, mask: Tensor, chosen: Tensor) -> Tensor:
    """Each row's explained output when a ``[rows, p, p]`` mask multiplies every graph."""
    assert model.network is not None
    adjacency, target = model.network.edges
    outputs = model.rescale(model.network(features, Edges(mask[:, None] * adjacency, target)))
    return outputs.gather(1, chosen[:, None])[:, 0]


def masked_batch(model: Predictor) -> int:
    """How many rows, each with a graph of its own, fit comfortably in memory."""
    size = len(model.names)
    return max(1, min(BATCH_NODES // size, BATCH_MASK_CELLS // size**2))


def faithfulness(
    model: Predictor, rows: pd.DataFrame, pairs: np.ndarray, values: np.ndarray, rng: np.random.Generator
) -> dict[str, float] | None:
    """The deletion test: the mean absolute change in output when each row loses its top edges.

    ``values`` is ``[rows, pairs]``. The top edges are a fifth of those that were scored, and at most five.
    ``random`` is the same change after the scores are shuffled among the edges, and ``p_value`` is that
    of the permutation test, (1 + shuffles that do as well) / (1 + shuffles). One shuffle serves all rows,
    so a method that has the same favourites in every row does not pass by one lucky choice.

    None where the model has no two edges to choose between: with no graph there is nothing to delete.
    """
    if why_no_graph(model, "faithfulness"):
        return None
    size = len(model.names)
    is_edge = np.isin(pairs @ [size, 1], kept_pairs(model) @ [size, 1])
    edges = pairs[is_edge]
    if len(edges) < 2:
        return None
    used = sample_rows(len(rows), MOST_ROWS, rng)
    count = int(np.clip(round(DELETED_SHARE * len(edges)), 1, MOST_DELETED))

    sizes = np.abs(values[used][:, is_edge])
    tie_breaks = rng.random(sizes.shape)  # or the order of the columns would choose among equals
    top_edges = np.lexsort((tie_breaks, -sizes))[:, :count]  # [rows, count]
    orders = [np.arange(len(edges)), *(rng.permutation(len(edges)) for _ in range(SHUFFLES))]
    deleted = np.stack([edges[order[top_edges]] for order in orders])
    top, *shuffled = _changes(model, rows.iloc[used], deleted).mean(1).tolist()

    as_good = sum(change >= top * (1 - SAME_CHANGE) for change in shuffled)
    return {
        "top": top,
        "random": float(np.mean(shuffled)),
        "p_value": (1 + as_good) / (1 + SHUFFLES),
        "edges": count,
        "among": len(edges),
        "rows": len(used),
    }


def global_faithfulness(
    model: Predictor, rows: pd.DataFrame, scores: np.ndarray, rng: np.random.Generator
) -> dict[str, float] | None:
    """The deletion test of ``[p, p]`` scores, which rank the edges alike for every row."""
    if why_no_graph(model, "faithfulness"):
        return None
    pairs = kept_pairs(model)
    values = (scores + scores.T)[pairs[:, 0], pairs[:, 1]]
    return faithfulness(model, rows, pairs, np.broadcast_to(values, (len(rows), len(pairs))), rng)


@torch.no_grad()
def _changes(model: Predictor, rows: pd.DataFrame, deleted: np.ndarray) -> np.ndarray:
    """How far each row's output moves, ``[trials, rows]``, without the pairs ``[trials, rows, count, 2]``."""
    size = len(model.names)
    features, chosen = model.features(rows), torch.as_tensor(model.chosen(rows))
    ends = torch.as_tensor(deleted).flatten(0, 1)  # [trials * rows, count, 2]
    row_of = torch.arange(len(ends)) % len(rows)

    after = []
    for at in chunks(len(ends), masked_batch(model)):
        low, high = ends[at].unbind(2)
        mask, place = torch.ones(len(low), size, size), torch.arange(len(low))[:, None]
        mask[place, low, high] = mask[place, high, low] = 0
        after.append(masked_output(model, features[row_of[at]], mask.to(features), chosen[row_of[at]]))
    return np.abs(torch.cat(after).numpy().reshape(len(deleted), len(rows)) - model.explained(rows))
