"""The closed-form learner alone."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from relate import Edges, Schema, Search, Structure, StructureModule
from relate_plugins.validation import check_setting


@dataclass(frozen=True)
class Screen(Structure):
    """The pairs that are clearly dependent given the other columns, found by linear algebra and counting.

    It takes every kind of column and missing cells, draws no random numbers, and ignores the target.

    Parameters
    ----------
    sparsity : float
        Multiplies the evidence, -log p, that an edge needs. At 1, a table of unrelated columns has
        a 5% chance of any edge.
    """

    name: ClassVar[str] = "screen"
    yields_name: ClassVar[bool] = True
    needs_validation: ClassVar[bool] = False
    sparsity: float = 1.0

    def build(self, schema: Schema) -> StructureModule:
        check_setting(self, "sparsity")
        return _Module(self.sparsity, len(schema))


class _Module(StructureModule):
    score = "evidence, from 0 to 1"
    evidence: Tensor

    def __init__(self, sparsity: float, nodes: int) -> None:
        super().__init__()
        self.sparsity = sparsity
        self.register_buffer("evidence", torch.zeros(1, nodes, nodes))

    def train_graph(self, search: Search) -> None:
        self.evidence[0] = search.evidence()

    def probabilities(self) -> Tensor:
        return self.evidence / (self.evidence + 1)

    def kept(self) -> Edges:
        return Edges(((self.evidence >= self.sparsity) & (self.evidence > 0)).to(self.evidence))
