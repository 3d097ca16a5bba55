"""Training examples, from memory or streamed from a DataLoader. Only their labels are ever gathered."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils import data

from relate.concepts.settings import ConceptSettings
from relate.concepts.spec import Concepts
from relate.data.splitting import split_rows
from relate.data.target import read_target
from relate.errors import RelateError, listing
from relate.training.preparation import FEWEST_ROWS

#: A batch of inputs, their ``[rows, columns]`` labels if there are any, and their targets.
Example = tuple[Any, Tensor | None, pd.Series]


@dataclass(frozen=True)
class Examples:
    """``batches(shuffled)`` makes one pass. ``labels`` and ``y`` share an order, not always that pass's."""

    batches: Callable[[bool], Iterable[Example]]
    labels: Tensor | None
    y: pd.Series
    #: The examples at some positions; None where rows have no positions.
    subset: Callable[[np.ndarray], "Examples"] | None


def read_examples(
    concepts: Concepts, model: ConceptSettings, inputs: Any, labels: Any = None, y: Any = None
) -> Examples:
    if isinstance(inputs, data.DataLoader):
        if labels is not None or y is not None:
            raise RelateError("A DataLoader yields (inputs, concept labels, y) itself; pass it alone.")
        return _streamed(concepts, inputs, model.batch_keys)
    if y is None:
        raise RelateError("The target y is missing; pass the inputs, the concept labels and y.")
    cells, target = None if labels is None else concepts.read_labels(labels), read_target(y)
    inputs = _indexable(inputs)
    for what, values in {"concept labels": cells, "targets": target}.items():
        check_count(_count(inputs), values, what)
    return _in_memory(inputs, cells, target, np.arange(len(target)), model.batch_size)


def split_examples(
    examples: Examples, fraction: float, classifies: bool, groups: Any, seed: int
) -> tuple[Examples, Examples]:
    if examples.subset is None:
        raise RelateError(
            "Rows cannot be set aside from a DataLoader with its own sampler or an iterable data set; "
            "pass a second one as validation."
        )
    if len(examples.y) < FEWEST_ROWS:
        raise RelateError(
            f"There are {len(examples.y)} rows to learn from; at least {FEWEST_ROWS} are needed."
        )
    strata = examples.y if classifies else None
    fitting, validation = split_rows(len(examples.y), fraction, labels=strata, groups=groups, seed=seed)
    return examples.subset(fitting), examples.subset(validation)


def input_batches(inputs: Any, model: ConceptSettings) -> Iterator[Any]:
    """The inputs alone, in order. A DataLoader may yield labels after them."""
    if isinstance(inputs, data.DataLoader):
        if isinstance(inputs.sampler, data.RandomSampler | data.WeightedRandomSampler) or inputs.drop_last:
            raise RelateError(
                "Predictions need every row in order; use a DataLoader without shuffle or drop_last."
            )
        for batch in inputs:
            if model.batch_keys is not None and isinstance(batch, Mapping | tuple | list):
                yield _keyed(batch, model.batch_keys[0])
            else:
                yield batch[0] if isinstance(batch, tuple | list) and not isinstance(batch[0], str) else batch
        return
    inputs, size = _indexable(inputs), model.batch_size
    for start in range(0, _count(inputs), size):
        yield _take(inputs, np.arange(start, min(start + size, _count(inputs))))


def part_of(inputs: Any, part: slice) -> Any:
    """Some rows of a batch of inputs, which may be a dictionary or a list of several tensors."""
    if part == slice(None):
        return inputs
    if isinstance(inputs, Mapping):
        return {name: part_of(values, part) for name, values in inputs.items()}
    if isinstance(inputs, list | tuple) and isinstance(inputs[0], Tensor):
        return [values[part] for values in inputs]
    return inputs[part]


def check_count(count: int, values: Any, what: str) -> None:
    if values is not None and len(values) != count:
        raise RelateError(
            f"There are {count:,} inputs but {len(values):,} rows of {what}; give one for each."
        )


def _in_memory(inputs: Any, labels: Tensor | None, y: pd.Series, rows: np.ndarray, size: int) -> Examples:
    def batches(shuffled: bool) -> Iterator[Example]:
        order = rows[torch.randperm(len(rows)).numpy()] if shuffled else rows
        for part in np.array_split(order, math.ceil(len(rows) / size)):
            yield _take(inputs, part), None if labels is None else labels[part], y.iloc[part]

    def subset(positions: np.ndarray) -> Examples:
        return _in_memory(inputs, labels, y, rows[positions], size)

    return Examples(batches, None if labels is None else labels[rows], y.iloc[rows], subset)


def _keyed(batch: Any, key: Any) -> Any:
    try:
        return batch[key]
    except (KeyError, IndexError, TypeError):
        has = listing(batch) if isinstance(batch, Mapping) else f"{len(batch)} parts"
        raise RelateError(f"batch_keys names {key!r}, but the DataLoader's batches have {has}.") from None


def _parts(batch: Any, keys: Sequence[Any] | None) -> tuple[Any, Any, Any]:
    """The inputs, the concept labels or None, and y."""
    if keys is not None:
        inputs, labels, y = (None if key is None else _keyed(batch, key) for key in keys)
        return inputs, labels, y
    if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
        raise RelateError(
            "The DataLoader must yield (inputs, concept labels, y), or (inputs, y); for any other batch, "
            "give the keys or positions of those three as batch_keys."
        )
    if len(batch) == 2:
        return batch[0], None, batch[1]
    # There are at least two concepts and only one target, so their shapes tell them apart.
    swapped = _has_columns(batch[2]) and not _has_columns(batch[1])
    return (batch[0], batch[2], batch[1]) if swapped else tuple(batch)


def _has_columns(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return pd.api.types.is_list_like(values[0]) and getattr(values[0], "ndim", 1) > 0
    return isinstance(values, Mapping) or math.prod(np.shape(values)[1:]) > 1


def _read_collated(concepts: Concepts, labels: Any, rows: int) -> Tensor:
    """torch collates each row's list of labels into a list that has one entry for each concept."""
    if not isinstance(labels, list | tuple) or (len(labels) == rows and len(labels[0]) != rows):
        return concepts.read_labels(labels)
    if all(isinstance(column, Tensor) for column in labels):
        return concepts.read_labels(torch.cat([column.reshape(rows, -1).double() for column in labels], 1))
    if len(labels) == len(concepts) and all(isinstance(column, Tensor | tuple) for column in labels):
        return concepts.read_labels(dict(zip(concepts.names, labels, strict=True)))
    return concepts.read_labels(labels)


def _streamed(concepts: Concepts, loader: data.DataLoader, keys: Sequence[Any] | None) -> Examples:
    def read(source: data.DataLoader) -> Iterator[Example]:
        for inputs, labels, y in (_parts(batch, keys) for batch in source):
            target = read_target(y)
            yield inputs, None if labels is None else _read_collated(concepts, labels, len(target)), target

    def over(rows: Sequence[int], shuffled: bool) -> data.DataLoader:
        shared = (
            "batch_size",
            "num_workers",
            "collate_fn",
            "pin_memory",
            "worker_init_fn",
            "multiprocessing_context",
        )
        return data.DataLoader(
            data.Subset(loader.dataset, rows),
            shuffle=shuffled,
            # Batch normalisation cannot train on a single row.
            drop_last=shuffled and len(rows) > 1 and len(rows) % (loader.batch_size or 1) == 1,
            **{name: getattr(loader, name) for name in shared},
        )

    def subset(rows: np.ndarray) -> Examples:
        own = None if labels is None else labels[rows]
        return Examples(lambda shuffled: read(over(rows.tolist(), shuffled)), own, y.iloc[rows], None)

    plain = (
        type(loader.sampler) in (data.SequentialSampler, data.RandomSampler) and loader.batch_size is not None
    )
    source = over(range(len(loader.dataset)), False) if plain else loader  # type: ignore[arg-type]
    seen = [(cells, target) for _, cells, target in read(source)]
    if not seen:
        raise RelateError("The DataLoader is empty; give it at least one row.")
    labels = None if seen[0][0] is None else torch.cat([cells for cells, _ in seen if cells is not None])
    y = pd.concat([target for _, target in seen], ignore_index=True)
    return Examples(lambda shuffled: read(loader), labels, y, subset if plain else None)


def _indexable(inputs: Any) -> Any:
    if isinstance(inputs, Mapping):
        return {name: _indexable(values) for name, values in inputs.items()}
    if isinstance(inputs, pd.Series):
        return inputs.tolist()
    if not isinstance(inputs, Tensor | np.ndarray | list):
        raise RelateError(
            "The inputs must be a tensor, an array, a list, a dict of those or a DataLoader, "
            f"not a {type(inputs).__name__}."
        )
    return inputs


def _count(inputs: Any) -> int:
    return _count(next(iter(inputs.values()))) if isinstance(inputs, dict) else len(inputs)


def _take(inputs: Any, rows: np.ndarray) -> Any:
    if isinstance(inputs, dict):
        return {name: _take(values, rows) for name, values in inputs.items()}
    if isinstance(inputs, Tensor) or (isinstance(inputs, np.ndarray) and inputs.dtype.kind in "fiub"):
        return torch.as_tensor(inputs[rows])
    items = [inputs[row] for row in rows]
    return data.default_collate(items) if isinstance(items[0], Tensor | np.ndarray | float | int) else items
