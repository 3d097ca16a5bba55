"""What the methods share that find their graph in one go, without the task."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from relate import Edges, Rows, Schema, Structure, StructureModule
from relate_plugins.structures.common.matrix import Table


@dataclass(frozen=True)
class FitOnce(Structure):
    """A method that is a function from a table of numbers to a graph."""

    needs_validation: ClassVar[bool] = False
    directed: ClassVar[bool] = False
    #: What its scores are, in words.
    score: ClassVar[str]

    @abstractmethod
    def check(self) -> None:
        """Refuse bad settings."""

    @abstractmethod
    def learn(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Scores in [0, 1] and the kept edges, both ``[columns, columns]``, for two columns or more."""

    def build(self, schema: Schema) -> StructureModule:
        self.check()
        return FitOnceModule(self, len(schema))


class FitOnceModule(StructureModule):
    scores: Tensor
    graph: Tensor

    def __init__(self, method: FitOnce, nodes: int) -> None:
        super().__init__()
        self.method, self.directed, self.score = method, method.directed, method.score
        self.register_buffer("scores", torch.zeros(1, nodes, nodes))
        self.register_buffer("graph", torch.zeros(1, nodes, nodes))

    def fit(self, rows: Rows) -> None:
        table = Table.read(rows, self.method.name)
        if len(table.names) > 1:
            at = torch.tensor([rows.schema.names.index(name) for name in table.names], device=rows.device)
            for buffer, values in zip((self.scores, self.graph), self.method.learn(table), strict=True):
                buffer[0, at[:, None], at] = torch.tensor(values).to(buffer)
        self.notices = table.notices

    def probabilities(self) -> Tensor:
        return self.scores

    def kept(self) -> Edges:
        return Edges(self.graph)


def share_of_largest(weights: np.ndarray) -> np.ndarray:
    return weights / (weights.max() or 1)
