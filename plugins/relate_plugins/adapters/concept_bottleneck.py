"""A bottleneck that lets nothing through but each concept's own value."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from relate import Adapter, RelateError, Schema
from relate_plugins.adapters import pytorch_concepts

#: A label or a correction is certain, and still needs a finite logit. A higher bound passes on more of an
#: encoder's confidence, and of whatever else leaks through it.
LOGIT_BOUND = 7.0


@dataclass(frozen=True)
class ConceptBottleneck(Adapter):
    """Passes on each concept's probabilities, its logits or its most likely value (Koh et al.).

    It also lets ``ConceptModel.attach`` take the models of pytorch-concepts.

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

    def unwrap(self, model: nn.Module, given: Mapping[str, Any]) -> dict[str, Any] | None:
        if not pytorch_concepts.is_pyc_model(model):
            return None
        return pytorch_concepts.unwrap(model, given)

    def features(self, beliefs: Tensor, schema: Schema) -> Tensor:
        if self.passes == "probabilities":
            return beliefs
        # [concepts, 1]; a continuous concept has no categories
        categories = beliefs.new_tensor(
            [[node.width * (node.kind == "categorical")] for node in schema.nodes]
        )
        present = beliefs[..., -1:] == 0
        is_probability = (torch.arange(schema.width, device=beliefs.device) < categories) & present
        probabilities = beliefs * is_probability
        if self.passes == "hard":
            passed = _straight_through(probabilities)
        else:
            passed = _bounded_logits(probabilities, categories)
        return torch.where(is_probability, passed, beliefs)


def _straight_through(probabilities: Tensor) -> Tensor:
    """The likeliest category, one-hot, with the gradient of the probabilities (Bengio et al., 2013)."""
    one_hot = torch.zeros_like(probabilities).scatter(2, probabilities.argmax(2, keepdim=True), 1)
    return one_hot + (probabilities - probabilities.detach())


def _bounded_logits(probabilities: Tensor, categories: Tensor) -> Tensor:
    """log(1 + p * (exp(B) - 1)) / B, where B is ``LOGIT_BOUND``, shifted so that a concept's sum to 1.

    So a label stays one-hot, as a categorical node is in any table.
    """
    logits = torch.log1p(probabilities * math.expm1(LOGIT_BOUND)) / LOGIT_BOUND
    shortfall = 1 - logits.sum(2, keepdim=True)
    return logits + shortfall / categories.clamp(min=1)
