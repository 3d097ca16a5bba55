"""The model's own graph, as scores that can be compared with any other method's."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from relate import Capabilities, EdgeScores, Explainer, Predictor
from relate_plugins.explainers.faithfulness import global_faithfulness


@dataclass(frozen=True)
class LearnedGraph(Explainer):
    """Each kept edge's ``dependence``, or each pair's probability where that was not measured.

    An undirected edge is halved across the diagonal, so ``pairs()`` shows the graph's own figures.

    Parameters
    ----------
    label : optional
        One class's graph, where each class has its own.
    """

    name: ClassVar[str] = "graph"
    capabilities = Capabilities(
        quantity="dependence", description="What two columns tell about each other, given the rest."
    )
    label: Any = None

    def why_not(self, model: Predictor) -> str | None:
        if model.graph is None:
            return f"graph needs a relate model of these columns, not {model.description}; use learn_graph."
        return None

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        graph = model.graph
        assert graph is not None
        edges, names = graph.edges(self.label), pd.Index(graph.names)
        measured = len(edges) > 0 and edges["dependence"].notna().all()
        stderr, notes = None, []
        if measured:
            at = names.get_indexer(edges["source"]), names.get_indexer(edges["target"])
            values, errors = np.zeros((2, len(names), len(names)))
            # An edge that only the task opened can measure just below zero.
            values[at], errors[at] = edges["dependence"].clip(lower=0), edges["dependence_stderr"]
            stderr = np.hypot(errors, errors.T)
            values = values if graph.directed else (values + values.T) / 2
        else:
            values = graph.probabilities(self.label).to_numpy() / (1 if graph.directed else 2)
            values = np.where(np.eye(len(names)), 0, values)
            notes.append(
                f"No dependence was measured for {graph.method}, so the scores are its {graph.score}."
            )
        rng = np.random.default_rng(self.random_state)
        return EdgeScores(
            graph.names,
            values,
            method=self.name,
            quantity="dependence",
            output="held-out log-likelihood, in nats" if measured else f"edge {graph.score}",
            stderr=stderr,
            exact=not measured,
            notes=notes,
            details={
                "structure": graph.method,
                "measure": "dependence" if measured else graph.score,
                "faithfulness": global_faithfulness(model, data, values, rng),
            },
        )
