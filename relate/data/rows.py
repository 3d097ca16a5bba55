"""Encoded rows, stored compactly and expanded one batch at a time."""

import copy
from collections.abc import Iterator
from typing import NamedTuple, Self

import pandas as pd
import torch
from torch import Tensor

from relate.data.row_dependence import RowDependence
from relate.data.schema import Schema


class Batch(NamedTuple):
    """Some rows as tensors."""

    #: ``[rows, nodes, width]``, laid out as the Schema says.
    features: Tensor
    #: ``[rows]``: class indices, or standardised values.
    target: Tensor | None = None
    #: ``[rows, nodes]``: true where an experiment set the cell.
    intervened: Tensor | None = None
    #: Under torchrun, where these rows are one rank's part of a batch: the target of the whole batch.
    whole_target: Tensor | None = None


class _WeightedBatch(Batch):
    """Its weights are not a fifth field, since a plugin may unpack the four."""

    weights: Tensor | None = None


def with_weights(batch: Batch, weights: Tensor | None) -> Batch:
    """``weights`` is ``[rows]``: how much each counts in the task's loss. Their mean over the table is 1."""
    if weights is None:
        return batch
    batch = _WeightedBatch(*batch)
    batch.weights = weights
    return batch


def weights_of(batch: Batch) -> Tensor | None:
    return batch.weights if isinstance(batch, _WeightedBatch) else None


def weighted(losses: Tensor, batch: Batch) -> Tensor:
    """``losses`` is ``[rows]``, or ``[rows * members]``."""
    weights = weights_of(batch)
    return losses if weights is None else (losses.view(len(weights), -1) * weights[:, None]).flatten()


class Rows:
    """A set of encoded rows. Subsets share their parent's storage."""

    def __init__(
        self, schema: Schema, cells: Tensor, target: Tensor | None = None, frame: pd.DataFrame | None = None
    ) -> None:
        """``cells`` is ``[rows, nodes]`` numbers and category indices, with NaN where missing, or
        ``[rows, nodes, width]`` features that need no expanding."""
        self.schema = schema
        self._cells, self._target, self._frame = cells, target, frame
        self._intervened: Tensor | None = None
        self._weights: Tensor | None = None
        self._repeats: Tensor | None = None
        self._order: Tensor | None = None
        self._ids: Tensor | None = None
        self._index = torch.arange(len(cells), device=cells.device)
        self._categorical = torch.tensor([n.kind == "categorical" for n in schema.nodes], device=cells.device)

    def __len__(self) -> int:
        return len(self._index)

    @property
    def device(self) -> torch.device:
        return self._cells.device

    @property
    def target(self) -> Tensor | None:
        return None if self._target is None else self._target[self._index]

    @property
    def repeats(self) -> Tensor | None:
        """A number for each row, which its copies or the rows of its group share; None if there are none."""
        return None if self._repeats is None else self._repeats[self._index]

    @property
    def order(self) -> Tensor | None:
        """Each row's place in time among the whole table's rows; None unless they form a series."""
        return None if self._order is None else self._order[self._index]

    def folds(self, count: int, seed: int = 0) -> list[Tensor]:
        """The positions of each fold, with repeats together and a series in blocks.

        None is empty, so there are fewer than ``count`` where there are fewer groups.
        """
        return [torch.from_numpy(fold).to(self.device) for fold in self._dependence().folds(count, seed)]

    def _split(self, fraction: float, seed: int) -> tuple[Tensor, Tensor]:
        """The positions of the rows that are kept, and of a share that is set aside, class by class."""
        target = self.target if self.schema.classifies else None
        labels = None if target is None or target.ndim > 1 else target.cpu().numpy()
        kept, aside = self._dependence().split(fraction, labels=labels, seed=seed)
        return torch.from_numpy(kept).to(self.device), torch.from_numpy(aside).to(self.device)

    def _joined(self, other: Self) -> Self:
        """These rows and then the other's, which are a subset of the same table."""
        joined = copy.copy(self)
        joined._index = torch.cat([self._index, other._index])
        return joined

    def _with_target(self, target: Tensor) -> Self:
        changed = copy.copy(self)
        changed._target = self._stored(target)
        return changed

    def _with_weights(self, weights: Tensor) -> Self:
        changed = copy.copy(self)
        changed._weights = self._stored((weights / weights.mean()).float())
        return changed

    def _stored(self, values: Tensor) -> Tensor:
        """Values for these rows, placed where the shared storage has the rows."""
        values = values.to(self.device)
        return values.new_zeros(len(self._cells), *values.shape[1:]).index_copy(0, self._index, values)

    def _dependence(self) -> RowDependence:
        repeats, order, ids = (
            None if part is None else part[self._index].cpu().numpy()
            for part in (self._repeats, self._order, self._ids)
        )
        return RowDependence(len(self), repeats, order, ids=ids)

    def _with_dependence(self, dependence: RowDependence) -> Self:
        marked = copy.copy(self)
        marked._repeats, marked._order, marked._ids = (
            None if part is None else self._stored(torch.tensor(part))
            for part in (dependence.repeats, dependence.order, dependence.ids)
        )
        return marked

    def frame(self) -> pd.DataFrame:
        """These rows before scaling, one column for each node, for methods that want the user's units."""
        if self._frame is not None:
            return self._frame.iloc[self._index.cpu().numpy()]
        features = self.batch().features.cpu()
        values = torch.where(self._categorical.cpu(), features[..., :-1].argmax(-1), features[..., 0])
        return pd.DataFrame(values.masked_fill(features[..., -1] > 0, torch.nan), columns=self.schema.names)

    def subset(self, positions: Tensor) -> Self:
        subset = copy.copy(self)
        subset._index = self._index[positions]
        return subset

    def draw(self, most: int) -> Self:
        """At most so many of these rows, in random order, by torch's generator, which a fit seeds."""
        return self.subset(torch.randperm(len(self), device=self.device)[:most])

    def with_interventions(self, intervened: Tensor) -> Self:
        """These rows, with a boolean ``[rows, nodes]`` mark on the cells that an experiment set."""
        marked = copy.copy(self)
        marked._intervened = self._stored(intervened)
        return marked

    def batch(self, positions: Tensor | slice = slice(None)) -> Batch:
        """The rows at some positions; by default, all."""
        index = self._index[positions]
        by_row = (self._target, self._intervened, self._weights)
        target, intervened, weights = (None if part is None else part[index] for part in by_row)
        return with_weights(Batch(self._expand(self._cells[index]), target, intervened), weights)

    def batches(self, size: int) -> Iterator[Batch]:
        """Every row once, in order."""
        for start in range(0, len(self), size):
            yield self.batch(slice(start, start + size))

    def _column(self, node: int) -> Tensor:
        """One node's numbers or category indices, or else its channels, with NaN where it is missing."""
        cells, own = self._cells[:, node][self._index].detach().float(), self.schema.nodes[node]
        if cells.ndim == 1:
            return cells
        values = cells[:, : own.width].masked_fill(cells[:, -1:] > 0, torch.nan)
        return values[:, 0] if own.kind == "numeric" else values

    def _expand(self, cells: Tensor) -> Tensor:
        if cells.ndim == 3:
            return cells
        width = self.schema.width
        missing = cells.isnan()
        channel = torch.where(self._categorical, cells, 0).masked_fill(missing, width - 1).long()
        value = cells.masked_fill(self._categorical | missing, 1)
        return cells.new_zeros(*cells.shape, width).scatter_(2, channel[..., None], value[..., None])
