"""Comparing methods with each other and with a truth, and global scores with local ones."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import comb
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata, spearmanr

from relate.errors import RelateError, check_number, listing, warn
from relate.results.display import as_html
from relate.results.edge_scores import EdgeScores
from relate.results.graph import Graph
from relate.results.row_edges import UsualEdges, edge_weights, plot_row_edges
from relate.results.truth import either_way, graph_scores, ranking_scores, true_edges

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A pair's reach is the least share of the rows that holds this share of its total. Nearer 1, the many
#: rows with tiny values decide it.
REACH_SHARE = 0.8
#: A pair matters for few rows when its reach is below this. A higher bar says so of more pairs.
FEW_ROWS = 0.25

Scores = EdgeScores | Graph


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. Each figure uses only pairs that were measured, and is NaN without enough.

    Attributes
    ----------
    methods : DataFrame
        For each method: its ``quantity``, how many pairs it ``measured`` and, given a truth, its
        ``auc`` over those and the share of the true pairs that are among them, ``truth_measured``.
        A Graph's kept ``edges`` also get ``precision``, ``recall``, ``f1`` and ``shd``, the structural
        Hamming distance: the pairs whose edge is missing, extra or, in a directed graph, turned wrongly.
    correlation, overlap : DataFrame
        For each two methods: Spearman's rank correlation, and the share of their ``top`` pairs that
        they have in common. Both leave out the pairs that the two score zero, or on a sparse graph
        any two methods would agree.
    shared, compared : DataFrame
        How many pairs both measured, and how many of those the two figures rest on.
    edges : DataFrame
        For each local method and pair, strongest first: its ``score``; its ``reach``, the smallest
        share of the rows that holds 80% of its total size; and whether it ``matters_for`` "many
        rows" or "a few rows".
    rows : DataFrame
        For each local method and row, most unusual first: its ``departure``, the total gap between
        its edges' sizes and the mean sizes as a multiple of the mean total, and the pair with the
        largest gap.
    """

    methods: pd.DataFrame
    correlation: pd.DataFrame
    overlap: pd.DataFrame
    shared: pd.DataFrame
    edges: pd.DataFrame
    rows: pd.DataFrame
    top: int
    compared: pd.DataFrame = field(default_factory=pd.DataFrame)
    _scores: Mapping[str, Scores] = field(default_factory=dict)
    _among: Graph | None = None

    def row(self, label: Any) -> pd.DataFrame:
        """One row's edges beside the global scores, with those that it uses most unusually first.

        Parameters
        ----------
        label
            An index label of the explained rows; for an array, a position.

        Returns
        -------
        DataFrame
            A row for each pair: source, target, and for each method ``"<name>"``, the row's signed
            value, and ``"<name> (global)"``. That is the mean size over rows, or a Graph's dependence.
            A method with no local values has only the second. What was not measured is NaN.
        """
        values = self._values_in_row(label)
        names = _all_names(list(self._scores.values()))
        pairs = pd.MultiIndex.from_tuples(itertools.combinations(names, 2), names=["source", "target"])
        table = pairs.to_frame(index=False)

        departure = np.zeros(len(table))
        for method, scores in self._scores.items():
            overall = _upper(edge_weights(scores), names)
            own = np.full(len(table), np.nan)
            if method in values:
                listed = pd.concat([values[method], values[method].swaplevel()])
                # A pair that the method does not list is either zero in every row, or was not measured.
                own = np.where(overall == 0, 0, listed.reindex(pairs))
                departure = np.fmax(departure, np.abs(np.abs(own) - overall) / (np.nanmax(overall) or 1))
            table[f"{method} (method)" if method in table else method] = own
            table[f"{method} (global)"] = overall
        return table.iloc[np.argsort(-departure, kind="stable")].reset_index(drop=True)

    def plot(self, label: Any, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the global graph, and beside it one row's edges for each local method.

        Every column has the same place in all the rings. An edge is coloured where the row uses it more
        than nine rows in ten do, or less. The graph is the one given as ``among``, or else the first
        method that measures dependence, or else the first method.
        """
        edges = {}
        for method, values in self._values_in_row(label).items():
            edges[method] = UsualEdges.of(self._local()[method]).beside(values)
        by_dependence = sorted(self._scores.values(), key=lambda one: _quantity(one) != "dependence")
        overall = self._among or by_dependence[0]
        title = "The graph" if isinstance(overall, Graph) else "All rows"
        return plot_row_edges(edge_weights(overall), f"{title}: {overall.method}", edges, label, ax)

    def _local(self) -> dict[str, EdgeScores]:
        return _local_methods(self._scores)

    def _values_in_row(self, label: Any) -> dict[str, pd.Series]:
        """Each local method's values of one row, by (source, target)."""
        local = self._local()
        if not local:
            raise RelateError("None of these methods has local values; compare one that has, such as shap.")

        values = {}
        for method, scores in local.items():
            places = [place for place, row in enumerate(scores.rows) if row == label]
            if len(places) > 1:
                raise RelateError(
                    f"{len(places)} of the rows that {method} explained have the label {label!r}; "
                    "explain a table whose index is unique."
                )
            if places and (pairs := scores.local_pairs()) is not None:
                values[method] = pairs.iloc[places[0]]

        way_out = "pass explain the same rows for every method, with a max_rows that covers them"
        if not values:
            some = listing(next(iter(local.values())).rows, 5)
            raise RelateError(
                f"No method explained a row {label!r}. Choose one such as {some}, or {way_out}."
            )
        if missing := [method for method in local if method not in values]:
            warn(f"Row {label!r} was not explained by {listing(missing)}; {way_out}.")
        return values

    def __repr__(self) -> str:
        return "\n\n".join(f"{title}\n{t.round(3).to_string()}" for title, t in self._summary().items())

    def _repr_html_(self) -> str:
        return as_html("Comparison", self._summary())

    def _summary(self) -> dict[str, pd.DataFrame]:
        tables = {"Methods": self.methods}
        if len(self.methods) > 1:
            tables |= {"Rank correlation": self.correlation, f"Top-{self.top} overlap": self.overlap}
        return tables


def compare(
    *scores: Scores | Mapping[str, Scores], truth: Any = None, top: int = 10, among: Graph | None = None
) -> Comparison:
    """Compare how methods rank the pairs, and each local method's rows with its global scores.

    Parameters
    ----------
    *scores : EdgeScores or Graph, or a mapping of names to them
        Without a name, each goes by its method's.
        Columns are matched by name, and direction is ignored. A Graph ranks its kept edges first,
        by ``dependence`` where that was measured, and then the other pairs by their probability.
        A score that is only rounding error counts as zero.
    truth : optional
        The true pairs: a list of ``(name, name)``, a table with ``source`` and ``target`` columns,
        a Graph, or a square array or DataFrame that is not zero at them. For a directed Graph's ``shd``,
        a true edge points from its first name, or its row, to the other, and has no direction if it is
        given both ways. If all are, directions are not scored.
    top : int
        How many of the strongest pairs the overlap looks at, but never more than half of those that
        are compared. Pairs that tie for the last places share them, and a score of zero takes none.
    among : Graph, optional
        Measure the agreement on this graph's kept edges alone. The other tables still cover every pair.

    Returns
    -------
    Comparison
        With the tables ``methods``, ``correlation``, ``overlap``, ``shared``, ``edges`` and ``rows``.
        Its ``row`` and ``plot`` set one row's edges beside the global scores.
    """
    named = [
        (str(name), one)
        for given in scores
        for name, one in (
            given.items() if isinstance(given, Mapping) else [(getattr(given, "method", ""), given)]
        )
    ]
    return _compare([one for _, one in named], _labels([name for name, _ in named]), truth, top, among)


def _compare(
    scores: list[Scores], labels: list[str], truth: Any, top: int, among: Graph | None
) -> Comparison:
    if not scores or not all(isinstance(one, EdgeScores | Graph) for one in scores):
        raise RelateError(
            "compare takes one or more EdgeScores or Graphs, each as its own argument or by name in a dict."
        )
    check_number("top", top, whole=True, least=1)
    names = _all_names(scores)
    chosen = _chosen_pairs(among, names)
    for first, second in itertools.combinations(scores, 2):
        if not set(first.names) & set(second.names):
            raise RelateError(
                f"{first.method!r} and {second.method!r} have no column in common, so they cannot be "
                f"compared: one has {listing(first.names, 3)}, the other {listing(second.names, 3)}."
            )
    floors = {
        label: 0 if isinstance(one, Graph) else one._rounding()
        for label, one in zip(labels, scores, strict=True)
    }
    values = [pair_values(one, names) for one in scores]
    values = [np.where(abs(one) <= floor, 0, one) for one, floor in zip(values, floors.values(), strict=True)]
    top = min(int(top), max(1, int(chosen.sum()) // 2))

    methods = pd.DataFrame(
        {
            "quantity": [_quantity(one) for one in scores],
            "measured": [int(np.isfinite(one).sum()) for one in values],
        },
        index=labels,
    )
    if truth is not None:
        true = true_edges(truth, names)
        if len(set(either_way(true))) < 2 and not any(isinstance(one, Graph) for one in scores):
            raise RelateError("An AUC needs a truth with at least one true pair and one false one.")
        against = [
            ranking_scores(true, ranked) | (graph_scores(true, one, names) if isinstance(one, Graph) else {})
            for one, ranked in zip(scores, values, strict=True)
        ]
        methods = methods.join(pd.DataFrame(against, index=labels))

    rankings = []
    for one, ranked in zip(scores, values, strict=True):
        # A Graph ranks the pairs that it does not keep too, but they are its zeros.
        scored = _upper(edge_weights(one), names) > 0 if isinstance(one, Graph) else ranked != 0
        rankings.append(_Ranking(ranked[chosen], scored[chosen]))
    figures = np.zeros((4, len(scores), len(scores)))
    for a, b in itertools.combinations_with_replacement(range(len(scores)), 2):
        figures[:, a, b] = figures[:, b, a] = _agreement(rankings[a], rankings[b], top)
    correlation, overlap, shared, compared = (pd.DataFrame(square, labels, labels) for square in figures)

    by_label = dict(zip(labels, scores, strict=True))
    edges, rows = _locality(_local_methods(by_label), floors)
    return Comparison(
        methods,
        correlation,
        overlap,
        shared.astype(int),
        edges,
        rows,
        top,
        compared.astype(int),
        by_label,
        among,
    )


def _locality(
    local: Mapping[str, EdgeScores], floors: Mapping[str, float]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables ``edges`` and ``rows``."""
    edges, rows = {}, {}
    for label, scores in local.items():
        values = scores.local_pairs()
        assert values is not None
        sizes = values.abs().dropna(axis=1)
        sizes = sizes.loc[:, sizes.mean() > floors[label]]
        if not sizes.empty:
            edges[label], rows[label] = _reach(sizes, scores.uniform), _departures(sizes)
    return (
        _stacked(edges, ["source", "target", "score", "reach", "matters_for"]),
        _stacked(rows, ["row", "departure", "source", "target"]),
    )


def pair_values(scores: EdgeScores | Graph, names: Sequence[str]) -> np.ndarray:
    """One value for each pair of ``names``, in the order of ``np.triu_indices``; NaN where there is none."""
    if isinstance(scores, Graph):
        weights, probabilities = edge_weights(scores), scores.probabilities()
        either_direction = probabilities.clip(lower=probabilities.T)
        return _upper(either_direction.mask(weights > 0, weights + probabilities.to_numpy().max()), names)
    return _upper(edge_weights(scores), names)


def _upper(square: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    return square.reindex(index=names, columns=names).to_numpy()[np.triu_indices(len(names), 1)]


def _all_names(scores: Sequence[Scores]) -> list[str]:
    return list(dict.fromkeys(name for one in scores for name in one.names))


def _quantity(scores: Scores) -> str:
    return "dependence" if isinstance(scores, Graph) else scores.quantity


def _local_methods(scores: Mapping[str, Scores]) -> dict[str, EdgeScores]:
    return {
        name: one for name, one in scores.items() if isinstance(one, EdgeScores) and one._local is not None
    }


def _chosen_pairs(among: Graph | None, names: Sequence[str]) -> np.ndarray:
    """Which pairs the agreement is measured on, in the order of ``np.triu_indices``."""
    if among is None:
        return np.ones(comb(len(names), 2), dtype=bool)
    if not isinstance(among, Graph):
        raise RelateError(
            f"among must be a relate.Graph, such as model.graph_, not a {type(among).__name__}."
        )
    if not set(among.names) & set(names):
        raise RelateError(
            f"The graph given as among has none of the scores' columns: it has {listing(among.names, 3)}, "
            f"and they have {listing(names, 3)}."
        )
    return _upper(edge_weights(among), names) > 0


def _labels(methods: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    labels = []
    for method in methods:
        seen[method] += 1
        labels.append(method if seen[method] == 1 else f"{method} ({seen[method]})")
    return labels


class _Ranking(NamedTuple):
    values: np.ndarray  # [pairs], NaN where not measured
    scored: np.ndarray  # [pairs], false at the method's zeros


def _agreement(first: _Ranking, second: _Ranking, top: int) -> tuple[float, float, int, int]:
    """The correlation, the overlap, and the numbers of pairs that were shared and that were compared."""
    measured = np.isfinite(first.values) & np.isfinite(second.values)
    compared = measured & (first.scored | second.scored)
    counts = int(measured.sum()), int(compared.sum())
    one, other = first.values[compared], second.values[compared]

    varied = measured.sum() > 2 and len(one) > 0 and np.ptp(one) > 0 and np.ptp(other) > 0
    correlation = spearmanr(one, other).statistic if varied else np.nan
    if measured.sum() <= top:  # every pair would be among the top, whatever the methods say
        return correlation, np.nan, *counts

    top = min(top, max(1, len(one) // 2))
    places = _places(one, top), _places(other, top)
    taken = max(places[0].sum(), places[1].sum())
    overlap = np.minimum(*places).sum() / taken if taken else np.nan
    return correlation, overlap, *counts


def _places(values: np.ndarray, top: int) -> np.ndarray:
    """How much of a place among the top each pair holds, so that column order breaks no tie."""
    first, last = rankdata(-values, "min"), rankdata(-values, "max")
    return np.clip((top - first + 1) / (last - first + 1), 0, 1) * (values != 0)


def _reach(sizes: pd.DataFrame, uniform: float) -> pd.DataFrame:
    excess = np.abs(sizes.to_numpy() - uniform)
    held = np.cumsum(-np.sort(-excess, axis=0), axis=0)
    reach = ((held < (REACH_SHARE - 1e-9) * held[-1]).sum(0) + 1) / len(sizes)
    reach = np.where(held[-1] > 0, reach, REACH_SHARE)  # an edge that is always uniform is alike in all rows
    table = sizes.columns.to_frame(index=False).assign(score=sizes.mean().to_numpy(), reach=reach)
    table["matters_for"] = np.where(reach < FEW_ROWS, "a few rows", "many rows")
    return table.sort_values("score", ascending=False, kind="stable")


def _departures(sizes: pd.DataFrame) -> pd.DataFrame:
    mean = sizes.to_numpy().mean(0)
    gaps = np.abs(sizes.to_numpy() - mean)
    table = sizes.columns[gaps.argmax(1)].to_frame(index=False)
    table = table.assign(row=sizes.index.to_flat_index(), departure=gaps.sum(1) / mean.sum())
    return table.sort_values("departure", ascending=False, kind="stable")


def _stacked(tables: dict[str, pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    parts = [table.assign(method=label)[["method", *columns]] for label, table in tables.items()]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["method", *columns])
