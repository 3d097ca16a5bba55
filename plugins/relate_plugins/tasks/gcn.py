"""The paper's ablation with graph convolutions in place of attention."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn
from torch.nn import functional

from relate import Schema, Task
from relate_plugins.layers import Neighbours
from relate_plugins.tasks.whole_row import Pooled, SharedLinear, WholeRowProjection
from relate_plugins.validation import check_counts, check_setting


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
        check_counts(self, "position", "hidden", "layers")
        check_setting(self, "dropout", most=1)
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
        """CLS's last state, ``[rows, hidden]``. A layer is ELU(D^-1/2 A D^-1/2 H W) (Kipf and Welling)."""
        scale = graph.sum(1, keepdim=True).rsqrt()
        normalised = graph * scale * scale.mT  # [rows or 1, senders, receivers]
        states = features
        for projection in self.projections:
            if projection is self.projections[-1]:  # only CLS is read after it
                normalised = normalised[..., -1:]
            messages = Neighbours(normalised).sum(projection(states))  # [receivers, hidden, rows]
            states = self.dropout(functional.elu(messages))
        return states[0].T
