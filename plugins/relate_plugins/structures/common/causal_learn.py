"""The way to and from causal-learn, which is optional."""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from relate import RelateError
from relate_plugins.structures.common.matrix import Table

SCORE = "presence of the edge"
#: The ranges that a number is cut into. More keep more of it, and leave fewer rows in each cell of a test.
BINS = 3


def load(module: str, method: str) -> ModuleType:
    try:
        return import_module(f"causallearn.{module}")
    except ImportError as error:
        raise RelateError(
            f'{method} needs causal-learn; run pip install ".[causal]" in the checkout of relate.'
        ) from error


def suits_counts(table: Table) -> bool:
    """Whether the table is all categories, or has some that no single number can stand for."""
    return bool(table.categorical.all() or (table.values[:, table.categorical] > 1).any())


def as_numbers(table: Table) -> np.ndarray:
    """One standardised variable for each column."""
    if (several := table.categorical & (table.values.max(0) > 1)).any():
        raise RelateError(
            f"With these settings {table.method} needs numbers, but found more than two categories in "
            f"{table.named(several)}; leave the choice at 'auto'."
        )
    return table.design().values


def check_rank(numbers: np.ndarray, table: Table) -> None:
    """Gaussian tests and scores divide by a residual variance, and give noise where that is zero."""
    if len(numbers) <= numbers.shape[1] + 1:
        raise RelateError(
            f"{table.method} has only {len(numbers)} rows for {numbers.shape[1]} columns; "
            "drop some columns, or use neighborhood."
        )
    variances, directions = np.linalg.eigh(numbers.T @ numbers / len(numbers))
    if variances[0] < 1e-10:
        raise RelateError(
            f"{table.method} cannot take columns that determine each other exactly "
            f"({table.named(np.abs(directions[:, 0]) > 1e-4)}); drop one of them."
        )


def as_codes(table: Table) -> np.ndarray:
    """Category codes, with each numeric column cut at its quantiles."""
    codes, cut = np.empty(table.values.shape, dtype=int), np.zeros_like(table.categorical)
    for j, column in enumerate(table.values.T):
        levels, codes[:, j] = np.unique(column, return_inverse=True)
        if len(levels) > BINS and not table.categorical[j]:
            # No cut may be the maximum, or a column that is mostly at its maximum would become constant.
            cuts = np.quantile(column, np.arange(1, BINS) / BINS).clip(max=levels[-2])
            codes[:, j], cut[j] = np.unique(np.searchsorted(cuts, column), return_inverse=True)[1], True
    if cut.any():
        table.notices.append(
            f"{table.method} counts categories here, so it cut {table.named(cut)} into {BINS} ranges each; "
            "two columns that are linked only through a cut one may get an edge."
        )
    return codes


def read_edges(graph: Any) -> np.ndarray:
    """``[i, j]`` is true unless the edge points from j to i, so one with no direction is there both ways."""
    ends = graph.graph  # [i, j] is the mark at i's end: -1 for a tail, 1 for an arrowhead
    return (ends != 0) & ~((ends == 1) & (ends.T == -1))
