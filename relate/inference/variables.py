"""A table's columns and target as the arrays that the statistics take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from relate.data import cells
from relate.data.rows import Rows
from relate.stats.bases import Variable

#: A column of vectors lends so many principal components. More see more of it, and cost their square in
#: pairs.
VECTOR_COMPONENTS = 4
#: A component with less than this share of the first one's variance is left out.
LEAST_VARIANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Variables:
    """One variable for each column, or several for a column of vectors."""

    each: Sequence[Variable]
    #: ``[variables]``: the position of each one's column.
    owners: np.ndarray

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, kinds: Mapping[str, str]) -> Self:
        """A column that has no kind has no variable."""
        return cls._joined([_of_column(column, kinds.get(name)) for name, column in frame.items()])

    @classmethod
    def of_rows(cls, rows: Rows) -> Self:
        columns = []
        for position, node in enumerate(rows.schema.nodes):
            values = rows._column(position).cpu().numpy().astype(float)
            columns.append(_of_cells(values, ordered=node.kind != "categorical"))
        return cls._joined(columns)

    @property
    def of_different_columns(self) -> np.ndarray:
        """``[variables, variables]`` booleans."""
        return self.owners[:, None] != self.owners

    def at(self, rows: np.ndarray) -> list[Variable]:
        return [Variable(values[rows], ordered) for values, ordered in self.each]

    @classmethod
    def _joined(cls, columns: list[list[Variable]]) -> Self:
        owners = np.repeat(np.arange(len(columns)), [len(own) for own in columns])
        return cls([variable for own in columns for variable in own], owners)


def _of_column(column: pd.Series, kind: str | None) -> list[Variable]:
    if kind is None:
        return []
    if kind == "vector":
        return _principal_components(cells.as_vectors(column))
    if kind == "date":
        return [Variable(cells.as_days(column), ordered=True)]
    if kind == "numeric":
        return [Variable(cells.as_numbers(column)[0], ordered=True)]
    return [Variable(cells.distinct(column)[0].astype(np.int32), ordered=False)]


def _of_cells(values: np.ndarray, *, ordered: bool) -> list[Variable]:
    """From encoded cells: ``[rows]`` numbers or category indices, or ``[rows, channels]``."""
    if values.ndim == 2:
        missing = np.isnan(values[:, 0])
        if ordered or not np.isin(values[~missing], (0, 1)).all():  # vectors, or beliefs about a category
            return _principal_components(values)
        values = np.where(missing, np.nan, np.nan_to_num(values).argmax(axis=1))
    if ordered:
        return [Variable(values, ordered=True)]
    return [Variable(np.nan_to_num(values, nan=-1).astype(np.int32), ordered=False)]


def _principal_components(vectors: np.ndarray) -> list[Variable]:
    present = ~np.isnan(vectors[:, 0])
    if not present.any():
        return []
    centred = vectors - vectors[present].mean(axis=0)
    variances, directions = np.linalg.eigh(centred[present].T @ centred[present])
    kept = np.flatnonzero(variances > LEAST_VARIANCE * variances[-1])[::-1][:VECTOR_COMPONENTS]
    return [Variable(centred @ directions[:, component], ordered=True) for component in kept]
