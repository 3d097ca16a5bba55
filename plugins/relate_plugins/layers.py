"""Layers that give every node its own weights.

Their tensors are ``[nodes, channels, rows]``. With the rows last, every elementwise operation runs
over long contiguous stretches, and mixing nodes is one matrix product.
"""

import torch
from torch import Tensor, nn

from relate import Schema

#: The nodes that a tensor holds, where it does not hold them all.
Nodes = list[int] | Tensor | None


def pick(values: Tensor, nodes: Nodes) -> Tensor:
    return values if nodes is None else values[nodes]


class NodeLinear(nn.Module):
    """A separate linear map for each node, in one batched product."""

    def __init__(self, nodes: int, inputs: int, outputs: int, scale: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(nodes, outputs, inputs) * scale * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(nodes, outputs, 1))

    def forward(self, values: Tensor, nodes: Nodes = None) -> Tensor:
        return torch.baddbmm(pick(self.bias, nodes), pick(self.weight, nodes), values)


class ColumnEmbedding(nn.Module):
    """Embeds each node from its own column alone: a linear part, and a periodic part for numbers."""

    amplitude: Tensor

    def __init__(self, schema: Schema, outputs: int, waves: int = 16) -> None:
        super().__init__()
        numeric = torch.tensor([node.kind == "numeric" for node in schema.nodes])
        waves *= bool(numeric.any())
        frequency = torch.logspace(-0.3, 1.6, waves).repeat(len(schema), 1)[..., None]
        self.frequency = nn.Parameter(frequency)
        self.phase = nn.Parameter(torch.rand_like(frequency) * 2 * torch.pi)
        # Fast waves are faint, so that they are not the first thing that fits a small table. A column
        # that needs fine detail, such as a map coordinate, raises its own loudness.
        self.register_buffer("amplitude", numeric[:, None, None] * 0.5 / frequency.clamp(min=1))
        self.loudness = nn.Parameter(torch.zeros(len(schema), 1, 1))
        self.linear = NodeLinear(len(schema), schema.width + waves, outputs, scale=0)
        with torch.no_grad():  # it starts linear, and bends only as far as the data asks
            for j, node in enumerate(schema.nodes):
                spread = node.width**-0.5 if node.kind == "vector" else 1
                self.linear.weight[j, :, : node.width].normal_(0, 0.5 * spread)

    def forward(self, features: Tensor, nodes: Nodes = None) -> Tensor:
        """From ``[rows, nodes, width]`` to ``[nodes, outputs, rows]``."""
        values = features.permute(1, 2, 0).contiguous()
        if self.frequency.numel():
            angles = torch.baddbmm(pick(self.phase, nodes), pick(self.frequency, nodes), values[:, :1])
            values = torch.cat(
                [values, angles.sin() * pick(self.amplitude * (self.loudness * 5).exp(), nodes)], 1
            )
        return self.linear(values, nodes)


def any_graph(edges: Tensor, axis: int) -> Tensor:
    """The edges that any class's graph has. One that is already there pulls no other class's gate."""
    return edges.squeeze(axis) if edges.shape[axis] == 1 else 1 - (1 - edges).prod(axis)
