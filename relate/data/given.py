"""GivenTable: a table on its way in, before it is understood."""

import functools
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from relate.data.frames import as_frame, densify


@dataclass(frozen=True, eq=False)
class GivenTable:
    """The user's own object, and its DataFrame. However many steps ask for that, it is made once."""

    #: A data frame of any library, an array, a tensor or a sparse matrix; or a concept model's inputs.
    original: Any
    #: Rows with the same value depend on each other.
    groups: Any = None
    #: Each row's time.
    time: pd.Series | None = None

    @classmethod
    def of(cls, X: Any) -> Self:
        return X if isinstance(X, cls) else cls(X)

    @functools.cached_property
    def frame(self) -> pd.DataFrame:
        return as_frame(densify(self.original))
