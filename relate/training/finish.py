"""The last phase of training: fit the weights on the frozen graph, and stop early."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from relate.data.rows import Rows
from relate.model.network import Network
from relate.training.history import History
from relate.training.steps import Descent, Losses, Meter, Schedule, ShuffledBatches, learn, own_losses
from relate.training.stopping import EarlyStopper

EVALUATION_BATCH = 512
FEWEST_STEPS = 150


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
    batches, training = ShuffledBatches(fitting, batch_size), Meter()
    weights = [parameter.data for parameter in descent.parameters]
    averages = [weight.clone() for weight in weights]
    stopper = EarlyStopper(network, [descent], tolerance, slow_every=2)
    stopper.keep_if_best(_validate(network, losses, validation))
    checks = _checks(len(fitting), batch_size, limit)
    parts = [network, descent, batches, training, stopper, averages]
    try:
        for step in history.steps(phase, limit, parts):
            training.add(learn(network.train(), lambda: own_losses(losses, next(batches)), descent))
            if weights:
                torch._foreach_lerp_(averages, weights, max(min(1.0, 5 / step), 0.01))
            history.advance()
            if step not in checks:
                continue
            _swap(weights, averages)
            held_out = _validate(network, losses, validation)
            stopper.keep_if_best(held_out)
            _swap(weights, averages)
            history.record(training.read(), held_out, network.adjacency)
            if stopper.stops(held_out, too_soon=step < FEWEST_STEPS):
                break
    finally:  # also after Ctrl-C
        stopper.restore_best()
    return stopper.best_loss


def _checks(rows: int, batch_size: int, limit: int) -> set[int]:
    """The steps at which to validate. A small table is fitted within a few, so its first come quickly."""
    steps, longest_gap = [5], min(max(rows // batch_size, 25), 200)
    while steps[-1] < limit:
        gap = min(max(steps[-1] // 3, 5), longest_gap) if rows < 2000 else max(longest_gap, 50)
        steps.append(steps[-1] + gap)
    return {*steps, limit}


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
