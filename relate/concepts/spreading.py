"""Carrying a correction along the graph to the concepts that were not corrected.

The structure's networks say how a neighbour's logits shift. They are asked twice: with the other
concepts as the encoder believes them, which suits an encoder whose errors go together, and with the
others at their means, which suits one that errs on each concept separately. Validation rows decide
how much each answer counts. Both are zero for a concept that has no corrected neighbour.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional

from relate.concepts.beliefs import Reader
from relate.concepts.tabular import outputs_of
from relate.data.rows import Batch
from relate.interfaces.structure import Reconstructs

TRIAL_ROWS = 2000
LEAST_CHANCE = 1e-6


@dataclass(frozen=True)
class Spreading:
    marginal: Tensor  # [concepts, width]: the labels' mean
    weights: Tensor  # [2, 2]: each of the two shifts, for continuous concepts and for the others

    @classmethod
    def fit(cls, head: Any, beliefs: Tensor, truth: Tensor, marginal: Tensor) -> Self | None:
        """Correct validation rows at random, and weigh the shifts by what they do for the other concepts."""
        if not isinstance(head.network_.structure, Reconstructs):
            return None
        reader, rows = head.encoding_.reader, torch.randperm(len(beliefs))
        rows = rows.repeat(math.ceil(TRIAL_ROWS / len(rows)))[:TRIAL_ROWS]
        beliefs, truth = beliefs[rows], truth[rows]
        chosen = (torch.rand(truth.shape[:2]) < 0.1 + 0.4 * torch.rand(len(rows), 1)) & (truth[..., -1] == 0)
        shifts = _shifts(head, beliefs, truth, chosen, marginal)
        if shifts.isnan().any():  # the structure has no networks
            return None
        weights = torch.zeros(2, 2, requires_grad=True)
        optimizer = torch.optim.LBFGS([weights], max_iter=25, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            cells = reader.losses(_shifted(reader, beliefs, shifts, weights), truth) * ~chosen
            total = cells.sum(1).mean() + weights.square().sum() / len(rows.unique())
            total.backward()
            return total

        optimizer.step(loss)
        return cls(marginal, weights.detach())

    def __call__(self, head: Any, beliefs: Tensor, truth: Tensor, chosen: Tensor) -> Tensor:
        """The beliefs after the ``chosen`` cells, ``[rows, concepts]``, are set to the ``truth``."""
        shifts = _shifts(head, beliefs, truth, chosen, self.marginal)
        neighbours = chosen.float() @ head.network_.adjacency.sum(0) > 0
        moved = _shifted(head.encoding_.reader, beliefs, shifts, self.weights)
        return truth.where(chosen[..., None], moved.where(neighbours[..., None], beliefs))


@torch.no_grad()
def _shifts(head: Any, beliefs: Tensor, truth: Tensor, chosen: Tensor, marginal: Tensor) -> Tensor:
    """``[2, rows, concepts, width - 1]``."""
    network = head.network_
    # A structure that conditions on the target has only the head's prediction to go by.
    outputs = outputs_of(head, truth.where(chosen[..., None], beliefs))
    target = outputs.argmax(1) if network.schema.classifies else outputs[:, 0]

    def rebuilt(features: Tensor) -> Tensor:
        parts = zip(features.split(1024), target.split(1024), strict=True)
        return torch.cat([network.structure.reconstruct(Batch(*part), network.edges) for part in parts])

    starts = (beliefs, marginal.expand_as(beliefs))
    return torch.stack([rebuilt(truth.where(chosen[..., None], start)) - rebuilt(start) for start in starts])


def _shifted(reader: Reader, beliefs: Tensor, shifts: Tensor, weights: Tensor) -> Tensor:
    shift = (shifts * weights[:, reader.discrete.long()][:, None, :, None]).sum(0) * reader.used
    values = beliefs[..., :-1]
    chances = reader.softmax(values.clamp(min=LEAST_CHANCE).log() + shift)
    return functional.pad(chances.where(reader.discrete[:, None], values + shift), (0, 1))
