"""The trace-exponential constraint (Zheng, Aragam, Ravikumar and Xing), and graphs that meet it."""

import numpy as np
import torch
from torch import Tensor, nn


def cyclicity(weights: Tensor) -> Tensor:
    """``tr(exp(A)) - nodes`` for non-negative ``[..., nodes, nodes]`` weights: 0 exactly without cycles."""
    if weights.is_mps:  # Apple's GPU has no double precision
        weights = weights.cpu()
    fixed = weights.detach().double()
    paths = torch.linalg.matrix_exp(fixed)
    value = paths.diagonal(dim1=-2, dim2=-1).sum(-1) - weights.shape[-1]
    # The gradient is exp(A) transposed. Autograd would exponentiate a matrix of twice the size to find it.
    return value + (paths.mT * (weights - fixed)).sum((-2, -1))


def without_cycles(scores: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The candidate edges, strongest first, less each one that would close a cycle."""
    kept, reaches = np.zeros_like(candidates), np.eye(len(scores), dtype=bool)
    for source, target in np.argwhere(candidates)[np.argsort(-scores[candidates], kind="stable")]:
        if not reaches[target, source]:
            kept[source, target] = True
            if not reaches[source, target]:
                reaches |= reaches[:, source, None] & reaches[target]
    return kept


class CyclePenalty(nn.Module):
    """The constraint on ``[graphs, nodes, nodes]`` gates, with a multiplier that is trained beside them.

    It starts too weak to close a gate, and grows for as long as a cycle is at all likely. Of
    the edges of a cycle, the least useful therefore gives way first.
    """

    #: The multiplier's start, its growth and its cap. A stronger one breaks cycles in fewer steps, but
    #: before the data have shown which edge should give way.
    FIRST_WEIGHT, GROWTH, MOST_WEIGHT = 1e-3, 0.25, 50.0
    #: It grows while edges above this probability form a cycle. Lower is surer, and closes more true edges.
    LIKELY = 0.05
    #: Past this sum of a node's weights the exponential could overflow, so such a graph is scaled down.
    MOST_DEGREE = 500

    def __init__(self) -> None:
        super().__init__()
        self.level = nn.Parameter(torch.zeros(()))

    def forward(self, probabilities: Tensor) -> Tensor:
        nodes = probabilities.shape[-1]
        # Near zero this is the constraint itself; on a dense graph it does not explode with the nodes.
        squares = probabilities.square()
        squares = squares / (squares.detach().sum(-1).amax() / self.MOST_DEGREE).clamp(min=1)
        violation = (nodes * torch.log1p(cyclicity(squares) / nodes)).sum().to(probabilities)
        weight = (self.FIRST_WEIGHT * torch.exp(self.GROWTH * self.level.detach())).clamp(
            max=self.MOST_WEIGHT
        )
        ascent = _has_cycle(probabilities > self.LIKELY) * (self.level.detach() - self.level)
        return weight * violation + ascent


def _has_cycle(edges: Tensor) -> Tensor:
    """Whether any graph has a walk as long as it has nodes."""
    walks = edges.float()
    for _ in range(edges.shape[-1].bit_length()):
        walks = (walks @ walks).clamp(max=1)
    return walks.any()
