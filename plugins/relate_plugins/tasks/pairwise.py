"""A sum of one function for each column and one for each edge."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate import Edges, Schema, Task
from relate_plugins.layers import ColumnEmbedding, NodeLinear, Nodes, any_graph, pick
from relate_plugins.validation import check_counts

#: The first weights' scale for a column's own function, which starts near zero, and for its bases. Larger
#: bases let the pairs learn sooner, and fit noise sooner.
SHAPE_SCALE, BASIS_SCALE = 0.1, 2
#: A batch's share in the running mean that centres the bases. More follows them closely, and is noisier.
CENTRE_MOMENTUM = 0.1


@dataclass(frozen=True)
class Pairwise(Task):
    """A sum of one function for each column and one for each edge: an edge is an interaction.

    Each column has ``rank`` learned, centred basis functions. An edge's function is a weighted
    sum of products of its two columns' bases, with weights of its own.

    Parameters
    ----------
    hidden : int
        The size of a column's embedding.
    rank : int
        Basis functions for each column.
    """

    name: ClassVar[str] = "pairwise"
    hidden: int = 32
    rank: int = 8

    def build(self, schema: Schema) -> nn.Module:
        check_counts(self, "hidden", "rank")
        return _Module(schema, self.hidden, self.rank)


class _Module(nn.Module):
    centre: Tensor

    def __init__(self, schema: Schema, hidden: int, rank: int) -> None:
        super().__init__()
        nodes = len(schema)
        self.embedding = ColumnEmbedding(schema, hidden)
        self.shape = NodeLinear(nodes, hidden, schema.outputs, scale=SHAPE_SCALE * nodes**-0.5)
        self.basis = NodeLinear(nodes, hidden, rank, scale=BASIS_SCALE)
        self.pair = nn.Parameter(torch.zeros(schema.outputs, rank, nodes, nodes))
        self.bias = nn.Parameter(torch.zeros(schema.outputs))
        self.register_buffer("centre", torch.zeros(nodes, rank, 1))

    def forward(self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None) -> Tensor:
        """bias + sum_j shape_j(x_j) + sum over edges ij and ranks k of w_kij basis_ik(x_i) basis_jk(x_j)."""
        shapes, bases = self._columns(features, target_edges)
        main_effects = self.bias + shapes.sum(0).T  # [rows, outputs]
        graph = _undirected(adjacency)
        if len(graph) == 1:  # one graph for all rows folds into the weights
            by_rank = bases.transpose(0, 1)  # [rank, nodes, rows]
            partners = (self.pair * graph[0]) @ by_rank  # [outputs, rank, nodes, rows]
            interactions = (partners * by_rank).sum((1, 2)).T
        else:
            products = torch.einsum("ikr,jkr->rkij", bases, bases) * graph[:, None]
            interactions = products.flatten(1) @ self.pair.flatten(1).T
        return main_effects + interactions

    def scopes(self, edges: Edges) -> list[list[int]]:
        """``[j]`` for each column, then ``[i, j]`` for each edge."""
        graph = _undirected(edges.adjacency[None])[0]
        return [[j] for j in range(len(graph))] + graph.nonzero().tolist()

    def term(self, scope: list[int], features: Tensor, edges: Edges) -> Tensor:
        shapes, bases = self._columns(features, edges.target, scope)
        if len(scope) == 1:
            return shapes[0].T
        i, j = scope
        return (self.pair[:, :, i, j] @ bases.prod(0)).T * _undirected(edges.adjacency[None])[0, i, j]

    def _columns(
        self, features: Tensor, target_edges: Tensor | None, nodes: Nodes = None
    ) -> tuple[Tensor, Tensor]:
        """Each column's own function, ``[nodes, outputs, rows]``, and its bases, ``[nodes, rank, rows]``."""
        states = functional.silu(self.embedding(features, nodes))
        shapes, bases = self.shape(states, nodes), self.basis(states, nodes)
        if target_edges is not None:
            shapes = shapes * pick(any_graph(target_edges, 0), nodes)[:, None, None]
        # Centred bases keep a column's own effect out of its edges, whose deletion would then hurt.
        if self.training and nodes is None:
            self.centre.lerp_(bases.detach().mean(-1, keepdim=True).to(self.centre), CENTRE_MOMENTUM)
        return shapes, bases - pick(self.centre, nodes)


def _undirected(adjacency: Tensor) -> Tensor:
    """``[rows or 1, nodes, nodes]``, with each pair once, above the diagonal."""
    graph = any_graph(adjacency, 1)
    return ((graph + graph.mT) / 2).triu(1)
