"""A generated table with its truth, and the pieces from which the cases build one."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """What `simulate` gives. Each truth is a square DataFrame of booleans, as ``compare(truth=)`` takes.

    What a case does not have is None.

    Attributes
    ----------
    X, y : DataFrame, Series
        The columns, and the target.
    dependence : DataFrame
        The pairs that are related given all the other columns.
    interaction : DataFrame
        The pairs that act together in ``function``.
    function : callable
        The best possible prediction from rows like ``X``: the mean of ``y``, or the log-odds of class 1.
    directed : DataFrame
        True where the row's column is a parent of the other.
    class_dependence : dict
        ``dependence`` within each class.
    interventions : Series
        The column that was set in each row, as `relate.learn_graph` takes it.
    concepts : DataFrame
        Each row's concept labels.
    groups, time : Series
        Each row's cluster, or its place in a series, as `relate.find_interactions` takes them.
    """

    X: pd.DataFrame
    y: pd.Series | None = None
    dependence: pd.DataFrame | None = None
    interaction: pd.DataFrame | None = None
    function: Callable[[Any], np.ndarray] | None = None
    directed: pd.DataFrame | None = None
    class_dependence: dict[int, pd.DataFrame] | None = None
    interventions: pd.Series | None = None
    concepts: pd.DataFrame | None = None
    groups: pd.Series | None = None
    time: pd.Series | None = None

    def __repr__(self) -> str:
        parts = ", ".join(name for name, part in vars(self).items() if part is not None)
        return f"Simulation({len(self.X)} rows, {self.X.shape[1]} columns: {parts})"


def numbered(values: np.ndarray) -> pd.DataFrame:
    """A table whose columns are x1, x2, ..."""
    return pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(values.shape[1])])


def classes_and_noise(
    rng: np.random.Generator, classes: int, rows: int, columns: int, breaks: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Drawn part by part, so that the training rows before a break do not depend on how many follow."""
    sizes = map(len, np.split(np.arange(rows), breaks))
    parts = [(rng.integers(classes, size=size), rng.standard_normal((size, columns))) for size in sizes]
    labels, noise = map(np.concatenate, zip(*parts, strict=True))
    return labels, noise


def square(X: pd.DataFrame, marks: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame((marks != 0) & ~np.eye(len(marks), dtype=bool), X.columns, X.columns)


def within(X: pd.DataFrame, sets: Iterable[Iterable[int]] = ()) -> pd.DataFrame:
    """Every pair inside each set of column numbers, which start at 1."""
    marks = np.zeros((X.shape[1], X.shape[1]))
    for members in sets:
        for i, j in itertools.permutations(members, 2):
            marks[i - 1, j - 1] = 1
    return square(X, marks)


def on_rows(formula: Callable[[pd.DataFrame], Any]) -> Callable[[Any], np.ndarray]:
    """Let a formula in x1, x2, ... take an array as well as a table."""
    return lambda X: np.asarray(formula(X if isinstance(X, pd.DataFrame) else numbered(np.asarray(X))))
