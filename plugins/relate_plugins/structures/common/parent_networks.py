"""Networks that predict each column from its parents, trained until they imply no cycle."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from relate import RelateError
from relate_plugins.layers import NodeLinear
from relate_plugins.structures.common.acyclicity import cyclicity, without_cycles
from relate_plugins.structures.common.matrix import Design

#: Rows in a step. More give a steadier gradient, and a slower step.
BATCH = 256
#: Updates of the multiplier. More tighten the constraint further, and leave each round fewer steps.
ROUNDS = 12
#: With fewer steps than these, a round would have none.
FEWEST_STEPS = 20
#: A round's rate rises over this many steps, which are lost to it, so that Adam's first do no harm.
RAMP_STEPS = 20
#: The first layer starts small, so that the graph starts sparse. Smaller is slower to find curved effects.
FIRST_LAYER_SCALE = 0.3


class ParentNetworks(nn.Module):
    """One network for each variable, blind to its own column. Their first layers are one product."""

    def __init__(self, design: Design, hidden: list[int], activation: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        count, self.activation = len(design.owner), activation
        self.values = torch.tensor(design.values, dtype=torch.float32)
        self.membership = torch.tensor(design.membership(), dtype=torch.float32)
        self.mask = torch.tensor(design.apart(), dtype=torch.float32)[:, None]
        self.first = NodeLinear(count, count, hidden[0], scale=FIRST_LAYER_SCALE)
        # A sigmoid is straight at zero, where it would not notice a parent that has no correlation.
        nn.init.normal_(self.first.bias)
        self.later = nn.ModuleList(NodeLinear(count, *sizes) for sizes in pairwise([*hidden, 1]))

    def first_weights(self) -> Tensor:
        """``[receivers, hidden, sources]``"""
        return self.first.weight * self.mask

    def later_weights(self) -> list[Tensor]:
        return [layer.get_parameter("weight") for layer in self.later]

    def squared_errors(self) -> Tensor:
        """Each variable's mean squared error on a random batch."""
        rows = self.values
        values = (rows[torch.randint(len(rows), (BATCH,))] if len(rows) > BATCH else rows).T
        weights = self.first_weights()
        states = torch.addmm(self.first.bias.flatten(0, 1), weights.flatten(0, 1), values)
        states = states.unflatten(0, weights.shape[:2])
        for layer in self.later:
            states = layer(self.activation(states))
        return (states[:, 0] - values).square().mean(1)

    def restrict(self, edges: np.ndarray) -> None:
        """Allow only the inputs that a boolean ``[sources, receivers]`` matrix of columns marks."""
        self.mask = (self.membership @ torch.from_numpy(edges.T).float() @ self.membership.T)[:, None]

    def between_columns(self, strengths: Tensor) -> Tensor:
        """From ``[receivers, sources]`` variables to their sums over ``[sources, receivers]`` columns."""
        return self.membership.T @ strengths.T @ self.membership


def train_acyclic(
    networks: ParentNetworks,
    loss: Callable[[], Tensor],
    adjacency: Callable[[], Tensor],
    *,
    steps: int,
    rate: float,
    stiffness: float,
    growth: float,
) -> None:
    """The augmented Lagrangian method, with a round of Adam for each of its subproblems.

    Adam's jitter never lets a weight rest at zero, and a stiff constraint would answer that by
    shrinking the true edges. So once the rounds have settled an order of the columns, the inputs
    that go against it are masked, and a last round needs no constraint.
    """

    def descend(length: int, penalty: Callable[[], Tensor | float]) -> None:
        optimizer = torch.optim.Adam(networks.parameters(), rate, betas=(0.9, 0.99), fused=True)
        for step in range(length):
            optimizer.param_groups[0]["lr"] = rate * min((step + 1) / RAMP_STEPS, 1 - step / length)
            optimizer.zero_grad()
            (loss() + penalty()).backward()
            optimizer.step()

    def lagrangian() -> Tensor:
        violation = cyclicity(adjacency())
        return (0.5 * stiffness * violation + multiplier) * violation

    # A fifth of the steps for the first round, a fifth for the last, and the rest for those between.
    multiplier = 0.0
    for length in [steps // 5] + [steps * 3 // 5 // ROUNDS] * ROUNDS:
        descend(length, lagrangian)
        multiplier += stiffness * float(cyclicity(adjacency().detach()))
        stiffness *= growth
    weights = adjacency().detach().numpy()
    networks.restrict(without_cycles(weights, weights > 0))
    descend(steps // 5, lambda: 0.0)
    if not all(parameter.isfinite().all() for parameter in networks.parameters()):
        raise RelateError("Training the graph's networks failed on numbers this large; use standardize=True.")
