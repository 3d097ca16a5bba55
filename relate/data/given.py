"""GivenTable: a table on its way in, before it is understood."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate.data.frames import as_frame, densify, named_column
from relate.data.row_arguments import read_groups, read_offset, read_times, read_weights


@dataclass(eq=False)
class GivenTable:
    """The user's own object, and its DataFrame. However many steps ask for that, it is made once."""

    #: A data frame of any library, an array, a tensor or a sparse matrix; or a concept model's inputs.
    original: Any
    #: Rows with the same value depend on each other.
    groups: Any = None
    #: Each row's time.
    time: Any = None
    #: How much each row counts, and the known part of its prediction before the link.
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None

    @classmethod
    def of(
        cls, X: Any, groups: Any = None, time: Any = None, weights: Any = None, offset: Any = None
    ) -> "GivenTable":
        """The arguments after ``X`` are each a value for every row, or the name of a column."""
        if isinstance(X, cls):
            return X
        given = cls(X)
        if groups is not None:
            given.groups = read_groups(groups, given.frame)
        if time is not None:
            given.time = read_times(time, given.frame)
        if weights is not None:
            if isinstance(weights, str):
                weights = given.frame[named_column(given.frame, weights, "to weight the rows by")]
            given.weights = read_weights(weights, len(given.frame))
        if offset is not None:
            given.offset = read_offset(offset, given.frame)
        return given

    @functools.cached_property
    def frame(self) -> pd.DataFrame:
        return as_frame(densify(self.original))
