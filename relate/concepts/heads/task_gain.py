"""Whether a task on the graph adds anything to its linear start."""

import copy

import torch
from torch import Tensor

from relate.concepts.heads.linear_start import LinearStart, prediction_losses
from relate.data.rows import Rows
from relate.model.network import Network
from relate.training.finish import finish_task
from relate.training.history import History
from relate.training.steps import Schedule

#: In nats a row. A task gains less by only being surer, on validation rows that happen to hold few mistakes.
LEAST_GAIN = 0.005
SHARES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)


def task_helps(network: Network, fitting: Rows, validation: Rows, schedule: Schedule) -> bool:
    """Whether a task that has stopped at its best on the validation rows gains on rows that it has not seen.

    Those rows are often too few to tell, and a gain on the fitting rows may be memory. A second task
    is then fitted without a third of the fitting rows, which add to the evidence.
    """
    (linear, whole), seen = _losses(network, validation), _losses(network, fitting)
    gains, loss = linear - whole, float(linear.mean())
    # Half a squared error is in nats once it is divided by the variance.
    least = min(LEAST_GAIN, loss / 4) if network.schema.classifies else LEAST_GAIN * 2 * loss
    if gains.mean() <= 0 or torch.cat([gains, seen[0] - seen[1]]).mean() < least:
        return False
    if not _exceeds(gains, least, errors=2) and len(fitting) > 2:
        order, second = torch.randperm(len(fitting), device=fitting.device), copy.deepcopy(network)
        aside, rest = (fitting.subset(part) for part in order.tensor_split([len(order) // 3]))
        assert isinstance(second.task, LinearStart) and second.task_plugin is not None
        second.task.task = second.task_plugin.build(second.schema).to(fitting.device)
        with History(False) as history:
            finish_task(second, rest, aside, schedule, history)
        linear, whole = _losses(second, aside)
        gains = torch.cat([gains, linear - whole])
    return bool(gains.mean() > least) and _exceeds(gains, 0, errors=2)


def temper_task(network: Network, unseen: Rows) -> None:
    """Scale down a task that was not stopped early and may be too sure, or leave it out.

    It may have learned to undo some of the linear start, so scaling both down is tried too.
    """
    head, batch, (linear, whole) = network.task, unseen.batch(), _ends(network, unseen)
    assert isinstance(head, LinearStart)
    choices = [(factor, share) for share in SHARES for factor in (1, share)]
    losses = torch.stack([prediction_losses(a * linear + b * (whole - linear), batch) for a, b in choices])
    best = int(losses.mean(1).argmin())
    helps = _exceeds(prediction_losses(linear, batch) - losses[best], 0, errors=1)
    factor, share = choices[best] if helps else (1, 0)
    head.weight.mul_(factor)
    head.bias.mul_(factor)
    head.adds.fill_(share)


def row_losses(network: Network, rows: Rows) -> Tensor:
    """Each row's cross-entropy, or half its squared error. The network is left in evaluation mode."""
    return prediction_losses(_outputs(network, rows), rows.batch())


def _ends(network: Network, rows: Rows) -> list[Tensor]:
    """The outputs with none of the task's, and with all."""
    head, ends = network.task, []
    assert isinstance(head, LinearStart)
    kept = float(head.adds)
    for share in (0, 1):
        head.adds.fill_(share)
        ends.append(_outputs(network, rows))
    head.adds.fill_(kept)
    return ends


def _losses(network: Network, rows: Rows) -> list[Tensor]:
    return [prediction_losses(outputs, rows.batch()) for outputs in _ends(network, rows)]


def _exceeds(gains: Tensor, least: float, errors: float) -> bool:
    return len(gains) > 1 and bool(gains.mean() - least > errors * gains.std() / len(gains) ** 0.5)


@torch.no_grad()
def _outputs(network: Network, rows: Rows) -> Tensor:
    return torch.cat([network.eval()(batch.features) for batch in rows.batches(256)])
