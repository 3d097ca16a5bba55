"""The Task interface: a predictor on a graph."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

from torch import Tensor, nn

from relate.data.schema import Schema
from relate.interfaces.plugin import Plugin
from relate.interfaces.structure import Edges


@dataclass(frozen=True)
class Task(Plugin, ABC):
    """The settings of a predictor. The core owns its loss and its training."""

    kind: ClassVar[str] = "task"
    #: Whether the outputs depend on the adjacency.
    uses_graph: ClassVar[bool] = True

    @abstractmethod
    def build(self, schema: Schema) -> nn.Module:
        """A new module, called as ``module(features, adjacency)``.

        ``features`` is ``[rows, nodes, schema.width]``. ``adjacency`` is
        ``[rows or 1, schema.graphs, nodes, nodes]`` with a zero diagonal, and the module must be
        differentiable in it. Where the target is a node, ``target_edges``
        (``[schema.graphs, nodes]``) comes as a third argument. The result is
        ``[rows, schema.outputs]``: a logit for each class, or one standardised value.
        """

    def sized_for(self, schema: Schema, rows: int) -> "Task":
        """The settings with which a table of this many rows is fitted on its final graph, and saved."""
        return self


@runtime_checkable
class Averages(Protocol):
    """A task module whose output is the mean of its members'. Each gets validation rows of its own."""

    #: How many there are. The task's ``sized_for`` may choose that by the size of the table.
    members: int

    def member_outputs(
        self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None
    ) -> Tensor:
        """``[rows, members, outputs]``."""

    def first_member(self) -> nn.Module:
        """A module that holds a copy of that member alone."""

    def rescale(self, factor: float) -> None:
        """Change the weights so that every output is multiplied by this."""


@runtime_checkable
class Attends(Protocol):
    """A task module that can show its attention."""

    def attention(self, features: Tensor, edges: Edges) -> Tensor:
        """``[rows, maps, nodes, nodes]``, with one map for each head of each layer.

        ``[r, m, i, j]`` is the weight that j gives to i. It sums to one over j's neighbours and j
        itself, and is zero elsewhere.
        """


@runtime_checkable
class Decomposes(Protocol):
    """A task module whose output is a constant plus a sum of terms that each see few nodes."""

    def scopes(self, edges: Edges) -> list[list[int]]:
        """The nodes that each term sees."""

    def term(self, scope: list[int], features: Tensor, edges: Edges) -> Tensor:
        """One term, ``[rows, outputs]``, from its own nodes' ``[rows, len(scope), width]`` features."""


@runtime_checkable
class HasLinearLayers(Protocol):
    """A task module that is a plain perceptron."""

    def linear_layers(self) -> list[nn.Linear]:
        """The layers, with an activation between any two. The first takes ``schema.channels()``."""
