"""The rows of one fit of a ConceptModel: read, split, and passed through the encoder."""

from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from relate.concepts.encoder.beliefs import Reader
from relate.concepts.encoder.examples import Examples, check_count, read_examples
from relate.concepts.encoder.running import Encoded, Encoder
from relate.concepts.heads.attaching import head_target
from relate.concepts.heads.tabular import Target
from relate.concepts.settings import ConceptSettings
from relate.concepts.spec import Concepts
from relate.data.target import ClassTarget, NumberTarget, guess_problem, target_classes
from relate.errors import RelateError


class EncodedRows(NamedTuple):
    """The fitting or the validation rows, from one pass of the encoder, so that they match."""

    encoded: Encoded
    labels: Tensor | None
    y: Tensor


def read_given(
    concepts: Concepts, model: ConceptSettings, given: tuple[Any, Any, Any], validation: Any, groups: Any
) -> list[Examples]:
    """The examples that ``fit`` was given, followed by those of ``validation`` if there are any."""
    training = read_examples(concepts, model, *given)
    if validation is None:
        return [training]
    if groups is not None:
        raise RelateError("groups decide which rows are set aside; leave them out if you pass validation.")
    if not isinstance(validation, tuple | list):
        validation = (validation,)
    held_out = read_examples(concepts, model, *validation)
    if (training.labels is None) != (held_out.labels is None):
        raise RelateError("Give concept labels for both the training and the validation rows, or neither.")
    return [training, held_out]


def choose_problem(stated: str | None, y: pd.Series, head_outputs: int | None) -> tuple[str, list[str]]:
    """As stated; or as the outputs of a user's head show; or else guessed from y, perhaps with a notice."""
    if stated is not None:
        return stated, []
    if head_outputs is not None and head_outputs > 1:
        return "classification", []
    if head_outputs == 1 and y.nunique() > 2:
        return "regression", []
    problem, notice = guess_problem(y)
    return problem, [notice] if notice else []


def fit_target(
    y: pd.Series, fitting_y: pd.Series, classifies: bool, head_outputs: int | None
) -> tuple[Target, list[str]]:
    """The target's coding, and any notices. Classes come from all the rows, a scale from the fitting ones."""
    if head_outputs:
        return head_target(head_outputs, y, classifies), []
    if classifies:
        return ClassTarget.fit(str(y.name), target_classes(y)), []
    return NumberTarget.fit(str(y.name), fitting_y)


def encode_rows(examples: Examples, encoder: Encoder, reader: Reader, target: Target) -> EncodedRows:
    """One pass of the encoder, in evaluation mode."""
    outputs, embeddings, labels, targets = [], [], [], []
    with encoder.evaluating():
        for inputs, batch_labels, batch_y in examples.batches(False):
            encoded = encoder(inputs)
            reader(encoded.outputs)  # refuses outputs that cannot be read, before the rest of the pass
            check_count(len(batch_y), encoded.outputs, "the encoder's outputs")
            outputs.append(encoded.outputs)
            targets.append(batch_y)
            if encoded.embeddings is not None:
                embeddings.append(encoded.embeddings)
            if batch_labels is not None:
                labels.append(batch_labels)
    y = encode_target(target, pd.concat(targets), encoder.device)
    return EncodedRows(Encoded(torch.cat(outputs), _joined(embeddings)), _joined(labels), y)


def encode_target(target: Target, y: pd.Series, device: torch.device) -> Tensor:
    """Class positions, or standardised values."""
    return torch.from_numpy(target.encode(y)).to(device)


def _joined(batches: list[Tensor]) -> Tensor | None:
    return torch.cat(batches) if batches else None
