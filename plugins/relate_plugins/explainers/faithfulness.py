"""Does deleting the edges that a method ranks first change the output more than deleting others?"""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate import Edges, Predictor
from relate_plugins.explainers.sampling import chunks, sample_rows

#: The rows of the check, and the random sets of edges that it compares with. More are steadier, and slower.
MOST_ROWS = 64
RANDOM_DRAWS = 8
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
    """The mean absolute change in output when each row loses its top edges, and as many random ones.

    The top edges are a fifth of those that were scored, and at most five. None where the model has
    no two edges to choose between: deleting a pair from a model with no graph has no meaning.
    """
    if why_no_graph(model, "faithfulness"):
        return None
    size = len(model.names)
    is_edge = np.isin(pairs @ [size, 1], kept_pairs(model) @ [size, 1])
    if is_edge.sum() < 2:
        return None
    used = sample_rows(len(rows), MOST_ROWS, rng)
    edges, sizes = torch.as_tensor(pairs[is_edge]), np.abs(values[used][:, is_edge])
    count = int(np.clip(round(DELETED_SHARE * len(edges)), 1, MOST_DELETED))
    features, chosen = model.features(rows.iloc[used]), torch.as_tensor(model.chosen(rows.iloc[used]))
    before = model.explained(rows.iloc[used])

    @torch.no_grad()
    def change(priority: np.ndarray) -> float:
        after = []
        for at in chunks(len(used), masked_batch(model)):
            low, high = edges[np.argsort(-priority[at], axis=1)[:, :count]].unbind(2)
            mask, row = torch.ones(len(low), size, size), torch.arange(len(low))[:, None]
            mask[row, low, high] = mask[row, high, low] = 0
            after.append(masked_output(model, features[at], mask.to(features), chosen[at]))
        return float(np.abs(torch.cat(after).numpy() - before).mean())

    random = float(np.mean([change(rng.random(sizes.shape)) for _ in range(RANDOM_DRAWS)]))
    return {"top": change(sizes), "random": random, "edges": count, "rows": len(used)}
