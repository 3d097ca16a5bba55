"""The hypergradient of a bilevel problem, truncated to a few steps of the inner one."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call

from relate import Batch, Edges

# A weight that has had no gradient yet has no scale, and its step would be infinitely sensitive. A larger
# floor is steadier, and understates the steps of weights with small gradients.
LEAST_SCALE = 1e-4


def outputs_after_steps(
    network: Any, descent: Any, training: Iterable[Batch], features: Tensor, edges: Edges
) -> Tensor:
    """The outputs that the task would give after a step on each training batch. It takes none of them.

    The result is differentiable in the edges through those steps too. Each is the share of an Adam
    update that comes from its own gradient, with the gradient's scale held constant.
    """
    momentum, memory = descent.betas
    scales = {
        values: squares / (1 - memory**steps)
        for values, (_, squares, steps) in zip(descent.parameters, descent.moments, strict=True)
        if steps
    }
    weights: dict[str, Tensor] = {
        name: values for name, values in network.named_parameters() if values in scales
    }
    moments = [scales[values] for values in weights.values()]
    for batch in training if weights else ():
        loss = network.task_losses(functional_call(network, weights, (batch.features, edges)), batch.target)
        slopes = torch.autograd.grad(
            loss.mean(), list(weights.values()), create_graph=True, materialize_grads=True
        )
        for name, slope, moment in zip(list(weights), slopes, moments, strict=True):
            scale = moment.lerp(slope.detach().square(), 1 - memory).sqrt() + LEAST_SCALE
            weights[name] = weights[name] - descent.rate * (1 - momentum) * slope / scale
    return functional_call(network, weights, (features, edges))
