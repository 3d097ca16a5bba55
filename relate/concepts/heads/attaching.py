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
from relate.concepts.heads.own_head import PASSES, OwnHead, OwnHeadModule, rows_of
from relate.concepts.heads.tabular import Target, reading_of
from relate.data.target import ClassTarget, NumberTarget, target_classes
from relate.errors import RelateError, listing

#: Wide enough for a model that computes in half precision.
TOLERANCE = 0.01


def possible_heads(
    module: nn.Module, reader: Reader, passes: str | None, encoded: Encoded, received: tuple[Any, ...] | None
) -> list[OwnHead]:
    """The ways in which the head may take its concepts. ``received`` is what its own model passed it."""
    if passes not in (None, *PASSES):
        raise RelateError(f"passes must be 'probabilities', 'logits' or 'hard', not {passes!r}.")
    embedded = encoded.embeddings is not None
    if embedded and set(reader.concepts.kinds.values()) != {"binary"}:
        raise RelateError("A concept with embeddings is present or absent; make every concept binary.")
    forms = [form for form in ([passes] if passes else PASSES) if not (embedded and form == "logits")]
    if received is None:
        if not passes and (embedded or reader.gives == "probabilities" or not reader.discrete.any()):
            forms = ["probabilities"]
        heads = [OwnHead(module, reader, form) for form in forms if passes or form != "hard"]
    elif len(received) == 1 and isinstance(given := received[0], Tensor):
        heads = [OwnHead(module, reader, form, tuple(given.shape[1:]) or (1,)) for form in forms]
        errors = [_mismatch(head, encoded, given.cpu().float().flatten(1)) for head in heads]
        heads = [heads[int(np.argmin(errors))]] if min(errors, default=1) < TOLERANCE else []
    else:
        heads = []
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
    offsets = head.passes == head.reader.gives == "logits" and len(concepts.columns) > len(concepts)
    beliefs, extras = reading_of(head.reader, encoded, offsets=offsets)
    return Reading(beliefs.cpu(), extras.cpu())


@torch.no_grad()
def head_outputs(head: OwnHead, encoded: Encoded) -> Tensor:
    module, reading = OwnHeadModule(head), head_reading(head, encoded)
    try:
        return torch.cat(
            [module.outputs(reading.take(rows)) for rows in torch.arange(len(reading[0])).split(256)]
        )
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
    use = beliefs[..., [1, 0]].repeat_interleave(extras.shape[2] // 2, 2).clamp(min=1e-12)
    return (use * extras).sum(0) / use.sum(0)


def head_target(outputs: int, y: pd.Series, classifies: bool) -> Target:
    """A head's outputs are in the user's units, or in the order of the sorted classes."""
    if not classifies:
        if outputs != 1:
            raise RelateError(f"The head gives {outputs} outputs, but a regression has one.")
        return NumberTarget(str(y.name), 0.0, 1.0, None)
    classes, count = target_classes(y), max(outputs, 2)
    if len(classes) < count and classes.dtype.kind in "iuf" and set(classes) <= set(range(count)):
        classes = np.arange(count)
    if len(classes) != count:
        raise RelateError(
            f"The head scores {count} classes, but y has {len(classes)}: {listing(classes, 5)}. "
            "Give y as positions among the head's outputs."
        )
    return ClassTarget.fit(str(y.name), classes)


def settle_head(heads: list[OwnHead], encoded: Encoded, y: Tensor) -> tuple[OwnHead, list[str]]:
    """The head as it does best on some rows, and a notice if there was a choice."""
    settled, losses = [], []
    for head in heads:
        outputs = head_outputs(head, encoded)
        if y.is_floating_point():
            settled.append(dataclasses.replace(head, gives="values"))
            losses.append(float(functional.mse_loss(outputs[:, 0], y.cpu())))
            continue
        sums_to_one = outputs.shape[1] == 1 or ((outputs.sum(1) - 1).abs() < TOLERANCE).all()
        chances = bool(sums_to_one and ((outputs >= 0) & (outputs <= 1)).all())
        settled.append(dataclasses.replace(head, gives="probabilities" if chances else "logits"))
        losses.append(float(functional.cross_entropy(OwnHeadModule(settled[-1]).logits(outputs), y.cpu())))
    best = int(np.argmin(losses))
    if len(heads) == 1:
        return settled[best], []
    return settled[best], [
        f"The head is given {heads[best].passes}, on which its loss is {losses[best]:.3g}, against "
        f"{losses[1 - best]:.3g} on {heads[1 - best].passes}; set passes to say what it takes."
    ]


def _mismatch(head: OwnHead, encoded: Encoded, given: Tensor) -> float:
    rebuilt = OwnHeadModule(head).inputs(head_reading(head, encoded))
    if rebuilt.shape != given.shape:
        return np.inf
    # Beyond this, a logit has no probability of its own in single precision.
    return float(((rebuilt - given).abs() / (1 + given.abs())).where(given.abs() < 80, 0).max())
