"""The last phase of training: fit the weights on the frozen graph, and stop early."""

import copy
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from relate.data.rows import Batch, Rows
from relate.training.history import History
from relate.training.network import Network
from relate.training.steps import Descent, Meter, Plateau, Schedule, descend, shuffled_batches

EVALUATION_BATCH = 512
PATIENCE = 8  # checks without a gain; the rate halves at every second one
FEWEST_STEPS = 150

Losses = Callable[[Batch], dict[str, Tensor]]


def finish_task(
    network: Network, fitting: Rows, validation: Rows, schedule: Schedule, history: History
) -> None:
    def losses(batch: Batch) -> dict[str, Tensor]:
        return {"task": network.task_losses(network(batch.features), batch.target).mean()}

    assert network.task is not None
    network.log_variance.data.zero_()
    limit = schedule.limit(10_000, 0.4)
    history.begin("predictor", limit)
    # Adam moves every weight at one speed, so on a small table it fits noise as fast as signal. Small
    # batches, and a floor under the gradients' scale, let the clear effects come first.
    descent = Descent(network.task.parameters(), schedule.learning_rate, least_scale=4 / len(fitting))
    batch_size = min(schedule.batch_size, max(32, len(fitting) // 8))
    best = _fit(network, descent, losses, fitting, validation, batch_size, limit, 2e-4, history)
    if not network.schema.classifies:  # the loss was half the squared error
        network.log_variance.data.fill_(math.log(max(2 * best, 1e-6)))


def finish_structure(
    network: Network, fitting: Rows, validation: Rows, schedule: Schedule, history: History
) -> None:
    own = {id(parameter) for parameter in network.structure.parameters()}
    descent = Descent([weight for weight in network.weights() if id(weight) in own], schedule.learning_rate)
    if descent.parameters:
        limit = schedule.limit(300, 0.05)
        history.begin("reconstruction", limit)
        losses: Losses = lambda batch: network.structure.losses(batch, network.edges)  # noqa: E731
        _fit(network, descent, losses, fitting, validation, schedule.batch_size, limit, 1e-2, history)


def _fit(
    network: Network,
    descent: Descent,
    losses: Losses,
    fitting: Rows,
    validation: Rows,
    batch_size: int,
    limit: int,
    tolerance: float,
    history: History,
) -> float:
    """Leave the network at the running average of its weights that did best on the validation rows."""
    batches, training, plateau = shuffled_batches(fitting, batch_size), Meter(), Plateau(tolerance)
    weights = [parameter.data for parameter in descent.parameters]
    averages = [weight.clone() for weight in weights]
    best_loss, best_state = (
        sum(_validate(network, losses, validation).values()),
        copy.deepcopy(network.state_dict()),
    )
    longest_gap = min(max(len(fitting) // batch_size, 25), 200)
    next_check, speed = 5, 1.0
    for step in range(1, limit + 1):
        network.train()
        batch_losses = losses(next(batches))
        descend(batch_losses, descent)
        training.add(batch_losses)
        if weights:
            torch._foreach_lerp_(averages, weights, max(min(1.0, 5 / step), 0.01))
        history.advance()
        if step < next_check and step < limit:
            continue
        # A small table is fitted within a few steps, so the first checks come quickly.
        next_check += min(max(step // 3, 5), longest_gap) if len(fitting) < 2000 else max(longest_gap, 50)
        _swap(weights, averages)
        held_out = _validate(network, losses, validation)
        if sum(held_out.values()) < best_loss:
            best_loss, best_state = sum(held_out.values()), copy.deepcopy(network.state_dict())
        _swap(weights, averages)
        history.record(training.read(), held_out, network.adjacency)
        idle = plateau.update({"total": sum(held_out.values())})
        if idle >= PATIENCE and step >= FEWEST_STEPS:
            break
        if idle and idle % 2 == 0 and step >= FEWEST_STEPS:
            speed /= 2
            descent.slow_to(speed)
    network.load_state_dict(best_state)
    return best_loss


def _swap(first: list[Tensor], second: list[Tensor]) -> None:
    for a, b in zip(first, second, strict=True):
        held = a.clone()
        a.copy_(b)
        b.copy_(held)


@torch.no_grad()
def _validate(network: nn.Module, losses: Losses, rows: Rows) -> dict[str, float]:
    network.eval()
    meter, count = Meter(), math.ceil(len(rows) / EVALUATION_BATCH)
    for batch in rows.batches(EVALUATION_BATCH):
        weight = len(batch.features) * count / len(rows)
        meter.add({name: loss * weight for name, loss in losses(batch).items()})
    return meter.read()
