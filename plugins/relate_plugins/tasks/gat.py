"""A graph attention network that is bound to its graph."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relate import Edges, RelateError, Schema, Task
from relate_plugins.layers import ColumnEmbedding, Neighbours, NodeLinear, Nodes, any_graph
from relate_plugins.tasks import fused
from relate_plugins.tasks.sizing import check_members, count_members

# Attention scores stay within this bound, so that their exponentials need no shift by a maximum.
SCORE_BOUND = 3.0
#: With fewer rows for each column than these, a network keeps a quarter of its units, or half.
FEW_ROWS, MANY_ROWS = 250, 1000
NARROWEST = 8
_LAYERS = "embedding.linear", "scores", "block_value", "block_gate", "read_state", "read_block"
#: In the order of the compiled loops' ``Weights``.
_WEIGHTS = (
    *(f"embedding.{name}" for name in ("frequency", "phase", "loudness")),
    *(f"{layer}.{name}" for layer in _LAYERS for name in ("weight", "bias")),
)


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
    members : int, optional
        How many networks a table's fit averages, each with validation rows of its own. By default
        up to 6, by the size of the table, and each has half or a quarter of ``hidden``.
    fine : bool, optional
        Whether a number's curve starts ready for fine detail, which a small table would fill with
        noise. By default from 1,000 rows for each column, unless ``members`` is given.
    """

    name: ClassVar[str] = "gat"
    hidden: int = 32
    heads: int = 4
    dropout: float = 0.15
    members: int | None = None
    fine: bool | None = None
    former_defaults: ClassVar[Mapping[str, Any]] = {"members": 1}

    def build(self, schema: Schema) -> nn.Module:
        if self.heads < 1 or self.hidden < 1 or self.hidden % self.heads:
            raise RelateError(f"hidden={self.hidden} must be a positive multiple of heads={self.heads}.")
        if not 0 <= self.dropout < 1:
            raise RelateError(f"gat's dropout must be at least 0 and below 1, not {self.dropout}.")
        check_members(self.members)
        return _Module(self, schema)

    def sized_for(self, schema: Schema, rows: int) -> Self:
        if self.members is not None:
            return self
        narrow = rows < FEW_ROWS * len(schema) and schema.outputs <= 2  # more classes need more units
        units = max(self.hidden / (4 if narrow else 2), min(self.hidden, NARROWEST))
        hidden = math.ceil(units / self.heads) * self.heads
        members = count_members(rows * len(schema) * hidden)
        long = rows >= MANY_ROWS * len(schema)
        if members == 1 and long:
            hidden = self.hidden
        return self.replace(hidden=hidden, members=members, fine=long if self.fine is None else self.fine)


class _Module(nn.Module):
    """With s = a_i + b_j, the weight e^s + e^(0.2 s) is a sum of two products of a sender's factor and a
    receiver's. Attention is then two products with the graph, and no [rows, heads, p, p] tensor exists."""

    slopes: Tensor

    def __init__(self, settings: GAT, schema: Schema) -> None:
        super().__init__()
        members = settings.members or 1
        self._settings, self._schema, self.members = settings, schema, members
        self.widths = np.array([node.width for node in schema.nodes], np.int64)
        self.heads, self.dropout = settings.heads, settings.dropout
        nodes, hidden, small = len(schema) * members, settings.hidden, 0.1 * len(schema) ** -0.5
        self.embedding = ColumnEmbedding(schema, hidden, members=members, fine=bool(settings.fine))
        self.scores = NodeLinear(nodes, hidden, 2 * self.heads, scale=0.1)
        self.block_value = NodeLinear(nodes, hidden, hidden)
        self.block_gate = NodeLinear(nodes, hidden, hidden)
        self.read_state = NodeLinear(nodes, hidden, schema.outputs, scale=small)
        self.read_block = NodeLinear(nodes, hidden, schema.outputs, scale=small)
        self.bias = nn.Parameter(torch.zeros(members * schema.outputs))
        self.register_buffer(
            "slopes", SCORE_BOUND * torch.tensor([1.0, 0.2])[:, None, None], persistent=False
        )

    def first_member(self) -> Self:
        first = type(self)(self._settings.replace(members=1), self._schema).to(self.bias)
        weights = {name: values[:: self.members] for name, values in self.state_dict().items()}
        first.load_state_dict(weights | {"bias": self.bias[: self._schema.outputs]})
        return first

    def rescale(self, factor: float) -> None:
        for values in (*self.read_state.parameters(), *self.read_block.parameters(), self.bias):
            values.data.mul_(factor)

    def member_outputs(
        self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None
    ) -> Tensor:
        read = None if target_edges is None else any_graph(target_edges, 0)
        terms = _Terms(self, features, any_graph(adjacency, 1), read, self._kept(features))
        return self.bias.view(self.members, -1) + terms.summed()

    def forward(self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None) -> Tensor:
        return self.member_outputs(features, adjacency, target_edges).mean(1)

    def attention(self, features: Tensor, edges: Edges) -> Tensor:
        """Each head's weights, averaged over the members."""
        factors = self._factors(self.embedding(features))
        graph, total = _with_self_loops(any_graph(edges.adjacency[None], 1)), features.new_zeros(())
        for member in range(self.members):
            own = (factor[member :: self.members] for factor in factors)
            weights = torch.einsum("ishr,jshr->rhij", *own) * graph
            total = total + weights / weights.sum(2, keepdim=True)
        return total / self.members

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
        centre = scope[0]
        graph = any_graph(edges.adjacency[:, scope, centre], 0)[None, :, None]
        read = None if edges.target is None else any_graph(edges.target[:, centre, None], 0)
        return _Terms(self, features, graph, read, self._kept(features), scope).summed().mean(1)

    def _kept(self, features: Tensor) -> Tensor | None:
        """Dropout's mask, ``[hidden, rows]``: one for all nodes, since drawing it is the costly part."""
        if not (self.training and self.dropout):
            return None
        return functional.dropout(features.new_ones(self._settings.hidden, len(features)), self.dropout)

    def plain_terms(self, terms: "_Terms") -> Tensor:
        features, graph, members = terms.features, terms.graph, self.members
        nodes, receivers = None, slice(graph.shape[2] * members)
        if terms.scope is not None:
            nodes = torch.tensor([j * members + m for j in terms.scope for m in range(members)])
            nodes = nodes.to(features.device)
        states = self.embedding(features, nodes)
        sending, receiving = self._factors(states, nodes)
        messages = self._attend(states, sending, receiving[receivers], _with_self_loops(graph))
        outputs = self._read_out(
            states[receivers], messages, terms.kept, None if nodes is None else nodes[receivers]
        )
        outputs = outputs.unflatten(0, (-1, members))
        if terms.read is not None:
            outputs = outputs * terms.read[:, None, None, None]
        return outputs.sum(0).permute(2, 0, 1)

    def _factors(self, states: Tensor, nodes: Nodes = None) -> tuple[Tensor, Tensor]:
        """The senders' and the receivers' factors, each ``[nodes, 2, heads, rows]``."""
        scores = self.scores(states, nodes).tanh()
        sending, receiving = (scores[:, None] * self.slopes).exp().chunk(2, 2)
        return sending, receiving

    def _attend(self, states: Tensor, sending: Tensor, receiving: Tensor, graph: Tensor) -> Tensor:
        values = states.unflatten(1, (self.heads, -1))  # [nodes, heads, hidden / heads, rows]
        gather = Neighbours(graph).sum
        shares = receiving / (receiving * gather(sending)).sum(1, keepdim=True)
        steep, shallow = (
            (gather(values * factor[:, :, None]), share[:, :, None])
            for factor, share in zip(sending.unbind(1), shares.unbind(1), strict=True)
        )
        return torch.addcmul(torch.mul(*steep), *shallow).flatten(1, 2)

    def _read_out(self, own: Tensor, messages: Tensor, kept: Tensor | None, nodes: Nodes) -> Tensor:
        states = own + messages
        # One factor is the node's own column, so that an interaction is easiest to learn along its own edge.
        block = self.block_value(own, nodes) * functional.silu(self.block_gate(states, nodes))
        if kept is not None:
            block = block * kept
        # The read-out is linear, so the block's second matrix and its residual sum fold into it.
        return self.read_state(states, nodes) + self.read_block(block, nodes)


def _with_self_loops(graph: Tensor) -> Tensor:
    return graph + torch.eye(*graph.shape[1:], dtype=graph.dtype, device=graph.device)


@dataclass(frozen=True)
class _Terms:
    """A kernel, from the weights to the sum of some nodes' read-outs, ``[rows, members, outputs]``."""

    module: _Module
    features: Tensor
    graph: Tensor  # [rows or 1, senders, receivers]; the receivers are the first of the senders
    read: Tensor | None  # each receiver's weight in the sum
    kept: Tensor | None
    scope: list[int] | None = None  # the columns of the features, where they are not all

    def summed(self) -> Tensor:
        given = self.features, self.graph, self.read
        learns = torch.is_grad_enabled() and any(part is not None and part.requires_grad for part in given)
        if learns or len(self.graph) > 1 or not fused.suits(self.module, self.features):
            return self.module.plain_terms(self)
        return fused.Fused.apply(self, *attrgetter(*_WEIGHTS)(self.module))

    def plain(self, *inputs: Tensor) -> Tensor:
        weights = {f"module.{name}": values for name, values in zip(_WEIGHTS, inputs, strict=True)}
        return torch.func.functional_call(_Plain(self.module), weights, (self,))

    def forward(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        from relate_plugins.kernels import gat_loops

        return gat_loops.outputs(gat_loops.Weights(*inputs), self._given)

    def backward(
        self, inputs: Sequence[np.ndarray], result: np.ndarray, of_result: np.ndarray
    ) -> Sequence[np.ndarray]:
        from relate_plugins.kernels import gat_loops

        return gat_loops.gradients(gat_loops.Weights(*inputs), self._given, of_result)

    @cached_property
    def _given(self) -> Any:
        from relate_plugins.kernels import gat_loops

        module, graph = self.module, fused.array(self.graph[0].float())
        columns = np.arange(len(graph)) if self.scope is None else np.array(self.scope, np.int64)
        return gat_loops.Given(
            features=fused.array(self.features),
            columns=columns,
            widths=module.widths[columns],
            neighbours=gat_loops.neighbours(graph),
            read=np.ones(graph.shape[1], np.float32) if self.read is None else fused.array(self.read.float()),
            kept=gat_loops.in_blocks(np.ones((0, 0)) if self.kept is None else self.kept.numpy().T),
            amplitude=fused.array(module.embedding.amplitude),
            members=module.members,
            bound=SCORE_BOUND,
        )


class _Plain(nn.Module):
    def __init__(self, module: _Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, terms: _Terms) -> Tensor:
        return self.module.plain_terms(terms)
