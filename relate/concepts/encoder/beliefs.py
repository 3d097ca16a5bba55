"""From an encoder's outputs, or from labels, to beliefs.

Beliefs are ``[rows, concepts, width]``, laid out like any Schema's features, with probabilities in
place of a one-hot category. Structures see beliefs; a task sees what an adapter makes of them.
"""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate.concepts.encoder.gathering import concept_outputs
from relate.concepts.spec import SUM_TOLERANCE, Concepts
from relate.data.rows import Rows
from relate.data.schema import Schema
from relate.errors import RelateError, listing

#: The logits of fewer rows than this could all lie between 0 and 1 by chance.
FEWEST_TELLING_ROWS = 10
CERTAIN_LOGIT = 20.0


class Reading(NamedTuple):
    """All that a head needs to know of some rows."""

    beliefs: Tensor
    #: ``[rows, concepts, any]``: what a user's own head takes beside the beliefs, such as embeddings.
    extras: Tensor

    @classmethod
    def of(cls, beliefs: Tensor) -> Self:
        return cls(beliefs, beliefs[..., :0])

    def take(self, rows: Tensor | slice) -> Self:
        return type(self)(self.beliefs[rows], self.extras[rows])

    def believing(self, beliefs: Tensor) -> Self:
        return self._replace(beliefs=beliefs)


class Reader(nn.Module):
    """Reads an encoder's outputs. ``center`` and ``scale`` standardise the continuous concepts."""

    center: Tensor
    scale: Tensor
    discrete: Tensor
    binary: Tensor
    used: Tensor
    sources: Tensor
    places: Tensor

    def __init__(self, concepts: Concepts, gives: str) -> None:
        super().__init__()
        if gives not in ("logits", "probabilities"):
            raise RelateError(f"An encoder gives 'logits' or 'probabilities', not {gives!r}.")
        self.concepts, self.gives, self.schema = concepts, gives, Schema(concepts.nodes)
        count, places = len(concepts.columns), []
        # Each channel's place among the outputs, which are followed by their complements.
        sources = torch.zeros(len(concepts), self.schema.width - 1, dtype=torch.long)
        for j, name in enumerate(concepts.names):
            own, binary = list(range(count))[concepts.spans[j]], concepts.kinds[name] == "binary"
            sources[j, : binary + len(own)] = torch.tensor([count + own[0], *own] if binary else own)
            places += [j * sources.shape[1] + binary + k for k in range(len(own))]
        for name, constant in {
            "sources": sources,
            "places": torch.tensor(places),
            "used": torch.arange(sources.shape[1]) < torch.tensor([[node.width] for node in concepts.nodes]),
            "binary": torch.tensor([kind == "binary" for kind in concepts.kinds.values()]),
            "discrete": torch.tensor([node.kind == "categorical" for node in concepts.nodes]),
        }.items():
            self.register_buffer(name, constant, persistent=False)
        self.register_buffer("center", torch.zeros(len(concepts)))
        self.register_buffer("scale", torch.ones(len(concepts)))

    def forward(self, outputs: Any, gives: str | None = None) -> Tensor:
        self._check(outputs := concept_outputs(outputs, self.concepts))
        logits = (gives or self.gives) == "logits"
        cells = self.by_concept(outputs, logits)
        return self._beliefs(cells, self.softmax(cells) if logits else self._checked_chances(cells))

    def by_concept(self, outputs: Tensor, logits: bool) -> Tensor:
        """``[rows, concepts, width - 1]``, where a binary concept has gained its complement."""
        # The complement of a probability near 1 is taken before any precision is lost.
        others = torch.zeros_like(outputs) if logits else 1 - outputs.to(torch.result_type(outputs, 1.0))
        return torch.cat([outputs.to(self.center), others.to(self.center)], 1)[:, self.sources] * self.used

    def by_column(self, cells: Tensor) -> Tensor:
        """The reverse of ``by_concept``: ``[rows, columns]``."""
        return cells.flatten(1)[:, self.places]

    def in_units(self, beliefs: Tensor) -> Tensor:
        """``[rows, concepts, width - 1]`` probabilities, and continuous values in the labels' units."""
        return beliefs[..., :-1] * self.scale[:, None] + self.center[:, None]

    def logits(self, beliefs: Tensor) -> Tensor:
        """As ``in_units``, with log-probabilities in place of probabilities."""
        least = torch.finfo(beliefs.dtype).tiny
        return beliefs[..., :-1].clamp(min=least).log().where(self.discrete[:, None], self.in_units(beliefs))

    def as_outputs(self, beliefs: Tensor) -> Tensor:
        """``[rows, columns]`` that would be read as these beliefs. Certainty gets a large finite logit."""
        if self.gives == "probabilities":
            return self.by_column(self.in_units(beliefs))
        logits = self.logits(beliefs).where((beliefs[..., :-1] > 0) | ~self.discrete[:, None], -CERTAIN_LOGIT)
        return self.by_column(logits - logits[..., :1] * self.binary[:, None])

    def of_logits(self, cells: Tensor) -> Tensor:
        """Beliefs from ``[rows, concepts, width - 1]`` logits and standardised numbers."""
        return functional.pad(self.softmax(cells).where(self.discrete[:, None], cells * self.used), (0, 1))

    def truth(self, labels: Tensor) -> Tensor:
        """Beliefs from the ``[rows, columns]`` labels of ``Concepts.read_labels``, with gaps marked."""
        cells = self.by_concept(labels, logits=False)
        missing = (cells.isnan() & self.used).any(2, keepdim=True)
        known = self._beliefs(cells, cells)[..., :-1].where(self.used & ~missing, 0)
        return torch.cat([known, missing.to(known)], 2)

    def rounded(self, beliefs: Tensor) -> Tensor:
        """Each binary and categorical concept at its most likely value."""
        return self.of_labels(self.to_labels(beliefs)).where(self.discrete[:, None], beliefs)

    def doubts_logits(self, outputs: Tensor) -> tuple[str | None, bool]:
        """Why some outputs can hardly be logits, and whether they are all probabilities."""
        concepts, binary, values = self.concepts, self.binary, outputs.detach().to(self.center)
        if self.gives != "logits" or len(values) < FEWEST_TELLING_ROWS or not self.discrete.any():
            return None, False
        cells = self.by_concept(values, logits=True)
        bounded = ((cells >= 0) & (cells <= 1)).all(2).all(0) & self.discrete
        sums_to_one = binary | ((cells.sum(2) - 1).abs() < SUM_TOLERANCE).all(0)
        if (bounded & sums_to_one).equal(self.discrete):
            return "The encoder's outputs all lie between 0 and 1, as after a sigmoid or a softmax", True
        signs = cells[:, binary, 1]
        if signs.numel() and ((signs >= 0).all() or (signs <= 0).all()):
            bounded |= binary
        if not bounded.any():
            return None, False
        names = listing((concepts.names[j] for j in bounded.nonzero()[:, 0].tolist()), 5)
        return f"The encoder's outputs for {names} never change sign, which logits would", False

    def recognise(self, outputs: Tensor) -> list[str]:
        """Read probabilities as what they are from now on, with a notice of that or of any other doubt."""
        doubt, probabilities = self.doubts_logits(outputs)
        if probabilities:
            self.gives = "probabilities"
            return [
                f"{doubt}, so they are read as probabilities; set encoder_gives='probabilities' to say so."
            ]
        return [f"{doubt}; if an activation ends it, name the layer before that as layer."] if doubt else []

    def softmax(self, logits: Tensor) -> Tensor:
        """Over each concept's own channels."""
        # torch is several times slower along a short last axis.
        return logits.masked_fill(~self.used, -torch.inf).movedim(2, 0).softmax(0).movedim(0, 2)

    def of_labels(self, labels: Tensor) -> Tensor:
        """Beliefs that are certain, or marked as missing, from ``[rows, concepts]`` values."""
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

    def _beliefs(self, cells: Tensor, chances: Tensor) -> Tensor:
        numbers = (cells - self.center[:, None]) / self.scale[:, None] * self.used
        return functional.pad(torch.where(self.discrete[:, None], chances, numbers), (0, 1))

    def _check(self, outputs: Tensor) -> None:
        columns = self.concepts.columns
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
