"""Where the methods agree, and where they part, on the edges of a model's graph."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import special, stats

from relate.results.comparison import Comparison, compare, pair_values
from relate.results.edge_scores import EdgeScores
from relate.results.graph import Graph
from relate.results.row_edges import edge_weights

#: The false discovery rate among the pairs of methods that are said to agree. More finds weaker agreement.
LEVEL = 0.05
#: With many edges a faint correlation is clear too, but it is not called agreement below this.
LEAST_CORRELATION = 0.5
#: Fewer edges have so few orders that even the same one is no sign of agreement.
FEWEST_EDGES = 5


class Outsider(NamedTuple):
    """A method's strongest pair, where that is no edge of the graph."""

    method: str
    source: str
    target: str


@dataclass(frozen=True)
class EdgeAgreement:
    #: Among the graph's edges.
    comparison: Comparison
    #: Each edge's place for each method, from 1. Indexed by (source, target), the best mean place first.
    ranks: pd.DataFrame
    #: A row for each two methods that can be compared: first, second, correlation, and whether they agree.
    couples: pd.DataFrame
    outsiders: list[Outsider]

    @property
    def alike(self) -> list[str]:
        """The most methods of which every two agree; of such sets, the one that agrees most."""
        agreeing = self.couples[self.couples["agree"]]
        cliques = nx.find_cliques(nx.from_pandas_edgelist(agreeing, "first", "second"))
        in_order = [[method for method in self.ranks if method in clique] for clique in cliques]
        return max(sorted(in_order), key=lambda names: (len(names), self.weakest(names)), default=[])

    def weakest(self, methods: list[str]) -> float:
        """The lowest correlation between two of these methods."""
        return float(self.comparison.correlation.loc[methods, methods].min().min())


def agree_on_edges(methods: Mapping[str, EdgeScores], graph: Graph) -> EdgeAgreement:
    names = list(graph.names)
    comparison = compare(methods, among=graph)
    pairs = pd.MultiIndex.from_tuples(itertools.combinations(names, 2), names=["source", "target"])
    is_edge = edge_weights(graph).to_numpy()[np.triu_indices(len(names), 1)] > 0

    values = pd.DataFrame({name: pair_values(scores, names) for name, scores in methods.items()}, index=pairs)
    is_rounding = values.abs() <= [scores._rounding() for scores in methods.values()]
    values = values.mask(is_rounding, 0)

    ranks = values[is_edge].rank(ascending=False, method="min")
    ranks = ranks.iloc[np.argsort(ranks.mean(axis=1).to_numpy(), kind="stable")]

    outsiders = []
    for name, scores in values.items():
        if scores[~is_edge].max() > max(0, scores[is_edge].max()):
            source, target = pairs[scores.argmax()]
            outsiders.append(Outsider(str(name), source, target))
    return EdgeAgreement(comparison, ranks, _couples(comparison), outsiders)


def _couples(comparison: Comparison) -> pd.DataFrame:
    """Two methods agree if their correlation is large, and clear by Benjamini and Hochberg's rule."""
    first, second = np.triu_indices(len(comparison.methods), 1)
    couples = pd.DataFrame(
        {
            "first": comparison.methods.index[first],
            "second": comparison.methods.index[second],
            "correlation": comparison.correlation.to_numpy()[first, second],
            "edges": comparison.compared.to_numpy()[first, second],
        }
    )
    couples = couples[couples["correlation"].notna() & (couples["edges"] >= FEWEST_EDGES)]
    p_values = _p_values(couples["correlation"].to_numpy(), couples["edges"].to_numpy())
    is_clear = stats.false_discovery_control(p_values) <= LEVEL
    return couples.assign(agree=is_clear & (couples["correlation"] >= LEAST_CORRELATION))


def _p_values(correlations: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """One-sided, from t = r sqrt((n - 2) / (1 - r²)); but no less than 1 / n!, the chance of one order."""
    with np.errstate(divide="ignore"):
        t = correlations * np.sqrt((counts - 2) / (1 - correlations**2).clip(min=0))
    return np.maximum(stats.t.sf(t, counts - 2), 1 / special.factorial(counts))
