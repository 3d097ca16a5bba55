"""Attention along each edge, relative to uniform attention."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import torch

from relate import Attends, Capabilities, EdgeScores, Explainer, Predictor, RelateError
from relate_plugins.explainers.budget import DEFAULT_ROWS
from relate_plugins.explainers.faithfulness import faithfulness, kept_pairs, masked_batch, why_no_graph
from relate_plugins.explainers.sampling import check_counts, chunks, explained_rows


@dataclass(frozen=True)
class Attention(Explainer):
    """How much each column attends to each neighbour, averaged over heads and layers.

    ``[i, j]`` is the weight that j gives to i, divided by the weight that uniform attention over
    j's neighbours and j itself would give. So 1 is uniform whatever the degree, and 0 is no edge
    or an ignored one. A pair's score is the mean of its directions, on the same scale. Attention
    has no sign, and says where a node looks, not what came of it.

    Parameters
    ----------
    maps : sequence of int, optional
        Which attention maps to average, counting the heads layer by layer. By default all.
    max_rows : int
        The most rows to explain.
    """

    name: ClassVar[str] = "attention"
    capabilities = Capabilities(
        quantity="edge use", description="How much two columns attend to each other, where 1 is uniform."
    )
    maps: Sequence[int] | None = None
    max_rows: int = DEFAULT_ROWS

    def __post_init__(self) -> None:
        check_counts(self, "max_rows", optional=False)

    def why_not(self, model: Predictor) -> str | None:
        if model.network is not None and not isinstance(model.network.task, Attends):
            return "attention needs a task that attends, such as gat, and this model's does not."
        return why_no_graph(model, self.name)

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        assert model.network is not None and isinstance(model.network.task, Attends)
        row_rng, rng = np.random.default_rng(self.random_state).spawn(2)
        positions, notes = explained_rows(data, self.max_rows, row_rng)
        rows, pairs = data.iloc[positions], kept_pairs(model)
        features, edges = model.features(rows), model.network.edges
        neighbours = 1 + edges.adjacency.ne(0).any(0).sum(0)
        low, high = pairs.T
        values, own = np.empty((len(rows), len(pairs), 2)), np.empty((len(rows), len(model.names)))
        for at in chunks(len(rows), masked_batch(model)):
            with torch.no_grad():
                weights = model.network.task.attention(features[at], edges)
                ratio = (weights[:, self._maps(weights.shape[1])].mean(1) * neighbours).cpu().numpy()
            values[at] = np.stack([ratio[:, low, high], ratio[:, high, low]], axis=2)
            own[at] = ratio.diagonal(axis1=1, axis2=2)
        directions = 1 + (values[..., 0].any(0) & values[..., 1].any(0))  # a directed edge may have only one
        return EdgeScores.from_pairs(
            model.names,
            pairs,
            values,
            others=0,
            method=self.name,
            quantity="edge use",
            output="attention, where 1 is uniform",
            uniform=1,
            rows=rows,
            notes=notes,
            details={
                "self_attention": own,
                "faithfulness": faithfulness(model, rows, pairs, values.sum(2) / directions, rng),
            },
        )

    def _maps(self, count: int) -> list[int]:
        maps = list(range(count)) if self.maps is None else np.ravel(self.maps).tolist()
        if not maps or not set(maps) <= set(range(count)):
            raise RelateError(
                f"maps must list some of the attention maps 0 to {count - 1}, not {self.maps!r}."
            )
        return maps
