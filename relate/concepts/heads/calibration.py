"""Settling a graph on one set of concept rows, for a task that is fitted on another."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from relate.data.rows import Rows
from relate.inference.dependence.survey import Survey
from relate.model.network import Network
from relate.results.graph import Graph
from relate.training.finish import finish_task
from relate.training.history import History
from relate.training.phases import describe_graph
from relate.training.steps import Schedule

FEWEST_LESSONS = 2000
#: More copies of the classes' concepts would add time and chance edges, and no knowledge.
CLASS_EXAMPLES = 300
SWAPPED_SHARE = 0.1
NODES_AT_FULL_RATE = 10
# Task use costs a prediction for each edge and row, and class-level concepts have many edges.
TASK_USE_PREDICTIONS, FEWEST_MEASURED_ROWS = 200_000, 256


def task_schedule(network: Network, schedule: Schedule) -> Schedule:
    """Each node's weights add to the outputs, so one step moves those of a wide task that much further."""
    share = min(1.0, NODES_AT_FULL_RATE / len(network.schema)) if network.uses_graph else 1.0
    return dataclasses.replace(schedule, learning_rate=share * schedule.learning_rate)


def class_examples(rows: Rows) -> Rows | None:
    """A few rows of each class, if all of a class's rows have the same concepts."""
    features, classes = rows.batch()[:2]
    if classes is None or not rows.schema.classifies or len(rows) < 2 * rows.schema.outputs:
        return None
    typical = features.new_zeros(rows.schema.outputs, *features.shape[1:]).index_put_((classes,), features)
    if not typical[classes].equal(features):
        return None
    turn = torch.nn.functional.one_hot(classes).cumsum(0).gather(1, classes[:, None])[:, 0]
    return rows.subset(torch.where(turn <= max(1, CLASS_EXAMPLES // rows.schema.outputs))[0])


def measure_graph(
    network: Network, beliefs: Survey, features: Rows, classes: Sequence[Any], history: History | None = None
) -> Graph:
    """The graph, with dependence measured on what the structure sees and task use on what the task sees."""
    most = max(FEWEST_MEASURED_ROWS, int(TASK_USE_PREDICTIONS / (1 + network.adjacency.sum() / 2)))
    some = features.subset(torch.randperm(len(features), device=features.device)[:most])
    return describe_graph(network, some, classes, history, survey=beliefs)


def distil(
    student: Network, teacher: Network, features: Tensor, schedule: Schedule, history: History
) -> None:
    """Teach a task on its new graph to give the outputs that it gave on the old one."""
    copies = math.ceil(FEWEST_LESSONS / len(features)) - 1
    lessons = torch.cat([features, *(_perturbed(features) for _ in range(copies))])
    with torch.no_grad():
        outputs = torch.cat([teacher(part) for part in lessons.split(256)])
    rows = Rows(student.schema, lessons, outputs.softmax(1) if student.schema.classifies else outputs[:, 0])
    order = torch.randperm(len(rows), device=rows.device)
    checked = len(rows) // 8
    fitting, validation = rows.subset(order[checked:]), rows.subset(order[:checked])
    finish_task(student, fitting, validation, task_schedule(student, schedule), history)


def _perturbed(features: Tensor) -> Tensor:
    """The rows, with a few of their concepts taken from other rows."""
    swapped = torch.rand_like(features[..., :1]) < SWAPPED_SHARE
    return torch.where(swapped, features[torch.randperm(len(features), device=features.device)], features)
