"""The last phase of training: fit the weights on the frozen graph, and stop early."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from relate.data.rows import Batch, Rows
from relate.interfaces.task import Task
from relate.model.network import Network
from relate.training.history import History
from relate.training.members import blind_to_validation, count_members, member_objectives, scale_temperature
from relate.training.steps import Descent, Meter, Objective, Schedule, ShuffledBatches, learn, own_losses
from relate.training.stopping import EarlyStopper, EnsembleStopper

#: Rows at a time in validation. More is faster, and takes more memory.
EVALUATION_BATCH = 512

#: Each phase's most steps, and its share of ``max_steps``. The search for the graph has the rest.
PREDICTOR_STEPS = 10_000
PREDICTOR_SHARE = 0.4
RECONSTRUCTION_STEPS = 300
RECONSTRUCTION_SHARE = 0.05
#: No phase stops or slows before this step, since an interaction may begin with a plateau.
FEWEST_STEPS = 150
#: The fall in validation loss, in nats a row, that counts as progress. Less trains longer for less gain.
PREDICTOR_TOLERANCE = 2e-4
RECONSTRUCTION_TOLERANCE = 1e-2
#: The rate halves after so many checks without progress. Sooner ends faster, but may settle too early.
CHECKS_BEFORE_SLOWING = 2

#: An ensemble's mean cancels much of its members' noise, so they take longer steps, and end sooner.
ENSEMBLE_LEARNING_RATE_FACTOR = 2
#: They are longer still on a long table, which has at least this many rows for each column.
LONG_TABLE_LEARNING_RATE_FACTOR = 4
LONG_TABLE_ROWS_PER_COLUMN = 1000

# Adam moves every weight at one speed, so on a small table it fits noise as fast as signal. Small
# batches, and a floor under the gradients' scale, let the clear effects come first, for slower learning.
#: That floor is Adam's epsilon, which is this divided by the rows and the members.
ADAM_EPSILON_SCALE = 4
#: A pass over the rows has at least so many batches, unless they would fall below the smallest size.
FEWEST_BATCHES_PER_EPOCH = 8
SMALLEST_BATCH = 32
#: On a wide table a batch has about this many cells, past which a step costs more than it teaches.
BATCH_CELLS = 5000
#: However wide the table, that leaves this many rows, below which the gradient is too noisy.
SMALLEST_WIDE_BATCH = 64

#: The averaged weights span about the last 1 / this of the steps. A longer span is smoother, and lags more.
AVERAGING_SPEED = 5
#: The newest weights never count for less than this, so that the span stops growing.
LEAST_AVERAGING_WEIGHT = 0.01

#: Steps between two validations: about one epoch, within these bounds. Short gaps find the best step more
#: exactly, and spend more of the time on validating.
SHORTEST_CHECK_GAP = 25
LONGEST_CHECK_GAP = 200
#: A table with fewer rows is fitted within a few steps, so its first checks come quickly: the gap starts
#: at the first check's step, and grows as the steps so far divided by the divisor.
SMALL_TABLE_ROWS = 2000
FIRST_CHECK = 5
CHECK_GAP_DIVISOR = 3
#: Any other table has more rows to validate, which takes longer, so its gap is at least this.
SHORTEST_LARGE_TABLE_CHECK_GAP = 50

#: The residual variance of a target that is predicted exactly, whose logarithm would not be finite.
LEAST_VARIANCE = 1e-6


def finish_task(
    network: Network, fitting: Rows, validation: Rows, schedule: Schedule, history: History
) -> None:
    """Fit the network's present task, as a single model, from the weights that it has."""
    training = Objective(fitting, network.frozen_losses)
    held_out = Objective(validation, network.frozen_losses)
    _fit_predictor(network, training, held_out, schedule, history, members=1)


def finish_members(
    network: Network, fitting: Rows, validation: Rows, schedule: Schedule, history: History
) -> None:
    """Fit a task of the size that suits these rows. In an ensemble each member holds out rows of its own."""
    assert network.task_plugin is not None
    sized = network.task_plugin.sized_for(network.schema, len(fitting) + len(validation))
    if sized is not network.task_plugin:
        network.task_plugin = sized
        network.task = sized.build(network.schema).to(fitting.device)

    members = count_members(network)
    if members == 1:
        finish_task(network, fitting, validation, schedule, history)
        return
    training, held_out = member_objectives(network, fitting, validation)
    _fit_predictor(network, training, held_out, schedule, history, members=members)
    if network.schema.classifies:
        scale_temperature(network, held_out, EVALUATION_BATCH)


def _fit_predictor(
    network: Network,
    training: Objective,
    held_out: Objective,
    schedule: Schedule,
    history: History,
    *,
    members: int,
) -> None:
    """Choose the rate, batch size and stopping rule for this table, and train the task with them."""
    assert network.task is not None
    rows = len(training.rows)
    columns = len(network.schema)
    network.log_variance.data.zero_()  # a regression's loss is then half the squared error

    rate = schedule.learning_rate * _learning_rate_factor(rows, columns, members)
    descent = Descent(network.task.parameters(), rate, epsilon=ADAM_EPSILON_SCALE / rows / members)
    stopper_type = EarlyStopper if members == 1 else EnsembleStopper
    stopper = stopper_type(network, [descent], PREDICTOR_TOLERANCE, CHECKS_BEFORE_SLOWING)
    batch_size = min(schedule.batch_size, _largest_batch(rows, columns))
    limit = schedule.limit(PREDICTOR_STEPS, PREDICTOR_SHARE)

    _train_until_stopped(
        "predictor", network, descent, stopper, training, held_out, batch_size, limit, history
    )
    _set_residual_variance(network, stopper.best_loss)


def _learning_rate_factor(rows: int, columns: int, members: int) -> int:
    """What the user's learning rate is multiplied by."""
    if members == 1:
        return 1
    if rows >= LONG_TABLE_ROWS_PER_COLUMN * columns:
        return LONG_TABLE_LEARNING_RATE_FACTOR
    return ENSEMBLE_LEARNING_RATE_FACTOR


def _largest_batch(rows: int, columns: int) -> int:
    """The most rows in a step. A short table gets small batches, and so does a wide one."""
    for_length = max(SMALLEST_BATCH, rows // FEWEST_BATCHES_PER_EPOCH)
    for_width = max(SMALLEST_WIDE_BATCH, BATCH_CELLS // columns)
    return min(for_length, for_width)


def keep_best_task(
    network: Network, tasks: Sequence[tuple[Task | None, nn.Module]], validation: Rows
) -> None:
    """Of the predictors that an interrupted fit has trained, keep the best on the validation rows.

    Each of ``tasks`` is a plugin and the module that it built.
    """
    network.log_variance.data.zero_()
    losses = []
    for _, task in tasks:
        network.task = task
        blind = blind_to_validation(network)
        held_out = _validate(blind, Objective(validation, blind.frozen_losses))
        losses.append(held_out["task"])

    best_loss = min(losses)
    network.task_plugin, network.task = tasks[losses.index(best_loss)]
    _set_residual_variance(network, best_loss)


def _set_residual_variance(network: Network, loss: float) -> None:
    """Give a regression the variance of its held-out errors. ``loss`` is half their mean square."""
    if not network.schema.classifies:
        variance = max(2 * loss, LEAST_VARIANCE)
        network.log_variance.data.fill_(math.log(variance))


def finish_structure(
    network: Network, fitting: Rows, validation: Rows, schedule: Schedule, history: History
) -> None:
    """Fit the structure's own weights, if it has any, on the frozen graph. Its gates stay as they are."""
    of_structure = {id(parameter) for parameter in network.structure.parameters()}
    weights = [weight for weight in network.weights() if id(weight) in of_structure]
    descent = Descent(weights, schedule.learning_rate)
    if not descent.parameters:
        return

    def losses(batch: Batch) -> dict[str, Tensor]:
        return network.structure.losses(batch, network.edges)

    training = Objective(fitting, losses)
    held_out = Objective(validation, losses)
    stopper = EarlyStopper(network, [descent], RECONSTRUCTION_TOLERANCE, CHECKS_BEFORE_SLOWING)
    limit = schedule.limit(RECONSTRUCTION_STEPS, RECONSTRUCTION_SHARE)
    _train_until_stopped(
        "reconstruction", network, descent, stopper, training, held_out, schedule.batch_size, limit, history
    )


def _train_until_stopped(
    phase: str,
    network: Network,
    descent: Descent,
    stopper: EarlyStopper,
    training: Objective,
    held_out: Objective,
    batch_size: int,
    limit: int,
    history: History,
) -> None:
    """Adam with early stopping, on an exponential moving average of the weights (Polyak averaging).

    The network is left at the average that did best on the held-out rows.
    """
    batches = ShuffledBatches(training.rows, batch_size)
    training_losses = Meter()
    weights = [parameter.data for parameter in descent.parameters]
    averages = [weight.clone() for weight in weights]
    checks = _validation_steps(len(training.rows), batch_size, limit)
    checkpointed = [network, descent, batches, training_losses, stopper, averages]

    def next_losses() -> dict[str, Tensor]:
        return own_losses(training.losses, next(batches))

    stopper.keep_if_best(_validate(network, held_out))
    try:
        for step in history.steps(phase, limit, checkpointed):
            training_losses.add(learn(network.train(), next_losses, descent))
            _update_averages(averages, weights, step)
            history.advance()
            if step not in checks:
                continue

            _swap(weights, averages)  # the averages are judged, and training goes on from the weights
            held_out_losses = _validate(network, held_out)
            stopper.keep_if_best(held_out_losses)
            _swap(weights, averages)

            history.record(training_losses.read(), held_out_losses, network.adjacency)
            if stopper.stops(held_out_losses, too_soon=step < FEWEST_STEPS):
                break
    finally:  # also after Ctrl-C
        stopper.restore_best()


def _update_averages(averages: list[Tensor], weights: list[Tensor], step: int) -> None:
    """average += share * (weight - average), with a share that falls from 1 as the steps go by."""
    share = min(1.0, AVERAGING_SPEED / step)
    if weights:
        torch._foreach_lerp_(averages, weights, max(share, LEAST_AVERAGING_WEIGHT))


def _validation_steps(rows: int, batch_size: int, limit: int) -> set[int]:
    """The steps at which to validate, the last one among them."""
    steps_per_epoch = rows // batch_size
    usual_gap = min(max(steps_per_epoch, SHORTEST_CHECK_GAP), LONGEST_CHECK_GAP)

    checks = {limit}
    step = FIRST_CHECK
    while step < limit:
        checks.add(step)
        if rows < SMALL_TABLE_ROWS:
            growing_gap = max(step // CHECK_GAP_DIVISOR, FIRST_CHECK)
            step += min(growing_gap, usual_gap)
        else:
            step += max(usual_gap, SHORTEST_LARGE_TABLE_CHECK_GAP)
    return checks


def _swap(first: list[Tensor], second: list[Tensor]) -> None:
    """Exchange the values of two lists of tensors, in place."""
    for one, other in zip(first, second, strict=True):
        held = one.clone()
        one.copy_(other)
        other.copy_(held)


@torch.no_grad()
def _validate(network: nn.Module, objective: Objective) -> dict[str, float]:
    """Each named loss, as its mean over all the objective's rows."""
    network.eval()
    rows = objective.rows
    batch_count = math.ceil(len(rows) / EVALUATION_BATCH)
    meter = Meter()
    for batch in rows.batches(EVALUATION_BATCH):
        # The meter averages over batches, so a short last one must count for less.
        weight = len(batch.features) * batch_count / len(rows)
        losses = own_losses(objective.losses, batch)
        meter.add({name: loss * weight for name, loss in losses.items()})
    return meter.read()
