"""The last phase of training: fit the weights on the frozen graph, and stop early."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from relate.data.rows import Rows
from relate.interfaces.task import Task
from relate.model.network import Network
from relate.training.history import History
from relate.training.members import blind_to_validation, count_members, member_lessons, temper
from relate.training.steps import Descent, Lesson, Losses, Meter, Schedule, ShuffledBatches, learn, own_losses
from relate.training.stopping import EarlyStopper, MembersStopper

EVALUATION_BATCH = 512
FEWEST_STEPS = 150
#: On a wide table a batch has about this many cells, past which a step costs more than it teaches.
BATCH_CELLS = 5000
#: The mean of several members cancels much of their noise, so they take longer steps: longer still on
#: a table with so many rows for each column.
MEMBERS_HASTE, LONG_TABLE_HASTE, LONG_TABLE = 2, 4, 1000


def finish_task(
    network: Network, fitting: Rows, validation: Rows, schedule: Schedule, history: History
) -> None:
    """Fit the task as it stands."""
    losses = network.frozen_losses
    _finish_task(network, Lesson(fitting, losses), Lesson(validation, losses), 1, schedule, history)


def finish_members(
    network: Network, fitting: Rows, validation: Rows, schedule: Schedule, history: History
) -> None:
    """Fit a new task, of the size that suits these rows, in which each member holds out rows of its own."""
    assert network.task_plugin is not None
    sized = network.task_plugin.sized_for(network.schema, len(fitting) + len(validation))
    if sized is not network.task_plugin:
        network.task_plugin, network.task = sized, sized.build(network.schema).to(fitting.device)
    if (count := count_members(network)) == 1:
        finish_task(network, fitting, validation, schedule, history)
        return
    learned, held_out = member_lessons(network, fitting, validation)
    _finish_task(network, learned, held_out, count, schedule, history)
    if network.schema.classifies:
        temper(network, held_out, EVALUATION_BATCH)


def _finish_task(
    network: Network, fitting: Lesson, validation: Lesson, members: int, schedule: Schedule, history: History
) -> None:
    assert network.task is not None
    network.log_variance.data.zero_()
    limit, rows = schedule.limit(10_000, 0.4), len(fitting.rows)
    # Adam moves every weight at one speed, so on a small table it fits noise as fast as signal. Small
    # batches, and a floor under the gradients' scale, let the clear effects come first.
    haste = LONG_TABLE_HASTE if rows >= LONG_TABLE * len(network.schema) else MEMBERS_HASTE
    rate = schedule.learning_rate * (1 if members == 1 else haste)
    descent = Descent(network.task.parameters(), rate, least_scale=4 / rows / members)
    in_cache = max(64, BATCH_CELLS // len(network.schema))
    batch_size = min(schedule.batch_size, max(32, rows // 8), in_cache)
    stopper = (EarlyStopper if members == 1 else MembersStopper)(network, [descent], 2e-4, slow_every=2)
    _fit("predictor", network, descent, stopper, fitting, validation, batch_size, limit, history)
    _set_variance(network, stopper.best_loss)


def keep_best_task(
    network: Network, tasks: Sequence[tuple[Task | None, nn.Module]], validation: Rows
) -> None:
    """Of the predictors that an interrupted fit has trained, keep the best on the validation rows."""
    network.log_variance.data.zero_()
    losses = []
    for _, task in tasks:
        network.task = task
        blind = blind_to_validation(network)
        losses.append(_validate(blind, Lesson(validation, blind.frozen_losses))["task"])
    network.task_plugin, network.task = tasks[losses.index(min(losses))]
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
        lessons = Lesson(fitting, losses), Lesson(validation, losses)
        stopper = EarlyStopper(network, [descent], 1e-2, slow_every=2)
        _fit("reconstruction", network, descent, stopper, *lessons, schedule.batch_size, limit, history)


def _fit(
    phase: str,
    network: Network,
    descent: Descent,
    stopper: EarlyStopper,
    fitting: Lesson,
    validation: Lesson,
    batch_size: int,
    limit: int,
    history: History,
) -> None:
    """Leave the network at the running average of its weights that did best on the validation rows."""
    batches, training = ShuffledBatches(fitting.rows, batch_size), Meter()
    weights = [parameter.data for parameter in descent.parameters]
    averages = [weight.clone() for weight in weights]
    stopper.keep_if_best(_validate(network, validation))
    checks = _checks(len(fitting.rows), batch_size, limit)
    parts = [network, descent, batches, training, stopper, averages]
    try:
        for step in history.steps(phase, limit, parts):
            training.add(learn(network.train(), lambda: own_losses(fitting.losses, next(batches)), descent))
            if weights:
                torch._foreach_lerp_(averages, weights, max(min(1.0, 5 / step), 0.01))
            history.advance()
            if step not in checks:
                continue
            _swap(weights, averages)
            held_out = _validate(network, validation)
            stopper.keep_if_best(held_out)
            _swap(weights, averages)
            history.record(training.read(), held_out, network.adjacency)
            if stopper.stops(held_out, too_soon=step < FEWEST_STEPS):
                break
    finally:  # also after Ctrl-C
        stopper.restore_best()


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
def _validate(network: nn.Module, lesson: Lesson) -> dict[str, float]:
    rows, losses = lesson
    network.eval()
    meter, count = Meter(), math.ceil(len(rows) / EVALUATION_BATCH)
    for batch in rows.batches(EVALUATION_BATCH):
        weight = len(batch.features) * count / len(rows)
        meter.add({name: loss * weight for name, loss in own_losses(losses, batch).items()})
    return meter.read()
