"""A cross-validation ensemble: members of one predictor, each with validation rows of its own.

All members take the same batches, and a member's loss leaves out the rows that it holds out. The first
holds out the fit's validation rows, and the others each a fold of the rest.
"""

import copy

import torch
from torch import Tensor

from relate.data.rows import Batch, Rows, weighted
from relate.interfaces.task import Averages
from relate.model.network import Network
from relate.training.steps import Objective

#: A target that is not this member's to see. Neither a class nor a standardised value is ever this.
_HIDDEN = -(2**20)
#: The factors by which the logits may be multiplied, 0.5 to 1.25. A wider range would fit the noise of a
#: few dozen validation rows.
_INVERSE_TEMPERATURES = tuple(step / 20 for step in range(10, 26))


def count_members(network: Network) -> int:
    """How many models the network's task averages."""
    return network.task.members if isinstance(network.task, Averages) else 1


def member_objectives(network: Network, fitting: Rows, validation: Rows) -> tuple[Objective, Objective]:
    """What the members are fitted on, and what they are validated on."""
    rows = fitting._joined(validation)
    folds = _held_out_folds(fitting, validation)
    members = count_members(network)
    held_out = torch.zeros(len(rows), members, dtype=torch.bool, device=rows.device)
    for member in range(members):
        fold = folds[member % len(folds)]
        held_out[fold, member] = True
    return _masked_objective(network, rows, ~held_out), _masked_objective(network, rows, held_out)


def _held_out_folds(fitting: Rows, validation: Rows) -> list[Tensor]:
    """The validation rows, and then folds of the fitting rows that have about their size.

    Each is given as positions in the fitting rows followed by the validation rows.
    """
    validation_fold = torch.arange(len(fitting), len(fitting) + len(validation), device=fitting.device)
    count = max(round(len(fitting) / len(validation)), 2)
    fitting_folds = fitting._dependence().folds(count, scattered=True)
    if len(fitting_folds) <= 1:  # the fitting rows are one group, which every member needs
        return [validation_fold]
    return [validation_fold, *(torch.from_numpy(fold).to(fitting.device) for fold in fitting_folds)]


def blind_to_validation(network: Network) -> Network:
    """The network with only the member that never saw the validation rows, to be measured on them."""
    if not isinstance(network.task, Averages) or network.task.members == 1:
        return network
    blind = copy.copy(network)
    blind._modules = dict(network._modules)  # or else the original would get the new task too
    with torch.random.fork_rng(devices=[]):  # building a module draws random numbers
        blind.task = network.task.first_member().eval()
    return blind


@torch.no_grad()
def scale_temperature(network: Network, held_out: Objective, batch_size: int) -> None:
    """Temperature scaling (Guo et al., 2017): multiply the logits by the factor of least held-out log loss.

    Members stop a little past the point where they grow too sure. One factor for all logits changes no
    predicted class, and keeps a sum of terms a sum.
    """
    task = network.eval().task
    assert isinstance(task, Averages)
    total_losses = torch.zeros(len(_INVERSE_TEMPERATURES), device=held_out.rows.device)
    for batch in held_out.rows.batches(batch_size):
        assert batch.target is not None
        logits = task.member_outputs(batch.features, network.adjacency[None], network.target_edges)
        for index, factor in enumerate(_INVERSE_TEMPERATURES):
            losses = _masked_losses(network, factor * logits, batch.target)
            total_losses[index] += weighted(losses, batch).sum()
    best = int(total_losses.argmin())
    task.rescale(_INVERSE_TEMPERATURES[best])


def _masked_losses(network: Network, outputs: Tensor, target: Tensor) -> Tensor:
    """Each member's loss on each row, ``[rows * members]``, and 0 where its target is hidden.

    ``outputs`` is ``[rows, members, outputs]``, and ``target`` is ``[rows, members]``.
    """
    shown = (target != _HIDDEN).flatten()
    valid_target = target.flatten() * shown  # 0 stands in for a hidden one, whose loss is then masked
    return network.task_losses(outputs.flatten(0, 1), valid_target) * shown


def _masked_objective(network: Network, rows: Rows, seen: Tensor) -> Objective:
    """The members' mean loss on the rows that each sees. ``seen`` is ``[rows, members]``.

    The mask travels with a batch as its target, which has a copy for each member.
    """
    task = network.task
    assert isinstance(task, Averages) and rows.target is not None
    member_targets = torch.where(seen, rows.target[:, None], _HIDDEN)  # [rows, members]
    seen_by_any = seen.any(1)
    share_seen = seen[seen_by_any].float().mean()

    def losses(batch: Batch) -> dict[str, Tensor]:
        assert batch.target is not None
        outputs = task.member_outputs(batch.features, network.adjacency[None], network.target_edges)
        # Dividing makes up for the zeros of the hidden targets.
        return {"task": weighted(_masked_losses(network, outputs, batch.target), batch).mean() / share_seen}

    return Objective(rows._with_target(member_targets).subset(seen_by_any), losses)
