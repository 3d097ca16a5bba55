"""Comparing methods with each other and with a truth, and global scores with local ones."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata, spearmanr

from relate.errors import RelateError, check_number, listing
from relate.results.display import as_html
from relate.results.edge_scores import EdgeScores
from relate.results.graph import Graph
from relate.results.truth import either_way, graph_scores, ranking_scores, true_edges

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
    correlation, overlap, shared : DataFrame
        For each two methods: Spearman's rank correlation, the share of their ``top`` pairs that
        they have in common, and the number of pairs that both measured.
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

    def __repr__(self) -> str:
        return "\n\n".join(f"{title}\n{t.round(3).to_string()}" for title, t in self._summary().items())

    def _repr_html_(self) -> str:
        return as_html("Comparison", self._summary())

    def _summary(self) -> dict[str, pd.DataFrame]:
        tables = {"Methods": self.methods}
        if len(self.methods) > 1:
            tables |= {"Rank correlation": self.correlation, f"Top-{self.top} overlap": self.overlap}
        return tables


def compare(*scores: Scores | Mapping[str, Scores], truth: Any = None, top: int = 10) -> Comparison:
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
        How many of the strongest pairs the overlap looks at, but never more than half of them.
        Pairs that tie for the last places share them, and a score of zero takes none.

    Returns
    -------
    Comparison
        With the tables ``methods``, ``correlation``, ``overlap``, ``shared``, ``edges`` and ``rows``.
    """
    named = [
        (str(name), one)
        for given in scores
        for name, one in (
            given.items() if isinstance(given, Mapping) else [(getattr(given, "method", ""), given)]
        )
    ]
    return _compare([one for _, one in named], _labels([name for name, _ in named]), truth, top)


def _compare(scores: list[Scores], labels: list[str], truth: Any, top: int) -> Comparison:
    if not scores or not all(isinstance(one, EdgeScores | Graph) for one in scores):
        raise RelateError(
            "compare takes one or more EdgeScores or Graphs, each as its own argument or by name in a dict."
        )
    check_number("top", top, whole=True, least=1)
    names = list(dict.fromkeys(name for one in scores for name in one.names))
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
    top = min(int(top), max(1, len(values[0]) // 2))

    methods = pd.DataFrame(
        {
            "quantity": [getattr(one, "quantity", "dependence") for one in scores],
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
    figures = np.zeros((3, len(scores), len(scores)))
    for a, b in itertools.combinations_with_replacement(range(len(scores)), 2):
        figures[:, a, b] = figures[:, b, a] = _agreement(values[a], values[b], top)
    correlation, overlap, shared = (pd.DataFrame(square, labels, labels) for square in figures)

    local = {
        label: one.local_pairs()
        for label, one in zip(labels, scores, strict=True)
        if isinstance(one, EdgeScores)
    }
    sizes = {label: table.abs().dropna(axis=1) for label, table in local.items() if table is not None}
    sizes = {label: table.loc[:, table.mean() > floors[label]] for label, table in sizes.items()}
    sizes = {label: table for label, table in sizes.items() if not table.empty}
    edges = _stacked(
        {k: _reach(v) for k, v in sizes.items()}, ["source", "target", "score", "reach", "matters_for"]
    )
    rows = _stacked({k: _departures(v) for k, v in sizes.items()}, ["row", "departure", "source", "target"])
    return Comparison(methods, correlation, overlap, shared.astype(int), edges, rows, top)


def pair_values(scores: EdgeScores | Graph, names: Sequence[str]) -> np.ndarray:
    """One value for each pair of ``names``, in the order of ``np.triu_indices``; NaN where there is none."""
    if isinstance(scores, Graph):
        size = len(scores.names)
        weights = scores._weights()[:size, :size]
        square = scores.probabilities()
        square += np.where(weights > 0, weights + square.to_numpy().max(), 0)
        values = square.reindex(index=names, columns=names).to_numpy()
        return np.maximum(values, values.T)[np.triu_indices(len(names), 1)]
    values = scores.matrix().reindex(index=names, columns=names).to_numpy()
    return (values + values.T)[np.triu_indices(len(names), 1)]


def _labels(methods: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    labels = []
    for method in methods:
        seen[method] += 1
        labels.append(method if seen[method] == 1 else f"{method} ({seen[method]})")
    return labels


def _agreement(first: np.ndarray, second: np.ndarray, top: int) -> tuple[float, float, int]:
    both = np.isfinite(first) & np.isfinite(second)
    first, second, count = first[both], second[both], int(both.sum())
    varied = count > 2 and np.ptp(first) > 0 and np.ptp(second) > 0
    correlation = spearmanr(first, second).statistic if varied else np.nan
    if count <= top:  # every pair would be among the top, whatever the methods say
        return correlation, np.nan, count
    places = _places(first, top), _places(second, top)
    taken = max(places[0].sum(), places[1].sum())
    return correlation, np.minimum(*places).sum() / taken if taken else np.nan, count


def _places(values: np.ndarray, top: int) -> np.ndarray:
    """How much of a place among the top each pair holds, so that column order breaks no tie."""
    first, last = rankdata(-values, "min"), rankdata(-values, "max")
    return np.clip((top - first + 1) / (last - first + 1), 0, 1) * (values != 0)


def _reach(sizes: pd.DataFrame) -> pd.DataFrame:
    held = np.cumsum(-np.sort(-sizes.to_numpy(), axis=0), axis=0)
    reach = ((held < (REACH_SHARE - 1e-9) * held[-1]).sum(0) + 1) / len(sizes)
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
