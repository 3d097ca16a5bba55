"""Graph: a learned structure, by column name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from relate.errors import RelateError, listing
from relate.results.display import as_html

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

EFFECTS = ("dependence", "task_use", "dependence_stderr", "task_use_stderr", "association", "q_value")
STABILITY = ("frequency", "strength", "strength_low", "strength_high")
#: Edges that the plot of training names, each in a colour of its own.
_MOST_NAMED_EDGES = 6


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Which columns are related, given all the others.

    Its arrays are ``[graphs, nodes, nodes]``, where ``[g, i, j]`` means that i feeds j. Where the
    target is a node it is the last one, and only ``target_edges`` shows it.

    Where each class has a graph, a method's ``label`` picks one. Each plot draws on ``ax``, or else on
    a new figure, and returns its matplotlib ``Axes``.

    Attributes
    ----------
    names : tuple of str
        The columns.
    method : str
        The structure that gave the graph.
    score : str
        What ``probabilities`` holds: "probability", or the method's own measure.
    directed : bool
        Whether ``[i, j]`` and ``[j, i]`` are different edges.
    labels : tuple
        The class of each graph, where each class has its own; otherwise empty.
    target : str or None
        The target's name, where it is a node.
    refits : int
        How many refits on half of the rows ``stability`` rests on; 0 where there were none.
    strength : str or None
        What the refits measure an edge's strength in: "dependence", or else the same as ``score``.
    measures_dependence : bool
        Whether ``dependence`` was measured. If not, the graph says only which edges it keeps.
    """

    names: Sequence[str]
    _scores: np.ndarray
    _kept: np.ndarray
    method: str = "fixed"
    score: str = "probability"
    directed: bool = False
    labels: Sequence[Any] = ()
    target: str | None = None
    #: Each edge's figures, by the names in EFFECTS; NaN where not measured.
    _effects: Mapping[str, np.ndarray] = field(default_factory=dict)
    #: Probabilities during training, [snapshots, graphs, nodes, nodes], and the step of each.
    _trace: np.ndarray | None = None
    _trace_steps: Sequence[int] = ()
    refits: int = 0
    strength: str | None = None
    #: The figures in STABILITY, [4, graphs, nodes, nodes], and after the classes' graphs their union.
    _stability: np.ndarray | None = None
    #: [columns, columns]: the pairs that were tested for dependence; None for all.
    _tested: np.ndarray | None = None
    #: The rows of ``redundancy``.
    _redundancy: Sequence[Mapping[str, Any]] | None = None
    #: [nodes, nodes]: each edge's place among the names of origins; past their end where it has none.
    _origins: np.ndarray | None = None
    _origin_names: Sequence[str] = ()

    def __post_init__(self) -> None:
        nodes = len(self.names) + (self.target is not None)
        shape = (max(len(self.labels), 1), nodes, nodes)
        if np.shape(self._scores) != shape or np.shape(self._kept) != shape:
            raise RelateError(f"A graph over these names needs shape {shape}, not {np.shape(self._scores)}.")
        effects = {name: self._effects.get(name, np.full(shape, np.nan)) for name in EFFECTS}
        for name, value in {
            "names": tuple(self.names),
            "labels": tuple(self.labels),
            "_scores": _read_only(self._scores, float),
            "_kept": _read_only(self._kept, bool),
            "_effects": {name: _read_only(values, float) for name, values in effects.items()},
        }.items():
            object.__setattr__(self, name, value)
        if self._stability is not None:
            object.__setattr__(self, "_stability", _read_only(self._stability, float))

    def __repr__(self) -> str:
        classes = f", {len(self.labels)} classes" if self.labels else ""
        kept = self.adjacency().to_numpy()
        score = "" if self.score in ("probability", "given") else f"; score: {self.score}"
        edges = np.triu(kept | kept.T).sum()
        return f"Graph({self.method}: {len(self.names)} columns, {edges} edges{classes}{score})"

    def _repr_html_(self) -> str:
        return as_html(repr(self), {"Edges, strongest first": self.edges()})

    @property
    def measures_dependence(self) -> bool:
        return bool(np.isfinite(self._effects["dependence"][self._kept]).any())

    def tested(self) -> pd.DataFrame:
        """The pairs that were tested for dependence. For any other, a missing edge says nothing of the data.

        A forbidden pair is not tested, nor is any pair of a graph that was given, or chosen only for
        the predictor's sake, nor in a series two columns that seldom change.
        """
        others = ~np.eye(len(self.names), dtype=bool)
        return self._square(others if self._tested is None else others & (self._tested | self._tested.T))

    def probabilities(self, label: Any = None) -> pd.DataFrame:
        """Each edge's probability or other ``score``, for one class or the largest over the classes."""
        return self._square(self._scores[self._graphs(label)].max(0))

    def adjacency(self, label: Any = None) -> pd.DataFrame:
        """The edges that are kept, for one class or, by default, for any."""
        return self._square(self._kept[self._graphs(label)].max(0))

    def edges(self, label: Any = None) -> pd.DataFrame:
        """The kept edges, strongest first.

        ``dependence`` is what two columns tell about each other given the rest, both ways added, in nats
        a row: -log(1 - r²) for normal columns with a partial correlation r. ``association`` puts it on
        a scale from 0 to 1, where it is that r's size, and 1 for a copy. ``q_value`` is the share of
        false edges to expect among those that are at least as clear. ``task_use`` is the prediction
        loss that a validation row gains on average when the edge is deleted, in nats. A figure is NaN
        where it was not measured. ``probability`` holds the graph's ``score``. ``origin`` says
        where an edge came from, if the structure tells. For dgap it is "screen" (clear when the other
        columns are allowed for one by one), "gates" (found by a network), "task" (needed only to predict)
        or "required".

        Without a label, the classes' nats are added up, beside the association and q-value of the
        clearest class. In a directed graph, an edge without a direction is listed both ways, each
        with the pair's dependence. After stability selection, the figures of ``stability`` follow.
        """
        kept = self.adjacency(label).to_numpy()
        # A directed method marks an edge that it cannot orient by keeping both directions.
        return self._table(label, *np.nonzero(kept if self.directed else np.triu(kept)))

    def target_edges(self, label: Any = None) -> pd.DataFrame:
        """The kept edges between a column and the target, in the form of ``edges``."""
        if self.target is None:
            raise RelateError("The target is not a node of this graph; fit one with target_node=True.")
        sources = np.flatnonzero(self._kept[self._graphs(label), :-1, -1].any(0))
        return self._table(label, sources, np.full_like(sources, len(self.names)))

    def redundancy(self) -> pd.DataFrame:
        """How far the other columns could stand in for each column, the most predictable first.

        ``predictability`` is the R² of an additive model on held-out rows, or of a product, from 0 to 1.
        ``predicted_by`` holds the few columns that give most of it. Columns that say the same share a
        ``group`` number, and ``relation`` says how: "copy" (also on another scale, or under other
        labels or codes), "dummies" of one category, "exact sum" (with any weights), "product" (or ratio)
        or "near copy" (a correlation of 0.95 or more). A column is "nested", with no group, if the first
        of its ``predicted_by`` fixes one of its categories. Groups do not depend on which edges are kept.
        """
        if self._redundancy is None:
            raise RelateError(
                "This graph has no record of redundancy, which is measured at the end of a fit; "
                "use relate.learn_graph(X).redundancy()."
            )
        table = pd.DataFrame(list(self._redundancy)).astype({"group": "Int64"})
        table["predicted_by"] = table["predicted_by"].map(tuple)
        return table.sort_values("predictability", ascending=False, kind="stable", ignore_index=True)

    def frequencies(self, label: Any = None) -> pd.DataFrame:
        """The share of the refits that kept each edge, for one class or, by default, for any."""
        return self._square(self._refitted(label)[0])

    def stability(self, label: Any = None) -> pd.DataFrame:
        """Every edge that this graph or any refit kept, the most frequent first.

        ``kept`` says whether this graph has it, and ``frequency`` is the share of the refits that
        do. ``strength`` is its median over all the refits, and ``strength_low`` to ``strength_high``
        holds the middle 90% of them. A refit that dropped the edge counts with a dependence of 0.
        """
        figures, kept = self._refitted(label), self._kept[self._graphs(label)].max(0)
        listed = kept | (figures[0] > 0)
        listed[len(self.names) :] = False  # an edge with the target is listed once, from its column
        at = np.nonzero(listed if self.directed else np.triu(listed))
        names = np.array(self._nodes(), dtype=object)
        table = pd.DataFrame({"source": names[at[0]], "target": names[at[1]], "kept": kept[at]})
        table = table.assign(**{name: values[at] for name, values in zip(STABILITY, figures, strict=True)})
        return table.sort_values(["frequency", "strength"], ascending=False, kind="stable", ignore_index=True)

    def to_networkx(self, label: Any = None) -> "nx.Graph":
        """Every column as a node, and the kept edges with their measured figures as attributes."""
        import networkx as nx

        graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from(self.names)
        for edge in self.edges(label).to_dict("records"):
            source, target = edge.pop("source"), edge.pop("target")
            graph.add_edge(source, target, **{key: value for key, value in edge.items() if pd.notna(value)})
        return graph

    def plot(self, kind: str = "network", label: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the graph of one class or, by default, of all.

        Parameters
        ----------
        kind : {"network", "heatmap"}
            The network shows the kept edges, wider for more ``dependence`` where that was measured.
            A directed edge has an arrow, unless it is kept both ways. The heatmap shows ``probabilities``.
        """
        from relate.drawing import plots

        plots.check_kind(kind)
        graphs = self._graphs(label)
        title = f"Dependence graph ({self.method})" + ("" if label is None else f", class {label}")
        if kind == "heatmap":
            scores = self._scores[graphs].max(0)
            limits = (0, 1) if self.score == "probability" else None
            return plots.plot_matrix(
                scores, self._nodes(), title, self.score, ax, directed=self.directed, limits=limits
            )
        target = None if self.target is None else len(self.names)
        return plots.plot_network(
            self._weights(label), self._nodes(), title, ax, directed=self.directed, target=target
        )

    def plot_training(self, label: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw each pair's probability over training (the paper's Figure 2), naming the strongest edges."""
        from relate.drawing import plots

        if self._trace is None or not len(self._trace):
            raise RelateError(
                f"This graph ({self.method}) has no record of training; a structure that is trained by "
                "gradients keeps one."
            )
        nodes = self._nodes()
        pairs = ~np.eye(len(nodes), dtype=bool)
        sources, targets = np.nonzero(pairs if self.directed else np.triu(pairs))
        traces = np.asarray(self._trace)[:, self._graphs(label), sources, targets].max(1)
        weights = self._weights(label)[sources, targets]
        link = "→" if self.directed else "–"
        named = {
            int(k): f"{nodes[sources[k]]} {link} {nodes[targets[k]]}"
            for k in np.argsort(-weights, kind="stable")[:_MOST_NAMED_EDGES]
            if weights[k] > 0
        }
        return plots.plot_traces(self._trace_steps, traces, weights > 0, named, self.score, ax)

    def plot_difference(self, label_a: Any, label_b: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw one class's ``probabilities`` less another's, as a heatmap."""
        from relate.drawing import plots

        first, second = (self._scores[self._graphs(label)].max(0) for label in (label_a, label_b))
        title = f"Dependence graph: class {label_a} less class {label_b}"
        measure = f"{self.score}: red is higher in {label_a}, blue in {label_b}"
        return plots.plot_matrix(
            first - second, self._nodes(), title, measure, ax, directed=self.directed, limits=(-1, 1)
        )

    def _nodes(self) -> list[str]:
        return [*self.names] if self.target is None else [*self.names, self.target]

    def _weights(self, label: Any = None) -> np.ndarray:
        """How heavily to draw each edge: positive exactly where it is kept."""
        graphs = self._graphs(label)
        kept, dependence = self._kept[graphs].max(0), self._effects["dependence"][graphs]
        strength = np.nansum(dependence, 0) if np.isfinite(dependence).any() else self._scores[graphs].max(0)
        return np.where(kept & ~np.eye(len(kept), dtype=np.bool_), np.fmax(strength, 1e-6), 0)

    def _refitted(self, label: Any) -> np.ndarray:
        if self._stability is None:
            raise RelateError("This graph has no edge frequencies; fit with stability=20, or --stability 20.")
        return self._stability[:, self._graphs(label)][:, -1]

    def _graphs(self, label: Any) -> slice:
        if label is None:
            return slice(None)
        if not self.labels:
            raise RelateError("All rows share one graph; fit a structure with per_class=True.")
        if label not in self.labels:
            raise RelateError(f"There is no class {label!r}; the classes are {listing(self.labels)}.")
        position = self.labels.index(label)
        return slice(position, position + 1)

    def _square(self, values: np.ndarray) -> pd.DataFrame:
        names = list(self.names)
        return pd.DataFrame(values[: len(names), : len(names)], index=names, columns=names)

    def _table(self, label: Any, sources: np.ndarray, targets: np.ndarray) -> pd.DataFrame:
        names = np.array([*self.names, self.target], dtype=object)
        at = (self._graphs(label), sources, targets)
        table = {"source": names[sources], "target": names[targets], "probability": self._scores[at].max(0)}
        for name in EFFECTS:
            table[name] = _over_graphs(name, self._effects[name][at])
        if self._stability is not None:
            for name, figure in zip(STABILITY, self._refitted(label), strict=True):
                table[name] = figure[sources, targets]
        table["origin"] = self._origin_of(sources, targets)
        order = ["dependence", "task_use", "probability"]
        return pd.DataFrame(table).sort_values(order, ascending=False, kind="stable", ignore_index=True)

    def _origin_of(self, sources: np.ndarray, targets: np.ndarray) -> pd.Series:
        names = np.array([*self._origin_names, None], dtype=object)
        places = np.full_like(sources, -1)
        if self._origins is not None:  # which may leave the target out
            places = np.pad(self._origins, (0, 1), constant_values=len(names) - 1)[sources, targets]
        return pd.Series(names[places], dtype=object)


def _read_only(values: np.ndarray, dtype: type) -> np.ndarray:
    array: np.ndarray = np.array(values, dtype=dtype)
    array.flags.writeable = False
    return array


def _over_graphs(effect: str, values: np.ndarray) -> np.ndarray:
    """From ``[graphs, edges]`` to one figure for each edge; NaN where no graph has one."""
    if effect == "association":
        return np.fmax.reduce(values)
    if effect == "q_value":
        return np.fmin.reduce(values)
    total = np.sqrt(np.nansum(values**2, 0)) if effect.endswith("stderr") else np.nansum(values, 0)
    return np.where(np.isnan(values).all(0), np.nan, total)
