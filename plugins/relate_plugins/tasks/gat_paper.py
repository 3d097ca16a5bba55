"""The paper's task learner (its section 3.2), as written."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate import Edges, RelateError, Schema, Task
from relate_plugins.layers import any_graph
from relate_plugins.tasks.whole_row import Pooled, WholeRowProjection, with_cls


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
        ``heads`` must divide ``hidden``.
    dropout : float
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
        if min(self.position, self.hidden, self.layers, self.heads) < 1 or self.hidden % self.heads:
            raise RelateError(
                f"gat-paper needs positive sizes, and heads that divide hidden, but has {self}."
            )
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
    def __init__(self, settings: PaperGAT, schema: Schema) -> None:
        super().__init__()
        hidden, self.heads = settings.hidden, settings.heads
        first = WholeRowProjection(schema, settings.position, hidden, settings.whole_row)
        later = [nn.Linear(hidden, hidden, bias=False) for _ in range(settings.layers - 1)]
        self.projections = nn.ModuleList([first, *later])
        self.scorers = nn.Parameter(torch.randn(settings.layers, self.heads, hidden // self.heads, 2) * 0.1)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, states: Tensor, graph: Tensor, maps: list[Tensor] | None = None) -> Tensor:
        """CLS's last state, ``[rows, hidden]``. Each earlier layer's attention is added to ``maps``."""
        for layer, (projection, scorer) in enumerate(zip(self.projections, self.scorers, strict=True)):
            is_last = layer == len(self.scorers) - 1
            receivers = slice(-1, None) if is_last else slice(None)
            values = projection(states).unflatten(2, (self.heads, -1)).transpose(1, 2).contiguous()
            receiving, sending = (
                (values @ scorer).permute(3, 0, 1, 2).contiguous()
            )  # each [rows, heads, nodes]
            scores = functional.leaky_relu(
                receiving[:, :, receivers, None] + sending[:, :, None], 0.2, inplace=True
            )
            weights = scores.softmax(-1) * graph.mT[:, None, receivers]  # [rows, heads, receivers, senders]
            if maps is not None and not is_last:
                maps.append(weights)
            states = self.dropout(functional.elu(weights @ values).transpose(1, 2).flatten(2))
        return states[:, -1]
