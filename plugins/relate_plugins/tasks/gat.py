"""A graph attention network that is bound to its graph."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate import Edges, RelateError, Schema, Task
from relate_plugins.layers import ColumnEmbedding, NodeLinear, Nodes, any_graph, pick

# Attention scores stay within this bound, so that their exponentials need no shift by a maximum.
SCORE_BOUND = 3.0


@dataclass(frozen=True)
class GAT(Task):
    """Graph attention in which two columns interact only if adjacent, or through one neighbour.

    A node embeds its own column, attends to its neighbours once, and passes through a residual
    feed-forward block. The output is the sum of the nodes' read-outs. Where each class has a
    graph, the network runs on their union.

    Parameters
    ----------
    hidden : int
        The size of a node's state.
    heads : int
        Attention heads; must divide ``hidden``.
    dropout : float
        The share of the feed-forward block's units that is dropped in training.
    """

    name: ClassVar[str] = "gat"
    hidden: int = 32
    heads: int = 4
    dropout: float = 0.15

    def build(self, schema: Schema) -> nn.Module:
        if self.heads < 1 or self.hidden < 1 or self.hidden % self.heads:
            raise RelateError(f"hidden={self.hidden} must be a positive multiple of heads={self.heads}.")
        if not 0 <= self.dropout < 1:
            raise RelateError(f"gat's dropout must be at least 0 and below 1, not {self.dropout}.")
        return _Module(schema, self.hidden, self.heads, self.dropout)


class _Module(nn.Module):
    """With s = a_i + b_j, the weight e^s + e^(0.2 s) is a sum of two products of a sender's factor and a
    receiver's. Attention is then two products with the graph, and no [rows, heads, p, p] tensor exists."""

    slopes: Tensor

    def __init__(self, schema: Schema, hidden: int, heads: int, dropout: float) -> None:
        super().__init__()
        nodes, self.heads, self.dropout = len(schema), heads, dropout
        self.embedding = ColumnEmbedding(schema, hidden)
        self.scores = NodeLinear(nodes, hidden, 2 * heads, scale=0.1)
        self.block_value = NodeLinear(nodes, hidden, hidden)
        self.block_gate = NodeLinear(nodes, hidden, hidden)
        self.read_state = NodeLinear(nodes, hidden, schema.outputs, scale=0.1 * nodes**-0.5)
        self.read_block = NodeLinear(nodes, hidden, schema.outputs, scale=0.1 * nodes**-0.5)
        self.bias = nn.Parameter(torch.zeros(schema.outputs))
        self.register_buffer(
            "slopes", SCORE_BOUND * torch.tensor([1.0, 0.2])[:, None, None], persistent=False
        )

    def forward(self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None) -> Tensor:
        states = self.embedding(features)
        messages = self._attend(states, *self._factors(states), _with_self_loops(adjacency))
        return self.bias + self._read_out(states, messages, target_edges).sum(0).T

    def attention(self, features: Tensor, edges: Edges) -> Tensor:
        sending, receiving = self._factors(self.embedding(features))
        weights = torch.einsum("ishr,jshr->rhij", sending, receiving) * _with_self_loops(
            edges.adjacency[None]
        )
        return weights / weights.sum(2, keepdim=True)

    def scopes(self, edges: Edges) -> list[list[int]]:
        """Each node that is read out, followed by its neighbours."""
        graph = any_graph(edges.adjacency, 0)
        read = (
            range(len(graph)) if edges.target is None else any_graph(edges.target, 0).nonzero()[:, 0].tolist()
        )
        scopes = [[j] for j in range(len(graph))]
        for sender, receiver in graph.nonzero().tolist():
            scopes[receiver].append(sender)
        return [scopes[j] for j in read]

    def term(self, scope: list[int], features: Tensor, edges: Edges) -> Tensor:
        states = self.embedding(features, scope)
        sending, receiving = self._factors(states, scope)
        graph = _with_self_loops(edges.adjacency[None])[:, scope, scope[0], None]
        messages = self._attend(states, sending, receiving[:1], graph)
        return self._read_out(states[:1], messages, edges.target, scope[:1])[0].T

    def _factors(self, states: Tensor, nodes: Nodes = None) -> tuple[Tensor, Tensor]:
        """The senders' and the receivers' factors, each ``[nodes, 2, heads, rows]``."""
        scores = self.scores(states, nodes).tanh()
        sending, receiving = (scores[:, None] * self.slopes).exp().chunk(2, 2)
        return sending, receiving

    def _attend(self, states: Tensor, sending: Tensor, receiving: Tensor, graph: Tensor) -> Tensor:
        values = states.unflatten(1, (self.heads, -1))  # [nodes, heads, hidden / heads, rows]
        shares = receiving / (receiving * _gather(graph, sending)).sum(1, keepdim=True)
        steep, shallow = (
            (_gather(graph, values * factor[:, :, None]), share[:, :, None])
            for factor, share in zip(sending.unbind(1), shares.unbind(1), strict=True)
        )
        return torch.addcmul(torch.mul(*steep), *shallow).flatten(1, 2)

    def _read_out(
        self, own: Tensor, messages: Tensor, target_edges: Tensor | None, nodes: Nodes = None
    ) -> Tensor:
        states = own + messages
        # One factor is the node's own column, so that an interaction is easiest to learn along its own edge.
        block = self.block_value(own, nodes) * functional.silu(self.block_gate(states, nodes))
        if self.training and self.dropout:  # one mask for all nodes, since drawing it is the costly part
            block = block * functional.dropout(torch.ones_like(block[0]), self.dropout)
        # The read-out is linear, so the block's second matrix and its residual sum fold into it.
        outputs = self.read_state(states, nodes) + self.read_block(block, nodes)
        if target_edges is None:
            return outputs
        return outputs * pick(any_graph(target_edges, 0), nodes)[:, None, None]


def _with_self_loops(adjacency: Tensor) -> Tensor:
    graph = any_graph(adjacency, 1)
    return graph + torch.eye(graph.shape[-1], dtype=graph.dtype, device=graph.device)


def _gather(graph: Tensor, values: Tensor) -> Tensor:
    """Sum ``[senders, ..., rows]`` values along a ``[rows or 1, senders, receivers]`` graph."""
    if len(graph) == 1:
        return (graph[0].T @ values.flatten(1)).unflatten(1, values.shape[1:])
    return torch.einsum("rij,i...r->j...r", graph, values)
