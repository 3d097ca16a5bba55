"""A correction may itself be wrong. Its likelihood is a mixture of a right one's and a wrong one's."""

import torch
from torch import Tensor

#: The probability that a correction says nothing of its concept. More bounds the harm of a wrong
#: correction, and the good of a right one.
ERROR_RATE = 0.04
#: The standard deviation of a wrong number, in those of its concept. Wider trusts far values for longer.
ERROR_SCALE = 2.0


def normal_density(deviation: Tensor, scale: Tensor | float) -> Tensor:
    return (-(deviation / scale).square() / 2).exp() / (scale * (2 * torch.pi) ** 0.5)


def error_density(standardised: Tensor) -> Tensor:
    """A wrong number may be anywhere in its concept's range, or somewhat beyond."""
    return normal_density(standardised, ERROR_SCALE)
