"""The networks that rebuild each column from its neighbours (the paper's section 3.1)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate_plugins.layers import NodeLinear

# Waves beside each number let an edge show a curved dependence from the first steps on.
FREQUENCIES, PHASES = (1.0, 1.0, 2.0, 2.0), (0.0, torch.pi / 2, 0.0, torch.pi / 2)
# A column that its neighbours determine exactly would otherwise have an unbounded likelihood.
LEAST_VARIANCE = 1e-3
# The logit of a channel that stands for no category.
PADDING_LOGIT = -1e4
# The weight of the group lasso. More holds down useless edges, and weak true ones too.
SHRINKAGE = 0.2
# The waves' size beside the number itself. Larger finds curves sooner, and noise too.
WAVE_AMPLITUDE = 0.5
# The spread of the first weights. Larger learns sooner, and starts with more noise from useless inputs.
WEIGHT_SCALE = 0.01
# The spread of the first biases, which start the units at different parts of their curve.
BIAS_SCALE = 0.5


class Reconstruction(nn.Module):
    """One small network for each node. All their first layers are one product, with the graph
    folded into the weights.

    ``gain`` and ``log_variance`` say how far each network's output is to be believed. They are
    fitted with the gates, on rows that the weights have not seen, and apply in evaluation mode: a
    network that has memorised its rows then counts for nothing, whatever its edges.
    """

    channels: Tensor
    wave_channels: Tensor
    waves: Tensor
    owner: Tensor
    used: Tensor
    categorical: Tensor
    input_mean: Tensor
    base: Tensor

    def __init__(self, nodes: Sequence[Any], width: int, hidden: int, shared: bool = False) -> None:
        super().__init__()
        count = len(nodes)
        channels = [j * width + c for j, node in enumerate(nodes) for c in (*range(node.width), width - 1)]
        numbers = [j * width for j, node in enumerate(nodes) if node.kind == "numeric"]
        wave_channels = [channel for channel in numbers for _ in FREQUENCIES]
        for name, constant in {
            "channels": torch.tensor(channels),
            "wave_channels": torch.tensor(wave_channels, dtype=torch.long),
            "waves": torch.tensor([FREQUENCIES, PHASES]).repeat(1, len(numbers))[..., None],
            "owner": torch.tensor(channels + wave_channels) // width,
            "used": (torch.arange(width - 1) < torch.tensor([[node.width] for node in nodes])).float()[
                ..., None
            ],
            "categorical": torch.tensor([[node.kind == "categorical"] for node in nodes]),
        }.items():
            self.register_buffer(name, constant, persistent=False)
        self.register_buffer("input_mean", torch.zeros(len(self.owner), 1))
        self.register_buffer("base", torch.zeros(count, width - 1, 1))
        self.has_categories = bool(self.categorical.any())
        self.first = nn.Parameter(torch.randn(1 if shared else count, hidden, len(self.owner)) * WEIGHT_SCALE)
        self.first_bias = nn.Parameter(torch.randn(count, hidden, 1) * BIAS_SCALE)
        self.second = NodeLinear(1 if shared else count, hidden, width - 1)
        self.gain = nn.Parameter(torch.ones(count, 1, 1))
        self.log_variance = nn.Parameter(torch.zeros(count, 1))

    def weights(self) -> list[nn.Parameter]:
        return [self.first, self.first_bias, *self.second.parameters()]

    @torch.no_grad()
    def start_from(self, features: Tensor) -> None:
        """Centre the inputs, so that a closed edge means an average neighbour; start at the marginals."""
        self.input_mean += self._inputs(features).mean(1, keepdim=True)
        totals, observed = features[..., :-1].sum(0), (1 - features[..., -1:]).sum(0)
        logits = ((totals + 0.5) / (observed + 1)).log().where(self.used[..., 0] > 0, PADDING_LOGIT)
        self.base.copy_(logits.where(self.categorical, totals / (observed + 1))[..., None])

    def forward(self, features: Tensor, adjacency: Tensor, likelihood: bool = True) -> Tensor:
        """Each cell's loss, ``[nodes, rows]``, on a ``[nodes, nodes]`` graph. A missing cell's is 0."""
        return self._losses(self._hidden(self._inputs(features), adjacency), features, likelihood)

    def predict(self, features: Tensor, adjacency: Tensor) -> Tensor:
        """Each node's logits or means, ``[rows, nodes, width - 1]``."""
        return self._outputs(self._hidden(self._inputs(features), adjacency)).permute(2, 0, 1)

    def shrinkage(self, adjacency: Tensor, rows: int) -> Tensor:
        """A prior on the weights of the open edges: a group lasso, which holds a useless edge's near zero."""
        squares = self.first.square().sum(1).T  # [inputs, receivers]
        norms = (
            squares.new_zeros(len(adjacency), squares.shape[1]).index_add(0, self.owner, squares) + 1e-6
        ).sqrt()
        return SHRINKAGE * (norms * adjacency.detach()).sum() / rows**0.5

    def deletion_losses(self, features: Tensor, adjacency: Tensor, links: Tensor) -> Tensor:
        """The loss that each row gains, ``[rows, links]``, when one (source, receiver) link is deleted."""
        inputs = self._inputs(features)
        hidden = self._hidden(inputs, adjacency)
        before = self._losses(hidden, features)
        first = self.first.expand(len(adjacency), -1, -1)
        gains = features.new_zeros(len(links), len(features))
        for source in links[:, 0].unique():
            at, own = (links[:, 0] == source).nonzero()[:, 0], self.owner == source
            receivers = links[at, 1]
            message = first[:, :, own][receivers] @ inputs[own]
            message = message * adjacency[source, receivers, None, None]
            gains[at] = (
                self._losses(hidden[receivers] - message, features, nodes=receivers) - before[receivers]
            )
        return gains.T

    def _inputs(self, features: Tensor) -> Tensor:
        flat = features.flatten(1).T
        frequency, phase = self.waves
        waves = torch.addcmul(phase, flat[self.wave_channels], frequency).sin() * WAVE_AMPLITUDE
        return torch.cat([flat[self.channels], waves]) - self.input_mean

    def _hidden(self, inputs: Tensor, adjacency: Tensor) -> Tensor:
        weights = self.first * adjacency[self.owner].T[:, None]
        return torch.addmm(self.first_bias.flatten(0, 1), weights.flatten(0, 1), inputs).unflatten(
            0, weights.shape[:2]
        )

    def _outputs(self, hidden: Tensor, nodes: Tensor | slice = slice(None)) -> Tensor:
        own = nodes if len(self.second.weight) > 1 else slice(None)
        change = self.second.weight[own] @ functional.silu(hidden) + self.second.bias[own]
        return self.base[nodes] + (change if self.training else change * self.gain[nodes])

    def _losses(
        self, hidden: Tensor, features: Tensor, likelihood: bool = True, nodes: Tensor | slice = slice(None)
    ) -> Tensor:
        outputs = self._outputs(hidden, nodes)
        cells = features.detach().permute(1, 2, 0)[nodes].contiguous()  # [nodes, width, rows]
        truth, used = cells[:, :-1], self.used[nodes]
        losses = ((outputs - truth) * used).square().sum(1)
        if likelihood:
            variance = self.log_variance[nodes].exp() + LEAST_VARIANCE
            losses = 0.5 * (losses / variance + used.sum(1) * variance.log())
        else:
            losses = losses / used.sum(1)
        if self.has_categories:
            losses = torch.where(self.categorical[nodes], -(outputs.log_softmax(1) * truth).sum(1), losses)
        return losses * (1 - cells[:, -1])
