"""Rows that are not independent of each other: noticing them, and splitting so that none leaks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate.data import cells
from relate.data.repeats import find_copies
from relate.data.splitting import group_numbers, split_rows
from relate.errors import RelateError, listing
from relate.stats.series import series_columns

#: The stretches of time into which a series is cut, to be dealt out whole.
BLOCKS = 20
NOT_INDEPENDENT = "The rows are not independent"
_MOST_SERIES_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class RowDependence:
    """How the rows of a table depend on each other. With neither array, they are independent."""

    count: int
    #: A number for each row, which its copies, or the rows of its group, share.
    repeats: np.ndarray | None = None
    #: Each row's place in time.
    order: np.ndarray | None = None
    #: What was noticed, as opposed to given.
    notices: tuple[str, ...] = ()
    #: A number for each row, from a column that seems to be an id. It changes errors, and no split.
    ids: np.ndarray | None = None

    @property
    def _blocks(self) -> int:
        """A long series is split in more blocks, so that the few on one side still stand for the whole."""
        return max(BLOCKS, math.isqrt(self.count))

    def units(self, blocks: int = BLOCKS) -> np.ndarray:
        """For each row, the number from 0 of what it stays with: its block of time, its repeats or itself."""
        clusters = np.arange(self.count) if self.repeats is None else pd.factorize(self.repeats)[0]
        if self.order is None:
            return clusters
        by_time = np.argsort(np.bincount(clusters, self.order) / np.bincount(clusters), kind="stable")
        return _dealt(clusters, by_time, blocks)

    def subset(self, positions: np.ndarray) -> "RowDependence":
        repeats = None if self.repeats is None else self.repeats[positions]
        order = None if self.order is None else self.order[positions]
        ids = None if self.ids is None else self.ids[positions]
        return RowDependence(len(positions), repeats, order, self.notices, ids)

    def for_errors(self) -> "RowDependence":
        """As a standard error sees the rows: those with one id are repeats."""
        return self if self.ids is None else RowDependence(self.count, self.ids, self.order)

    def error_units(self) -> np.ndarray | None:
        """The units that a test's error takes as independent of each other; None where single rows are."""
        if self.repeats is None and self.order is None and self.ids is None:
            return None
        return self.for_errors().units(self._blocks)

    def split(self, fraction: float, *, labels: Any = None, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """As ``split_rows``, with each unit on one side."""
        units = self.units(self._blocks)
        first = np.unique(units, return_index=True)[1]
        if len(first) == 1:
            raise RelateError("All rows are in one group, so none can be set aside; use finer groups.")
        classes = None if labels is None else pd.factorize(np.asarray(labels).ravel())[0]
        # A unit of several classes is in a stratum of its own, so that strata do not steer the choice.
        strata = None
        if classes is not None:
            mixed = np.bincount(units, classes != classes[first][units]) > 0
            strata = np.where(mixed, -1, classes[first])
        aside = np.isin(units, split_rows(len(first), fraction, labels=strata, seed=seed)[1])
        if classes is not None:
            needed = np.isin(units, units[~np.isin(classes, classes[~aside])])
            aside = aside & ~needed if (aside & ~needed).any() else aside
        return np.flatnonzero(~aside), np.flatnonzero(aside)

    def folds(self, count: int, seed: int = 0, *, scattered: bool = False) -> list[np.ndarray]:
        """The positions of ``count`` folds, or of fewer if there are fewer units. None is empty.

        A series' fold is one stretch of time or, if ``scattered``, blocks from all over it.
        """
        folds = self.units(self._blocks if scattered else count)
        if scattered or self.order is None:
            folds = _dealt(folds, np.random.default_rng(seed).permutation(folds.max() + 1), count)
        return [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]


def _dealt(clusters: np.ndarray, sequence: np.ndarray, parts: int) -> np.ndarray:
    """Each row's part, when the clusters in this sequence are cut into parts of about equal size."""
    sizes = np.bincount(clusters)[sequence]
    cuts = ((np.cumsum(sizes) - sizes / 2) * parts / len(clusters)).astype(int)
    return pd.factorize(cuts)[0][np.argsort(sequence)][clusters]


def find_row_dependence(
    features: pd.DataFrame, target: pd.Series | None = None, *, groups: Any = None, time: Any = None
) -> RowDependence:
    """Notice copied rows and series, unless ``groups`` or ``time``, a Series, already says so.

    ``features`` holds the columns in use: an identifier would hide the copies.
    """
    if features.empty:
        return RowDependence(len(features))
    columns = [column for _, column in features.items()]
    coded = [cells.coded(column) for column in [*columns, *([] if target is None else [target])]]
    codes, ordered = np.stack([codes for codes, _ in coded]), np.array([ordered for _, ordered in coded])
    count, notices = len(features), []
    repeats = find_copies(codes[: len(columns)]) if groups is None else group_numbers(groups, count)
    originals = np.arange(count)
    if groups is None and repeats is not None:
        originals = np.unique(repeats, return_index=True)[1]
        notices.append(
            f"{NOT_INDEPENDENT}: {count - len(originals):,} of {count:,} repeat another, more "
            "than chance explains. Repeats stay together in every split, and count once as evidence."
        )
    if time is not None:
        return RowDependence(count, repeats, places_in_time(time), tuple(notices))
    names = [*features.columns, *([] if target is None else [target.name or "target"])]
    dates = {f"the order of {c.name!r}": codes[j] for j, c in enumerate(columns) if c.dtype.kind == "M"}
    for source, times in {"the table's order": np.arange(count), **dates}.items():
        rows = originals[np.argsort(times[originals], kind="stable")][:_MOST_SERIES_ROWS]
        within = None if groups is None or repeats is None else repeats[rows]
        # One series among independent columns has nothing to be mistaken for a relation with.
        if len(found := np.flatnonzero(series_columns(codes[:, rows], ordered, within))) > 1:
            notices.append(
                f"{NOT_INDEPENDENT}: in {source}, {listing([names[j] for j in found], 3)} follow "
                "on from the row before, as neighbours in time or space do. The rows are taken as a series: "
                "they are split in blocks, and edges are judged given the row before. The option time "
                "names another order."
            )
            return RowDependence(count, repeats, _places(times), tuple(notices))
    return RowDependence(count, repeats, None, tuple(notices))


def rows_also_in(features: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Which rows are copies of one of the others, as opposed to the same by chance."""
    codes = [cells.coded(column)[0] for _, column in pd.concat([features, others], ignore_index=True).items()]
    copies = find_copies(np.stack(codes)) if codes else None
    if copies is None:
        return np.zeros(len(features), dtype=bool)
    return np.isin(copies[: len(features)], copies[len(features) :])


def places_in_time(time: pd.Series) -> np.ndarray:
    """Each row's place from 0, by numbers, dates or ordered categories. Ties keep the table's order."""
    if isinstance(time.dtype, pd.CategoricalDtype) and time.cat.ordered:
        values = time.cat.codes.where(time.notna()).to_numpy(float)
    elif time.dtype.kind == "M" or isinstance(time.dtype, pd.PeriodDtype):
        values = cells.as_days(time)
    else:
        values, words = cells.as_numbers(time.map(str, na_action="ignore") if time.dtype == object else time)
        values = values if words is None else cells.as_days(time)
    if gaps := int(np.isnan(values).sum()):
        raise RelateError(f"{gaps:,} rows have no time in {time.name!r}; give each row one.")
    if values.min() == values.max():
        raise RelateError(f"All rows have the same time in {time.name!r}, so it gives them no order.")
    return _places(values)


def _places(times: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(times, kind="stable"))
