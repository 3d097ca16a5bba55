"""Weights for each concept, partially pooled across the concepts of one kind."""

from collections.abc import Callable

import torch
from torch import Tensor

from relate.concepts.lbfgs import minimise

#: The prior standard deviation of a concept's weight about that of its kind. More lets concepts differ,
#: and fits more of the noise in few rows.
CONCEPT_PRIOR_SCALE = 0.3
#: Of L-BFGS: time against convergence.
MAX_ITERATIONS = 25


def fit_pooled_weights(losses: Callable[[Tensor], Tensor], terms: int, discrete: Tensor, rows: int) -> Tensor:
    """The most probable ``[terms, concepts, 1]`` weights, under a hierarchical normal prior.

    weight = 1 + (a part that the discrete concepts share, or the continuous ones) + (the concept's own),
    so with little evidence it stays near 1. ``losses(weights)`` gives negative log-likelihoods,
    ``[any, concepts]``, whose mean counts as so many independent ``rows``.
    """
    concepts = len(discrete)
    shared = torch.zeros(terms, 2, requires_grad=True)  # for continuous concepts, and for discrete ones
    own = torch.zeros(terms, concepts, requires_grad=True)

    def weights() -> Tensor:
        # Scaled so that both parts curve the loss alike.
        of_kind = shared[:, discrete.long()] / concepts**0.5
        return (1 + of_kind + own)[..., None]

    def loss() -> Tensor:
        penalty = shared.square().sum() / concepts + own.square().sum() / CONCEPT_PRIOR_SCALE**2
        return losses(weights()).mean(0).sum() + penalty / (2 * rows)

    minimise(loss, [shared, own], MAX_ITERATIONS)
    return weights().detach()
