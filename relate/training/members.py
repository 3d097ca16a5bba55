"""Members of one predictor, each with validation rows of its own.

All members take the same batches, and a member's loss leaves out the rows that it holds out. The first
holds out the fit's validation rows, and the others each a fold of the rest.
"""

import copy

import torch
from torch import Tensor

from relate.data.rows import Batch, Rows
from relate.interfaces.task import Averages
from relate.model.network import Network
from relate.training.steps import Lesson

#: A target that is not this member's to see. Neither a class nor a standardised value is ever this.
_HIDDEN = -(2**20)
#: The factors by which the logits may be multiplied. A few dozen rows would often ask for more.
_FACTORS = tuple(step / 20 for step in range(10, 26))


def count_members(network: Network) -> int:
    return network.task.members if isinstance(network.task, Averages) else 1


def member_lessons(network: Network, fitting: Rows, validation: Rows) -> tuple[Lesson, Lesson]:
    """What the members are fitted on, and what they are validated on."""
    rows, count = fitting._joined(validation), count_members(network)
    folds = [torch.arange(len(fitting), len(rows), device=rows.device)]
    others = fitting._dependence().folds(max(round(len(fitting) / len(validation)), 2), scattered=True)
    if len(others) > 1:  # else the fitting rows are one group, which every member needs
        folds += [torch.from_numpy(fold).to(rows.device) for fold in others]
    held_out = torch.zeros(len(rows), count, dtype=torch.bool, device=rows.device)
    for member in range(count):
        held_out[folds[member % len(folds)], member] = True
    return _lesson(network, rows, ~held_out), _lesson(network, rows, held_out)


def blind_to_validation(network: Network) -> Network:
    """The network with only the member that never saw the validation rows, to be measured on them."""
    if not isinstance(network.task, Averages) or network.task.members == 1:
        return network
    first = copy.copy(network)
    first._modules = dict(network._modules)
    with torch.random.fork_rng(devices=[]):
        first.task = network.task.first_member().eval()
    return first


@torch.no_grad()
def temper(network: Network, validation: Lesson, batch_size: int) -> None:
    """Make the members as sure as their validation rows bear out. They stop a little past that point.

    One factor for all logits changes no predicted class, and keeps a sum of terms a sum.
    """
    task = network.eval().task
    assert isinstance(task, Averages)
    totals = torch.zeros(len(_FACTORS), device=validation.rows.device)
    for batch in validation.rows.batches(batch_size):
        assert batch.target is not None
        outputs = task.member_outputs(batch.features, network.adjacency[None], network.target_edges)
        totals += torch.stack([_seen_losses(network, f * outputs, batch.target).sum() for f in _FACTORS])
    task.rescale(_FACTORS[int(totals.argmin())])


def _seen_losses(network: Network, outputs: Tensor, target: Tensor) -> Tensor:
    """Each member's loss on each row, and 0 where its target is hidden."""
    shown = (target != _HIDDEN).flatten()
    return network.task_losses(outputs.flatten(0, 1), target.flatten() * shown) * shown


def _lesson(network: Network, rows: Rows, seen: Tensor) -> Lesson:
    """The members' mean loss on the rows that each sees. ``seen`` is ``[rows, members]``."""
    task, target, used = network.task, rows.target, seen.any(1)
    assert isinstance(task, Averages) and target is not None
    share = seen[used].float().mean()

    def losses(batch: Batch) -> dict[str, Tensor]:
        assert batch.target is not None
        outputs = task.member_outputs(batch.features, network.adjacency[None], network.target_edges)
        return {"task": _seen_losses(network, outputs, batch.target).mean() / share}

    return Lesson(rows._with_target(torch.where(seen, target[:, None], _HIDDEN)).subset(used), losses)
