"""Finding out what a user's head takes and gives, from the model that holds it or from its outputs."""

import copy
import dataclasses
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from relate.concepts.encoder.beliefs import Reader, Reading
from relate.concepts.encoder.running import Encoded
from relate.concepts.heads.losses import ROWS_AT_ONCE
from relate.concepts.heads.own_head import PASSES, OwnHead, OwnHeadModule, rows_of
from relate.concepts.heads.tabular import Target, reading_of
from relate.data.target import ClassTarget, NumberTarget, target_classes
from relate.errors import RelateError, listing

#: The relative error within which two values agree. Wide enough for a model in half precision.
TOLERANCE = 0.01
#: Beyond this, a logit has no probability of its own in single precision, and so cannot be compared.
MAX_RECOVERABLE_LOGIT = 80


def possible_heads(
    module: nn.Module, reader: Reader, passes: str | None, encoded: Encoded, received: tuple[Any, ...] | None
) -> list[OwnHead]:
    """The ways in which the head may take its concepts. ``received`` is what its own model passed it."""
    if passes not in (None, *PASSES):
        raise RelateError(f"passes must be 'probabilities', 'logits' or 'hard', not {passes!r}.")
    embedded = encoded.embeddings is not None
    if embedded and set(reader.concepts.kinds.values()) != {"binary"}:
        raise RelateError("A concept with embeddings is present or absent; make every concept binary.")

    forms = [passes] if passes else list(PASSES)
    if embedded:
        forms = [form for form in forms if form != "logits"]
    if received is not None:
        heads = _matching_head([OwnHead(module, reader, form) for form in forms], encoded, received)
    elif passes:
        heads = [OwnHead(module, reader, form) for form in forms]
    else:  # nothing tells, so ``best_head`` chooses by the loss
        heads = [OwnHead(module, reader, "probabilities")]
        if not embedded and reader.gives == "logits" and reader.discrete.any():
            heads.append(OwnHead(module, reader, "logits"))
    if not heads:
        wanted = "mix of their embeddings (present, then absent)" if embedded else listing(forms)
        raise RelateError(
            f"What the model passes to its head is not the concepts' {wanted}, so corrections would not "
            "reach it. Name in layer, and for vectors in embeddings, the layers that feed the head; "
            "or leave head out."
        )
    return heads


def head_reading(head: OwnHead, encoded: Encoded) -> Reading:
    """On the CPU. A head that takes a categorical concept's logits needs their offset."""
    concepts = head.reader.concepts
    has_categories = len(concepts.columns) > len(concepts)
    offsets = has_categories and head.passes == "logits" and head.reader.gives == "logits"
    beliefs, extras = reading_of(head.reader, encoded, offsets=offsets)
    return Reading(beliefs.cpu(), extras.cpu())


@torch.no_grad()
def head_outputs(head: OwnHead, encoded: Encoded) -> Tensor:
    module = OwnHeadModule(head)
    reading = head_reading(head, encoded)
    chunks = torch.arange(len(reading.beliefs)).split(ROWS_AT_ONCE)
    try:
        return torch.cat([module.outputs(reading.take(rows)) for rows in chunks])
    except RuntimeError as error:
        raise RelateError(
            f"The head cannot take the concepts, which have {module.inputs(reading).shape[1]} values in "
            f"each row ({error}); if they are vectors, name their layer in embeddings."
        ) from error


def count_outputs(
    module: nn.Module, reader: Reader, encoded: Encoded, received: tuple[Any, ...] | None
) -> int:
    if received is None:
        return head_outputs(OwnHead(module, reader), encoded).shape[1]
    with torch.no_grad():
        outputs = copy.deepcopy(module).eval()(*received)
    return rows_of(outputs, len(encoded.outputs)).shape[1]


def typical_extras(reading: Reading) -> Tensor:
    """The mean of each embedding over the rows that use it, or of each offset."""
    beliefs, extras = reading
    if extras.shape[2] < 2:
        return extras.mean(0)
    present_then_absent = beliefs[..., [1, 0]]
    weights = present_then_absent.repeat_interleave(extras.shape[2] // 2, 2).clamp(min=1e-12)
    return (weights * extras).sum(0) / weights.sum(0)


def head_target(outputs: int, y: pd.Series, classifies: bool) -> Target:
    """A head's outputs are in the user's units, or in the order of the sorted classes."""
    if not classifies:
        if outputs != 1:
            raise RelateError(f"The head gives {outputs} outputs, but a regression has one.")
        return NumberTarget(str(y.name), 0.0, 1.0, None)
    classes = target_classes(y)
    count = max(outputs, 2)
    are_positions = classes.dtype.kind in "iuf" and set(classes) <= set(range(count))
    if are_positions and len(classes) < count:  # some of the head's classes have no row here
        classes = np.arange(count)
    if len(classes) != count:
        raise RelateError(
            f"The head scores {count} classes, but y has {len(classes)}: {listing(classes, 5)}. "
            "Give y as positions among the head's outputs."
        )
    return ClassTarget.fit(str(y.name), classes)


def best_head(heads: list[OwnHead], encoded: Encoded, y: Tensor) -> tuple[OwnHead, list[str]]:
    """Of one or two possible heads, that with the lower loss on some rows; and a notice of any choice."""
    scored = [_score_head(head, encoded, y.cpu()) for head in heads]
    best = int(np.argmin([loss for _, loss in scored]))
    head, loss = scored.pop(best)
    notices = [
        f"The head is given {head.passes}, on which its loss is {loss:.3g}, against "
        f"{other_loss:.3g} on {other.passes}; set passes to say what it takes."
        for other, other_loss in scored
    ]
    return head, notices


def _score_head(head: OwnHead, encoded: Encoded, y: Tensor) -> tuple[OwnHead, float]:
    """The head with what it ``gives`` filled in, and its loss."""
    outputs = head_outputs(head, encoded)
    if y.is_floating_point():
        return dataclasses.replace(head, gives="values"), float(functional.mse_loss(outputs[:, 0], y))
    head = dataclasses.replace(head, gives="probabilities" if _are_probabilities(outputs) else "logits")
    return head, float(functional.cross_entropy(OwnHeadModule(head).logits(outputs), y))


def _are_probabilities(outputs: Tensor) -> bool:
    in_unit_interval = ((outputs >= 0) & (outputs <= 1)).all()
    sum_to_one = outputs.shape[1] == 1 or ((outputs.sum(1) - 1).abs() < TOLERANCE).all()
    return bool(in_unit_interval and sum_to_one)


def _matching_head(heads: list[OwnHead], encoded: Encoded, received: tuple[Any, ...]) -> list[OwnHead]:
    """The one head whose inputs, rebuilt from the concepts, are what its model passed it; or none."""
    if not heads or len(received) != 1 or not isinstance(received[0], Tensor):
        return []
    given = received[0].cpu().float()
    errors = [_relative_error(head, encoded, given.flatten(1)) for head in heads]
    best = int(np.argmin(errors))
    if errors[best] < TOLERANCE:
        return [dataclasses.replace(heads[best], shape=tuple(given.shape[1:]))]
    return []


def _relative_error(head: OwnHead, encoded: Encoded, given: Tensor) -> float:
    rebuilt = OwnHeadModule(head).inputs(head_reading(head, encoded))
    if rebuilt.shape != given.shape:
        return np.inf
    errors = (rebuilt - given).abs() / (1 + given.abs())
    return float(errors.where(given.abs() < MAX_RECOVERABLE_LOGIT, 0).max())
