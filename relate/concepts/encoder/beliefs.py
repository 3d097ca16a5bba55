"""From an encoder's outputs, or from labels, to beliefs.

Beliefs are ``[rows, concepts, width]``, laid out like any Schema's features, with probabilities in
place of a one-hot category. A binary concept has two channels (absent, present), a categorical one a
channel for each category, and a continuous one its standardised value in the first. The last channel is
1 where a label is missing. Structures see beliefs; a task sees what an adapter makes of them.
"""

import itertools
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
MIN_ROWS_TO_DIAGNOSE = 10
#: Stands for an infinite logit. Its probability is 1 in single precision.
CERTAIN_LOGIT = 20.0


def is_known(truth: Tensor) -> Tensor:
    """``[rows, concepts]``: true where a cell has a label."""
    return truth[..., -1] == 0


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

    center: Tensor  # [concepts]
    scale: Tensor  # [concepts]
    discrete: Tensor  # [concepts]: true if binary or categorical
    binary: Tensor  # [concepts]
    used: Tensor  # [concepts, width - 1]: the channels that each concept has
    sources: Tensor  # [concepts, width - 1]: each channel's place among the outputs, then their complements
    places: Tensor  # [columns]: each output's place among the flattened channels

    def __init__(self, concepts: Concepts, gives: str) -> None:
        super().__init__()
        if gives not in ("logits", "probabilities"):
            raise RelateError(f"An encoder gives 'logits' or 'probabilities', not {gives!r}.")
        self.concepts = concepts
        self.gives = gives
        self.schema = Schema(concepts.nodes)

        channels = self.schema.width - 1
        sources, places = _channel_indices(concepts, channels)
        layout = {
            "sources": sources,
            "places": places,
            "used": torch.arange(channels) < torch.tensor([[node.width] for node in concepts.nodes]),
            "binary": torch.tensor([kind == "binary" for kind in concepts.kinds.values()]),
            "discrete": torch.tensor([node.kind == "categorical" for node in concepts.nodes]),
        }
        for name, constant in layout.items():
            self.register_buffer(name, constant, persistent=False)
        self.register_buffer("center", torch.zeros(len(concepts)))
        self.register_buffer("scale", torch.ones(len(concepts)))

    def forward(self, outputs: Any, gives: str | None = None) -> Tensor:
        """Beliefs from what an encoder returned. ``gives`` overrides what that is taken to hold."""
        outputs = concept_outputs(outputs, self.concepts)
        self._check_finite(outputs)
        are_logits = (gives or self.gives) == "logits"
        cells = self.by_concept(outputs, are_logits)
        probabilities = self.softmax(cells) if are_logits else self._checked_probabilities(cells)
        return self._beliefs(cells, probabilities)

    def by_concept(self, outputs: Tensor, logits: bool) -> Tensor:
        """``[rows, concepts, width - 1]``, where a binary concept has gained its complement."""
        # The complement of a probability near 1 is taken before any precision is lost.
        complements = torch.zeros_like(outputs) if logits else 1 - outputs.to(torch.result_type(outputs, 1.0))
        both = torch.cat([outputs.to(self.center), complements.to(self.center)], 1)
        return both[:, self.sources] * self.used

    def by_column(self, cells: Tensor) -> Tensor:
        """The reverse of ``by_concept``: ``[rows, columns]``."""
        return cells.flatten(1)[:, self.places]

    def in_units(self, beliefs: Tensor) -> Tensor:
        """``[rows, concepts, width - 1]`` probabilities, and continuous values in the labels' units."""
        return beliefs[..., :-1] * self.scale[:, None] + self.center[:, None]

    def logits(self, beliefs: Tensor) -> Tensor:
        """As ``in_units``, with log-probabilities in place of probabilities."""
        log_probabilities = beliefs[..., :-1].clamp(min=torch.finfo(beliefs.dtype).tiny).log()
        return log_probabilities.where(self.discrete[:, None], self.in_units(beliefs))

    def as_outputs(self, beliefs: Tensor) -> Tensor:
        """``[rows, columns]`` that would be read as these beliefs. Certainty gets a large finite logit."""
        if self.gives == "probabilities":
            return self.by_column(self.in_units(beliefs))
        possible = (beliefs[..., :-1] > 0) | ~self.discrete[:, None]
        logits = self.logits(beliefs).where(possible, -CERTAIN_LOGIT)
        # A binary concept's one output is the log-odds of present against absent.
        log_absent = logits[..., :1] * self.binary[:, None]
        return self.by_column(logits - log_absent)

    def of_logits(self, cells: Tensor) -> Tensor:
        """Beliefs from ``[rows, concepts, width - 1]`` logits and standardised numbers."""
        values = self.softmax(cells).where(self.discrete[:, None], cells * self.used)
        return functional.pad(values, (0, 1))

    def truth(self, labels: Tensor) -> Tensor:
        """Beliefs from the ``[rows, columns]`` labels of ``Concepts.read_labels``, with gaps marked."""
        cells = self.by_concept(labels, logits=False)
        missing = (cells.isnan() & self.used).any(2, keepdim=True)
        known = self._beliefs(cells, cells)[..., :-1].where(self.used & ~missing, 0)
        return torch.cat([known, missing.to(known)], 2)

    def rounded(self, beliefs: Tensor) -> Tensor:
        """Each binary and categorical concept at its most likely value."""
        return self.of_labels(self.to_labels(beliefs)).where(self.discrete[:, None], beliefs)

    def diagnose_logits(self, outputs: Tensor) -> tuple[str | None, bool]:
        """Any sign that supposed logits follow an activation; and whether they are all probabilities."""
        if self.gives != "logits" or len(outputs) < MIN_ROWS_TO_DIAGNOSE or not self.discrete.any():
            return None, False
        cells = self.by_concept(outputs.detach().to(self.center), logits=True)
        in_unit_interval = ((cells >= 0) & (cells <= 1)).all(2).all(0) & self.discrete  # [concepts]
        sums_to_one = self.binary | ((cells.sum(2) - 1).abs() < SUM_TOLERANCE).all(0)
        if (in_unit_interval & sums_to_one).equal(self.discrete):
            return "The encoder's outputs all lie between 0 and 1, as after a sigmoid or a softmax", True

        suspect = in_unit_interval
        binary_outputs = cells[:, self.binary, 1]
        if (binary_outputs >= 0).all() or (binary_outputs <= 0).all():  # as after a ReLU, or a log-sigmoid
            suspect = suspect | self.binary
        if not suspect.any():
            return None, False
        names = listing(self.concepts.names_where(suspect), 5)
        return f"The encoder's outputs for {names} never change sign, which logits would", False

    def detect_probabilities(self, outputs: Tensor) -> list[str]:
        """Read probabilities as what they are from now on, with a notice of that or of any other sign."""
        sign, are_probabilities = self.diagnose_logits(outputs)
        if sign is None:
            return []
        if not are_probabilities:
            return [f"{sign}; if an activation ends it, name the layer before that as layer."]
        self.gives = "probabilities"
        return [f"{sign}, so they are read as probabilities; set encoder_gives='probabilities' to say so."]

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
        categories = beliefs[..., :-1].argmax(2)
        numbers = beliefs[..., 0] * self.scale + self.center
        missing = beliefs[..., -1] > 0
        return torch.where(self.discrete, categories, numbers).masked_fill(missing, torch.nan)

    def losses(self, beliefs: Tensor, truth: Tensor) -> Tensor:
        """Cross-entropy, or half the squared standardised error: ``[rows, concepts]``; 0 if unlabelled."""
        cross_entropy = -(truth * beliefs.clamp(min=1e-20).log())[..., :-1].sum(2)
        half_squared_error = (beliefs[..., 0] - truth[..., 0]).square() / 2
        labelled = 1 - truth[..., -1]
        return torch.where(self.discrete, cross_entropy, half_squared_error) * labelled

    def marginal(self, beliefs: Tensor) -> Tensor:
        """The mean belief, ``[concepts, width]``, over the cells that are not missing."""
        known = (1 - beliefs[..., -1:]).sum(0).clamp(min=1)
        return functional.pad(beliefs[..., :-1].sum(0) / known, (0, 1))

    @torch.no_grad()
    def update_scaling(self, labels: Tensor, momentum: float = 1.0) -> None:
        """Move the continuous concepts' centre and scale towards those of some values, as batch norm does."""
        values = labels.to(self.center)
        continuous = ~self.discrete
        self.center.lerp_(values.nanmean(0).where(continuous, 0), momentum)
        new_variance = (values - self.center).square().nanmean(0)
        variance = torch.lerp(self.scale.square(), new_variance, momentum)
        varies = variance > 1e-24
        self.scale.copy_(variance.sqrt().where(continuous & varies, self.scale))

    def _beliefs(self, cells: Tensor, probabilities: Tensor) -> Tensor:
        numbers = (cells - self.center[:, None]) / self.scale[:, None] * self.used
        return functional.pad(torch.where(self.discrete[:, None], probabilities, numbers), (0, 1))

    def _check_finite(self, outputs: Tensor) -> None:
        finite = outputs.isfinite().all(0)
        if not finite.all():
            columns = itertools.compress(self.concepts.columns, (~finite).tolist())
            raise RelateError(
                f"The encoder gave NaN or infinity for {listing(columns, 5)}; check its inputs for NaN, "
                "or lower its learning rate."
            )

    def _checked_probabilities(self, cells: Tensor) -> Tensor:
        negative = (cells < -1e-6).any(2)
        wrong_sum = (cells.sum(2) - 1).abs() > SUM_TOLERANCE
        wrong = (negative | wrong_sum).any(0) & self.discrete
        if wrong.any():
            names = listing(self.concepts.names_where(wrong), 5)
            raise RelateError(
                f"The values of {names} are not probabilities; a DataFrame must hold those, "
                "and an encoder that gives logits must be said to give 'logits'."
            )
        return cells


def _channel_indices(concepts: Concepts, channels: int) -> tuple[Tensor, Tensor]:
    """A Reader's ``sources`` and ``places``: the indices that take columns to channels, and back."""
    sources = torch.zeros(len(concepts), channels, dtype=torch.long)
    places = []
    for j, (name, span) in enumerate(zip(concepts.names, concepts.spans, strict=True)):
        columns = list(range(span.start, span.stop))
        first_channel = j * channels
        if concepts.kinds[name] == "binary":
            complement = len(concepts.columns) + span.start
            sources[j, :2] = torch.tensor([complement, span.start])
            places.append(first_channel + 1)
        else:
            sources[j, : len(columns)] = torch.tensor(columns)
            places.extend(range(first_channel, first_channel + len(columns)))
    return sources, torch.tensor(places)
