"""The last phase of training: fit the weights on the frozen graph, and stop early."""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from relate.data.rows import Rows
from relate.model.network import Network
from relate.training.history import History
from relate.training.states import Stateful
from relate.training.steps import (
    Descent,
    Losses,
    Meter,
    Plateau,
    Schedule,
    ShuffledBatches,
    learn,
    own_losses,
)

EVALUATION_BATCH = 512
PATIENCE = 8  # checks without a gain; the rate halves at every second one
FEWEST_STEPS = 150


class _Progress(Stateful):
    state = ("best_loss", "best_state", "next_check", "speed")

    def __init__(self, network: Network, loss: float) -> None:
        self.next_check, self.speed = 5, 1.0
        self.keep(network, loss)

    def keep(self, network: Network, loss: float) -> None:
        self.best_loss, self.best_state = loss, copy.deepcopy(network.state_dict())


def finish_task(
    network: Network, fitting: Rows, validation: Rows, schedule: Schedule, history: History
) -> None:
    assert network.task is not None
    network.log_variance.data.zero_()
    limit = schedule.limit(10_000, 0.4)
    # Adam moves every weight at one speed, so on a small table it fits noise as fast as signal. Small
    # batches, and a floor under the gradients' scale, let the clear effects come first.
    descent = Descent(network.task.parameters(), schedule.learning_rate, least_scale=4 / len(fitting))
    batch_size = min(schedule.batch_size, max(32, len(fitting) // 8))
    losses = network.frozen_losses
    best = _fit("predictor", network, descent, losses, fitting, validation, batch_size, limit, 2e-4, history)
    _set_variance(network, best)


def keep_best_task(network: Network, tasks: Sequence[nn.Module], validation: Rows) -> None:
    """Of the predictors that an interrupted fit has trained, keep the best on the validation rows."""
    network.log_variance.data.zero_()
    losses = []
    for task in tasks:
        network.task = task
        losses.append(_validate(network, network.frozen_losses, validation)["task"])
    network.task = tasks[losses.index(min(losses))]
    _set_variance(network, min(losses))


def _set_variance(network: Network, loss: float) -> None:
    if not network.schema.classifies:  # the loss was half the squared error
        network.log_variance.data.fill_(math.log(max(2 * loss, 1e-6)))


def finish_structure(
    network: Network, fitting: Rows, validation: Rows, schedule: Schedule, history: History
) -> None:
    own = {id(parameter) for parameter in network.structure.parameters()}
    descent = Descent([weight for weight in network.weights() if id(weight) in own], schedule.learning_rate)
    if descent.parameters:
        limit = schedule.limit(300, 0.05)
        losses: Losses = lambda batch: network.structure.losses(batch, network.edges)  # noqa: E731
        size = schedule.batch_size
        _fit("reconstruction", network, descent, losses, fitting, validation, size, limit, 1e-2, history)


def _fit(
    phase: str,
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
    batches, training, plateau = ShuffledBatches(fitting, batch_size), Meter(), Plateau(tolerance)
    weights = [parameter.data for parameter in descent.parameters]
    averages = [weight.clone() for weight in weights]
    so_far = _Progress(network, sum(_validate(network, losses, validation).values()))
    longest_gap = min(max(len(fitting) // batch_size, 25), 200)
    parts = [network, descent.optimizer, batches, training, plateau, averages, so_far]
    try:
        for step in history.steps(phase, limit, parts):
            training.add(learn(network.train(), lambda: own_losses(losses, next(batches)), descent))
            if weights:
                torch._foreach_lerp_(averages, weights, max(min(1.0, 5 / step), 0.01))
            history.advance()
            if step < so_far.next_check and step < limit:
                continue
            # A small table is fitted within a few steps, so the first checks come quickly.
            small = len(fitting) < 2000
            so_far.next_check += min(max(step // 3, 5), longest_gap) if small else max(longest_gap, 50)
            _swap(weights, averages)
            held_out = _validate(network, losses, validation)
            if sum(held_out.values()) < so_far.best_loss:
                so_far.keep(network, sum(held_out.values()))
            _swap(weights, averages)
            history.record(training.read(), held_out, network.adjacency)
            idle = plateau.update({"total": sum(held_out.values())})
            if idle >= PATIENCE and step >= FEWEST_STEPS:
                break
            if idle and idle % 2 == 0 and step >= FEWEST_STEPS:
                so_far.speed /= 2
                descent.slow_to(so_far.speed)
    finally:  # also after Ctrl-C
        network.load_state_dict(so_far.best_state)
    return so_far.best_loss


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
        meter.add({name: loss * weight for name, loss in own_losses(losses, batch).items()})
    return meter.read()
