"""The complete graph."""

from dataclasses import dataclass
from typing import ClassVar

import torch

from relate import Schema, Structure, StructureModule
from relate_plugins.structures.fixed import Given


@dataclass(frozen=True)
class Full(Structure):
    """Every pair of columns is an edge."""

    name: ClassVar[str] = "full"

    def build(self, schema: Schema) -> StructureModule:
        return Given(1 - torch.eye(len(schema)))
