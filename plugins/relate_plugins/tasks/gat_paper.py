"""The paper's task learner (its section 3.2), as written."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate import Edges, RelateError, Schema, Task
from relate_plugins.layers import NEGATIVE_SLOPE, any_graph
from relate_plugins.tasks.whole_row import Pooled, SharedLinear, WholeRowProjection, shared_linear, with_cls
from relate_plugins.validation import check_counts, check_setting

#: The spread of the first attention weights. Small ones start it even; larger ones learn sooner.
SCORER_SCALE = 0.1


@dataclass(frozen=True)
class PaperGAT(Task):
    """The paper's graph attention network, for reproducing it. It can predict without its graph.

    Every node embeds the whole row, the softmax runs over all nodes before the graph masks it
    (Eq. 5 and 6), and a CLS node that sees every node gives the output.

    Parameters
    ----------
    position : int
        The size of a node's position embedding.
    hidden, layers, heads : int
        The size of a node's state, and the numbers of layers and of heads, which must divide ``hidden``.
    dropout : float
        The share of units that is dropped in training.
    whole_row : bool
        Append the whole row to each node. The paper turns this off for housing.
    """

    name: ClassVar[str] = "gat-paper"
    position: int = 16
    hidden: int = 32
    layers: int = 2
    heads: int = 4
    dropout: float = 0.0
    whole_row: bool = True

    def build(self, schema: Schema) -> nn.Module:
        check_counts(self, "position", "hidden", "layers", "heads")
        check_setting(self, "dropout", most=1)
        if self.hidden % self.heads:
            raise RelateError(f"gat-paper's hidden={self.hidden} must be a multiple of heads={self.heads}.")
        return _Module(schema, self.hidden, lambda: _Network(self, schema))


class _Module(Pooled):
    def attention(self, features: Tensor, edges: Edges) -> Tensor:
        """The attention among the columns, renormalised over each one's neighbours.

        Only CLS's state is read after the last layer, so that layer's attention among the columns
        has no part in the prediction and is left out.
        """
        graphs = with_cls(edges.adjacency[None], edges.target).unbind(1)
        maps: list[Tensor] = []
        for network, graph in zip(self.networks, graphs, strict=True):
            network(features, graph, maps)
        if not maps:
            raise RelateError("With one layer, gat-paper's columns never attend to each other; use layers=2.")
        weights = torch.cat(maps, 1)[:, :, :-1, :-1].mT
        alone = torch.eye(weights.shape[-1], device=weights.device)
        weights = weights * (any_graph(edges.adjacency, 0) + alone) + 1e-30 * alone
        return weights / weights.sum(2, keepdim=True)


class _Network(nn.Module):
    """Its tensors have the rows last, so that every operation runs over long stretches."""

    def __init__(self, settings: PaperGAT, schema: Schema) -> None:
        super().__init__()
        hidden = settings.hidden
        self.heads = settings.heads
        first = WholeRowProjection(schema, settings.position, hidden, settings.whole_row)
        later = [SharedLinear(hidden, hidden, bias=False) for _ in range(settings.layers - 1)]
        self.projections = nn.ModuleList([first, *later])
        self.scorers = nn.Parameter(
            torch.randn(settings.layers, self.heads, hidden // self.heads, 2) * SCORER_SCALE
        )
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, features: Tensor, graph: Tensor, maps: list[Tensor] | None = None) -> Tensor:
        """CLS's last state, ``[rows, hidden]``. Each earlier layer's attention is added to ``maps``."""
        states = features
        for layer, (projection, scorer) in enumerate(zip(self.projections, self.scorers, strict=True)):
            values = projection(states)  # [nodes, hidden, rows]
            scores = shared_linear(torch.block_diag(*scorer).T, values)
            scores = scores.unflatten(1, (self.heads, 2))  # [nodes, heads, as receiver and as sender, rows]

            is_last = layer == len(self.scorers) - 1
            if is_last:  # only CLS is read after it
                graph = graph[..., -1:]
            weights = _weights(scores, graph)
            if maps is not None and not is_last:
                maps.append(weights)

            by_head = values.unflatten(1, (self.heads, -1)).permute(3, 1, 0, 2)  # [rows, heads, nodes, units]
            sums = (weights @ by_head).permute(2, 1, 3, 0)  # [receivers, heads, units, rows]
            states = self.dropout(functional.elu(sums.flatten(1, 2)))
        return states[0].T


def _weights(scores: Tensor, graph: Tensor) -> Tensor:
    """Eq. 5 and 6 for the last nodes, ``[rows, heads, receivers, senders]``."""
    receiving, sending = scores.permute(2, 3, 1, 0).contiguous()
    sums = receiving[:, :, -graph.shape[2] :, None] + sending[:, :, None]
    return functional.leaky_relu(sums, NEGATIVE_SLOPE, inplace=True).softmax(-1) * graph.mT[:, None]
