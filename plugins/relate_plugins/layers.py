"""Layers that give every node its own weights.

Their tensors are ``[nodes, channels, rows]``. With the rows last, every elementwise operation runs
over long contiguous stretches, and mixing nodes is one matrix product. A network with several members
has a node for each column and member, with a column's members side by side.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate import Schema

#: The nodes that a tensor holds, where it does not hold them all.
Nodes = list[int] | Tensor | None
#: A product with a graph goes edge by edge from this many nodes for each edge of a node. On a denser
#: graph the dense product is faster.
SPARSE_FROM = 24
#: A number's waves have frequencies between these powers of ten, or up to the last for a ``fine`` embedding.
#: Higher ones follow finer detail, and fit noise.
LOWEST_LOG_FREQUENCY, HIGHEST_LOG_FREQUENCY, HIGHEST_FINE_LOG_FREQUENCY = -0.3, 1.6, 2.1
#: A wave's amplitude is the first of these over its frequency to a power: the second, or if ``fine`` the
#: third. A lower power learns detail sooner, and noise too.
WAVE_AMPLITUDE, DECAY, FINE_DECAY = 0.5, 1.0, 0.7
#: A column's amplitudes are multiplied by exp(this * loudness). More adapts sooner, and less steadily.
LOUDNESS_GAIN = 5
#: The spread of the linear part's first weights. Larger starts further from a linear model.
LINEAR_SCALE = 0.5
#: The slope of attention's LeakyReLU below zero, as in Veličković et al. numba's cache holds it too.
NEGATIVE_SLOPE = 0.2
#: A sparse matrix as ``embedding_bag`` takes it: its entries' columns, where each row starts, and values.
_Bags = tuple[Tensor, Tensor, Tensor]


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
    """Embeds each node from its own column alone: a linear part, and a periodic part for numbers.

    With ``fine``, the waves reach higher frequencies, and those start louder.
    """

    amplitude: Tensor

    def __init__(
        self, schema: Schema, outputs: int, waves: int = 16, members: int = 1, fine: bool = False
    ) -> None:
        super().__init__()
        self.members = members
        nodes = [node for node in schema.nodes for _ in range(members)]
        numeric = torch.tensor([node.kind == "numeric" for node in nodes])
        if not numeric.any():
            waves = 0
        highest = HIGHEST_FINE_LOG_FREQUENCY if fine else HIGHEST_LOG_FREQUENCY
        decay = FINE_DECAY if fine else DECAY
        frequency = torch.logspace(LOWEST_LOG_FREQUENCY, highest, waves).repeat(len(nodes), 1)[..., None]
        self.frequency = nn.Parameter(frequency)
        self.phase = nn.Parameter(torch.rand_like(frequency) * 2 * torch.pi)
        # Fast waves are faint, so that they are not the first thing that fits a small table. A column
        # that needs fine detail, such as a map coordinate, raises its own loudness.
        amplitude = numeric[:, None, None] * WAVE_AMPLITUDE / frequency.clamp(min=1) ** decay
        self.register_buffer("amplitude", amplitude)  # [nodes, waves, 1]
        self.loudness = nn.Parameter(torch.zeros(len(nodes), 1, 1))
        self.linear = NodeLinear(len(nodes), schema.width + waves, outputs, scale=0)
        with torch.no_grad():  # it starts linear, and bends only as far as the data asks
            for j, node in enumerate(nodes):
                spread = node.width**-0.5 if node.kind == "vector" else 1
                self.linear.weight[j, :, : node.width].normal_(0, LINEAR_SCALE * spread)

    def forward(self, features: Tensor, nodes: Nodes = None) -> Tensor:
        """From ``[rows, nodes, width]`` to ``[nodes * members, outputs, rows]``."""
        values = (
            features.permute(1, 2, 0)[:, None].expand(-1, self.members, -1, -1).contiguous().flatten(0, 1)
        )
        if not self.frequency.numel():
            return self.linear(values, nodes)
        angles = torch.addcmul(pick(self.phase, nodes), pick(self.frequency, nodes), values[:, :1])
        direct, periodic = pick(self.linear.weight, nodes).split([values.shape[1], angles.shape[1]], 2)
        # Scaling the weights, and not the waves, spares a pass over the rows.
        periodic = periodic * pick(self.amplitude * (self.loudness * LOUDNESS_GAIN).exp(), nodes).mT
        return torch.baddbmm(pick(self.linear.bias, nodes), direct, values).baddbmm(periodic, angles.sin())


def any_graph(edges: Tensor, axis: int) -> Tensor:
    """The edges that any class's graph has. One that is already there pulls no other class's gate."""
    return edges.squeeze(axis) if edges.shape[axis] == 1 else 1 - (1 - edges).prod(axis)


class Neighbours:
    """Sums over each node's neighbours in a ``[rows or 1, senders, receivers]`` graph."""

    def __init__(self, graph: Tensor) -> None:
        self._graph = graph
        self._bags: tuple[_Bags, _Bags] | None = None
        # Listing the edges would make a GPU wait, and there the dense product is fast.
        if len(graph) == 1 and graph.is_cpu and graph.shape[2] > SPARSE_FROM:
            edges = graph[0].detach().nonzero()
            if len(edges) * SPARSE_FROM < graph.numel():
                self._bags = _bags(graph[0].T, edges.flip(1)), _bags(graph[0], edges)

    def sum(self, values: Tensor) -> Tensor:
        """From ``[senders * members, ..., rows]`` to ``[receivers * members, ..., rows]``."""
        graph, rows = self._graph, values.shape[-1]
        if len(graph) > 1:
            sums = torch.einsum("rij,icr->jcr", graph, values.reshape(graph.shape[1], -1, rows))
        elif self._bags is None:
            sums = graph[0].T @ values.reshape(graph.shape[1], -1)
        else:
            sums = _SparseProduct.apply(graph[0].T, values.reshape(graph.shape[1], -1), *self._bags)
        return sums.reshape(-1, *values.shape[1:])


def _bags(matrix: Tensor, entries: Tensor) -> _Bags:
    rows, columns = entries[entries[:, 0].argsort(stable=True)].T.contiguous()
    return columns, torch.searchsorted(rows, torch.arange(len(matrix))), matrix.detach()[rows, columns]


class _SparseProduct(torch.autograd.Function):
    """``matrix @ values`` at the cost of the matrix's non-zero entries. Zeros too get their gradient."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, values: Tensor, own: _Bags, transposed: _Bags) -> Tensor:
        ctx.save_for_backward(matrix, values if ctx.needs_input_grad[0] else None)
        ctx.reversed = transposed, own
        columns, starts, weights = own
        return functional.embedding_bag(
            columns, values.detach().contiguous(), starts, mode="sum", per_sample_weights=weights.to(values)
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (matrix, values), (gradient,) = ctx.saved_tensors, gradients
        return (
            gradient @ values.T if ctx.needs_input_grad[0] else None,
            _SparseProduct.apply(matrix.T, gradient, *ctx.reversed) if ctx.needs_input_grad[1] else None,
            None,
            None,
        )
