"""The rows on which a graph between concepts is learned, and those on which its edges are measured."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from relate.data.rows import Rows
from relate.inference.dependence.survey import Survey
from relate.model.network import Network
from relate.results.graph import Graph
from relate.training.history import History
from relate.training.phases import describe_graph

#: The rows kept of class-level concepts. More copies would add time and chance edges, and no knowledge.
CLASS_EXAMPLES = 300
#: Task use costs a prediction for each edge and row. This many are allowed: time against precision.
TASK_USE_PREDICTIONS = 200_000
#: With fewer rows it would be mostly noise, so a graph with very many edges takes longer instead.
MIN_MEASURED_ROWS = 256


def class_examples(rows: Rows) -> Rows | None:
    """The first few rows of each class, if all of a class's rows have the same concepts; or else None."""
    batch = rows.batch()
    features, classes = batch.features, batch.target
    class_count = rows.schema.outputs
    if classes is None or not rows.schema.classifies or len(rows) < 2 * class_count:
        return None

    one_of_each_class = features.new_zeros(class_count, *features.shape[1:])
    one_of_each_class[classes] = features
    if not one_of_each_class[classes].equal(features):
        return None

    place_in_class = functional.one_hot(classes).cumsum(0).gather(1, classes[:, None])[:, 0]  # from 1
    per_class = max(1, CLASS_EXAMPLES // class_count)
    return rows.subset(torch.where(place_in_class <= per_class)[0])


def measure_graph(
    network: Network, beliefs: Survey, features: Rows, classes: Sequence[Any], history: History | None = None
) -> Graph:
    """The graph, with dependence measured on what the structure sees and task use on what the task sees."""
    edges = network.adjacency.sum() / 2
    affordable_rows = int(TASK_USE_PREDICTIONS / (1 + edges))
    measured = features.draw(max(MIN_MEASURED_ROWS, affordable_rows))
    return describe_graph(network, measured, classes, history, survey=beliefs)
