"""A user's trained head, as a task that is never trained and does not use the graph."""

import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate.concepts.encoder.beliefs import Reader, Reading
from relate.concepts.encoder.running import layer_of
from relate.data.schema import Schema
from relate.errors import RelateError
from relate.interfaces.task import Task

PASSES = ("probabilities", "logits", "hard")
#: A correction gets this quantile of the logits that the encoder gave the value, as in Koh et al.
SURE_QUANTILE = 0.95
#: And this logit, where the encoder never gave that value.
SURE_LOGIT = 7.0


@dataclass(frozen=True)
class OwnHead(Task):
    """``shape`` is that of one row as the head takes it. It ``gives`` logits, probabilities or values.

    ``embedding_shape`` is that of its second argument, if it takes the embeddings beside the concepts.
    """

    name: ClassVar[str] = "own head"
    uses_graph: ClassVar[bool] = False
    module: nn.Module = field(repr=False)
    reader: Reader = field(repr=False)
    passes: str = "probabilities"
    shape: tuple[int, ...] = (-1,)
    gives: str = "logits"
    embedding_shape: tuple[int, ...] | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("passes", "shape", "gives", "embedding_shape")}

    def build(self, schema: Schema) -> "OwnHeadModule":
        return OwnHeadModule(self)


class OwnHeadModule(nn.Module):
    """Holds a copy of the head, so that the user's stays on its device and in its mode."""

    #: ``[concepts, width - 1]``: the log-probability of a value that a correction has ruled out.
    doubts: Tensor

    def __init__(self, settings: OwnHead) -> None:
        super().__init__()
        self.passes, self.shape, self.gives = settings.passes, settings.shape, settings.gives
        self.embedding_shape = settings.embedding_shape
        self.head = copy.deepcopy(settings.module).cpu().float().eval().requires_grad_(False)
        self.reader = copy.deepcopy(settings.reader).cpu()
        self.register_buffer("doubts", torch.full(self.reader.used.shape, -SURE_LOGIT))

    def train(self, mode: bool = True) -> Any:
        return super().train(False)

    def forward(self, features: Tensor, *_graph: Tensor | None) -> Tensor:
        width = self.reader.schema.width
        outputs = self.outputs(Reading(features[..., :width], features[..., width:]))
        return outputs if self.gives == "values" else self.logits(outputs)

    def logits(self, outputs: Tensor) -> Tensor:
        """One for each class. A single output is the second class against the first."""
        single = outputs.shape[1] == 1
        if self.gives != "probabilities":
            return functional.pad(outputs, (1, 0)) if single else outputs
        if single:
            outputs = torch.cat([1 - outputs, outputs], 1)
        return outputs.clamp(min=1e-30).log()

    def inputs(self, reading: Reading) -> Tensor:
        """The rows as the head takes them, but flat.

        With embeddings, a concept is p * present + (1 - p) * absent (Espinosa Zarlenga et al., 2022),
        unless the head takes them apart and mixes them itself.
        """
        reader = self.reader
        beliefs, extras = reading
        cells = reader.in_units(reader.rounded(beliefs) if self.passes == "hard" else beliefs)
        if extras.shape[2] > 1 and self.embedding_shape is None:
            present, absent = extras.chunk(2, 2)
            probability = cells[..., 1:2]
            return (probability * present + (1 - probability) * absent).flatten(1)
        if self.passes == "logits":
            cells = self._encoder_logits(reading).where(reader.discrete[:, None], cells)
        return reader.by_column(cells)

    def embeddings(self, reading: Reading) -> Tensor:
        """``[rows, columns * size]``: each concept's embeddings, without their padding."""
        widths = self.reader.concepts.widths
        size = reading.extras.shape[2] // max(widths)
        return torch.cat([reading.extras[:, j, : size * width] for j, width in enumerate(widths)], 1)

    def outputs(self, reading: Reading) -> Tensor:
        """As the head gives them, ``[rows, any]``."""
        arguments = [self.inputs(reading).unflatten(1, self.shape)]
        if self.embedding_shape is not None:
            arguments.append(self.embeddings(reading).unflatten(1, self.embedding_shape))
        return rows_of(self.head(*arguments), len(reading.beliefs))

    def fit_correction_logits(self, beliefs: Tensor) -> None:
        """Make a correction as sure as the encoder is at its surest, so that it stays in the head's range."""
        rejected = functional.one_hot(beliefs[..., :-1].argmax(2), self.doubts.shape[1]) == 0
        log_probabilities = self.reader.logits(beliefs).where(rejected, torch.nan)
        self.doubts.copy_(log_probabilities.nanquantile(1 - SURE_QUANTILE, 0).nan_to_num(-SURE_LOGIT))

    def _encoder_logits(self, reading: Reading) -> Tensor:
        """Undo the softmax: a binary concept's log-odds, or log-probabilities plus their stored offset."""
        beliefs, extras = reading
        log_probabilities = self.reader.logits(beliefs).where(beliefs[..., :-1] > 0, self.doubts)
        log_absent = log_probabilities[..., :1]
        stored_offsets = extras.sum(2, keepdim=True)  # 0 if there are none
        return log_probabilities + torch.where(self.reader.binary[:, None], -log_absent, stored_offsets)


def rows_of(outputs: Any, count: int) -> Tensor:
    """A head's outputs as ``[rows, any]``, even if it has squeezed them."""
    if not isinstance(outputs, Tensor):
        raise RelateError(
            f"The head gave a {type(outputs).__name__}; name as head the layer that gives the "
            "target's outputs, as one tensor."
        )
    return outputs.reshape(count, -1 if count else outputs.shape[1:].numel())


def find_head(encoder: nn.Module, head: Any) -> nn.Module:
    module = layer_of(encoder, head) if isinstance(head, str) else head
    if not isinstance(module, nn.Module):
        raise RelateError(
            f"head must be an nn.Module, or the name of one in the model, not a {type(head).__name__}."
        )
    return module
