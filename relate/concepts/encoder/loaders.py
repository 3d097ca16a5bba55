"""Understanding a user's DataLoader: which part of a batch is which, and how to load only some rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils import data

from relate.concepts.spec import Concepts
from relate.data.target import read_target
from relate.errors import RelateError, listing

#: A batch of inputs, their ``[rows, columns]`` labels if there are any, and their targets.
Example = tuple[Any, Tensor | None, pd.Series]


def loader_examples(
    loader: data.DataLoader, concepts: Concepts, keys: Sequence[Any] | None
) -> Iterator[Example]:
    """One pass over the loader, with its labels and its targets read."""
    for batch in loader:
        inputs, labels, y = _parts(batch, keys)
        target = read_target(y)
        if labels is not None:
            labels = _read_collated(concepts, labels, len(target))
        yield inputs, labels, target


def loader_inputs(loader: data.DataLoader, keys: Sequence[Any] | None) -> Iterator[Any]:
    """The inputs alone, in order. A batch may hold labels after them."""
    if isinstance(loader.sampler, data.RandomSampler | data.WeightedRandomSampler) or loader.drop_last:
        raise RelateError(
            "Predictions need every row in order; use a DataLoader without shuffle or drop_last."
        )
    for batch in loader:
        if keys is not None and isinstance(batch, Mapping | tuple | list):
            yield _keyed(batch, keys[0])
        elif isinstance(batch, tuple | list) and not isinstance(batch[0], str):
            yield batch[0]
        else:  # the inputs themselves, such as a tensor or a list of texts
            yield batch


def has_row_positions(loader: data.DataLoader) -> bool:
    """Whether it only batches a data set's rows, so that another loader can take some of them."""
    standard_sampler = type(loader.sampler) in (data.SequentialSampler, data.RandomSampler)
    return standard_sampler and loader.batch_size is not None


def loader_over(loader: data.DataLoader, rows: Sequence[int], shuffled: bool) -> data.DataLoader:
    """A loader like this one, over some of its rows."""
    # Batch normalisation cannot train on a single row.
    ends_with_one_row = len(rows) > 1 and len(rows) % (loader.batch_size or 1) == 1
    return data.DataLoader(
        data.Subset(loader.dataset, rows),
        shuffle=shuffled,
        drop_last=shuffled and ends_with_one_row,
        batch_size=loader.batch_size,
        num_workers=loader.num_workers,
        collate_fn=loader.collate_fn,
        pin_memory=loader.pin_memory,
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
    )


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
        inputs, y = batch
        return inputs, None, y
    inputs, labels, y = batch
    # There are at least two concepts and only one target, so their shapes tell them apart.
    if _has_columns(y) and not _has_columns(labels):
        labels, y = y, labels
    return inputs, labels, y


def _has_columns(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return pd.api.types.is_list_like(values[0]) and getattr(values[0], "ndim", 1) > 0
    return isinstance(values, Mapping) or math.prod(np.shape(values)[1:]) > 1


def _read_collated(concepts: Concepts, labels: Any, rows: int) -> Tensor:
    """torch collates each row's list of labels into a list that has one entry for each concept."""
    if not isinstance(labels, list | tuple):
        return concepts.read_labels(labels)
    if len(labels) == rows and len(labels[0]) != rows:  # already an entry for each row
        return concepts.read_labels(labels)
    if all(isinstance(column, Tensor) for column in labels):
        return concepts.read_labels(torch.cat([column.reshape(rows, -1).float() for column in labels], 1))
    if len(labels) == len(concepts) and all(isinstance(column, Tensor | tuple) for column in labels):
        return concepts.read_labels(dict(zip(concepts.names, labels, strict=True)))
    return concepts.read_labels(labels)
