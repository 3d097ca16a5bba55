"""Gaussian latent nodes with gated parents, in the prior and in the posterior."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

#: The width of the network that gives one node's prior from its parents.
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
        """Draw from the posterior, from the last node to the first.

        ``evidence`` is ``[rows, nodes, 2 * size]``: the mean and log variance that the input alone
        suggests. ``gates[i, j]`` lets node i feed node j. ``noise`` is ``[rows, nodes, size]``.
        """
        own = Gaussian.read(evidence)
        each = list(map(Gaussian, own.mean.unbind(1), own.log_variance.unbind(1)))
        feeds = gates.repeat_interleave(noise.shape[2], 0).unbind(1)
        values, outputs = noise.new_zeros(len(noise), 0), [torch.zeros_like(evidence[:, 0])]
        for node in reversed(range(len(each))):
            if later := values.shape[1]:
                outputs.insert(0, self.priors[node](values * feeds[node][-later:]))
            mean, log_variance = each[node].fused(Gaussian.read(outputs[0]))
            values = torch.cat([torch.addcmul(mean, noise[:, node], torch.exp(log_variance / 2)), values], 1)
        prior = Gaussian.read(torch.stack(outputs, 1))
        return Draw(values.view_as(noise), prior, own.fused(prior))
