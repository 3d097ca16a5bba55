"""The Adapter interface: what crosses from a user's encoder to a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from relate.data.schema import Schema
from relate.interfaces.plugin import Plugin


@dataclass(frozen=True)
class Adapter(Plugin, ABC):
    """The settings of a way to hand an encoder's concepts to a task."""

    kind: ClassVar[str] = "adapter"

    @abstractmethod
    def features(self, beliefs: Tensor, schema: Schema) -> Tensor:
        """The features that the task receives, differentiable in ``beliefs`` and of the same shape.

        ``beliefs`` is ``[rows, nodes, schema.width]``, laid out as the Schema says, except that a
        categorical node holds a probability for each category. A binary concept is such a node,
        of width 2, and a label or a correction is one-hot. Each node's features must come from
        that node alone, or explanations would credit the wrong concept.
        """

    def unwrap(self, model: nn.Module, given: Mapping[str, Any]) -> dict[str, Any] | None:
        """The arguments of a ``ConceptModel`` for a library's model that this adapter knows; else None.

        ``given`` are those that the user passed to ``ConceptModel.attach``. The ``encoder`` that is
        returned takes the inputs alone, and shares the model's weights. Its layers must not depend on
        ``given``, since loading a saved model asks again, with ``{"head": None}``.
        """
        return None
