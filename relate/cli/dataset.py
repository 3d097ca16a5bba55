"""A table made ready for a fit or a report: its target, its features and the rows set aside."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from relate.data.given import GivenTable
from relate.errors import RelateError, listing, warn

#: One row in so many is set aside. More for the report make its score surer, and the model worse.
_SET_ASIDE_ONE_IN = 5
#: Each cohort costs a fit and a column of the page; and with fewer rows, no difference would show.
_MOST_COHORTS = 12
_FEWEST_COHORT_ROWS = 50


@dataclass(frozen=True)
class Dataset:
    """Everything here is indexed by the rows' numbers in the file."""

    X: pd.DataFrame
    #: A Series; or None, and then there is no problem and no row is set aside.
    y: Any
    problem: str | None
    column_settings: dict[str, list[str]] = field(default_factory=dict)
    groups: pd.Series | None = None
    #: True for the rows that are kept from fitting; None where there are no such rows.
    aside: pd.Series | None = None
    #: For each row, the features that an experiment set. It may hold rows that were since left out.
    interventions: pd.Series | None = None
    #: The column of X that gives the rows' order.
    time: str | None = None
    #: Each row's cohort or period, from --by.
    by: pd.Series | None = None
    weights: pd.Series | None = None
    offset: pd.Series | None = None
    #: The file's word for each code in y, where a saved model has only numbers for its classes.
    class_names: list[Any] = field(default_factory=list)

    def check_rows(self, wanted: list[int]) -> None:
        if absent := [row for row in wanted if row not in self.X.index]:
            lacking = "target" if self.weights is None else "target or weight"
            raise RelateError(
                f"Row {absent[0]} is not in the file or has no {lacking}; "
                f"rows run from 1 to {self.X.index[-1]}."
            )

    def set_aside(self, seed: int, wanted: list[int]) -> Self:
        """The dataset with rows for the report, among them the wanted ones."""
        self.check_rows(wanted)
        if self.aside is None:
            aside = self._draw_split(seed, wanted)
        else:
            aside = self.aside
            _check_given_split(aside, wanted)
        return replace(self, aside=aside)._without_unseen_classes(aside)

    def subset(self, rows: pd.Index | pd.Series) -> Self:
        """Some of the rows, by their numbers or by a mask."""
        parts = {name: getattr(self, name) for name in ("X", "y", "groups", "aside", "weights", "offset")}
        return replace(self, **{name: part.loc[rows] for name, part in parts.items() if part is not None})

    def for_report(self, columns: list[str]) -> GivenTable:
        """These columns, with the rows' groups, times, weights and offsets."""
        times = None if self.time is None else self.X[self.time]
        return GivenTable.of(self.X[columns], self.groups, times, self.weights, self.offset)

    def cohorts(self) -> dict[str, Self]:
        """The rows of each value of ``by``, in the values' order."""
        assert self.by is not None
        name = self.by.name
        by_value = self.by.groupby(self.by, observed=True)
        counts = by_value.size()
        if not 2 <= len(counts) <= _MOST_COHORTS:
            raise RelateError(
                f"--by needs a column with 2 to {_MOST_COHORTS} values, and {name!r} has {len(counts):,}; "
                "put its values into groups first."
            )
        if counts.min() < _FEWEST_COHORT_ROWS:
            raise RelateError(
                f"Only {counts.min()} rows have {_cohort_name(counts.idxmin())!r} for {name!r}, and --by "
                f"needs {_FEWEST_COHORT_ROWS} of each value; join it to another, or remove its rows."
            )
        if gaps := int(self.by.isna().sum()):
            warn(f"Left out {gaps:,} of {len(self.by):,} rows, which have no {name!r}.")
        return {_cohort_name(value): self.subset(rows) for value, rows in by_value.groups.items()}

    def _draw_split(self, seed: int, wanted: list[int]) -> pd.Series:
        """The end of a series, or else a random part. Repeats and groups stay on one side."""
        # It loads scikit-learn, which a mistake in the options should not wait for.
        from relate.data.table import Table

        table = Table.read(self.X, self.y, groups=self.groups, time=self.time, columns=self.column_settings)
        dependence = table.dependence
        # Groups that were given come before an order that was only noticed.
        splits_by_time = dependence.order is not None and (self.groups is None or self.time is not None)
        if splits_by_time:
            blocks = dependence.units(_SET_ASIDE_ONE_IN)
            positions = np.flatnonzero(blocks == blocks.max())
            warn("The rows are a series, so the last fifth in its order is set aside.")
        else:
            labels = self.y if self.problem == "classification" else None
            _, positions = dependence.split(1 / _SET_ASIDE_ONE_IN, labels=labels, seed=seed)

        numbers = self.y.index
        aside = numbers.isin([*numbers[positions], *wanted])
        if dependence.repeats is not None:  # a wanted row takes its repeats along
            aside = np.isin(dependence.repeats, dependence.repeats[aside])
        return pd.Series(aside, index=numbers)

    def _without_unseen_classes(self, aside: pd.Series) -> Self:
        """A model cannot be scored on a class that it was never shown."""
        if self.problem != "classification" or aside.all():
            return self
        seen = self.y.isin(self.y[~aside])
        if not seen[aside].any():
            raise RelateError("The rows set aside share no class with the rest; use another split or group.")
        if not seen.all():
            warn(
                f"Left out {(~seen).sum():,} rows set aside whose class is in no other row: "
                f"{listing(self.y[~seen].unique())}."
            )
        return self.subset(seen)


def _check_given_split(aside: pd.Series, wanted: list[int]) -> None:
    if not aside.any():
        raise RelateError("The --split column marks no row as test, dev or val; mark some, or leave it out.")
    if fitted := [row for row in wanted if not aside[row]]:
        raise RelateError(
            f"Row {fitted[0]} is for fitting in the --split column, and only rows set aside are "
            f"explained; choose one of those, such as {aside.idxmax()}."
        )


def _cohort_name(value: Any) -> str:
    if isinstance(value, str):
        return value
    return str(value).removesuffix(".0").removesuffix(" 00:00:00")
