"""What the paper's two predictors share: nodes that each see the whole row, a CLS node, and class pooling."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from relate import Schema


class WholeRowProjection(nn.Module):
    """A linear map of every node's ``[x_i || position_i || x]``, as three small maps that are added.

    The CLS node comes last. It has a position and the row, and no cell of its own.
    """

    channels: Tensor

    def __init__(self, schema: Schema, position: int, outputs: int, whole_row: bool) -> None:
        super().__init__()
        self.register_buffer("channels", torch.tensor(schema.channels()), persistent=False)
        self.positions = nn.Parameter(torch.randn(len(schema) + 1, position))
        self.of_cell = SharedLinear(schema.width, outputs, bias=False)
        self.of_position = nn.Linear(position, outputs, bias=False)
        self.of_row = nn.Linear(len(self.channels), outputs, bias=False) if whole_row else None

    def forward(self, features: Tensor) -> Tensor:
        """``[nodes + 1, outputs, rows]``."""
        cells = nn.functional.pad(features, (0, 0, 0, 1)).permute(1, 2, 0).contiguous()
        states = self.of_cell(cells).add_(self.of_position(self.positions)[..., None])
        if self.of_row is None:
            return states
        return states.add_(self.of_row.weight @ features.flatten(1)[:, self.channels].T)


class SharedLinear(nn.Linear):
    def forward(self, states: Tensor) -> Tensor:
        return shared_linear(self.weight, states)


class Pooled(nn.Module):
    """One network for each graph, each giving its CLS state; attention pools them (M-dGAP)."""

    def __init__(self, schema: Schema, hidden: int, build: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(build() for _ in range(schema.graphs))
        self.context = nn.Parameter(torch.zeros(hidden, 1))
        self.output = nn.Linear(hidden, schema.outputs)

    def forward(self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None) -> Tensor:
        graphs = with_cls(adjacency, target_edges).unbind(1)
        cls_states = [network(features, graph) for network, graph in zip(self.networks, graphs, strict=True)]
        states = torch.stack(cls_states, 1)  # [rows, graphs, hidden]
        attention = (states @ self.context).softmax(1)  # [rows, graphs, 1]
        return self.output((attention * states).sum(1))


def shared_linear(weight: Tensor, states: Tensor) -> Tensor:
    """One linear map of every node's state, ``[nodes, channels, rows]``."""
    return weight.expand(len(states), -1, -1).bmm(states)


def with_cls(adjacency: Tensor, target_edges: Tensor | None) -> Tensor:
    """Add self-loops and a last node, linked to every column or, if the target is a node, in its place."""
    links = adjacency.new_ones(adjacency.shape[1:3]) if target_edges is None else target_edges
    links = links.expand(len(adjacency), -1, -1)
    last_row = nn.functional.pad(links, (0, 1))[:, :, None]
    graphs = torch.cat([torch.cat([adjacency, links[..., None]], 3), last_row], 2)
    return graphs + torch.eye(graphs.shape[-1], dtype=graphs.dtype, device=graphs.device)
