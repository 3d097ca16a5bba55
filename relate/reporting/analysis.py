"""Everything that a report measures, before any of it is put into words."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from relate.drawing.ring import ring_order
from relate.errors import RelateError, RelateWarning, listing
from relate.estimators.functions import learn_graph
from relate.explaining.predictor import Predictor
from relate.reporting import verdicts
from relate.reporting.arguments import Inputs
from relate.reporting.baseline import Standing, measure_standing
from relate.reporting.measuring import (
    BACKGROUND_ROWS,
    EXPLAINED_ROWS,
    IN_OUTPUT_UNITS,
    Measurements,
    choose_methods,
    failure,
)
from relate.reporting.other_graphs import choose_structures, kept_scores, learn_rivals
from relate.results.comparison import Comparison, compare, pair_values
from relate.results.graph import Graph

_SPREAD_ROWS = 5000


class Study:
    """The results that the findings and the sections are made from."""

    def __init__(
        self,
        model: Predictor,
        inputs: Inputs,
        methods: Sequence[Any] | None,
        graph: Graph | None,
        others: Any = (),
    ) -> None:
        self.model, self.inputs = model, inputs
        self.notices: list[str] = []
        # What can be refused comes before what is slow.
        explainers, structures = choose_methods(methods), choose_structures(others)
        _check_graph(graph, model.names)
        self.standing = self._standing()

        rng = np.random.default_rng(inputs.seed)
        shuffled = rng.permutation(len(inputs.frame))
        self.sample = shuffled[:EXPLAINED_ROWS]
        self.background = inputs.reference.iloc[rng.permutation(len(inputs.reference))[:BACKGROUND_ROWS]]
        many = inputs.frame.iloc[shuffled[:_SPREAD_ROWS]]
        self.yardstick = verdicts.Yardstick.of(model, many)
        self.given_graph = graph
        self.graph, self.graph_note = self._dependence_graph(graph)
        self.measurements = Measurements(model, inputs, self.sample, self.background, self.graph, explainers)

        table = verdicts.judge(
            many,
            self.graph,
            self.measurements.in_output_units,
            self.yardstick,
            screen_only=self.measurements.screen_only,
        )
        self._evidence = set(table.columns)
        for name, scores in self.measurements.scores.items():
            table[self.column_of(name)] = pair_values(scores, model.names)
        problem = "classification" if model.classifies else None
        rivals, notices = learn_rivals(structures, inputs, self._kinds(), problem)
        self.notices += notices
        #: The graphs to compare, by their column in ``pairs``.
        self.rivals = {f"{name} (graph)" if name in table else name: rival for name, rival in rivals.items()}
        for name, rival in self.rivals.items():
            table[name] = kept_scores(rival, model.names)
        self.ring = self._ring(table)
        self.pairs = verdicts.ranked(table)

    def column_of(self, method: str) -> str:
        """A method's column in ``pairs``."""
        return f"{method} (method)" if method in self._evidence else method

    def floor_of(self, method: str) -> float:
        """The size up to which a method's values are only rounding error."""
        return self.yardstick.rounding if method in IN_OUTPUT_UNITS else 0

    def output_name(self, position: int) -> str:
        """One of the model's outputs, in words."""
        return self.model.replace(
            output=self.model.classes[position] if self.model.classifies else position
        ).output

    @cached_property
    def comparison(self) -> Comparison | None:
        return compare(*self.measurements.scores.values()) if self.measurements.scores else None

    @cached_property
    def locality(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """The ``edges`` and ``rows`` tables of the first local method whose values are more than rounding."""
        if self.comparison is None:
            return None
        edges, rows = self.comparison.edges, self.comparison.rows
        for label, name in zip(self.comparison.methods.index, self.measurements.scores, strict=True):
            real = edges[(edges["method"] == label) & (edges["score"] > self.floor_of(name))]
            if len(real):
                return real.assign(method=name), rows[rows["method"] == label].assign(method=name)
        return None

    @cached_property
    def graph_use(self) -> pd.DataFrame | str:
        """The model's scores on its graph, on none and on shuffled ones, or why there are none."""
        model, inputs = self.model, self.inputs
        if model.network is None or model.graph is None or not model.network.uses_graph:
            return "This model does not predict through a graph, so there is nothing to check."
        if inputs.y is None or not self.standing.scores:
            return "Not checked, because the model was not scored."
        if not model.graph.adjacency().to_numpy().any():
            return "The model’s graph has no edges between columns, so there is nothing to delete."
        return model.final.check_graph(model.transform(inputs.frame), inputs.y)

    def _standing(self) -> Standing:
        inputs = self.inputs
        if inputs.y is None:
            return Standing(notes=["The model was not scored, because no target was given."])
        train = None if inputs.train is None or inputs.train[1] is None else inputs.train
        return measure_standing(self.model, (inputs.frame, inputs.y), train, inputs.seed)

    def _dependence_graph(self, given: Graph | None) -> tuple[Graph | None, str]:
        """A graph that measures dependence, and where it comes from."""
        why = "This model has no graph of its own"
        for graph, whose in (
            (given, "The graph that was given"),
            (self.model.graph, "The model’s own graph"),
        ):
            if graph is not None:
                if verdicts.measures_dependence(graph):
                    return graph, f"{whose} ({graph.method}) is the source of the dependence figures."
                why = f"{whose} ({graph.method}) does not measure dependence"
                if graph is given:
                    self.notices.append(f"{why}, so the verdicts do not rest on it.")
        inputs = self.inputs
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RelateWarning)
            try:
                graph = learn_graph(
                    inputs.reference, random_state=inputs.seed, progress=inputs.progress, **self._kinds()
                )
            except Exception as error:  # the interactions are still worth a report
                note = f"{why}, and none could be learned: {failure(error)}"
                self.notices.append(note)
                return None, note
        self.notices += [f"In learning the graph: {w.message}" for w in caught if w.category is RelateWarning]
        rows = f"{len(inputs.reference):,} {inputs.reference_name}"
        return graph, f"{why}, so one was learned ({graph.method}) from the {rows}."

    def _kinds(self) -> dict[str, Any]:
        """A relate model already knows how to read its columns."""
        if self.model.schema is None:
            return {}
        kinds = dict(zip(self.model.names, self.model.final.encoding_.kinds.values(), strict=True))
        return {kind: [name for name in kinds if kinds[name] == kind] for kind in ("numeric", "categorical")}

    def _ring(self, table: pd.DataFrame) -> list[str]:
        names = self.model.names
        dependence = table["dependence"].fillna(0).clip(lower=1e-4).where(table["kept"].fillna(False), 0)
        interaction = table["interaction"].where(table["interacting"].fillna(False), 0)
        weights = np.zeros((len(names), len(names)))
        weights[np.triu_indices(len(names), 1)] = np.maximum(
            dependence / (dependence.max() or 1), interaction / (interaction.max() or 1)
        )
        return [names[node] for node in ring_order(weights)]


def _check_graph(graph: Any, names: Sequence[str]) -> None:
    if graph is None:
        return
    if not isinstance(graph, Graph):
        raise RelateError(
            f"graph must be a relate.Graph, as learn_graph gives, not a {type(graph).__name__}."
        )
    if len(set(graph.names) & set(names)) < 2:
        raise RelateError(
            f"The graph is over {listing(graph.names, 5)}, but the model takes {listing(names, 5)}; "
            "learn it from the same columns."
        )
