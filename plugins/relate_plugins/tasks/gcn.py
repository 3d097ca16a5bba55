"""The paper's ablation with graph convolutions in place of attention."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn
from torch.nn import functional

from relate import RelateError, Schema, Task
from relate_plugins.layers import Neighbours
from relate_plugins.tasks.whole_row import Pooled, SharedLinear, WholeRowProjection


@dataclass(frozen=True)
class GCN(Task):
    """The paper's predictor with degree-normalised graph convolutions in place of attention.

    Parameters
    ----------
    position, hidden, layers, dropout, whole_row
        As for ``gat-paper``.
    """

    name: ClassVar[str] = "gcn"
    position: int = 16
    hidden: int = 32
    layers: int = 2
    dropout: float = 0.0
    whole_row: bool = True

    def build(self, schema: Schema) -> nn.Module:
        if min(self.position, self.hidden, self.layers) < 1:
            raise RelateError(f"gcn needs a positive position, hidden and layers, but has {self}.")
        return Pooled(schema, self.hidden, lambda: _Network(self, schema))


class _Network(nn.Module):
    def __init__(self, settings: GCN, schema: Schema) -> None:
        super().__init__()
        first = WholeRowProjection(schema, settings.position, settings.hidden, settings.whole_row)
        later = [
            SharedLinear(settings.hidden, settings.hidden, bias=False) for _ in range(settings.layers - 1)
        ]
        self.projections = nn.ModuleList([first, *later])
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, features: Tensor, graph: Tensor) -> Tensor:
        """CLS's last state, ``[rows, hidden]``."""
        scale = graph.sum(1, keepdim=True).rsqrt()
        weights = graph * scale * scale.mT
        states = features
        for projection in self.projections:
            receivers = weights[..., -1:] if projection is self.projections[-1] else weights
            states = self.dropout(functional.elu(Neighbours(receivers).sum(projection(states))))
        return states[0].T
