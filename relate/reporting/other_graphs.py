"""The graphs of other structures, learned to stand beside the report's own."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from relate.errors import RelateError, RelateWarning, warn
from relate.estimators.functions import fit, learn_graph
from relate.interfaces.plugin import name_of
from relate.interfaces.registry import resolve
from relate.interfaces.structure import Structure
from relate.reporting.arguments import Inputs
from relate.reporting.measuring import failure
from relate.results.graph import Graph


def choose_structures(compare: Any) -> dict[str, Structure]:
    """The user's structures, which must exist, each under a label of its own."""
    chosen: dict[str, Structure] = {}
    for entry in [compare] if isinstance(compare, str | Structure) else compare:
        structure = resolve("structure", entry)
        count = sum(name_of(other) == name_of(structure) for other in chosen.values())
        chosen[name_of(structure) + (f" ({count + 1})" if count else "")] = structure
    return chosen


def learn_rivals(
    structures: Mapping[str, Structure], inputs: Inputs, kinds: Mapping[str, Any], problem: str | None
) -> tuple[dict[str, Graph], list[str]]:
    """The graphs that could be learned, and the notices, among them why any other could not."""
    graphs, notices = {}, []
    for label, structure in structures.items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RelateWarning)
            try:
                graphs[label] = _learn(structure, inputs, kinds, problem)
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


def _learn(structure: Structure, inputs: Inputs, kinds: Mapping[str, Any], problem: str | None) -> Graph:
    settings = {"random_state": inputs.seed, "progress": inputs.progress, **kinds}
    if not structure.needs_task:
        return learn_graph(inputs.reference, structure, **settings)
    y: pd.Series | None = inputs.y if inputs.train is None else inputs.train[1]
    if y is None:
        raise RelateError("it learns from a predictor's loss, and no target was given.")
    name = "target"
    while name in inputs.reference.columns:
        name += "_"
    return fit(
        inputs.reference.assign(**{name: y}), name, problem=problem, structure=structure, **settings
    ).graph_
