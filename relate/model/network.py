"""The module that joins a structure and a task."""

import dataclasses

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relate.data.rows import Batch, weighted
from relate.data.schema import Schema
from relate.errors import RelateError
from relate.interfaces.plugin import name_of
from relate.interfaces.structure import Edges, Structure
from relate.interfaces.task import Task

#: A smaller gradient of a logit teaches nothing, and is set to zero.
LEAST_GRADIENT = 1e-12

#: Training pulls back log-odds beyond these, 22,000 to 1, with this weight on the square.
LONGEST_LOG_ODDS, OVERCONFIDENCE_WEIGHT = 10.0, 0.02


class Network(nn.Module):
    """A structure and, unless only a graph is wanted, a task that predicts on its graph."""

    adjacency: Tensor
    target_edges: Tensor | None

    def __init__(self, schema: Schema, structure: Structure, task: Task | None) -> None:
        super().__init__()
        self.structure_plugin, self.task_plugin = structure, task
        self.structure = structure.build(schema)
        shape = tuple(self.structure.probabilities().shape)
        graphs = (1, schema.outputs) if schema.classifies else (1,)
        if shape not in [(count, len(schema), len(schema)) for count in graphs]:
            raise RelateError(
                f"The structure {name_of(structure)!r} gives probabilities of shape {shape}, "
                f"but they must be [1 or one for each class, {len(schema)}, {len(schema)}]."
            )
        self.schema = dataclasses.replace(schema, graphs=shape[0])
        self.task = None if task is None else task.build(self.schema)
        # A regression loss is in nats only with its variance, and the gates weigh it against nats.
        self.log_variance = nn.Parameter(torch.zeros(()))
        self.register_buffer("adjacency", None)
        self.register_buffer("target_edges", None)
        self.freeze()

    @property
    def uses_graph(self) -> bool:
        return self.task_plugin is not None and self.task_plugin.uses_graph

    @property
    def edges(self) -> Edges:
        """The frozen graph, which predictions use."""
        return Edges(self.adjacency, self.target_edges)

    def scores(self) -> Tensor:
        """The structure's probabilities, laid out like ``Edges.joined``."""
        return Edges(self.structure.probabilities(), self.structure.target_probabilities()).joined().detach()

    def tested_pairs(self) -> np.ndarray:
        """Edges that come from the predictor's loss alone test nothing in the data."""
        return self.structure.tested_pairs().cpu().numpy() & (not self.structure_plugin.needs_task)

    def weights(self) -> list[nn.Parameter]:
        """The structure's and the task's parameters, without the gates."""
        others = {id(parameter) for parameter in (*self.structure.gate_parameters(), self.log_variance)}
        return [parameter for parameter in self.parameters() if id(parameter) not in others]

    def freeze(self, edges: Edges | None = None) -> None:
        """Predict on a given graph from now on; by default, on the edges that the structure keeps."""
        adjacency, target = self.structure.kept() if edges is None else edges
        self.adjacency = adjacency.detach().to(self.log_variance).clone()
        self.adjacency.diagonal(dim1=1, dim2=2).zero_()
        self.target_edges = None if target is None else target.detach().to(self.log_variance).clone()

    def forward(self, features: Tensor, edges: Edges | None = None) -> Tensor:
        """Logits or standardised values, ``[rows, outputs]``. The adjacency may have a leading row axis."""
        assert self.task is not None
        adjacency, target = self.edges if edges is None else edges
        if adjacency.ndim == 3:
            adjacency = adjacency[None]
        return self.task(features, adjacency) if target is None else self.task(features, adjacency, target)

    def task_losses(self, outputs: Tensor, target: Tensor | None) -> Tensor:
        """Each row's negative log-likelihood, less a constant."""
        assert target is not None
        if self.schema.classifies:
            losses = functional.cross_entropy(outputs, target, reduction="none")
            if not outputs.requires_grad:
                return losses
            outputs.register_hook(_without_tiny)
            return losses + _overconfidence(outputs) if self.training else losses
        squared_error = (outputs[:, 0] - target).square()
        return 0.5 * (squared_error * torch.exp(-self.log_variance) + self.log_variance)

    def frozen_losses(self, batch: Batch) -> dict[str, Tensor]:
        """The task's loss on the frozen graph."""
        return {"task": weighted(self.task_losses(self(batch.features), batch.target), batch).mean()}

    def losses(self, batch: Batch, edges: Edges) -> dict[str, Tensor]:
        """The terms of the joint loss (Eq. 9 of the paper)."""
        losses = self.structure.losses(batch, edges)
        if self.task is not None:
            task_losses = self.task_losses(self(batch.features, edges), batch.target)
            losses["task"] = weighted(task_losses, batch).mean()
        return losses


def _overconfidence(logits: Tensor) -> Tensor:
    """A penalty on odds that no table could show. Past them, cross-entropy no longer cares how far."""
    beyond = (logits.amax(1, keepdim=True) - logits - LONGEST_LOG_ODDS).clamp(min=0)
    return OVERCONFIDENCE_WEIGHT * beyond.square().mean(1)


def _without_tiny(gradient: Tensor) -> Tensor:
    """A class that is ruled out gets a subnormal gradient, on which some CPUs are many times slower."""
    return functional.hardshrink(gradient, LEAST_GRADIENT)
