from dataclasses import dataclass

import torch
from torch import Tensor

from relate import Edges, Rows, Schema, Structure, StructureModule


@dataclass(frozen=True)
class Correlation(Structure):
    """Joins the columns whose correlation, in their first channels, is past a threshold."""

    name = "correlation"
    threshold: float = 0.3

    def build(self, schema: Schema) -> StructureModule:
        return CorrelationModule(len(schema), self.threshold)


class CorrelationModule(StructureModule):
    score = "absolute correlation"

    def __init__(self, nodes: int, threshold: float) -> None:
        super().__init__()
        self.threshold = threshold
        self.register_buffer("sizes", torch.zeros(1, nodes, nodes))  # a buffer, so that it is saved

    def fit(self, rows: Rows) -> None:
        values = rows.batch().features[:, :, 0]  # [rows, nodes]
        self.sizes[0] = torch.atleast_2d(values.T.corrcoef()).nan_to_num().abs().fill_diagonal_(0)

    def probabilities(self) -> Tensor:
        return self.sizes

    def kept(self) -> Edges:
        return Edges((self.sizes > self.threshold).float())
