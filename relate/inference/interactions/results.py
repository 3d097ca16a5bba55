"""The search on one table, and what it found for each pair of columns."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from relate.data.table import Table
from relate.inference.interactions.search import PairSearch
from relate.inference.variables import Variables
from relate.stats.additive import AdditiveModel, Pair
from relate.stats.families import Response

#: With fewer rows, or fewer groups or stretches of a series, the tests' errors cannot be trusted.
FEWEST_ROWS = 40
FEWEST_UNITS = 10

_FIGURES = ["confirmed", "size", "size_limit", "p_value", "distinct_share", "place"]


def why_untestable(table: Table, response: Response) -> str | None:
    """The cause, in words that can follow "because", or None if pairs can be tested."""
    units = table.dependence.error_units()
    if len(table.kinds) < 2:
        return "the table has fewer than two columns that vary and can be read"
    if not response.varies:
        return "the target has the same value in every row"
    if len(table) < FEWEST_ROWS:
        return f"{len(table):,} rows are too few; it takes {FEWEST_ROWS}"
    if len(table) <= len(table.kinds):
        return f"there are no more rows ({len(table):,}) than columns ({len(table.kinds):,})"
    if units is not None and units.max() + 1 < FEWEST_UNITS:
        return f"the rows form only {units.max() + 1} independent groups; it takes {FEWEST_UNITS}"
    return None


@dataclass(frozen=True, eq=False)
class Interactions:
    """What a table's rows say of every pair of its columns."""

    variables: Variables
    search: PairSearch
    #: A row for each pair of the table's columns, in ``np.triu_indices`` order. Beside what
    #: `find_interactions` gives: ``distinct_share`` (see `ScoreTest`), and ``place`` in the order of confirming.
    pairs: pd.DataFrame

    @classmethod
    def find(cls, table: Table, response: Response, wanted: Iterable[Pair] = ()) -> Self:
        """``wanted`` has pairs of columns, by position, that get a test even if the table is wide."""
        variables = Variables.of_table(table)
        model = AdditiveModel(variables.each, response)
        search = PairSearch(model, variables.of_different_columns, table.dependence.error_units())
        search.confirm_all(pair for columns in wanted for pair in _variable_pairs(variables, columns))
        return cls(variables, search, _by_columns(search, variables, list(table.frame.columns)))

    @property
    def model(self) -> AdditiveModel:
        return self.search.model

    def shares_in(self, outputs: np.ndarray) -> np.ndarray:
        """For each of ``pairs``, how much of it some predictions have; NaN unless it is confirmed."""
        owners, columns = self.variables.owners, self.pairs[["first", "second"]].to_numpy()
        shares = np.full((columns.max() + 1,) * 2, np.nan)
        # Of a column of vectors, the variable that was confirmed first counts.
        for (first, second), share in reversed(self.search.projection.shares_in(outputs).items()):
            shares[owners[first], owners[second]] = share
        return shares[tuple(columns.T)]


def _variable_pairs(variables: Variables, columns: Pair) -> Iterable[Pair]:
    first, second = (np.flatnonzero(variables.owners == column).tolist() for column in sorted(columns))
    return itertools.product(first, second)


def _by_columns(search: PairSearch, variables: Variables, names: list[str]) -> pd.DataFrame:
    """Where columns have several variables, their pair is the most confirmed, and has the sum of the sizes."""
    tested = pd.DataFrame([_figures(search, pair) for pair in list(search.tests)], columns=["i", "j", *_FIGURES])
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
        return [*pair, True, size, size + search.test(pair).size_limit, entry.p_value, entry.distinct_share, place]
    test = search.tests[pair]
    # One that passes when the search is full may be real, or may only resemble a real one.
    confirmed = np.nan if search.passes(pair) else False
    return [*pair, confirmed, test.size, test.size_limit, test.p_value, test.distinct_share, np.nan]
