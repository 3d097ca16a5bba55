"""A table's bases, streamed over its rows, and how far those rows are independent."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from relate.data.rows import Rows
from relate.data.scaling import Scaler
from relate.inference.dependence.copies import copied_columns, originals_of
from relate.stats.clusters import companions, intraclass_correlation
from relate.stats.expansions import MOST_LEVELS, MOST_TESTED_LEVELS, Expansion, expand
from relate.stats.sampling import draw_rows

#: The numbers in one chunk of rows.
CHUNK = 4_000_000
#: The most functions that a regression shares out among its numeric columns.
MOST_REGRESSORS = 160
#: Added to a Gram matrix's diagonal, as a share of the rows, since columns may copy each other.
RIDGE = 2e-5
#: Up to this many functions in all, their products are summed once, for every regression on all the rows.
MOST_SHARED_FUNCTIONS = 600
#: The levels that the categorical columns share out, as far as each keeps those that are tested.
MOST_LEVELS_IN_ALL = 1500
FOLDS = 5
#: A column whose next value follows from its last in this share of the rows is a clock, as an hour is.
CLOCKWORK = 0.9
#: A column that keeps a value for ten rows or more, and changes at most this often, is slow, as a month is.
MOST_SLOW_CHANGES = 60


class Block(NamedTuple):
    """A column's first functions, in each row or in the row before it."""

    column: int
    size: int
    lagged: bool = False
    #: Whether a mark on its missing cells follows the functions.
    marked: bool = False


class _Summary(NamedTuple):
    sources: frozenset[int]
    #: In the list of bases.
    place: int
    derived: bool


class Columns:
    """The basis of each column and, if asked, of the target as the last. A series is put in time order."""

    def __init__(self, rows: Rows, *, with_target: bool = False) -> None:
        self.count, self.series = len(rows), rows.order is not None
        self.positions = np.arange(len(rows)) if rows.order is None else rows.order.argsort().cpu().numpy()
        self._rows = rows
        kinds = [node.kind for node in rows.schema.nodes]
        most = MOST_LEVELS_IN_ALL // max(kinds.count("categorical"), 1)
        expanded = functools.partial(expand, most_levels=int(np.clip(most, MOST_TESTED_LEVELS, MOST_LEVELS)))
        #: After those of the columns come those of the summaries.
        self.bases = [
            expanded(_cells(rows, j)[self.positions], categorical=kind == "categorical")
            for j, kind in enumerate(kinds)
        ]
        if with_target and rows.schema.target is not None and rows.target is not None:
            target = rows.target.float().cpu().numpy()
            self.bases.append(expanded(target[self.positions], categorical=rows.schema.classifies))
        self._size = len(self.bases)
        self._summaries: dict[int, _Summary] = {}
        #: Each row's cluster of repeats, counted from 0.
        self.clusters: np.ndarray | None = None
        #: How many other rows share a row's cluster, and each column's correlation between two of them.
        self.companions, self.likeness = 0.0, np.zeros(len(self))
        if (repeats := rows._dependence().for_errors().repeats) is not None:
            self.clusters = np.unique(repeats[self.positions], return_inverse=True)[1]
            self.companions = companions(self.clusters)
            self.likeness[:] = [
                intraclass_correlation(self.clusters, b.functions(b.tested(2))) for b in self.bases
            ]
        self._set = None if rows._intervened is None else rows._intervened[rows._index].cpu().numpy()
        #: For a slow column in a series, how many rows it keeps a value for; for any other, 1.
        self.stretch = np.array([_stretch(basis) if self.series else 1.0 for basis in self.bases])
        self.drifts = (self.stretch > 1) | [self.series and _is_sorted(basis) for basis in self.bases]
        #: The columns whose previous row is allowed for. It would leave nothing of the others.
        self.remembers = ~self.drifts & [self.series and not _is_clock(basis) for basis in self.bases]
        self.copies = copied_columns(rows, self.bases, self.drifts, self.count / (1 + self.companions))
        #: Given its copy, a column would depend on nothing else. So one of them stands for all.
        self.originals = originals_of(self.copies, self.bases)
        self.copied = self.originals != np.arange(len(self))

    def __len__(self) -> int:
        return self._size

    def add_summary(self, column: int, sources: Sequence[int], values: np.ndarray, *, derived: bool) -> None:
        """A summary is one number for each row, which holds what the sources say of the column together.

        The column is ``derived`` unless one of its sources is better explained by it.
        """
        self._summaries[column] = _Summary(frozenset(sources), len(self.bases), derived)
        self.bases.append(expand(Scaler.fit(values)(values), categorical=False))

    def summaries_for(self, node: int, other: int, given: Sequence[int]) -> tuple[int, ...]:
        """The summaries to allow for, in the test of whether the other is among the node's neighbours.

        The other's own would leave little of it, and so hide a true link. That is right only where the node
        has all its sources for neighbours.
        """
        mine, theirs = self._summaries.get(node), self._summaries.get(other)
        places = [mine.place] if mine and other not in mine.sources and node != other else []
        if theirs and theirs.derived and theirs.sources.issubset(given):
            places.append(theirs.place)
        return tuple(places)

    def in_own_units(self, column: int) -> np.ndarray | None:
        """A number, standardised and with wild cells drawn in, but not bent; None for any other column."""
        basis = self.bases[column]
        if not basis.ordered:
            return None
        numbers = _numbers(self._rows, column) if column < len(self._rows.schema) else None
        if numbers is None:
            return basis.values[0]
        low, high = np.nanquantile(numbers, [0.01, 0.99])
        margin = 2 * (high - low) or np.inf
        numbers = numbers[self.positions].clip(low - margin, high + margin)
        numbers = numbers / np.nanmax(np.abs(numbers))  # so that no square overflows
        return ((numbers - np.nanmean(numbers)) / np.nanstd(numbers)).astype(np.float32)

    def block(self, column: int, most: int, *, lagged: bool = False) -> Block:
        basis = self.bases[column]
        return Block(column, basis.size(most), lagged, basis.observed is not None)

    def regressors(self, columns: Sequence[int]) -> list[Block]:
        """As many functions of each as the rows can bear."""
        most = max(2, min(MOST_REGRESSORS, self.count // 6) // max(len(columns), 1))
        return [self.block(column, most) for column in columns]

    def past(self, ends: Sequence[int], others: Sequence[int]) -> list[Block]:
        """In a series, the previous row: given that, two unrelated columns no longer drift together."""
        blocks = [*self.regressors(ends), *(self.block(column, 2) for column in others)]
        return [block._replace(lagged=True) for block in blocks if self.remembers[block.column]]

    def usable(self, *columns: int) -> np.ndarray | None:
        """The rows in which these columns are observed, and not set by an experiment; None for all."""
        masks = [self.bases[column].observed for column in columns]
        if self._set is not None:
            masks += [~self._set[self.positions, c] for c in columns if c < self._set.shape[1]]
        present = [mask for mask in masks if mask is not None]
        return np.flatnonzero(np.logical_and.reduce(present)) if present else None

    def design(self, blocks: Sequence[Block], rows: np.ndarray | None = None) -> "Design":
        return Design(self, blocks, rows)

    def shared_gram(self, blocks: Sequence[Block]) -> np.ndarray | None:
        """A design's Gram matrix on all the rows, cut from the table's; None if that is too large to pay."""
        if any(block.column >= len(self) for block in blocks) or self._products is None:
            return None
        spans, gram = self._products
        at: list[int] = []
        for block in blocks:
            span = spans[block.column + len(self) * block.lagged]
            at += [*range(span.start, span.start + block.size), *[span.stop - 1] * block.marked]
        return gram[np.ix_([*at, -1], [*at, -1])]

    @functools.cached_property
    def _products(self) -> tuple[list[slice], np.ndarray] | None:
        bases = self.bases[: len(self)]
        if sum(map(len, bases)) > MOST_SHARED_FUNCTIONS:
            return None
        lags = (False, True)[: 1 + self.series]
        blocks = [self.block(j, len(basis), lagged=lag) for lag in lags for j, basis in enumerate(bases)]
        design = self.design(blocks)
        return design.spans, design.summed_gram()

    @functools.cached_property
    def shuffled(self) -> np.ndarray:
        """The rows in a random order that their values decide, and neither a seed nor the table's sorting."""
        totals = np.zeros(self.count)
        for basis in self.bases[: len(self)]:
            totals += basis.functions(1).sum(0)
        return np.argsort(totals, kind="stable")[draw_rows(self.count, self.count, seed=0)]

    def folds(self) -> np.ndarray:
        """Each row's fold, with repeats together and a series in blocks."""
        units = np.arange(self.count) if self.clusters is None else self.clusters
        if self.series:
            return (np.unique(units, return_index=True)[1] * FOLDS // self.count)[units]
        first_seen = np.unique(units[self.shuffled], return_index=True)[1]
        return first_seen.argsort().argsort()[units] % FOLDS

    def inflation(self, first: int | np.ndarray, second: int | np.ndarray) -> np.ndarray:
        """How many rows are worth one independent row, to the test of a pair.

        For repeats this is Moulton's factor. Two columns that drift tell something new only as they change.
        """
        slower = np.maximum(self.stretch[first], self.stretch[second])
        repeated = 1 + self.companions * self.likeness[first] * self.likeness[second]
        return repeated * np.where(self.drifts[first] & self.drifts[second], slower, 1)


class Design:
    """Blocks of functions above a constant. Iterating gives ``[functions, rows]``, a chunk at a time."""

    def __init__(self, columns: Columns, blocks: Sequence[Block], rows: np.ndarray | None) -> None:
        self._columns, self.blocks, self._rows = columns, blocks, rows
        self.count = columns.count if rows is None else len(rows)
        ends = np.cumsum([0, *(block.size + block.marked for block in blocks)]).tolist()
        self.spans = [slice(start, end) for start, end in itertools.pairwise(ends)]
        self.width = ends[-1] + 1
        self._step = max(CHUNK // self.width, 1024)
        self._whole: list[np.ndarray] = []

    def __iter__(self) -> Iterator[np.ndarray]:
        if self.count > self._step:
            return map(self._chunk, range(0, self.count, self._step))
        self._whole = self._whole or [self._chunk(0)]
        return iter(self._whole)

    def gram(self) -> np.ndarray:
        """The mean product of each two functions."""
        shared = self._columns.shared_gram(self.blocks) if self._rows is None else None
        return self.summed_gram() if shared is None else shared

    def summed_gram(self) -> np.ndarray:
        total = np.zeros((self.width, self.width))
        for chunk in self:
            total += chunk @ chunk.T
        return total / max(self.count, 1)

    def times(self, weights: np.ndarray) -> np.ndarray:
        """``[outputs, rows]``, for ``[functions, outputs]`` weights."""
        return np.hstack([weights.T.astype(np.float32) @ chunk for chunk in self])

    def _chunk(self, start: int) -> np.ndarray:
        part = slice(start, min(start + self._step, self.count))
        now = part if self._rows is None else self._rows[part]
        chunk = np.empty((self.width, part.stop - start), np.float32)
        chunk[-1] = 1
        for block, span in zip(self.blocks, self.spans, strict=True):
            basis, rows = self._columns.bases[block.column], now
            if block.lagged:
                rows = (np.arange(start, part.stop) if isinstance(now, slice) else now) - 1
            basis.write(chunk[span.start : span.start + block.size], rows)
            if block.marked and basis.observed is not None:
                share = basis.observed.mean()
                chunk[span.stop - 1] = (share - basis.observed[rows]) / np.sqrt(share * (1 - share) + 1e-12)
            if block.lagged and start == 0 and len(chunk.T) and (self._rows is None or not self._rows[0]):
                chunk[span, 0] = chunk[span, min(1, len(chunk.T) - 1)]  # the first row is its own past
        return chunk


def ridged(gram: np.ndarray) -> np.ndarray:
    return gram + RIDGE * np.eye(gram.shape[-1])


def _cells(rows: Rows, node: int) -> np.ndarray:
    """Read anew, since the encoding pools rare categories, and its scale depends on the rows set aside."""
    if rows._frame is not None and rows.schema.nodes[node].kind == "categorical":
        codes = pd.factorize(rows._frame.iloc[:, node])[0][rows._index.cpu().numpy()]
        return np.where(codes < 0, np.nan, codes)
    numbers = _numbers(rows, node)
    return rows._column(node).cpu().numpy() if numbers is None else Scaler.fit(numbers)(numbers)


def _numbers(rows: Rows, node: int) -> np.ndarray | None:
    """A numeric column as the user gave it, if the rows have that."""
    if rows._frame is None or rows.schema.nodes[node].kind != "numeric":
        return None
    numbers = rows._frame.iloc[:, node].to_numpy(float, na_value=np.nan)[rows._index.cpu().numpy()]
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _stretch(basis: Expansion) -> float:
    runs = np.count_nonzero(np.diff(basis.codes)) + 1
    return len(basis.codes) / runs if 1 < runs <= min(MOST_SLOW_CHANGES, len(basis.codes) / 10) else 1.0


def _is_sorted(basis: Expansion) -> bool:
    if not basis.ordered:
        return False
    steps = np.diff(basis.values[0][basis.observed].ravel())
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_clock(basis: Expansion) -> bool:
    codes = (basis.codes if basis.observed is None else basis.codes[basis.observed]).astype(np.int64)
    if not len(basis.table) or len(codes) < 3:
        return False
    moves, counts = np.unique(codes[:-1] << 16 | codes[1:], return_counts=True)
    commonest = np.zeros(codes.max() + 1)
    np.maximum.at(commonest, moves >> 16, counts - 1)  # a move that was seen once shows no rule
    return bool((np.diff(codes) != 0).mean() > 0.5 and commonest.sum() > CLOCKWORK * len(codes))
