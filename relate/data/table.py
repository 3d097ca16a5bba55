"""Table: a user's rows, with all that is known about them."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from relate.data.frames import named_column
from relate.data.ids import with_ids
from relate.data.kinds import guess_kinds, guess_notices, require_usable
from relate.data.row_dependence import RowDependence, find_row_dependence
from relate.stats.sampling import effective_rows


@dataclass(frozen=True, eq=False)
class Table:
    """A table is understood once, by `read`. Nothing that gets one converts it or examines it again."""

    #: Every column that was given, identifiers too. It is indexed by position.
    frame: pd.DataFrame
    #: The rows' own index.
    labels: pd.Index
    #: "numeric", "date", "boolean", "categorical" or "vector", for each column that can be learned from.
    kinds: Mapping[str, str]
    #: Indexed by position.
    target: pd.Series | None
    #: The rows' groups, and their order in time.
    dependence: RowDependence
    #: Which columns were left out of ``kinds``, and which are doubtful.
    notices: tuple[str, ...] = ()
    #: How much each row counts; None where all count alike.
    weights: np.ndarray | None = None
    #: A known part of each row's prediction, before the link.
    offset: np.ndarray | None = None

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        target: pd.Series | None = None,
        *,
        groups: Any = None,
        time: str | pd.Series | None = None,
        weights: np.ndarray | None = None,
        offset: np.ndarray | None = None,
        columns: Mapping[str, Any] | None = None,
        kinds: Mapping[str, str] | None = None,
        lenient: bool = False,
    ) -> Self:
        """Find each column's kind, and which rows are repeats or form a series.

        Parameters
        ----------
        frame : DataFrame
            As ``as_frame`` gives it.
        target : Series, optional
            As ``read_target`` gives it.
        groups : array-like, optional
            Rows with the same value depend on each other.
        time : str or Series, optional
            Each row's time, or the name of the column that holds it. That column is not learned from.
        weights, offset : ndarray, optional
            As ``read_weights`` and ``read_offset`` give them.
        columns : mapping, optional
            The user's ``drop``, ``categorical`` and ``numeric``.
        kinds : mapping, optional
            The kinds, where a fitted model has settled them already.
        lenient : bool
            Leave out a column that cannot be read, and do not refuse the table. A foreign model may
            take what relate cannot learn from.
        """
        labels, frame = frame.index, frame.reset_index(drop=True)
        if target is not None:
            target = target.reset_index(drop=True)

        options = dict(columns or {})
        if time is not None and not isinstance(time, pd.Series):
            name = named_column(frame, time, "to order the rows by")
            time = frame[name]
            options["drop"] = [*_as_list(options.get("drop")), name]

        notices: list[str] = []
        if kinds is None:
            guesses = guess_kinds(frame, lenient=lenient, **options)
            kinds = {name: guess.kind for name, guess in guesses.items() if guess.kind}
            notices = guess_notices(guesses)
        if not lenient:
            require_usable(kinds, notices, frame.shape)

        # An identifier would hide the repeated rows, so only the usable columns are searched for them.
        dependence = find_row_dependence(frame[list(kinds)], target, groups=groups, time=time)
        if groups is None:
            dependence = with_ids(dependence, frame, kinds)
        return cls(frame, labels, kinds, target, dependence, tuple(notices), weights, offset)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def effective_rows(self) -> float:
        """How many unweighted rows would tell as much."""
        return len(self) if self.weights is None else effective_rows(self.weights)

    @property
    def features(self) -> pd.DataFrame:
        """The columns that can be learned from."""
        return self.frame[list(self.kinds)]

    def subset(self, positions: np.ndarray) -> Self:
        """Some of the rows, which keep their labels, groups and order."""

        def taken(values: Any) -> Any:
            return None if values is None else values[positions]

        target = None if self.target is None else self.target.iloc[positions].reset_index(drop=True)
        return dataclasses.replace(
            self,
            frame=self.frame.iloc[positions].reset_index(drop=True),
            labels=self.labels[positions],
            target=target,
            dependence=self.dependence.subset(positions),
            weights=taken(self.weights),
            offset=taken(self.offset),
        )


def _as_list(names: Any) -> list[Any]:
    return list(names) if pd.api.types.is_list_like(names) else [names]
