"""The graph that the verdicts rest on, and those that stand beside it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from relate.errors import RelateError, RelateWarning, listing
from relate.estimators.functions import fit, graph_of
from relate.explaining.predictor import Predictor
from relate.interfaces.plugin import name_of
from relate.interfaces.registry import resolve
from relate.interfaces.structure import Structure
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.measuring import failure
from relate.results.graph import Graph

Origin = Literal["given", "own", "learned"]


@dataclass(frozen=True)
class Outcome:
    """A graph, or the error that kept it from being learned; and the warnings on the way."""

    graph: Graph | None
    error: str | None = None
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Graphs:
    #: For the verdicts: the graph that was given, else the model's own, else one that was learned.
    main: Outcome
    origin: Origin
    own: Graph | None
    #: What came of each structure that the user asked to compare, by its label.
    others: Mapping[str, Outcome]
    #: How many rows the main graph was learned from, where that is known.
    rows: int | None

    @property
    def used(self) -> Graph | None:
        return self.main.graph

    @property
    def refitted(self) -> Graph | None:
        """The graph, if any, whose stability was measured."""
        return next((graph for graph in (self.used, self.own) if graph and graph.refits), None)


def find_graphs(
    given: Graph | None, structures: Mapping[str, Structure], model: Predictor | None, inputs: Inputs
) -> Graphs:
    own = None if model is None else model.graph
    reference_rows = len(inputs.reference_table)

    origin: Origin
    if given is not None:
        origin, main, rows = "given", Outcome(given), None
    elif own is not None and own.tested().to_numpy().any():
        origin, main = "own", Outcome(own)
        rows = None if inputs.train is None else reference_rows
    else:
        origin, main = "learned", _try_learning(None, model, inputs)
        rows = None if main.graph is None else reference_rows

    others = {label: _try_learning(structure, model, inputs) for label, structure in structures.items()}
    return Graphs(main, origin, own, others, rows)


def check_given(graph: Any, names: Sequence[str]) -> None:
    if graph is None:
        return
    if not isinstance(graph, Graph):
        raise RelateError(
            f"graph must be a relate.Graph, as learn_graph gives, not a {type(graph).__name__}."
        )
    if len(set(graph.names) & set(names)) < 2:
        raise RelateError(
            f"The graph is over {listing(graph.names, 5)}, but the columns are {listing(names, 5)}; "
            "learn it from the same columns."
        )


def choose_structures(compare: Any) -> dict[str, Structure]:
    """The user's structures, which must exist, each under a label of its own: "pc", "pc (2)"."""
    entries = [compare] if isinstance(compare, str | Structure) else compare
    chosen: dict[str, Structure] = {}
    for entry in entries:
        structure = resolve("structure", entry)
        name = name_of(structure)
        namesakes = sum(name_of(other) == name for other in chosen.values())
        label = f"{name} ({namesakes + 1})" if namesakes else name
        chosen[label] = structure
    return chosen


def kept_scores(graph: Graph, names: Sequence[str]) -> np.ndarray:
    """For each pair above the diagonal: its score if the edge is kept, else 0; NaN for an absent column."""
    kept = graph.probabilities().where(graph.adjacency(), 0)
    scores = kept.reindex(index=names, columns=names).to_numpy()
    return np.maximum(scores, scores.T)[np.triu_indices(len(names), 1)]


def _try_learning(structure: Structure | None, model: Predictor | None, inputs: Inputs) -> Outcome:
    graph = cause = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RelateWarning)
        try:
            graph = _learn(structure, model, inputs)
        except Exception as error:  # the rest is still worth a report
            cause = failure(error)
    messages = [str(warning.message) for warning in caught if warning.category is RelateWarning]
    return Outcome(graph, cause, messages)


def _learn(structure: Structure | None, model: Predictor | None, inputs: Inputs) -> Graph:
    """The structure's graph of the reference rows; with None, the default structure's."""
    table = inputs.reference_table
    if structure is None:
        return graph_of(table, seed=inputs.seed, progress=inputs.progress)
    if not structure.needs_task:
        return graph_of(table, structure, seed=inputs.seed, progress=inputs.progress)
    if table.target is None:
        raise RelateError("it learns from a predictor's loss, and no target was given.")

    target_name = "target"
    while target_name in table.frame.columns:
        target_name += "_"
    fitted = fit(
        table.frame.assign(**{target_name: table.target}),
        target_name,
        problem="classification" if model and model.classifies else None,
        structure=structure,
        numeric=[name for name, kind in table.kinds.items() if kind == "numeric"],
        categorical=[name for name, kind in table.kinds.items() if kind == "categorical"],
        random_state=inputs.seed,
        progress=inputs.progress,
    )
    return fitted.graph_
