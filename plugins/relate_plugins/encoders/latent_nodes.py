"""Gaussian latent nodes with gated parents, in the prior and in the posterior."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

#: The width of the network that gives one node's prior from its parents. Wider bends more, and is slower.
PRIOR_WIDTH = 32
#: Keeps a variance within e to the plus and minus of this.
LOG_VARIANCE_LIMIT = 10.0


class Gaussian(NamedTuple):
    mean: Tensor
    log_variance: Tensor

    @classmethod
    def read(cls, outputs: Tensor) -> "Gaussian":
        mean, log_variance = outputs.chunk(2, -1)
        return cls(mean, log_variance.clamp(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT))

    def fused(self, other: "Gaussian") -> "Gaussian":
        """The product of two densities: precisions add, and weigh the means."""
        share = torch.sigmoid(self.log_variance - other.log_variance)  # the other's, of the precision
        return Gaussian(torch.lerp(self.mean, other.mean, share), other.log_variance + share.log())

    def log_density(self, values: Tensor) -> Tensor:
        distance = (values - self.mean).square() * torch.exp(-self.log_variance)
        return -0.5 * (distance + self.log_variance + torch.log(values.new_tensor(2 * torch.pi)))

    def divergence(self, other: "Gaussian") -> Tensor:
        """KL(self || other)."""
        log_ratio = self.log_variance - other.log_variance
        distance = (self.mean - other.mean).square() * torch.exp(-other.log_variance)
        return 0.5 * (log_ratio.exp() - log_ratio - 1 + distance)


class Draw(NamedTuple):
    """Values of all nodes, with each one's distributions given its parents': ``[rows, nodes, size]``."""

    values: Tensor
    prior: Gaussian
    posterior: Gaussian


class LatentNodes(nn.Module):
    """A node's parents are among the later nodes, so there is no cycle. The last is standard normal."""

    def __init__(self, nodes: int, size: int) -> None:
        super().__init__()
        self.priors = nn.ModuleList(
            nn.Sequential(nn.Linear(later * size, PRIOR_WIDTH), nn.ELU(), nn.Linear(PRIOR_WIDTH, 2 * size))
            for later in range(nodes - 1, 0, -1)
        )

    def forward(self, evidence: Tensor, gates: Tensor, noise: Tensor) -> Draw:
        """Ancestral sampling from the posterior, from the last node to the first.

        A node's posterior is the product of its prior, given its parents, and what the input alone
        suggests. ``evidence`` is ``[rows, nodes, 2 * size]``: the mean and log variance of the latter.
        ``gates[i, j]`` lets node i feed node j. ``noise`` is ``[rows, nodes, size]``, standard normal.
        """
        rows, nodes, size = noise.shape
        bottom_up = Gaussian.read(evidence)
        bottom_up_of = list(map(Gaussian, bottom_up.mean.unbind(1), bottom_up.log_variance.unbind(1)))
        gates_into = gates.repeat_interleave(size, 0).unbind(1)  # for each node, [nodes * size]

        drawn = noise.new_zeros(rows, 0)  # [rows, later nodes * size]
        prior_outputs: list[Tensor] = []
        for node in reversed(range(nodes)):
            if node == nodes - 1:
                outputs = torch.zeros_like(evidence[:, 0])  # a standard normal
            else:
                parents = drawn * gates_into[node][(node + 1) * size :]
                outputs = self.priors[node](parents)
            mean, log_variance = bottom_up_of[node].fused(Gaussian.read(outputs))
            value = torch.addcmul(mean, noise[:, node], torch.exp(log_variance / 2))
            drawn = torch.cat([value, drawn], 1)
            prior_outputs.insert(0, outputs)

        prior = Gaussian.read(torch.stack(prior_outputs, 1))
        return Draw(drawn.view_as(noise), prior, bottom_up.fused(prior))
