"""Learning discrete structures (Franceschi, Niepert, Pontil and He)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from relate import Batch, Edges, Rows, Schema, Search, Structure, StructureModule
from relate_plugins.structures.gate_search.cross_fitting import search_gates
from relate_plugins.structures.gate_search.gates import (
    EXPLORATION,
    MOST_EFFECTIVE_ROWS,
    OPEN_LOGIT,
    Gates,
    edge_price,
)
from relate_plugins.validation import check_counts, check_setting


@dataclass(frozen=True)
class LDS(Structure):
    """Bernoulli edges, chosen only for the predictor's loss on rows that its weights have not seen.

    An edge says that the predictor is better for it, not that its columns are dependent.

    Parameters
    ----------
    sparsity : float
        Multiplies the penalty on an edge, which is the same as dgap's.
        The paper has no penalty; without one, an edge that does nothing is kept or not by chance.
    unroll : int
        How many steps on the weights the gradient of the edges passes through. With 0 it is the
        first-order gradient, which holds the weights fixed.
    """

    name: ClassVar[str] = "lds"
    needs_task: ClassVar[bool] = True
    sparsity: float = 1.0
    unroll: int = 1

    def build(self, schema: Schema) -> StructureModule:
        check_setting(self, "sparsity")
        check_counts(self, "unroll", least=0)
        return _Module(self, len(schema))


class _Module(StructureModule):
    score = "probability that the predictor uses the edge"

    def __init__(self, settings: LDS, nodes: int) -> None:
        super().__init__()
        self.sparsity, self.unroll, self.rows = settings.sparsity, settings.unroll, MOST_EFFECTIVE_ROWS
        none = torch.zeros(nodes, nodes, dtype=torch.bool)
        self.gates = Gates(1, none, none, directed=False, start=OPEN_LOGIT)

    def probabilities(self) -> Tensor:
        return self.gates.probabilities()

    def gate_parameters(self) -> list[nn.Parameter]:
        return [self.gates.edge_logits]

    def fit(self, rows: Rows) -> None:
        self.rows = min(len(rows), MOST_EFFECTIVE_ROWS)

    def train_graph(self, search: Search) -> None:
        search_gates(search)

    def sample(self) -> Edges:
        return Edges(self.gates.sample(floor=EXPLORATION if self.training else 0.0))

    def losses(self, batch: Batch, edges: Edges) -> dict[str, Tensor]:
        return {"sparsity": self.price() * self.probabilities().triu(1).sum()}

    def price(self) -> float:
        return self.sparsity * edge_price(self.rows, len(self.gates.free))

    def close(self, edges: Tensor) -> None:
        self.gates.close(edges)
