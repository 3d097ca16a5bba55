"""A graph that never changes, for the core's own comparisons."""

from dataclasses import dataclass

import torch
from torch import Tensor

from relate.data.schema import Schema
from relate.interfaces.structure import Structure, StructureModule


@dataclass(frozen=True)
class Band(Structure):
    """Each column is joined to the next ``reach`` columns; with 0, to none."""

    reach: int = 0

    def build(self, schema: Schema) -> StructureModule:
        positions = torch.arange(len(schema))
        distance = (positions - positions[:, None]).abs()
        return _Module((distance > 0) & (distance <= self.reach))


class _Module(StructureModule):
    graph: Tensor

    def __init__(self, graph: Tensor) -> None:
        super().__init__()
        self.register_buffer("graph", graph.float()[None])

    def probabilities(self) -> Tensor:
        return self.graph

    def tested_pairs(self) -> Tensor:
        return torch.zeros_like(self.graph[0], dtype=torch.bool)
