"""One row's edges, against what is usual for the rows that a method explained."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from relate.results.display import bar_lengths
from relate.results.edge_scores import EdgeScores
from relate.results.graph import Graph

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: An edge's size is unusual in this share of the rows at each end. More marks more edges in every row.
UNUSUAL_SHARE = 0.1
#: And only if it differs from its mean by this share of the strongest edge's. Less marks trifles too.
LEAST_GAP = 0.1
#: The edges that are drawn for one row and method. More would crowd a ring.
MOST_EDGES = 10
#: Of those, so many at most are chosen for being unusual. More push the row's largest edges out.
MOST_UNUSUAL = 6


@dataclass(frozen=True)
class UsualEdges:
    """What a local method usually gives each pair. Each Series is indexed by (source, target)."""

    #: The pair's global score.
    mean: pd.Series
    #: The sizes between which it is usual.
    low: pd.Series
    high: pd.Series
    #: The size up to which a value is only rounding error.
    floor: float
    uniform: float

    @classmethod
    def of(cls, scores: EdgeScores, floor: float = 0) -> Self:
        local = scores.local_pairs()
        assert local is not None
        sizes = local.abs()
        mean = scores.pairs().set_index(["source", "target"])["score"].reindex(sizes.columns)
        low, high = sizes.quantile(UNUSUAL_SHARE), sizes.quantile(1 - UNUSUAL_SHARE)
        return cls(mean, low, high, max(floor, scores._rounding()), scores.uniform)

    def beside(self, values: pd.Series) -> pd.DataFrame:
        """The edges to draw for a row with these values: the unusual by their gap, then the largest.

        Each has its source, target, ``value``, ``usual`` size and ``use``: "more", "less" or "usual".
        ``share`` and ``usual_share`` are the widths of the two, from 0 to 1.
        """
        pairs = self.mean.index
        value, usual = values.reindex(pairs).to_numpy(), self.mean.to_numpy()
        size = np.abs(value)
        gap = size - usual
        least_gap = max(LEAST_GAP * self.mean.max(), self.floor)
        more = (size > self.high.to_numpy()) & (gap > least_gap)
        less = (size < self.low.to_numpy()) & (gap < -least_gap)

        unusual = largest_among(np.abs(gap), among=more | less)[:MOST_UNUSUAL]
        extent = np.fmax(size, usual)
        largest = largest_among(extent, among=(extent > self.floor) & ~np.isnan(size))[:MOST_EDGES]
        shown = pd.unique(np.concatenate([unusual, largest]))[:MOST_EDGES]

        share, usual_share = bar_lengths([size[shown], usual[shown]], self.uniform)
        return pd.DataFrame(
            {
                "source": pairs.get_level_values("source")[shown],
                "target": pairs.get_level_values("target")[shown],
                "value": value[shown],
                "usual": usual[shown],
                "use": np.select([more, less], ["more", "less"], "usual")[shown],
                "share": share,
                "usual_share": usual_share,
            }
        )


def largest_among(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The positions that ``among`` marks, that of the largest value first."""
    positions = np.flatnonzero(among)
    return positions[np.argsort(-values[positions], kind="stable")]


def edge_weights(scores: EdgeScores | Graph) -> pd.DataFrame:
    """Each pair's global score, on both sides of the diagonal. A Graph's is 0 where it keeps no edge."""
    if isinstance(scores, EdgeScores):
        return scores._by_both_ends()
    weights = scores._weights()
    return scores._square(np.maximum(weights, weights.T))


def plot_row_edges(
    weights: pd.DataFrame, title: str, edges: Mapping[str, pd.DataFrame], label: Any, ax: "Axes | None" = None
) -> "Axes":
    """Draw a graph's square of ``weights``, and beside it a row's ``edges`` from `UsualEdges.beside`."""
    from relate.drawing.global_local import Chord, Panel, plot_global_local

    panels = []
    for method, table in edges.items():
        chords = [Chord(*edge) for edge in table[list(Chord._fields)].itertuples(index=False)]
        panels.append(Panel(f"Row {label}: {method}", chords, _most_unusual(table)))

    # A method may know columns that the graph does not.
    ends = [name for table in edges.values() for name in (*table["source"], *table["target"])]
    names = list(dict.fromkeys([*weights.index, *ends]))
    square = weights.abs().reindex(index=names, columns=names).fillna(0).to_numpy()
    return plot_global_local(square, names, title, panels, ax)


def _most_unusual(edges: pd.DataFrame) -> str:
    if edges.empty or edges["use"].iloc[0] == "usual":
        return "no edge is unusual"
    edge = edges.iloc[0]
    return f"{edge.source} – {edge.target}\nsize {abs(edge.value):.3g}, usually {edge.usual:.3g}"
