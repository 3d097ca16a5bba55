"""Summary statistics of a table, from which two tables' dependence can be compared without their rows.

Like is compared with like: a pair is measured in each table with the same functions of its two columns, and
given the same functions of the same other columns. So no table's size or own graph moves a figure.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import eval_legendre, ndtri

from relate.data import cells
from relate.data.table import Table
from relate.inference.variables import Variables
from relate.stats.partial_shares import Correlation, partial_correlation
from relate.stats.sampling import draw_rows

#: More blocks give steadier errors, and a larger summary. With fewer than the least there is none.
BLOCKS, FEWEST_BLOCKS = 20, 5
#: More rows would tell apart only figures whose difference is too small to be reported.
MOST_ROWS = 50_000
#: A function must set so many rows apart from the others, and a block must hold as many on average.
FEWEST_ROWS = 10
#: The columns share so many functions, as far as each keeps one. The summary grows with their square.
MOST_FUNCTIONS = 500
MOST_DEGREE = 4
MOST_CATEGORIES = 30
#: Gaps weaken a column's links and open others, so its share of them must agree between tables to this.
GAP_TOLERANCE = 0.1
#: From this correlation, one column all but fixes another.
FIXING = 0.95

#: What a function is, whatever the table: ("degree", 2), ("category", "red") or `GAPS`.
Key = tuple[str, int | str]
GAPS: Key = ("gaps", 0)
NORMAL_SCORE: Key = ("degree", 1)


@dataclass(frozen=True, eq=False)
class Summary:
    #: For each column, the position of each of its functions.
    positions: Mapping[str, Mapping[Key, int]]
    #: ``[blocks, functions, functions]``: each block's sums of products. The last function is 1.
    sums: np.ndarray
    #: Each column's share of missing cells.
    gaps: Mapping[str, float]

    @classmethod
    def of(cls, table: Table) -> Self | None:
        """None if the table has too few independent rows. A column of vectors gets no functions."""
        table = table.subset(np.sort(draw_rows(len(table), MOST_ROWS, seed=0)))
        blocks = table.dependence.for_errors().folds(int(np.clip(len(table) // FEWEST_ROWS, 1, BLOCKS)))
        if len(blocks) < FEWEST_BLOCKS:
            return None

        kinds = {name: kind for name, kind in table.kinds.items() if kind != "vector"}
        most = max(MOST_FUNCTIONS // max(len(kinds), 1), 1)
        positions: dict[str, dict[Key, int]] = {name: {} for name in kinds}
        functions: list[np.ndarray] = []
        for name, kind in kinds.items():
            for key, values in _functions(table.frame[name], kind, most):
                positions[name][key] = len(functions)
                functions.append((values - values.mean()).astype(np.float32))

        sums = np.empty((len(blocks), len(functions) + 1, len(functions) + 1), np.float32)
        for own, rows in zip(sums, blocks, strict=True):
            matrix = np.array([*(values[rows] for values in functions), np.ones(len(rows))])
            own[:] = matrix @ matrix.T
        return cls(positions, sums, table.frame[list(kinds)].isna().mean().to_dict())

    def correlation(
        self, keys: Mapping[str, Sequence[Key]], explained: str, other: str, given: Sequence[str]
    ) -> Correlation:
        """Of one column with another, given some more and the two's gaps, by the functions in ``keys``."""
        at = self.positions
        known = [at[name][key] for name in given for key in keys[name]]
        known += [at[name][GAPS] for name in (explained, other) if GAPS in keys[name]]
        # A number is explained as its normal score, and a category as all its indicators.
        outputs = [
            at[explained][key] for key in keys[explained] if key[0] == "category" or key == NORMAL_SCORE
        ]
        inputs = [at[other][key] for key in keys[other] if key != GAPS]
        return partial_correlation(self.sums, outputs, inputs, known)


def like_for_like(
    summaries: Sequence[Summary], pair: tuple[str, str], given: Sequence[str]
) -> list[Correlation] | None:
    """Each table's association of a pair, given those other columns that all the tables have.

    It is the root of the larger share that one explains of the other, which for normal columns is their
    partial correlation. None where the tables do not allow the same measurement.
    """
    given = [name for name in given if all(name in summary.positions for summary in summaries)]
    keys = {name: _common_keys(summaries, name) for name in [*pair, *given]}
    if any(set(keys[end]) <= {GAPS} for end in pair):
        return None
    if any(np.ptp([summary.gaps[name] for summary in summaries]) > GAP_TOLERANCE for name in keys):
        return None

    def measured(explained: str, other: str, known: Sequence[str]) -> list[Correlation]:
        return [summary.correlation(keys, explained, other, known) for summary in summaries]

    def fixes_an_end(name: str) -> bool:
        return any(found.value > FIXING for end in pair for found in measured(end, name, []))

    directions = [measured(*pair, given), measured(*pair[::-1], given)]
    if np.isnan(directions).any():
        # Given its copy, or a category that is nested in it, a column would be related to nothing.
        given = [name for name in given if not fixes_an_end(name)]
        directions = [measured(*pair, given), measured(*pair[::-1], given)]
    return None if np.isnan(directions).any() else list(map(max, *directions))


def _common_keys(summaries: Sequence[Summary], name: str) -> list[Key]:
    first, *others = (summary.positions.get(name, {}) for summary in summaries)
    return [key for key in first if all(key in own for own in others)]


def _functions(column: pd.Series, kind: str, most: int) -> Iterator[tuple[Key, np.ndarray]]:
    """Of a number, its normal score and polynomials of its rank, which no wild cell can sway."""
    ((values, ordered),) = Variables.of_frame(column.to_frame(), {column.name: kind}).each
    missing = np.isnan(values) if ordered else values < 0
    if _sets_rows_apart(missing):
        yield GAPS, missing

    if not ordered:
        labels, counts = cells.distinct(column)[1], np.bincount(values[~missing])
        for code in np.argsort(-counts, kind="stable")[: min(most, MOST_CATEGORIES)]:
            if _sets_rows_apart(own := values[~missing] == code):
                yield ("category", str(labels[code])), _placed(own, missing)
        return

    _, codes, counts = np.unique(values[~missing], return_inverse=True, return_counts=True)
    if len(codes) - counts.max(initial=0) >= FEWEST_ROWS:
        ranks = (np.cumsum(counts) - counts / 2) / len(codes)
        for degree in range(1, min(most, MOST_DEGREE, len(counts) - 1) + 1):
            scores = ndtri(ranks) if degree == 1 else eval_legendre(degree, 2 * ranks - 1)
            if np.ptp(scores):
                yield ("degree", degree), _placed(scores[codes], missing)


def _sets_rows_apart(marks: np.ndarray) -> bool:
    return bool(FEWEST_ROWS <= marks.sum() <= len(marks) - FEWEST_ROWS)


def _placed(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """From the rows that have a cell to all. A missing cell takes the mean."""
    every = np.full(len(missing), values.mean())
    every[~missing] = values
    return every
