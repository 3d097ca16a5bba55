"""From an encoder's outputs, or from labels, to beliefs.

Beliefs are ``[rows, concepts, width]``, laid out like any Schema's features, with probabilities in
place of a one-hot category. Structures see beliefs; a task sees what an adapter makes of them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate.concepts.spec import Concepts
from relate.data.rows import Rows
from relate.data.schema import Schema
from relate.errors import RelateError, listing

# Wide enough for probabilities that were computed in half precision.
SUM_TOLERANCE = 0.03


class Reader(nn.Module):
    """Reads an encoder's outputs. ``center`` and ``scale`` standardise the continuous concepts."""

    center: Tensor
    scale: Tensor
    discrete: Tensor
    used: Tensor
    sources: Tensor

    def __init__(self, concepts: Concepts, gives: str) -> None:
        super().__init__()
        if gives not in ("logits", "probabilities"):
            raise RelateError(f"An encoder gives 'logits' or 'probabilities', not {gives!r}.")
        self.concepts, self.gives, self.schema = concepts, gives, Schema(concepts.nodes)
        count, first = len(concepts.columns), 0
        # Each channel's place among the outputs, which are followed by their complements.
        sources = torch.zeros(len(concepts), self.schema.width - 1, dtype=torch.long)
        for j, name in enumerate(concepts.names):
            own = list(range(first, first := first + len(concepts.columns_of(name))))
            places = [count + own[0], *own] if concepts.kinds[name] == "binary" else own
            sources[j, : len(places)] = torch.tensor(places)
        for name, constant in {
            "sources": sources,
            "used": torch.arange(sources.shape[1]) < torch.tensor([[node.width] for node in concepts.nodes]),
            "discrete": torch.tensor([node.kind == "categorical" for node in concepts.nodes]),
        }.items():
            self.register_buffer(name, constant, persistent=False)
        self.register_buffer("center", torch.zeros(len(concepts)))
        self.register_buffer("scale", torch.ones(len(concepts)))

    def forward(self, outputs: Tensor, gives: str | None = None) -> Tensor:
        self._check(outputs)
        outputs, logits = outputs.to(self.center), (gives or self.gives) == "logits"
        cells = torch.cat([outputs, torch.zeros_like(outputs) if logits else 1 - outputs], 1)[:, self.sources]
        chances = self.softmax(cells) if logits else self._checked_chances(cells * self.used)
        numbers = (cells - self.center[:, None]) / self.scale[:, None] * self.used
        return functional.pad(torch.where(self.discrete[:, None], chances, numbers), (0, 1))

    def softmax(self, logits: Tensor) -> Tensor:
        """Over each concept's own channels."""
        return logits.masked_fill(~self.used, -torch.inf).softmax(2)

    def of_labels(self, labels: Tensor) -> Tensor:
        """Beliefs that are certain, or marked as missing, from ``[rows, concepts]`` labels."""
        cells = (labels.to(self.center) - self.center) / self.scale
        return Rows(self.schema, cells).batch().features

    def to_labels(self, beliefs: Tensor) -> Tensor:
        """Each concept's most likely value, as ``of_labels`` takes it."""
        cells = torch.where(
            self.discrete, beliefs[..., :-1].argmax(2), beliefs[..., 0] * self.scale + self.center
        )
        return cells.masked_fill(beliefs[..., -1] > 0, torch.nan)

    def losses(self, beliefs: Tensor, truth: Tensor) -> Tensor:
        """Cross-entropy, or half the squared standardised error: ``[rows, concepts]``; 0 if unlabelled."""
        surprise = -(truth * beliefs.clamp(min=1e-20).log())[..., :-1].sum(2)
        errors = (beliefs[..., 0] - truth[..., 0]).square() / 2
        return torch.where(self.discrete, surprise, errors) * (1 - truth[..., -1])

    def marginal(self, beliefs: Tensor) -> Tensor:
        """The mean belief, ``[concepts, width]``, over the cells that are not missing."""
        known = (1 - beliefs[..., -1:]).sum(0).clamp(min=1)
        return functional.pad(beliefs[..., :-1].sum(0) / known, (0, 1))

    @torch.no_grad()
    def follow(self, labels: Tensor, rate: float = 1.0) -> None:
        """Move the continuous concepts' centre and scale towards those of some values."""
        values = labels.to(self.center)
        self.center.lerp_(values.nanmean(0).where(~self.discrete, 0), rate)
        variance = torch.lerp(self.scale.square(), (values - self.center).square().nanmean(0), rate)
        self.scale.copy_(variance.sqrt().where(~self.discrete & (variance > 1e-24), self.scale))

    def _check(self, outputs: Tensor) -> None:
        columns = self.concepts.columns
        if not isinstance(outputs, Tensor):
            raise RelateError(
                f"The encoder gave a {type(outputs).__name__}; it must give one tensor of concept values."
            )
        if outputs.ndim != 2 or outputs.shape[1] != len(columns):
            each = ", with one for each category" if len(columns) > len(self.concepts) else ""
            raise RelateError(
                f"The encoder gave shape {list(outputs.shape)}, but the {len(self.concepts)} concepts need "
                f"[rows, {len(columns)}]{each}; change its last layer or the list of concepts."
            )
        if not (finite := outputs.isfinite()).all():
            bad = [columns[k] for k in (~finite).any(0).nonzero()[:, 0].tolist()]
            raise RelateError(
                f"The encoder gave NaN or infinity for {listing(bad, 5)}; check its inputs for NaN, "
                "or lower its learning rate."
            )

    def _checked_chances(self, chances: Tensor) -> Tensor:
        wrong = (chances < -1e-6).any(2) | ((chances.sum(2) - 1).abs() > SUM_TOLERANCE)
        if (wrong := wrong.any(0) & self.discrete).any():
            bad = [self.concepts.names[j] for j in wrong.nonzero()[:, 0].tolist()]
            raise RelateError(
                f"The values of {listing(bad, 5)} are not probabilities; a DataFrame must hold those, "
                "and an encoder that gives logits must be said to give 'logits'."
            )
        return chances
