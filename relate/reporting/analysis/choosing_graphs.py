"""The graph that the verdicts rest on, and those that stand beside it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from relate.errors import RelateError, RelateWarning, listing, warn
from relate.estimators.functions import fit, graph_of
from relate.explaining.predictor import Predictor
from relate.interfaces.plugin import name_of
from relate.interfaces.registry import resolve
from relate.interfaces.structure import Structure
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.measuring import failure
from relate.reporting.analysis.verdicts import by_kept_edges
from relate.results.graph import Graph


@dataclass(frozen=True)
class Graphs:
    #: The one that the verdicts rest on: that which was given, else the model's own, else a learned one.
    used: Graph | None
    own: Graph | None
    #: Where ``used`` comes from.
    note: str
    #: The graphs to compare, by their column in the pair table.
    compared: Mapping[str, Graph]
    #: How many rows ``used`` was learned from, where that is known.
    rows: int | None

    @property
    def refitted(self) -> Graph | None:
        return next((graph for graph in (self.used, self.own) if graph and graph.refits), None)


def choose_graph(
    given: Graph | None, model: Predictor | None, inputs: Inputs
) -> tuple[Graph | None, str, list[str]]:
    """The graph for the verdicts, where it comes from, and the notices."""
    own = None if model is None else model.graph
    if graph := given or (own if own and own.tested().to_numpy().any() else None):
        whose = f"{'The graph that was given' if given else 'The model’s own graph'} ({graph.method})"
        if not by_kept_edges(graph):
            return graph, f"{whose} is the source of the dependence figures.", []
        note = (
            f"{whose} has no dependence figures, so a pair counts as dependent if the graph keeps its edge."
        )
        return graph, note, [note]
    why = "No graph was given" if model is None else "This model has no graph of its own"
    if own is not None:
        why = f"The model’s own graph ({own.method}) does not measure dependence"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RelateWarning)
        try:
            graph = graph_of(inputs.reference_table, seed=inputs.seed, progress=inputs.progress)
        except Exception as error:  # the interactions are still worth a report
            note = f"{why}, and none could be learned: {failure(error)}"
            return None, note, [note]
    notices = [f"In learning the graph: {w.message}" for w in caught if w.category is RelateWarning]
    rows = f"{len(inputs.reference):,} {inputs.reference_name}"
    return graph, f"{why}, so one was learned ({graph.method}) from the {rows}.", notices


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
    """The user's structures, which must exist, each under a label of its own."""
    chosen: dict[str, Structure] = {}
    for entry in [compare] if isinstance(compare, str | Structure) else compare:
        structure = resolve("structure", entry)
        count = sum(name_of(other) == name_of(structure) for other in chosen.values())
        chosen[name_of(structure) + (f" ({count + 1})" if count else "")] = structure
    return chosen


def learn_compared(
    structures: Mapping[str, Structure], model: Predictor | None, inputs: Inputs
) -> tuple[dict[str, Graph], list[str]]:
    """The graphs that could be learned, and the notices, among them why any other could not."""
    graphs, notices = {}, []
    for label, structure in structures.items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RelateWarning)
            try:
                graphs[label] = _learn(structure, model, inputs)
            except Exception as error:  # the rest of the report does not need it
                notices.append(f"There is no {label} graph to compare: {failure(error)}")
        if label not in graphs:  # it was asked for by name, so the page's notes are not enough
            warn(notices[-1])
        notices += [f"In learning a graph: {w.message}" for w in caught if w.category is RelateWarning]
    return graphs, notices


def kept_scores(graph: Graph, names: Sequence[str]) -> np.ndarray:
    """For each pair above the diagonal: its score if the edge is kept, else 0; NaN for an absent column."""
    scores = graph.probabilities().where(graph.adjacency(), 0).reindex(index=names, columns=names).to_numpy()
    return np.maximum(scores, scores.T)[np.triu_indices(len(names), 1)]


def _learn(structure: Structure, model: Predictor | None, inputs: Inputs) -> Graph:
    table = inputs.reference_table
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
