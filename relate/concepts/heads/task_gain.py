"""Whether a task on the graph adds anything to its linear start."""

import copy

import torch
from torch import Tensor

from relate.concepts.heads.linear_start import LinearStart
from relate.concepts.heads.losses import mean_exceeds, prediction_losses, row_outputs
from relate.data.rows import Rows
from relate.model.network import Network
from relate.training.finish import finish_task
from relate.training.history import History
from relate.training.steps import Schedule

#: In nats a row. A task gains less by only being surer, on validation rows that happen to hold few mistakes.
MIN_GAIN = 0.005
#: A classifier that is nearly perfect cannot gain that much, so this share of its loss is enough.
MIN_RELATIVE_GAIN = 0.25
#: The standard errors by which a task must gain to be kept. More keep fewer, useless and useful alike.
KEEP_STANDARD_ERRORS = 2
#: The same for a task that the user trained, which gets the benefit of more doubt.
SHRINK_STANDARD_ERRORS = 1
#: A second task is tested on one of so many parts of the fitting rows: rows to test against rows to learn.
REFIT_FOLDS = 3
#: The shares of a task's output that are tried.
TASK_SHARES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)


def task_helps(network: Network, fitting: Rows, validation: Rows, schedule: Schedule) -> bool:
    """Whether a task that has stopped at its best on the validation rows gains on rows that it has not seen.

    Those rows are often too few to tell, and a gain on the fitting rows may be memory. A second task
    is then fitted without some of the fitting rows, which add to the evidence.
    """
    linear_losses, gains = _losses_and_gains(network, validation)
    _, fitting_gains = _losses_and_gains(network, fitting)
    min_gain = _smallest_useful_gain(float(linear_losses.mean()), network.schema.classifies)
    if gains.mean() <= 0 or torch.cat([gains, fitting_gains]).mean() < min_gain:
        return False

    conclusive = mean_exceeds(gains, min_gain, standard_errors=KEEP_STANDARD_ERRORS)
    if not conclusive and len(fitting) >= REFIT_FOLDS:
        gains = torch.cat([gains, _gains_of_refit(network, fitting, schedule)])
    return bool(gains.mean() > min_gain) and mean_exceeds(gains, 0, standard_errors=KEEP_STANDARD_ERRORS)


def shrink_task(network: Network, held_out: Rows) -> None:
    """Scale down a task that was not stopped early and may be too sure, or leave it out.

    outputs = linear share * linear start + task share * task, with the shares from a grid search. The
    task may have learned to undo some of the linear start, so scaling both down is tried too.
    """
    head = network.task
    assert isinstance(head, LinearStart)
    batch = held_out.batch()
    linear, with_task = _outputs_without_and_with_task(network, held_out)
    task = with_task - linear

    grid = [(linear_share, task_share) for task_share in TASK_SHARES for linear_share in (1, task_share)]
    losses = torch.stack(
        [
            prediction_losses(linear_share * linear + task_share * task, batch)
            for linear_share, task_share in grid
        ]
    )
    best = int(losses.mean(1).argmin())
    gains = prediction_losses(linear, batch) - losses[best]
    if not mean_exceeds(gains, 0, standard_errors=SHRINK_STANDARD_ERRORS):
        head.adds.fill_(0)
        return
    linear_share, task_share = grid[best]
    head.weight.mul_(linear_share)
    head.bias.mul_(linear_share)
    head.adds.fill_(task_share)


def _smallest_useful_gain(linear_loss: float, classifies: bool) -> float:
    if classifies:
        return min(MIN_GAIN, MIN_RELATIVE_GAIN * linear_loss)
    # Half a squared error is in nats once it is divided by the variance.
    variance = 2 * linear_loss
    return MIN_GAIN * variance


def _gains_of_refit(network: Network, fitting: Rows, schedule: Schedule) -> Tensor:
    """Train a fresh task without some of the rows, and give its gain on each of those."""
    shuffled = fitting.draw(len(fitting))
    positions = torch.arange(len(fitting), device=fitting.device)
    cut = len(fitting) // REFIT_FOLDS
    held_out = shuffled.subset(positions[:cut])
    rest = shuffled.subset(positions[cut:])

    refit = copy.deepcopy(network)
    assert isinstance(refit.task, LinearStart) and refit.task_plugin is not None
    refit.task.task = refit.task_plugin.build(refit.schema).to(fitting.device)
    with History(False) as history:
        finish_task(refit, rest, held_out, schedule, history)
    _, gains = _losses_and_gains(refit, held_out)
    return gains


def _losses_and_gains(network: Network, rows: Rows) -> tuple[Tensor, Tensor]:
    """Each row's loss under the linear start alone, and by how much the task lowers it."""
    batch = rows.batch()
    linear, with_task = _outputs_without_and_with_task(network, rows)
    linear_losses = prediction_losses(linear, batch)
    return linear_losses, linear_losses - prediction_losses(with_task, batch)


def _outputs_without_and_with_task(network: Network, rows: Rows) -> tuple[Tensor, Tensor]:
    head = network.task
    assert isinstance(head, LinearStart)
    share = float(head.adds)
    head.adds.fill_(0)
    linear = row_outputs(network, rows)
    head.adds.fill_(1)
    with_task = row_outputs(network, rows)
    head.adds.fill_(share)
    return linear, with_task
