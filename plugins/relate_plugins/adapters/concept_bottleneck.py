"""A bottleneck that lets nothing through but each concept's own value."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from relate import Adapter, RelateError, Schema

# A label or a correction is certain, and still needs a finite logit.
LOGIT_BOUND = 7.0


@dataclass(frozen=True)
class ConceptBottleneck(Adapter):
    """Passes on each concept's probabilities, its logits or its most likely value (Koh et al.).

    Parameters
    ----------
    passes : {"probabilities", "logits", "hard"}
        Logits level off at ±7, which is also the logit of a label. Hard values have a
        straight-through gradient. A continuous concept always passes as it is.
    """

    name: ClassVar[str] = "concept-bottleneck"
    passes: str = "probabilities"

    def __post_init__(self) -> None:
        if self.passes not in ("probabilities", "logits", "hard"):
            raise RelateError(f"passes must be 'probabilities', 'logits' or 'hard', not {self.passes!r}.")

    def features(self, beliefs: Tensor, schema: Schema) -> Tensor:
        if self.passes == "probabilities":
            return beliefs
        widths = beliefs.new_tensor([[node.width * (node.kind == "categorical")] for node in schema.nodes])
        categories = (torch.arange(schema.width, device=beliefs.device) < widths) & (beliefs[..., -1:] == 0)
        chances = beliefs * categories
        if self.passes == "hard":
            best = torch.zeros_like(chances).scatter(2, chances.argmax(2, keepdim=True), 1)
            return torch.where(categories, best + (chances - chances.detach()), beliefs)
        # Shifted and scaled so that a label stays one-hot, as a categorical node is in any table.
        logits = torch.log1p(chances * math.expm1(LOGIT_BOUND)) / LOGIT_BOUND
        return torch.where(
            categories, logits + (1 - logits.sum(2, keepdim=True)) / widths.clamp(min=1), beliefs
        )
