"""Telling rows that were copied from rows that are the same by chance."""

import numpy as np
import pandas as pd

#: Fewer copies than this share of the rows change no score or test.
LEAST_SHARE = 0.02
#: A row that makes up more of the table than this is a common case, such as all zeros, and no copy.
LARGEST_SHARE = 0.05
#: In a short table, where that share is a row or two, this many alike can still be copies.
_SMALL_GROUP = 3
#: The repeated rows that are compared with all others, as many as the budget of cells allows. More give
#: a surer rate of repeats by chance, and take longer.
_FEWEST_TRIED, _MOST_TRIED, _MOST_COMPARISONS = 20, 100, 200_000_000
#: Rows are copies if chance explains less than this share of the repeats. A higher one finds copies among
#: more chance repeats, and takes more tables of a few categories for copied.
_MOST_BY_CHANCE = 0.5


def number_rows(codes: np.ndarray) -> np.ndarray:
    """One number for each distinct row of ``[columns, rows]`` codes, in order of appearance."""
    numbers = np.zeros(codes.shape[1], dtype=np.int64)
    for column in codes:
        numbers = pd.factorize(numbers * (int(column.max()) + 2) + column)[0]
        if numbers[-1] == len(numbers) - 1:
            break
    return numbers


def find_copies(codes: np.ndarray) -> np.ndarray | None:
    """A number for each row, which its copies share; None if chance explains the rows that are the same."""
    numbers = number_rows(codes)
    count, sizes = len(numbers), np.bincount(numbers)
    repeated = (sizes > 1) & (sizes <= max(LARGEST_SHARE * count, _SMALL_GROUP))
    if (sizes[repeated] - 1).sum() < LEAST_SHARE * count:
        return None
    distinct = codes[:, np.unique(numbers, return_index=True)[1]]
    candidates = np.repeat(np.flatnonzero(repeated), sizes[repeated])
    tries = np.clip(_MOST_COMPARISONS // distinct.size, _FEWEST_TRIED, _MOST_TRIED)
    tried = np.random.default_rng(0).choice(candidates, tries)  # with replacement: there may be fewer
    by_chance = np.mean([-np.expm1(-_expected_twins(distinct, sizes, row)) for row in tried])
    if by_chance > _MOST_BY_CHANCE * len(candidates) / count:
        return None
    return pd.factorize(np.where(repeated[numbers], numbers, -1 - np.arange(count)))[0]


def _expected_twins(distinct: np.ndarray, sizes: np.ndarray, row: int) -> float:
    """How many rows chance would make the same as this one, on the generous side.

    Where rows repeat by chance, others miss by a cell or two. Each counts by the odds that those
    cells would have matched. This holds however the columns depend on each other.
    """
    differs = distinct != distinct[:, row, None]
    misses = differs.sum(0)
    near = (misses > 0) & (misses <= 2)
    others = differs @ sizes.astype(np.float32)
    odds = np.minimum((sizes.sum() - sizes[row] - others).clip(0) / others.clip(1), 1)
    return float(np.where(differs[:, near], odds[:, None], 1).prod(0) @ sizes[near])
