"""The search on one table, and what it found for each pair of columns."""

import enum
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from relate.data.table import Table
from relate.errors import listing
from relate.inference.interactions.search import PairSearch
from relate.inference.variables import Variables
from relate.stats.additive import AdditiveModel, Pair
from relate.stats.families import Response
from relate.stats.penalised import PenalisedFit

#: With fewer rows, or fewer groups or stretches of a series, the tests' errors cannot be trusted.
FEWEST_ROWS = 40
FEWEST_UNITS = 10
#: Each class is a fit and a test of its own, so more take minutes, and leave each too few rows.
MOST_CLASSES = 20
#: A row that has more than this share of the squared residuals is named, since it takes most of the power.
WILD_SHARE = 0.5

_FIGURES = ["confirmed", "size", "size_limit", "p_value", "distinct_share", "place"]


class Untestable(enum.Enum):
    """Why no pair can be tested. The values follow "because" in a message."""

    FEW_COLUMNS = "fewer than two columns vary and can be read"
    CONSTANT_TARGET = "the target has the same value in every row"
    FEW_ROWS = f"there are fewer than {FEWEST_ROWS} rows"
    UNEVEN_WEIGHTS = f"the weights are so uneven that the rows count as fewer than {FEWEST_ROWS}"
    MANY_COLUMNS = "there are no more rows than columns"
    MANY_CLASSES = f"the target has more than {MOST_CLASSES} classes; the rows of fewer can be tested"
    FEW_UNITS = f"the rows form fewer than {FEWEST_UNITS} independent groups"


def why_untestable(table: Table, response: Response) -> Untestable | None:
    units = table.dependence.error_units()
    if not response.varies:
        return Untestable.CONSTANT_TARGET
    if response.outputs > MOST_CLASSES:
        return Untestable.MANY_CLASSES
    if len(table.kinds) < 2:
        return Untestable.FEW_COLUMNS
    if len(table) <= len(table.kinds):
        return Untestable.MANY_COLUMNS
    if len(table) < FEWEST_ROWS:
        return Untestable.FEW_ROWS
    if response.weights.sum() < FEWEST_ROWS:
        return Untestable.UNEVEN_WEIGHTS
    if units is not None and units.max() + 1 < FEWEST_UNITS:
        return Untestable.FEW_UNITS
    return None


@dataclass(frozen=True)
class Limits:
    """What a search left untested, or tested only in part."""

    #: How many pairs of a wide table were only screened.
    only_screened: int = 0
    #: The number of confirmed pairs, if it went no further for that reason.
    stopped_at: int | None = None
    #: For a column of very many categories, how many were taken as one.
    pooled: dict[str, int] = field(default_factory=dict)
    vectors: list[str] = field(default_factory=list)
    #: The columns that are constant, or cannot be learned from.
    left_out: list[str] = field(default_factory=list)
    #: The target's value in a row that has most of the squared residuals.
    wild_target: float | None = None

    def notices(self) -> list[str]:
        notices = []
        if self.left_out:
            notices.append(
                f"No pair with {listing(self.left_out, 5)} was tested: such a column is constant in these "
                "rows, or is an identifier or free text."
            )
        if self.wild_target is not None:
            notices.append(
                f"One row, whose target is {self.wild_target:g}, has most of the squared error, and can hide "
                "real pairs. Check that its value is right."
            )
        if self.only_screened:
            notices.append(
                "The table is wide, so all pairs were screened, and the likeliest were tested. The other "
                f"{self.only_screened:,} have no size or p-value."
            )
        if self.stopped_at is not None:
            notices.append(
                f"The search stopped at {self.stopped_at} confirmed pairs, so the data may have more."
            )
        for name, count in self.pooled.items():
            notices.append(
                f"In testing pairs, the {count:,} rarest categories of {name!r} were taken as one."
            )
        if self.vectors:
            notices.append(
                f"Of the vectors in {listing(self.vectors, 5)}, the first principal components were tested."
            )
        return notices


@dataclass(frozen=True, eq=False)
class Interactions:
    """What a table's rows say of every pair of its columns."""

    table: Table
    variables: Variables
    search: PairSearch
    #: A row for each pair of the table's columns, in ``np.triu_indices`` order. Beside what
    #: `find_interactions` gives: ``distinct_share`` (see `ScoreTest`), and ``place`` in the order of
    #: confirming.
    pairs: pd.DataFrame

    @classmethod
    def find(cls, table: Table, response: Response, wanted: Iterable[Pair] = ()) -> Self:
        """``wanted`` has pairs of columns, by position, that get a test even if the table is wide."""
        variables = Variables.of_frame(table.frame, table.kinds)
        model = AdditiveModel(variables.each, response)
        search = PairSearch(model, variables.of_different_columns, table.dependence.error_units())
        search.confirm_all(pair for columns in wanted for pair in _variable_pairs(variables, columns))
        return cls(table, variables, search, _by_columns(search, variables, list(table.frame.columns)))

    @property
    def model(self) -> AdditiveModel:
        return self.search.model

    @property
    def limits(self) -> Limits:
        names, kinds = self.table.frame.columns, self.table.kinds
        bases = zip(self.model.bases, self.variables.owners, strict=True)
        varying = [
            owner
            for margin, owner in zip(self.model.margins, self.variables.owners, strict=True)
            if margin.varies
        ]
        return Limits(
            only_screened=int(self.pairs["only_screened"].sum()),
            stopped_at=len(self.search.confirmed) if self.search.is_full else None,
            pooled={names[owner]: basis.pooled for basis, owner in bases if basis.pooled},
            vectors=[name for name, kind in kinds.items() if kind == "vector"],
            left_out=list(names.delete(varying)),
            wild_target=_wild_target(self.model.fit),
        )

    def shares_in(self, outputs: np.ndarray) -> np.ndarray:
        """For each of ``pairs``, how much of it some predictions have; NaN unless it is confirmed."""
        owners, columns = self.variables.owners, self.pairs[["first", "second"]].to_numpy()
        shares = np.full((columns.max() + 1,) * 2, np.nan)
        # Of a column of vectors, the variable that was confirmed first counts.
        for (first, second), share in reversed(self.search.projection.shares_in(outputs).items()):
            shares[owners[first], owners[second]] = share
        return shares[tuple(columns.T)]


def _wild_target(fit: PenalisedFit) -> float | None:
    if not fit.family.has_dispersion:
        return None
    squares = np.square(fit.residuals[:, 0])
    if squares.max() <= WILD_SHARE * squares.sum():
        return None
    return float(fit.response.values[squares.argmax(), 0])


def _variable_pairs(variables: Variables, columns: Pair) -> Iterable[Pair]:
    first, second = (np.flatnonzero(variables.owners == column).tolist() for column in sorted(columns))
    return itertools.product(first, second)


def _by_columns(search: PairSearch, variables: Variables, names: list[str]) -> pd.DataFrame:
    """Columns that have several variables are confirmed if any two of those are, and sum their sizes."""
    tested = pd.DataFrame(
        [_figures(search, pair) for pair in list(search.tests)], columns=["i", "j", *_FIGURES]
    )
    owners = [variables.owners[tested[end].to_numpy(int)] for end in "ij"]
    by_columns = tested.astype(float).groupby(owners)
    figures = by_columns[["confirmed", "distinct_share"]].max()
    figures[["size", "size_limit"]] = by_columns[["size", "size_limit"]].sum()
    figures["p_value"] = (by_columns["p_value"].min() * by_columns.size()).clip(upper=1)
    figures["place"] = by_columns["place"].min()

    first, second = np.triu_indices(len(names), 1)
    pairs = figures.reindex(pd.MultiIndex.from_arrays([first, second])).reset_index(drop=True)
    screened = np.zeros((len(names), len(names)), bool)
    screened[tuple(variables.owners[np.argwhere(search.candidates)].T)] = True
    only_screened = screened[first, second] & pairs["p_value"].isna()
    if not search.is_full:
        pairs.loc[only_screened, "confirmed"] = 0
    labels = np.array(names, dtype=object)
    pairs = pairs.assign(first=first, second=second, source=labels[first], target=labels[second])
    return pairs.assign(only_screened=only_screened).astype({"confirmed": "boolean"})


def _figures(search: PairSearch, pair: Pair) -> list[float]:
    """A confirmed pair's limit is its fitted size, and the limit of what that fit has left over."""
    if pair in search.confirmed:
        entry, size = search.confirmed[pair], search.projection.own_size(pair)
        place = list(search.confirmed).index(pair)
        return [
            *pair,
            True,
            size,
            size + search.test(pair).size_limit,
            entry.p_value,
            entry.distinct_share,
            place,
        ]
    test = search.tests[pair]
    # One that passes when the search is full may be real, or may only resemble a real one.
    confirmed = np.nan if search.passes(pair) else False
    return [*pair, confirmed, test.size, test.size_limit, test.p_value, test.distinct_share, np.nan]
