"""Training examples, from memory or streamed from a DataLoader. Only their labels are ever gathered."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils import data

from relate.concepts.encoder.loaders import (
    Example,
    has_row_positions,
    loader_examples,
    loader_inputs,
    loader_over,
)
from relate.concepts.settings import ConceptSettings
from relate.concepts.spec import Concepts
from relate.data.splitting import split_rows
from relate.data.target import read_target
from relate.errors import RelateError
from relate.training.preparation import FEWEST_ROWS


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
    if labels is not None:
        labels = concepts.read_labels(labels)
    target = read_target(y)
    inputs = _indexable(inputs)
    check_count(_count(inputs), labels, "concept labels")
    check_count(_count(inputs), target, "targets")
    return _in_memory(inputs, labels, target, np.arange(len(target)), model.batch_size)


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
    """The inputs alone, in order."""
    if isinstance(inputs, data.DataLoader):
        yield from loader_inputs(inputs, model.batch_keys)
        return
    inputs = _indexable(inputs)
    count = _count(inputs)
    for start in range(0, count, model.batch_size):
        stop = min(start + model.batch_size, count)
        yield _take(inputs, np.arange(start, stop))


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
    """The examples at the positions ``rows``, in nearly equal batches of at most ``size``."""

    def batches(shuffled: bool) -> Iterator[Example]:
        order = rows[torch.randperm(len(rows)).numpy()] if shuffled else rows
        for batch in np.array_split(order, math.ceil(len(rows) / size)):
            yield _take(inputs, batch), _labels_at(labels, batch), y.iloc[batch]

    def subset(positions: np.ndarray) -> Examples:
        return _in_memory(inputs, labels, y, rows[positions], size)

    return Examples(batches, _labels_at(labels, rows), y.iloc[rows], subset)


def _streamed(concepts: Concepts, loader: data.DataLoader, keys: Sequence[Any] | None) -> Examples:
    """A first pass gathers the labels and the targets. The inputs are loaded anew in each later one."""

    def batches(_shuffled: bool) -> Iterator[Example]:
        return loader_examples(loader, concepts, keys)  # in the order that the loader chooses

    def batches_of(rows: Sequence[int], shuffled: bool) -> Iterator[Example]:
        return loader_examples(loader_over(loader, rows, shuffled), concepts, keys)

    if not has_row_positions(loader):
        labels, y = _gather_labels(batches(False))
        return Examples(batches, labels, y, subset=None)

    every_row = range(len(loader.dataset))  # type: ignore[arg-type]
    labels, y = _gather_labels(batches_of(every_row, False))

    def subset(rows: np.ndarray) -> Examples:
        own_batches = functools.partial(batches_of, rows.tolist())
        return Examples(own_batches, _labels_at(labels, rows), y.iloc[rows], subset=None)

    return Examples(batches, labels, y, subset)


def _gather_labels(batches: Iterable[Example]) -> tuple[Tensor | None, pd.Series]:
    labels, targets = [], []
    for _, batch_labels, batch_targets in batches:
        targets.append(batch_targets)
        if batch_labels is not None:
            labels.append(batch_labels)
    if not targets:
        raise RelateError("The DataLoader is empty; give it at least one row.")
    y = pd.concat(targets, ignore_index=True)
    return torch.cat(labels) if labels else None, y


def _labels_at(labels: Tensor | None, rows: np.ndarray) -> Tensor | None:
    return None if labels is None else labels[rows]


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
    numeric_array = isinstance(inputs, np.ndarray) and inputs.dtype.kind in "fiub"
    if isinstance(inputs, Tensor) or numeric_array:
        return torch.as_tensor(inputs[rows])
    items = [inputs[row] for row in rows]
    return data.default_collate(items) if isinstance(items[0], Tensor | np.ndarray | float | int) else items
