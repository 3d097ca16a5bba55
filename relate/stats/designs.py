"""Design matrices that are written out a chunk of rows at a time, if at all.

A fit needs three things of its design X: X β, Xᵀ v and Xᵀ W X. Where a function depends on a row only through
a code, as in Wood, Li, Shaddick and Augustin (2017), all three take two bytes a cell and a few small tables.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

#: The rows that are worked on at once. More take more memory, and fewer take more calls.
CHUNK_ROWS = 65_536
#: The same for rows that are written out in full, in numbers.
CHUNK_NUMBERS = 4_000_000
#: Counting a row into a cross table takes about as long as so many multiplications in a matrix product.
COUNTING_COST = 200


def chunks(count: int, size: int = CHUNK_ROWS) -> Iterator[slice]:
    for start in range(0, count, size):
        yield slice(start, min(start + size, count))


class Design(Protocol):
    #: ``[functions]``: each function's variance component. Functions with the same number share a penalty.
    #: A negative number marks an intercept, which is hardly penalised.
    components: np.ndarray

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """From ``[functions, outputs]`` to ``[rows, outputs]``."""

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        """From ``[rows, outputs]`` to ``[functions, outputs]``."""

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Xᵀ diag(weights) X."""


class MatrixDesign:
    """The columns of a matrix, which share one penalty, and then an intercept."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix = np.pad(matrix.astype(np.float32), ((0, 0), (0, 1)), constant_values=1)
        self.components = np.append(np.zeros(matrix.shape[1], int), -1)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return self._matrix @ coefficients.astype(np.float32)

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return self._matrix.T @ values.astype(np.float32)

    def gram(self, weights: np.ndarray) -> np.ndarray:
        return _weighted_gram(self._matrix, weights)


class Term(NamedTuple):
    """Some functions of a code. Row r of the design is ``table[codes[r]]``."""

    codes: np.ndarray  # [rows]
    table: np.ndarray  # [codes, functions]
    components: np.ndarray  # [functions], numbered from 0 within the term; or -1


class AdditiveDesign:
    """Terms side by side. It is the product of a sparse one-hot matrix of their codes and their tables."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = list(terms)
        self.count = len(terms[0].codes)
        #: Where each term's functions stand among the design's, and its codes among all the terms' codes.
        self.spans = _spans([term.table.shape[1] for term in terms])
        self._code_spans = _spans([len(term.table) for term in terms])

        components, used = [], 0
        for term in terms:
            components.append(np.where(term.components < 0, -1, term.components + used))
            used += term.components.max(initial=-1) + 1
        self.components = np.concatenate(components)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        by_code = self.by_code(coefficients)
        return np.vstack([self.one_hot(rows) @ by_code for rows in chunks(self.count)])

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        sums = sum(self.one_hot(rows).T @ values[rows].astype(np.float32) for rows in chunks(self.count))
        return self.by_function(np.asarray(sums))

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """By whichever way takes fewer operations. Cross tables win where rows far outnumber codes."""
        terms, codes, functions = len(self.terms), self._code_spans[-1].stop, len(self.components)
        own_cells = sum(len(term.table) ** 2 for term in self.terms)
        by_cross_tables = COUNTING_COST * (self.count * terms**2 + codes**2 - own_cells)
        if by_cross_tables < self.count * functions**2:
            return self._gram_by_cross_tables(weights)
        return self._gram_by_rows(weights)

    def one_hot(self, rows: slice) -> sparse.csr_array:
        """``[rows, codes]``, with a 1 for each term in each row."""
        if rows == slice(0, self.count):
            return self._whole_one_hot
        return self._one_hot(rows)

    def by_code(self, coefficients: np.ndarray) -> np.ndarray:
        """``[codes, outputs]``: what each term adds at each of its codes."""
        single = coefficients.astype(np.float32)
        return np.vstack(
            [term.table @ single[span] for term, span in zip(self.terms, self.spans, strict=True)]
        )

    def by_function(self, sums: np.ndarray) -> np.ndarray:
        """Xᵀ v, from the ``[codes, outputs]`` sums of v over the rows of each code."""
        parts = [term.table.T @ sums[span] for term, span in zip(self.terms, self._code_spans, strict=True)]
        return np.vstack(parts).astype(float)

    @functools.cached_property
    def written_out(self) -> "AdditiveDesign | None":
        """The same functions as one term with a code for each row; None if that is more than a chunk.

        On so few rows, one dense product is far quicker than a pass over every term's codes.
        """
        if self.count * len(self.components) > CHUNK_NUMBERS:
            return None
        matrix = self._matrix(slice(0, self.count))
        return AdditiveDesign([Term(np.arange(self.count), matrix, self.components)])

    def _matrix(self, rows: slice) -> np.ndarray:
        return np.hstack([term.table.take(term.codes[rows], axis=0) for term in self.terms])

    def _gram_by_rows(self, weights: np.ndarray) -> np.ndarray:
        size = len(self.components)
        total = np.zeros((size, size))
        for rows in chunks(self.count, max(CHUNK_NUMBERS // size, 1)):
            total += _weighted_gram(self._matrix(rows), weights[rows])
        return total

    def _gram_by_cross_tables(self, weights: np.ndarray) -> np.ndarray:
        """Two terms' block is Aᵀ C B: A and B are their tables, and C sums the weights by both codes."""
        total = np.zeros((len(self.components),) * 2)
        placed = list(zip(self.terms, self.spans, strict=True))
        for term, span in placed:
            total[span, span] = _weighted_gram(term.table, np.bincount(term.codes, weights, len(term.table)))
        for (first, down), (second, across) in itertools.combinations(placed, 2):
            height, width = len(first.table), len(second.table)
            cells = first.codes.astype(np.intp) * width + second.codes
            cross_table = np.bincount(cells, weights, height * width).reshape(height, width)
            total[down, across] = np.linalg.multi_dot([first.table.T, cross_table, second.table])
            total[across, down] = total[down, across].T
        return total

    @functools.cached_property
    def _whole_one_hot(self) -> sparse.csr_array:
        """Only a table of one chunk keeps its matrix."""
        return self._one_hot(slice(0, self.count))

    def _one_hot(self, rows: slice) -> sparse.csr_array:
        count, width = rows.stop - rows.start, len(self.terms)
        positions = np.empty((count, width), np.int32)
        for column, (term, span) in enumerate(zip(self.terms, self._code_spans, strict=True)):
            np.add(term.codes[rows], np.int32(span.start), out=positions[:, column])
        starts = np.arange(0, positions.size + 1, width, dtype=np.int32)
        ones = np.ones(positions.size, np.float32)
        return sparse.csr_array((ones, positions.ravel(), starts), shape=(count, self._code_spans[-1].stop))


class ProductDesign:
    """Products of a function of one code and a function of another.

    A row's *cell* is its place on the grid of the two codes. The products are ``first[:, a] * second[:, b]``
    for each (a, b) in ``chosen``, so their sum over the grid is first Θ secondᵀ, two small matrix products.
    """

    def __init__(
        self,
        cells: np.ndarray,
        first: np.ndarray,
        second: np.ndarray,
        chosen: np.ndarray,
        components: np.ndarray,
    ) -> None:
        self.cells = cells  # [rows]: the first code times the number of second codes, plus the second code
        self.components = components
        self._first, self._second = first, second  # [codes, functions]
        self._a, self._b = chosen.T
        self._cell_count = len(first) * len(second)

    def by_cell(self, coefficients: np.ndarray) -> np.ndarray:
        """``[cells, outputs]``: the sum of the products, so weighted."""
        outputs = coefficients.shape[1]
        square = np.zeros((outputs, self._first.shape[1], self._second.shape[1]))
        square[:, self._a, self._b] = coefficients.T
        return (self._first @ square @ self._second.T).reshape(outputs, -1).T

    def table(self, cells: np.ndarray | None = None) -> np.ndarray:
        """``[cells, products]``, for some cells or for all."""
        wanted = np.arange(self._cell_count) if cells is None else cells
        first_codes, second_codes = np.divmod(wanted, len(self._second))
        first = self._first[:, self._a].astype(np.float32)
        second = self._second[:, self._b].astype(np.float32)
        return first.take(first_codes, axis=0) * second.take(second_codes, axis=0)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return self.by_cell(coefficients).take(self.cells, axis=0)

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        sums = np.array([np.bincount(self.cells, column, self._cell_count) for column in values.T])
        grids = sums.reshape(-1, len(self._first), len(self._second))
        return (self._first.T @ grids @ self._second)[:, self._a, self._b].T

    def gram(self, weights: np.ndarray) -> np.ndarray:
        by_cell = np.bincount(self.cells, weights)
        occupied = np.flatnonzero(by_cell)
        return _weighted_gram(self.table(occupied), by_cell[occupied])


def _weighted_gram(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """In single precision, which is twice as fast. Whoever inverts it adds a little to its diagonal."""
    scaled = matrix * np.sqrt(weights, dtype=np.float32)[:, None]
    return (scaled.T @ scaled).astype(float)


def _spans(sizes: Sequence[int]) -> list[slice]:
    ends = [0, *itertools.accumulate(sizes)]
    return [slice(start, stop) for start, stop in itertools.pairwise(ends)]
