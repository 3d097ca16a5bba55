"""A table's bases, streamed over its rows, and how far those rows are independent."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from relate.data.rows import Rows
from relate.data.scaling import Scaler
from relate.inference.dependence.copies import copied_columns, originals_of
from relate.inference.dependence.cosine_bases import Basis, basis_of

#: The numbers in one chunk of rows.
CHUNK = 4_000_000
#: The most functions that a regression shares out among its numeric columns.
MOST_REGRESSORS = 160
#: Added to a Gram matrix's diagonal, as a share of the rows, since columns may copy each other.
RIDGE = 2e-5
#: Up to this many functions in all, their products are summed once, for every regression on all the rows.
MOST_SHARED_FUNCTIONS = 600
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


class Columns:
    """The basis of each column and, if asked, of the target as the last. A series is put in time order."""

    def __init__(self, rows: Rows, *, with_target: bool = False) -> None:
        self.count, self.series = len(rows), rows.order is not None
        self.positions = np.arange(len(rows)) if rows.order is None else rows.order.argsort().cpu().numpy()
        kinds = [node.kind for node in rows.schema.nodes]
        self.bases = [basis_of(kind, _cells(rows, j)[self.positions]) for j, kind in enumerate(kinds)]
        if with_target and rows.schema.target is not None and rows.target is not None:
            target = rows.target.float().cpu().numpy()
            self.bases.append(basis_of(rows.schema.target.kind, target[self.positions]))
        #: Each row's cluster of repeats, counted from 0.
        self.clusters: np.ndarray | None = None
        if rows.repeats is not None:
            self.clusters = np.unique(rows.repeats.cpu().numpy()[self.positions], return_inverse=True)[1]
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
        return len(self.bases)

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
        if self._products is None:
            return None
        spans, gram = self._products
        at: list[int] = []
        for block in blocks:
            span = spans[block.column + len(self) * block.lagged]
            at += [*range(span.start, span.start + block.size), *[span.stop - 1] * block.marked]
        return gram[np.ix_([*at, -1], [*at, -1])]

    @functools.cached_property
    def _products(self) -> tuple[list[slice], np.ndarray] | None:
        if sum(map(len, self.bases)) > MOST_SHARED_FUNCTIONS:
            return None
        lags = (False, True)[: 1 + self.series]
        blocks = [self.block(j, len(basis), lagged=lag) for lag in lags for j, basis in enumerate(self.bases)]
        design = self.design(blocks)
        return design.spans, design.summed_gram()

    def folds(self) -> np.ndarray:
        """Each row's fold, with repeats together and a series in blocks. No seed decides it."""
        units = np.arange(self.count) if self.clusters is None else self.clusters
        if self.series:
            return (np.unique(units, return_index=True)[1] * FOLDS // self.count)[units]
        return np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS

    def inflation(self, first: int | np.ndarray, second: int | np.ndarray) -> np.ndarray:
        """How many rows are worth one independent row, to the test of a pair.

        For repeats this is Moulton's factor. Two columns that drift tell something new only as they change.
        """
        slower = np.maximum(self.stretch[first], self.stretch[second])
        repeated = 1 + self.companions * self.likeness[first] * self.likeness[second]
        return repeated * np.where(self.drifts[first] & self.drifts[second], slower, 1)

    @functools.cached_property
    def companions(self) -> float:
        """How many other rows share a row's cluster, on average."""
        return 0.0 if self.clusters is None else float(np.bincount(self.clusters)[self.clusters].mean() - 1)

    @functools.cached_property
    def likeness(self) -> np.ndarray:
        """Each column's correlation between two rows of one cluster."""
        if not self.companions:
            return np.zeros(len(self))
        return np.array([self.likeness_of(self.functions(j, 2)) for j in range(len(self))])

    def likeness_of(self, functions: np.ndarray) -> float:
        if self.clusters is None or not self.companions or not len(functions):
            return 0.0
        sums = np.array([np.square(np.bincount(self.clusters, function)).sum() for function in functions])
        squares = np.square(functions).sum(1).clip(min=1e-12)
        return float(((sums / squares - 1) / self.companions).max().clip(0, 1))

    def functions(self, column: int, most: int) -> np.ndarray:
        """``[functions, rows]``."""
        basis = self.bases[column]
        out = np.empty((basis.size(most), self.count), np.float32)
        basis.write(out, slice(None))
        return out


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
    """A number is scaled anew, since the encoding's scale depends on which rows were set aside."""
    cells = rows._column(node).cpu().numpy()
    if rows._frame is None or rows.schema.nodes[node].kind != "numeric":
        return cells
    numbers = rows._frame.iloc[:, node].to_numpy(float, na_value=np.nan)[rows._index.cpu().numpy()]
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    return Scaler.fit(numbers)(numbers)


def _stretch(basis: Basis) -> float:
    runs = np.count_nonzero(np.diff(basis.codes)) + 1
    return len(basis.codes) / runs if 1 < runs <= min(MOST_SLOW_CHANGES, len(basis.codes) / 10) else 1.0


def _is_sorted(basis: Basis) -> bool:
    if not basis.ordered:
        return False
    steps = np.diff(basis.values[0][basis.observed].ravel())
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_clock(basis: Basis) -> bool:
    codes = (basis.codes if basis.observed is None else basis.codes[basis.observed]).astype(np.int64)
    if not len(basis.table) or len(codes) < 3:
        return False
    moves, counts = np.unique(codes[:-1] << 16 | codes[1:], return_counts=True)
    commonest = np.zeros(codes.max() + 1)
    np.maximum.at(commonest, moves >> 16, counts - 1)  # a move that was seen once shows no rule
    return bool((np.diff(codes) != 0).mean() > 0.5 and commonest.sum() > CLOCKWORK * len(codes))
