"""The Adapter interface: a user's encoder in front of a structure and a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from torch import nn

from relate.data.schema import Schema
from relate.interfaces.plugin import Plugin


@dataclass(frozen=True)
class Adapter(Plugin, ABC):
    """The settings of a way to turn an encoder's outputs into nodes."""

    kind: ClassVar[str] = "adapter"

    @abstractmethod
    def build(self, schema: Schema) -> nn.Module:
        """A new module from an encoder's outputs to features ``[rows, nodes, schema.width]``."""
