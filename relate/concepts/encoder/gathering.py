"""Finding the concepts in whatever an encoder returns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from relate.concepts.spec import Concepts
from relate.errors import RelateError


def concept_outputs(given: Any, concepts: Concepts, key: int | str | None = None) -> Tensor:
    """``[rows, columns]``, from the one part of ``given`` that has the concepts' shape."""
    if key is not None:
        places = range(-len(given), len(given)) if isinstance(given, list | tuple) else ()
        if key not in (given if isinstance(given, Mapping) else places):
            raise RelateError(f"encoder_output is {key!r}, but the encoder gave {_described(given)}.")
        given = given[key]
    found = list(_candidates(given, concepts))
    if len(found) > 1:
        raise RelateError(
            f"The encoder gave {_described(given)}, in which more than one part could be the concepts; "
            "give their position or key as encoder_output, or the layer that makes them as layer."
        )
    if not found:
        each = ", with one for each category" if len(concepts.columns) > len(concepts) else ""
        raise RelateError(
            f"The encoder gave {_described(given)}, but the {len(concepts)} concepts need "
            f"[rows, {len(concepts.columns)}]{each}; change its last layer or the list of concepts."
        )
    return found[0]


def concept_embeddings(layers: Sequence[Any], concepts: Concepts) -> Tensor:
    """``[rows, concepts, 2 * size]``, from one layer that gives both vectors, or from a layer for each."""
    vectors = []
    for given in layers:
        if isinstance(given, Mapping):
            given = (
                [given[name] for name in concepts.names]
                if set(concepts.names) <= set(given)
                else [*given.values()]
            )
        parts = [given] if isinstance(given, Tensor) else given
        joined = torch.cat([part.flatten(1) for part in parts], 1)
        if len(layers) > 2 or joined.shape[1] * len(layers) % (2 * len(concepts)):
            raise RelateError(
                f"A layer named in embeddings gave {_described(given)}. It must give each of the "
                f"{len(concepts)} concepts two vectors, for present and for absent; or name a layer for each."
            )
        vectors.append(joined.unflatten(1, (len(concepts), -1)))
    return torch.cat(vectors, 2)


def _candidates(given: Any, concepts: Concepts) -> Iterator[Tensor]:
    if isinstance(given, Tensor):
        whole = given.ndim > 1 and given.shape[1:].numel() == len(concepts.columns)
        if whole and (given.ndim == 2 or given.shape[1] in (len(concepts), len(concepts.columns))):
            yield given.flatten(1)
        return
    if isinstance(given, Mapping):
        named = set(concepts.names) <= set(given)
        given = [given[name] for name in concepts.names] if named else list(given.values())
    if not isinstance(given, list | tuple):
        return
    # A head for each concept, perhaps before or after other outputs.
    widths = [part.shape[1:].numel() if isinstance(part, Tensor) and part.ndim else 0 for part in given]
    wanted = [span.stop - span.start for span in concepts.spans]
    starts = [k for k in range(len(given)) if widths[k : k + len(wanted)] == wanted]
    if not starts and all(widths) and sum(widths) == len(concepts.columns):  # a head for each group
        starts, wanted = [0], widths
    for start in starts:
        run = zip(given[start:], wanted, strict=False)
        yield torch.cat([part.reshape(len(part), width) for part, width in run], 1)
    for part in given if len(given) > 1 or not starts else ():
        yield from _candidates(part, concepts)


def _described(given: Any) -> str:
    if isinstance(given, Tensor):
        return f"shape {list(given.shape)}"
    if not isinstance(given, Mapping | list | tuple):
        return f"a {type(given).__name__}"
    items = list(given.items() if isinstance(given, Mapping) else enumerate(given))
    shown = "; ".join(f"{key!r}: {_described(part)}" for key, part in items[:4])
    return f"a {type(given).__name__} of {len(items)} ({shown}{'; ...' * (len(items) > 4)})"
