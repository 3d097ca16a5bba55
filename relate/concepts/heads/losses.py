"""A head's loss on each row, and whether one head's losses are clearly below another's."""

import torch
from torch import Tensor
from torch.nn import functional

from relate.data.rows import Batch, Rows
from relate.model.network import Network

#: The rows in one pass of a head without gradients: memory against the overhead of more passes.
ROWS_AT_ONCE = 256


def prediction_losses(outputs: Tensor, batch: Batch) -> Tensor:
    """Each row's cross-entropy, or half its squared error."""
    assert batch.target is not None
    if batch.target.is_floating_point():
        return (outputs[:, 0] - batch.target).square() / 2
    return functional.cross_entropy(outputs, batch.target, reduction="none")


@torch.no_grad()
def row_outputs(network: Network, rows: Rows) -> Tensor:
    """``[rows, outputs]``. The network is left in evaluation mode."""
    network.eval()
    return torch.cat([network(batch.features) for batch in rows.batches(ROWS_AT_ONCE)])


def row_losses(network: Network, rows: Rows) -> Tensor:
    """Each row's cross-entropy, or half its squared error. The network is left in evaluation mode."""
    return prediction_losses(row_outputs(network, rows), rows.batch())


def mean_exceeds(values: Tensor, threshold: float, *, standard_errors: float) -> bool:
    """A one-sided z-test: whether the mean lies more than so many standard errors above the threshold."""
    if len(values) < 2:
        return False
    standard_error = values.std() / len(values) ** 0.5
    return bool(values.mean() - threshold > standard_errors * standard_error)
