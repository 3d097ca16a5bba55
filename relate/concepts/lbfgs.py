"""Minimising a smooth loss of a few parameters, by L-BFGS (Liu and Nocedal, 1989)."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

#: The past steps that estimate the curvature. More need fewer iterations, and make each dearer.
HISTORY_SIZE = 10
#: A smaller change ends the search. Single precision resolves little more.
TOLERANCE = 1e-6


def minimise(loss: Callable[[], Tensor], parameters: Sequence[Tensor], max_iterations: int) -> None:
    """Change the parameters in place. It works under ``torch.no_grad`` too."""
    optimizer = torch.optim.LBFGS(
        parameters,
        max_iter=max_iterations,
        history_size=HISTORY_SIZE,
        tolerance_change=TOLERANCE,
        line_search_fn="strong_wolfe",
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        value = loss()
        value.backward()
        return value

    with torch.enable_grad():
        optimizer.step(closure)
