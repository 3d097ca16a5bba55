"""What checking a concept is expected to change in the head's output, by trying each of its values."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from relate.concepts.corrections.corrector import Corrector
from relate.concepts.encoder.beliefs import Reading

#: The altered rows that are built at a time: memory against the overhead of more passes.
OUTCOMES_AT_ONCE = 4096


class _Outcomes(NamedTuple):
    """One entry for each value that each open cell could turn out to have."""

    reading: Reading  # the cell's row, with the cell at that value
    probability: Tensor  # [outcomes, 1]
    cell: Tensor  # [outcomes]: row * concepts + concept


def head_information(corrector: Corrector, reading: Reading, open_cells: Tensor) -> Tensor:
    """The mutual information of each open cell and the head's output, ``[rows, concepts]``, in nats.

    For classes it is H(mean prediction) - mean H(prediction), over the concept's values. For a number it
    is that of a Gaussian channel, log(1 + variance of the prediction / variance of its error) / 2.
    """
    outcomes_per_row = int(corrector.encoding.reader.used.sum())
    chunks = torch.arange(len(open_cells)).split(max(1, OUTCOMES_AT_ONCE // outcomes_per_row))
    return torch.cat([_information(corrector, reading.take(rows), open_cells[rows]) for rows in chunks])


def _information(corrector: Corrector, reading: Reading, open_cells: Tensor) -> Tensor:
    if not open_cells.any():
        return torch.zeros(open_cells.shape)
    outcomes = _possible_outcomes(corrector, reading, open_cells)
    outputs = corrector.outputs(outcomes.reading)

    def expectation(values: Tensor) -> Tensor:
        """From ``[outcomes, any]`` to ``[cells, any]``."""
        totals = values.new_zeros(open_cells.numel(), values.shape[1])
        return totals.index_add_(0, outcomes.cell, outcomes.probability * values)

    if corrector.encoding.schema.classifies:
        log_probabilities = outputs.log_softmax(1).clamp(min=-50)  # subnormal numbers are slow
        probabilities = log_probabilities.exp()
        mean_entropy = -expectation((probabilities * log_probabilities).sum(1, keepdim=True))[:, 0]
        mean = expectation(probabilities)
        entropy_of_mean = -(mean * mean.clamp(min=1e-30).log()).sum(1)
        information = entropy_of_mean - mean_entropy
    else:
        deviations = outputs - expectation(outputs)[outcomes.cell]
        variance = expectation(deviations.square())[:, 0]
        information = (variance / corrector.network.log_variance.exp()).log1p() / 2
    return information.clamp(min=0).view(open_cells.shape)


def _possible_outcomes(corrector: Corrector, reading: Reading, open_cells: Tensor) -> _Outcomes:
    """A discrete concept takes each category. A continuous one lies one error below its value, or above."""
    reader, beliefs = corrector.encoding.reader, reading.beliefs
    _, concepts, width = beliefs.shape
    possible = functional.pad(reader.used, (0, 1))  # [concepts, width]
    possible[:, 1] = True  # a continuous concept has one channel, but two outcomes
    row, concept, outcome = (open_cells[..., None] & possible).nonzero().T
    discrete = reader.discrete[concept]

    as_category = torch.eye(width)[outcome]
    as_number = beliefs[row, concept]
    sign = 2 * outcome - 1
    as_number[:, 0] += sign * corrector.unexplained[concept].sqrt()
    altered = beliefs[row]
    altered[torch.arange(len(row)), concept] = as_category.where(discrete[:, None], as_number)

    probability = beliefs[row, concept, outcome].where(discrete, 0.5)
    return _Outcomes(Reading(altered, reading.extras[row]), probability[:, None], row * concepts + concept)
