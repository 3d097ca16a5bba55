"""A graph that the user gives."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from relate import Schema, Structure, StructureModule
from relate_plugins.structures.common.pairs import Pairs, pair_mask


@dataclass(frozen=True)
class Fixed(Structure):
    """The edges that you name, and no others. Without any, the empty graph.

    Parameters
    ----------
    edges : sequence of (source, target)
        Pairs of column names.
    directed : bool
        Whether a source feeds its target only, and not the reverse.
    """

    name: ClassVar[str] = "fixed"
    edges: Pairs = ()
    directed: bool = False

    def build(self, schema: Schema) -> StructureModule:
        return Given(pair_mask(self.edges, schema.names, self.directed, "edges"), self.directed)


class Given(StructureModule):
    score = "given"
    graph: Tensor

    def __init__(self, graph: Tensor, directed: bool = False) -> None:
        super().__init__()
        self.directed = directed
        self.register_buffer("graph", graph.float()[None])

    def probabilities(self) -> Tensor:
        return self.graph

    def tested_pairs(self) -> Tensor:
        return torch.zeros_like(self.graph[0], dtype=torch.bool)
