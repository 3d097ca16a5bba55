"""Finding out what a user's head takes and gives, from the model that holds it or from its outputs."""

import copy
import dataclasses
import inspect
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from relate.concepts.encoder.beliefs import Reader, Reading
from relate.concepts.encoder.diagnosis import name_in
from relate.concepts.encoder.gathering import described
from relate.concepts.encoder.running import Encoded
from relate.concepts.heads.losses import ROWS_AT_ONCE
from relate.concepts.heads.own_head import PASSES, OwnHead, OwnHeadModule, find_head, rows_of
from relate.concepts.heads.tabular import Target, reading_of
from relate.concepts.settings import ConceptSettings
from relate.data.target import ClassTarget, NumberTarget, target_classes
from relate.errors import RelateError, listing

#: The relative error within which two values agree. Wide enough for a model in half precision.
TOLERANCE = 0.01
#: Beyond this, a logit has no probability of its own in single precision, and so cannot be compared.
MAX_RECOVERABLE_LOGIT = 80


def possible_heads(
    model: ConceptSettings, reader: Reader, encoded: Encoded, received: tuple[Any, ...] | None
) -> list[OwnHead]:
    """The ways in which the head may take its concepts. ``received`` is what its own model passed it."""
    passes = model.passes
    if passes not in (None, *PASSES):
        raise RelateError(f"passes must be 'probabilities', 'logits' or 'hard', not {passes!r}.")
    head = _plain_head(find_head(model.encoder, model.head), reader, encoded, received)

    forms = [passes] if passes else list(PASSES)
    if encoded.embeddings is not None:
        forms = [form for form in forms if form != "logits"]
    if received is None and not passes:  # nothing tells, so ``best_head`` chooses by the loss
        may_take_logits = "logits" in forms and reader.gives == "logits" and reader.discrete.any()
        forms = ["probabilities", "logits"] if may_take_logits else ["probabilities"]
    heads = [dataclasses.replace(head, passes=form) for form in forms]
    if received is not None:
        heads = _matching_head(heads, encoded, received)
    if not heads:
        raise _unreachable(model, head, forms, received)
    return heads


def _plain_head(
    module: nn.Module, reader: Reader, encoded: Encoded, received: tuple[Any, ...] | None
) -> OwnHead:
    """The head on probabilities. It takes any embeddings mixed, or else as a second argument."""
    if encoded.embeddings is None:
        return OwnHead(module, reader)
    arguments = _required_arguments(module) if received is None else len(received)
    if arguments == 2:
        return OwnHead(module, reader, embedding_shape=(len(reader.concepts.columns), -1))
    if not reader.binary.all() or encoded.embeddings.shape[2] % 2:
        raise RelateError(
            "A head with one argument takes a mix of two vectors for each concept, present and absent; "
            "make every concept binary, and name in embeddings the layer that gives both."
        )
    return OwnHead(module, reader)


def _required_arguments(module: nn.Module) -> int:
    parameters = inspect.signature(module.forward).parameters.values()
    return sum(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)


def _unreachable(
    model: ConceptSettings, head: OwnHead, forms: list[str], received: tuple[Any, ...] | None
) -> RelateError:
    """The error for a head whose inputs cannot be rebuilt from the concepts."""
    name = name_in(model.encoder, head.module) or type(head.module).__name__
    given = ", ".join(described(argument) for argument in received or ()) or "nothing known"
    source = "the model's output" if model.layer is None else f"the layer {model.layer!r}"
    wanted = f"the concepts of {source}, as {' or '.join(forms or ['probabilities'])}"
    if head.embedding_shape is not None:
        wanted += f", and then the embeddings of {model.embeddings!r}"
    elif model.embeddings is not None:
        wanted += f", mixing the embeddings of {model.embeddings!r} (present, then absent)"
    return RelateError(
        f"The head {name!r} receives {given}, which is not {wanted}; so corrections would not reach it. "
        "Name in layer, and for vectors in embeddings, the layers that feed the head; "
        "or leave head out, to fit a new one."
    )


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
    except (RuntimeError, TypeError) as error:
        raise RelateError(
            f"The head, a {type(head.module).__name__}, cannot take the concepts, which have "
            f"{module.inputs(reading).shape[1]} values in each row ({error}); if it takes vectors for them, "
            "name their layer in embeddings."
        ) from error


def count_outputs(
    module: nn.Module, reader: Reader, encoded: Encoded, received: tuple[Any, ...] | None
) -> int:
    if received is None:
        return head_outputs(_plain_head(module, reader, encoded, None), encoded).shape[1]
    with torch.no_grad():
        outputs = copy.deepcopy(module).eval()(*received)
    return rows_of(outputs, len(encoded.outputs)).shape[1]


def typical_extras(head: OwnHead, encoded: Encoded) -> Tensor:
    """The mean of each embedding over the rows that use it, or of each offset."""
    beliefs, extras = head_reading(head, encoded)
    if extras.shape[2] < 2 or head.embedding_shape is not None:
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
    """The one head whose arguments, rebuilt from the concepts, are what its model passed it; or none."""
    if not heads or not all(isinstance(argument, Tensor) for argument in received):
        return []
    errors = [_relative_error(head, encoded, received) for head in heads]
    best = int(np.argmin(errors))
    if errors[best] >= TOLERANCE:
        return []
    shapes = [tuple(argument.shape[1:]) for argument in received]
    embedding_shape = shapes[1] if len(shapes) == 2 else None
    return [dataclasses.replace(heads[best], shape=shapes[0], embedding_shape=embedding_shape)]


def _relative_error(head: OwnHead, encoded: Encoded, received: tuple[Tensor, ...]) -> float:
    module, reading = OwnHeadModule(head), head_reading(head, encoded)
    arguments = [module.inputs(reading)]
    if head.embedding_shape is not None:
        arguments.append(module.embeddings(reading))
    if [argument.numel() for argument in arguments] != [argument.numel() for argument in received]:
        return np.inf

    rebuilt = torch.cat([argument.flatten() for argument in arguments])
    given = torch.cat([argument.flatten().cpu().float() for argument in received])
    errors = (rebuilt - given).abs() / (1 + given.abs())
    return float(errors.where(given.abs() < MAX_RECOVERABLE_LOGIT, 0).max())
