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
from relate_plugins.layers import NEGATIVE_SLOPE, ColumnEmbedding, Neighbours, NodeLinear, Nodes, any_graph
from relate_plugins.tasks import fused
from relate_plugins.tasks.sizing import count_members
from relate_plugins.validation import check_counts, check_setting

# Attention scores stay within this bound, so that their exponentials need no shift by a maximum.
SCORE_BOUND = 3.0
#: A table is short below the first of these numbers of rows for each column, and long from the second.
FEW_ROWS, MANY_ROWS = 250, 1000
#: A member has ``hidden`` divided by this many units, or on a short table by the second, but no fewer than
#: the third. Narrow members overfit less and leave time for more of them, but learn simpler functions.
NARROWING, SHORT_TABLE_NARROWING, NARROWEST = 2, 4, 8
#: The first weights of the scores and read-outs are small, so that attention starts even and the output
#: near zero. Larger ones learn sooner, from a noisier start.
INITIAL_SCALE = 0.1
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
        check_counts(self, "hidden", "heads")
        check_counts(self, "members", optional=True)
        check_setting(self, "dropout", most=1)
        if self.hidden % self.heads:
            raise RelateError(f"hidden={self.hidden} must be a positive multiple of heads={self.heads}.")
        if self.dropout == 1:
            raise RelateError("gat's dropout must be below 1, at which it would drop every unit.")
        return _Module(self, schema)

    def sized_for(self, schema: Schema, rows: int) -> Self:
        """Unless ``members`` is given: a small table gets more members, and narrower ones."""
        if self.members is not None:
            return self
        columns = len(schema)
        is_short = rows < FEW_ROWS * columns
        is_long = rows >= MANY_ROWS * columns

        narrowing = NARROWING
        if is_short and schema.outputs <= 2:  # more classes need more units
            narrowing = SHORT_TABLE_NARROWING
        units = max(self.hidden / narrowing, min(self.hidden, NARROWEST))
        hidden = math.ceil(units / self.heads) * self.heads

        members = count_members(rows * columns * hidden)
        if members == 1 and is_long:
            hidden = self.hidden
        fine = is_long if self.fine is None else self.fine
        return self.replace(hidden=hidden, members=members, fine=fine)


class _Module(nn.Module):
    """Graph attention (Veličković et al., 2018), with a weight that factorises.

    For a sender's score a_i and a receiver's b_j, with s = a_i + b_j, the weight is e^s + e^(0.2 s), a smooth
    form of exp(LeakyReLU(s)). That is a sum of two products of a sender's factor and a receiver's.
    Attention is then two products with the graph, and no [rows, heads, p, p] tensor exists.
    """

    slopes: Tensor

    def __init__(self, settings: GAT, schema: Schema) -> None:
        super().__init__()
        members = settings.members or 1
        self._settings = settings
        self._schema = schema
        self.members = members
        self.widths = np.array([node.width for node in schema.nodes], np.int64)
        self.heads = settings.heads
        self.dropout = settings.dropout

        nodes = len(schema) * members
        hidden = settings.hidden
        read_scale = INITIAL_SCALE * len(schema) ** -0.5  # the output is a sum over the columns
        self.embedding = ColumnEmbedding(schema, hidden, members=members, fine=bool(settings.fine))
        self.scores = NodeLinear(nodes, hidden, 2 * self.heads, scale=INITIAL_SCALE)
        self.block_value = NodeLinear(nodes, hidden, hidden)
        self.block_gate = NodeLinear(nodes, hidden, hidden)
        self.read_state = NodeLinear(nodes, hidden, schema.outputs, scale=read_scale)
        self.read_block = NodeLinear(nodes, hidden, schema.outputs, scale=read_scale)
        self.bias = nn.Parameter(torch.zeros(members * schema.outputs))
        self.register_buffer(
            "slopes", SCORE_BOUND * torch.tensor([1.0, NEGATIVE_SLOPE])[:, None, None], persistent=False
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
        terms = _Terms(self, features, any_graph(adjacency, 1), read, self._dropout_mask(features))
        return self.bias.view(self.members, -1) + terms.summed()

    def forward(self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None) -> Tensor:
        return self.member_outputs(features, adjacency, target_edges).mean(1)

    def attention(self, features: Tensor, edges: Edges) -> Tensor:
        """Each head's weights, averaged over the members."""
        sending, receiving = self._factors(self.embedding(features))
        graph = _with_self_loops(any_graph(edges.adjacency[None], 1))
        total = features.new_zeros(())
        for member in range(self.members):
            own = slice(member, None, self.members)
            # [rows, heads, senders, receivers]
            weights = torch.einsum("ishr,jshr->rhij", sending[own], receiving[own]) * graph
            total = total + weights / weights.sum(2, keepdim=True)
        return total / self.members

    def scopes(self, edges: Edges) -> list[list[int]]:
        """Each node that is read out, followed by its neighbours."""
        graph = any_graph(edges.adjacency, 0)
        scopes = [[node] for node in range(len(graph))]
        for sender, receiver in graph.nonzero().tolist():
            scopes[receiver].append(sender)
        if edges.target is None:
            return scopes
        read_out = any_graph(edges.target, 0).nonzero()[:, 0].tolist()
        return [scopes[node] for node in read_out]

    def term(self, scope: list[int], features: Tensor, edges: Edges) -> Tensor:
        centre = scope[0]
        graph = any_graph(edges.adjacency[:, scope, centre], 0)[None, :, None]
        read = None if edges.target is None else any_graph(edges.target[:, centre, None], 0)
        return _Terms(self, features, graph, read, self._dropout_mask(features), scope).summed().mean(1)

    def _dropout_mask(self, features: Tensor) -> Tensor | None:
        """Dropout's mask, ``[hidden, rows]``: one for all nodes, since drawing it is the costly part."""
        if not (self.training and self.dropout):
            return None
        return functional.dropout(features.new_ones(self._settings.hidden, len(features)), self.dropout)

    def plain_terms(self, terms: "_Terms") -> Tensor:
        """What ``terms.summed()`` gives, by torch's own operations: embed, attend, read out and sum."""
        features = terms.features
        members = self.members
        receivers = slice(terms.graph.shape[2] * members)
        nodes = receiver_nodes = None
        if terms.scope is not None:
            positions = [column * members + member for column in terms.scope for member in range(members)]
            nodes = torch.tensor(positions).to(features.device)
            receiver_nodes = nodes[receivers]

        states = self.embedding(features, nodes)  # [nodes, hidden, rows]
        sending, receiving = self._factors(states, nodes)
        messages = self._attend(states, sending, receiving[receivers], _with_self_loops(terms.graph))
        outputs = self._read_out(states[receivers], messages, terms.kept, receiver_nodes)
        outputs = outputs.unflatten(0, (-1, members))  # [receivers, members, outputs, rows]
        if terms.read is not None:
            outputs = outputs * terms.read[:, None, None, None]
        return outputs.sum(0).permute(2, 0, 1)

    def _factors(self, states: Tensor, nodes: Nodes = None) -> tuple[Tensor, Tensor]:
        """The senders' and the receivers' factors, each ``[nodes, 2, heads, rows]``."""
        scores = self.scores(states, nodes).tanh()
        sending, receiving = (scores[:, None] * self.slopes).exp().chunk(2, 2)
        return sending, receiving

    def _attend(self, states: Tensor, sending: Tensor, receiving: Tensor, graph: Tensor) -> Tensor:
        """Each receiver's weighted mean of its neighbours' states, ``[receivers, hidden, rows]``.

        With u and v the senders' and receivers' factors, and k the steep or the shallow slope, it is
        sum_k v_jk (sum_i A_ij u_ik state_i) / sum_k v_jk (sum_i A_ij u_ik).
        """
        values = states.unflatten(1, (self.heads, -1))  # [nodes, heads, hidden / heads, rows]
        neighbours = Neighbours(graph)
        normaliser = (receiving * neighbours.sum(sending)).sum(1, keepdim=True)
        steep_share, shallow_share = (receiving / normaliser).unbind(1)  # [receivers, heads, rows]
        steep_factor, shallow_factor = sending.unbind(1)
        steep_sum = neighbours.sum(values * steep_factor[:, :, None])
        shallow_sum = neighbours.sum(values * shallow_factor[:, :, None])
        messages = torch.addcmul(steep_sum * steep_share[:, :, None], shallow_sum, shallow_share[:, :, None])
        return messages.flatten(1, 2)

    def _read_out(self, own: Tensor, messages: Tensor, kept: Tensor | None, nodes: Nodes) -> Tensor:
        """Each receiver's part of the output, ``[receivers, outputs, rows]``, through a gated linear unit."""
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
    kept: Tensor | None  # dropout's mask
    scope: list[int] | None = None  # the columns of the features, where they are not all

    def summed(self) -> Tensor:
        """By the compiled loops where they apply: one graph for all rows, and gradients for weights alone."""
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
