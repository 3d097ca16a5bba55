"""Training a ConceptModel's head, once its graph is settled."""

import dataclasses

from relate.concepts.heads.linear_start import LinearFit, LinearStart
from relate.concepts.heads.losses import row_losses
from relate.concepts.heads.task_gain import task_helps
from relate.data.rows import Rows
from relate.model.network import Network
from relate.training.finish import finish_task
from relate.training.history import History
from relate.training.steps import Schedule

#: A task on more nodes gets a learning rate that is smaller in proportion: slower, and steadier.
NODES_AT_FULL_RATE = 10


def task_schedule(network: Network, schedule: Schedule) -> Schedule:
    """Each node's weights add to the outputs, so one step moves those of a wide task that much further."""
    if not network.uses_graph:
        return schedule
    factor = min(1.0, NODES_AT_FULL_RATE / len(network.schema))
    return dataclasses.replace(schedule, learning_rate=factor * schedule.learning_rate)


def train_from_linear_start(
    network: Network,
    fitting: Rows,
    validation: Rows,
    schedule: Schedule,
    history: History,
    *,
    linear_only: bool,
) -> LinearFit:
    """Fit a linear head, train a fresh task on what it leaves, and keep that task only if it helps."""
    assert network.task_plugin is not None
    network.task = network.task_plugin.build(network.schema)
    linear = LinearFit(fitting, validation)
    head = LinearStart(network)
    linear.write_to(head)
    network.task = head

    keep_task = False
    if not linear_only:
        finish_task(network, fitting, validation, schedule, history)
        keep_task = task_helps(network, fitting, validation, schedule)
    head.adds.fill_(keep_task)
    set_residual_variance(network, validation)
    return linear


def set_residual_variance(network: Network, validation: Rows) -> None:
    """Record a regression's mean squared error. The network is left in evaluation mode."""
    losses = row_losses(network, validation)
    if not network.schema.classifies:
        network.log_variance.data.fill_((2 * losses.mean()).clamp(min=1e-12).log())
