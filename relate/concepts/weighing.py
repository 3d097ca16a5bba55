"""Small smooth fits, by L-BFGS."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

#: How far a concept's own weight is expected to lie from that of its kind.
OWN_DEVIATION = 0.3


def minimise(loss: Callable[[], Tensor], parameters: Sequence[Tensor], steps: int = 40) -> None:
    optimizer = torch.optim.LBFGS(
        parameters, max_iter=steps, history_size=10, tolerance_change=1e-6, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        (value := loss()).backward()
        return value

    with torch.enable_grad():
        optimizer.step(closure)


def concept_weights(losses: Callable[[Tensor], Tensor], terms: int, discrete: Tensor, rows: int) -> Tensor:
    """The ``[terms, concepts, 1]`` weights that make ``[any, concepts]`` losses small, on so many ``rows``.

    Each is a part that the discrete concepts share, or the continuous ones, and a smaller part of the
    concept's own. With little evidence they stay near 1.
    """
    count = len(discrete)
    shared, own = (torch.zeros(terms, size, requires_grad=True) for size in (2, count))

    def weights() -> Tensor:
        # Scaled so that both parts curve the loss alike.
        return (1 + shared[:, discrete.long()] / count**0.5 + own)[..., None]

    def loss() -> Tensor:
        prior = shared.square().sum() / count + own.square().sum() / OWN_DEVIATION**2
        return losses(weights()).mean(0).sum() + prior / (2 * rows)

    minimise(loss, [shared, own], 25)
    return weights().detach()
