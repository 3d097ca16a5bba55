"""GivenTable: a table on its way in, before it is understood."""

import functools
from dataclasses import dataclass
from typing import Any

import pandas as pd

from relate.data.frames import as_frame, densify
from relate.data.row_arguments import read_groups, read_times


@dataclass(eq=False)
class GivenTable:
    """The user's own object, and its DataFrame. However many steps ask for that, it is made once."""

    #: A data frame of any library, an array, a tensor or a sparse matrix; or a concept model's inputs.
    original: Any
    #: Rows with the same value depend on each other.
    groups: Any = None
    #: Each row's time.
    time: Any = None

    @classmethod
    def of(cls, X: Any, groups: Any = None, time: Any = None) -> "GivenTable":
        """``groups`` and ``time`` are each a value for every row, or the name of a column."""
        if isinstance(X, cls):
            return X
        given = cls(X)
        if groups is not None:
            given.groups = read_groups(groups, given.frame)
        if time is not None:
            given.time = read_times(time, given.frame)
        return given

    @functools.cached_property
    def frame(self) -> pd.DataFrame:
        return as_frame(densify(self.original))
