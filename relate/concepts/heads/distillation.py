"""Knowledge distillation (Hinton et al., 2015), to carry a trained task over to a new graph."""

import math

import torch
from torch import Tensor

from relate.concepts.heads.losses import row_outputs
from relate.concepts.heads.task_training import task_schedule
from relate.data.rows import Rows
from relate.model.network import Network
from relate.training.finish import finish_task
from relate.training.history import History
from relate.training.steps import Schedule

#: Fewer rows are augmented up to this many. More copy the teacher more closely, and take longer.
MIN_TRANSFER_ROWS = 2000
#: The share of an augmented row's concepts that come from another row. More cover more of the space,
#: with rows that are less like real ones.
SWAP_NOISE = 0.1
#: The share that stops the training early, and is not learned from.
VALIDATION_SHARE = 1 / 8


def distil(
    student: Network, teacher: Network, features: Tensor, schedule: Schedule, history: History
) -> None:
    """Teach a task on its new graph to give the outputs that it gave on the old one."""
    copies = math.ceil(MIN_TRANSFER_ROWS / len(features)) - 1
    augmented = torch.cat([features, *(_with_swap_noise(features) for _ in range(copies))])
    outputs = row_outputs(teacher, Rows(student.schema, augmented))
    soft_targets = outputs.softmax(1) if student.schema.classifies else outputs[:, 0]

    shuffled = Rows(student.schema, augmented, soft_targets).draw(len(augmented))
    positions = torch.arange(len(shuffled), device=shuffled.device)
    cut = int(VALIDATION_SHARE * len(shuffled))
    validation = shuffled.subset(positions[:cut])
    fitting = shuffled.subset(positions[cut:])
    finish_task(student, fitting, validation, task_schedule(student, schedule), history)


def _with_swap_noise(features: Tensor) -> Tensor:
    """The rows, with a few of their concepts taken from other rows."""
    swapped = torch.rand_like(features[..., :1]) < SWAP_NOISE
    other_rows = features[torch.randperm(len(features), device=features.device)]
    return torch.where(swapped, other_rows, features)
