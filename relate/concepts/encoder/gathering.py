"""Finding the concepts in whatever an encoder returns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from relate.concepts.spec import Concepts
from relate.errors import RelateError


def concept_outputs(
    given: Any, concepts: Concepts, key: int | str | None = None, layer: str | None = None
) -> Tensor:
    """``[rows, columns]``, from the one part of ``given`` that has the concepts' shape.

    ``layer`` names in errors the layer that gave it, if that is not the whole encoder.
    """
    source = "encoder" if layer is None else f"layer {layer!r}"
    if key is not None:
        if not _has_part(given, key):
            raise RelateError(f"encoder_output is {key!r}, but the {source} gave {described(given)}.")
        given = given[key]
    found = list(_candidates(given, concepts))
    if len(found) > 1:
        raise RelateError(
            f"The {source} gave {described(given)}, in which more than one part could be the concepts; "
            "give their position or key as encoder_output, or the layer that makes them as layer."
        )
    if not found:
        each = ", with one for each category" if len(concepts.columns) > len(concepts) else ""
        raise RelateError(
            f"The {source} gave {described(given)}, but the {len(concepts)} concepts need "
            f"[rows, {len(concepts.columns)}]{each}; name the layer that gives those as layer, "
            "or change the list of concepts."
        )
    return found[0]


def concept_embeddings(layers: Sequence[tuple[str, Any]], concepts: Concepts) -> Tensor:
    """``[rows, concepts, any]``, from the name and the outputs of one layer or two, side by side.

    A layer gives as many numbers for each of the encoder's outputs. So a categorical concept has a vector
    for each category, and narrower concepts are padded with zeros.
    """
    columns = len(concepts.columns)
    vectors = []
    for name, given in layers:
        if isinstance(given, Mapping):
            given = _in_concept_order(given, concepts)
        parts = [given] if isinstance(given, Tensor) else given
        joined = torch.cat([part.flatten(1) for part in parts], 1)
        size, left_over = divmod(joined.shape[1], columns)
        if len(layers) > 2 or left_over or size * len(layers) < 2:
            raise RelateError(
                f"The layer {name!r}, named in embeddings, gave {described(given)}. It must give each of "
                f"the {len(concepts)} concepts two vectors, for present and for absent, or the vectors that "
                "the head takes beside the concepts; or name a layer for present and one for absent."
            )
        by_concept = joined.T.split([size * width for width in concepts.widths])
        vectors.append(pad_sequence(list(by_concept)).permute(2, 1, 0))
    return torch.cat(vectors, 2)


def _has_part(given: Any, key: int | str) -> bool:
    if isinstance(given, list | tuple):
        return key in range(-len(given), len(given))
    return isinstance(given, Mapping) and key in given


def _in_concept_order(given: Mapping[Any, Any], concepts: Concepts) -> list[Any]:
    """A dictionary's values: by name if it has every concept's, and otherwise as they come."""
    if set(concepts.names) <= set(given):
        return [given[name] for name in concepts.names]
    return list(given.values())


def _candidates(given: Any, concepts: Concepts) -> Iterator[Tensor]:
    """Every ``[rows, columns]`` tensor that a part of ``given`` could stand for, at any depth."""
    if isinstance(given, Mapping):
        given = _in_concept_order(given, concepts)
    if isinstance(given, Tensor) and _has_concept_shape(given, concepts):
        yield given.flatten(1)
    elif isinstance(given, list | tuple):
        joined = _joined_heads(given, concepts)
        yield from joined
        if joined and len(given) == 1:  # its only part would be found a second time
            return
        for part in given:
            yield from _candidates(part, concepts)


def _has_concept_shape(tensor: Tensor, concepts: Concepts) -> bool:
    columns = len(concepts.columns)
    return _width(tensor) == columns and tensor.shape[1] in (len(concepts), columns)


def _joined_heads(parts: Sequence[Any], concepts: Concepts) -> list[Tensor]:
    """Each run of parts that has a head for each concept; failing that, all as a head for each group."""
    widths = [_width(part) for part in parts]
    count = len(concepts)
    runs = [parts[k : k + count] for k in range(len(parts)) if widths[k : k + count] == concepts.widths]
    if not runs and all(widths) and sum(widths) == len(concepts.columns):
        runs = [parts]
    return [torch.cat([part.reshape(len(part), _width(part)) for part in run], 1) for run in runs]


def _width(part: Any) -> int:
    """The numbers in each row of a tensor; 0 for anything else."""
    return part.shape[1:].numel() if isinstance(part, Tensor) and part.ndim else 0


def described(given: Any) -> str:
    """A layer's outputs or arguments, for a message."""
    if isinstance(given, Tensor):
        return f"shape {list(given.shape)}"
    if not isinstance(given, Mapping | list | tuple):
        return f"a {type(given).__name__}"
    items = list(given.items() if isinstance(given, Mapping) else enumerate(given))
    shown = "; ".join(f"{key!r}: {described(part)}" for key, part in items[:4])
    return f"a {type(given).__name__} of {len(items)} ({shown}{'; ...' * (len(items) > 4)})"
