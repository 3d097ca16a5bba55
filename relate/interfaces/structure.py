"""The Structure interface: where the graph comes from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from relate.data.rows import Batch, Rows
from relate.data.schema import Schema
from relate.interfaces.plugin import Plugin


class Edges(NamedTuple):
    """A graph as a task sees it: 1 for an edge, 0 for none. ``[g, i, j]`` means that i feeds j."""

    #: ``[graphs, nodes, nodes]``, with a zero diagonal.
    adjacency: Tensor
    #: ``[graphs, nodes]``, where the target is a node.
    target: Tensor | None = None

    def joined(self) -> Tensor:
        """One square matrix for each graph, with the target, if it is a node, as the last."""
        if self.target is None:
            return self.adjacency
        last_row = nn.functional.pad(self.target, (0, 1))[:, None]
        return torch.cat([torch.cat([self.adjacency, self.target[..., None]], 2), last_row], 1)


class StructureModule(nn.Module, ABC):
    """The state of one structure, for one schema. Only ``probabilities`` is required.

    A method that is not trained by gradients overrides ``fit``. One that is lists its
    ``gate_parameters`` and overrides ``sample`` and ``losses``. Unless it has a ``train_graph`` of its
    own, the default search trains it, in training mode for a step on its weights and in evaluation
    mode for a step on its gates; ``cross_fit``, ``warm_up`` and ``unroll`` are that search's settings.
    Keep what is learned in parameters and buffers, since those are what a saved model holds.
    """

    #: Whether ``[i, j]`` and ``[j, i]`` are different edges.
    directed: bool = False
    #: What ``probabilities`` returns, in words, if it is not a probability.
    score: str = "probability"
    #: Train the gates only on rows that the weights they are judged with have not seen.
    cross_fit: bool = True
    #: Train the weights until their loss levels off before the gates move.
    warm_up: bool = True
    #: With ``cross_fit``, how many steps on the task's weights the gates' gradient passes through.
    unroll: int = 0
    #: Sentences for the user, set by ``fit``: what was done about a kind of column, or about gaps.
    notices: Sequence[str] = ()

    @abstractmethod
    def probabilities(self) -> Tensor:
        """Edge scores in [0, 1], ``[graphs, nodes, nodes]``: one graph, or one for each class."""

    def target_probabilities(self) -> Tensor | None:
        """``[graphs, nodes]``, where the target is a node."""
        return None

    def kept(self) -> Edges:
        """The graph that predictions use: by default, the edges that are more likely than not."""
        edges, target = self.probabilities(), self.target_probabilities()
        return Edges((edges > 0.5).float(), None if target is None else (target > 0.5).float())

    def tested_pairs(self) -> Tensor:
        """Boolean ``[nodes, nodes]``: the pairs that it tests for dependence in the data; by default, all."""
        return torch.ones(self.probabilities().shape[1:], dtype=torch.bool)

    def edge_origins(self) -> dict[str, Tensor]:
        """Where the edges came from: a boolean ``[nodes, nodes]`` mark for each word; by default, none.

        ``Graph.edges`` gives each edge the first word that marks it. It is asked once, after the search.
        """
        return {}

    def fit(self, rows: Rows) -> None:
        """See the fitting rows, once, before any gradient step."""

    def gate_parameters(self) -> list[nn.Parameter]:
        """The parameters that decide the edges. All others are weights."""
        return []

    def sample(self) -> Edges:
        """The graph for one training batch, differentiable in the gates. It cannot see a label."""
        return self.kept()

    def losses(self, batch: Batch, edges: Edges) -> dict[str, Tensor]:
        """Named scalars, already weighted and averaged over rows, that are added to the task loss."""
        return {}


@runtime_checkable
class TrainsGraph(Protocol):
    """A structure module that owns its search."""

    def train_graph(self, search: Any) -> None:
        """Find the graph, after ``fit``, with a ``relate.Search``. The core then freezes ``kept()``."""


@runtime_checkable
class MeasuresDependence(Protocol):
    """A structure module that can say how much each edge helps to reconstruct the data."""

    def deletion_losses(self, batch: Batch, edges: Edges, links: Tensor) -> Tensor:
        """The loss that each row gains, in nats, when one link alone is deleted: ``[rows, links]``.

        ``links`` is ``[links, 3]``: graph, source and receiver. The index ``nodes`` is the target.
        """


@runtime_checkable
class Reconstructs(Protocol):
    """A structure module that can predict each node from its neighbours.

    A concept model from a file of format 1 spreads its corrections by it.
    """

    def reconstruct(self, batch: Batch, edges: Edges) -> Tensor:
        """``[rows, nodes, width - 1]``: logits for a categorical node, else means. NaN if it cannot say."""


@runtime_checkable
class Closes(Protocol):
    """A structure module whose gates the search may close, where the task does as well without them."""

    def price(self) -> float:
        """The penalty on one edge, in nats a row."""

    def close(self, edges: Tensor) -> None:
        """Stop keeping the edges that a boolean ``[nodes, nodes]`` matrix marks, in every graph."""


@dataclass(frozen=True)
class Structure(Plugin, ABC):
    """The settings of a method that gives a graph between the columns."""

    kind: ClassVar[str] = "structure"
    #: Whether rows must be set aside for it. If not, ``learn_graph`` gives it all of them.
    needs_validation: ClassVar[bool] = True
    #: Whether its edges come from a predictor's loss alone, so that there are none without one.
    needs_task: ClassVar[bool] = False

    @property
    def uses_interventions(self) -> bool:
        """Whether it heeds ``Batch.intervened``. If not, interventions are refused."""
        return False

    @abstractmethod
    def build(self, schema: Schema) -> StructureModule:
        """A new, unfitted module."""
