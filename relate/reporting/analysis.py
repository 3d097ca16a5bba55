"""The first step of a report: its results, before any of them is put into words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate.data.row_dependence import NOT_INDEPENDENT
from relate.drawing.ring import ring_order
from relate.explaining.predictor import Predictor
from relate.reporting import choosing_graphs, verdicts
from relate.reporting.arguments import Inputs
from relate.reporting.baseline import Standing, measure_standing
from relate.reporting.measuring import Measurement, Measurements, choose_methods, measure
from relate.results.comparison import Comparison, compare, pair_values
from relate.results.graph import Graph

EXPLAINED_ROWS = 1000
BACKGROUND_ROWS = 32
_SPREAD_ROWS = 5000
RANDOM_MODEL = (
    "The model is random: it answers differently when it is asked twice about a row. The pairs' figures "
    "allow for that noise, but single rows' values carry it."
)

#: The ``edges`` and ``rows`` tables of the first local method whose values are more than rounding.
Locality = tuple[pd.DataFrame, pd.DataFrame] | None


@dataclass(frozen=True)
class Analysis:
    """The results that the findings and the sections are made from."""

    model: Predictor
    inputs: Inputs
    #: The positions of the explained rows.
    sample: np.ndarray
    background: pd.DataFrame
    standing: Standing
    #: The model's scores on its graph, on none and on shuffled ones, or why there are none.
    graph_use: pd.DataFrame | str
    scale: verdicts.OutputScale
    graphs: choosing_graphs.Graphs
    measurements: Measurements
    comparison: Comparison | None
    locality: Locality
    pairs: pd.DataFrame
    #: Each method's column in ``pairs``.
    method_columns: Mapping[str, str]
    #: The columns that are drawn, in their order on the ring.
    ring: Sequence[str]
    notices: Sequence[str]


def analyse(
    model: Predictor, inputs: Inputs, methods: Sequence[Any] | None, given: Graph | None, others: Any
) -> Analysis:
    # What can be refused comes before what is slow.
    explainers, structures = choose_methods(methods), choosing_graphs.choose_structures(others)
    choosing_graphs.check_given(given, model.names)
    standing = Standing(notes=["The model was not scored, because no target was given."])
    if inputs.y is not None:
        standing = measure_standing(model, inputs)

    rng = np.random.default_rng(inputs.seed)
    shuffled = rng.permutation(len(inputs.frame))
    background = inputs.reference.iloc[rng.permutation(len(inputs.reference))[:BACKGROUND_ROWS]]
    many = inputs.frame.iloc[shuffled[:_SPREAD_ROWS]]
    scale = verdicts.OutputScale.of(model, many)
    graph, note, notices = choosing_graphs.choose_graph(given, model, inputs)
    explained = many.head(EXPLAINED_ROWS).reset_index(drop=True)
    measurements = measure(explainers, model, inputs, explained, background, graph, scale.rounding)
    found = measurements.methods
    comparison = compare(*(method.scores for method in found.values())) if found else None

    if any(method.scores.details.get("random") for method in found.values()):
        notices = [*notices, RANDOM_MODEL]

    table = verdicts.judge(many, graph, found, scale)
    columns = {name: f"{name} (method)" if name in table else name for name in found}
    for name, method in found.items():
        table[columns[name]] = pair_values(method.scores, model.names)
    compared, further = choosing_graphs.learn_compared(structures, model, inputs)
    compared = {f"{name} (graph)" if name in table else name: other for name, other in compared.items()}
    for name, other in compared.items():
        table[name] = choosing_graphs.kept_scores(other, model.names)
    return Analysis(
        model=model,
        inputs=inputs,
        sample=shuffled[:EXPLAINED_ROWS],
        background=background,
        standing=standing,
        graph_use=_graph_use(model, inputs, standing),
        scale=scale,
        graphs=choosing_graphs.Graphs(graph, model.graph, note, compared),
        measurements=measurements,
        comparison=comparison,
        locality=None if comparison is None else _locality(comparison, found),
        pairs=verdicts.ranked(table),
        method_columns=columns,
        ring=_ring(table, model.names),
        notices=(*notices, *further, *_row_notices(model, inputs, notices)),
    )


def _row_notices(model: Predictor, inputs: Inputs, given: Sequence[str]) -> Sequence[str]:
    """That the rows are not independent, unless a fit has said so."""
    said = [*given, *getattr(model.final, "notices_", ())]
    return () if any(notice.startswith(NOT_INDEPENDENT) for notice in said) else inputs.dependence.notices


def _locality(comparison: Comparison, methods: Mapping[str, Measurement]) -> Locality:
    edges, rows = comparison.edges, comparison.rows
    for label, (name, method) in zip(comparison.methods.index, methods.items(), strict=True):
        real = edges[(edges["method"] == label) & (edges["score"] > method.floor)]
        if len(real):
            return real.assign(method=name), rows[rows["method"] == label].assign(method=name)
    return None


def _graph_use(model: Predictor, inputs: Inputs, standing: Standing) -> pd.DataFrame | str:
    if model.network is None or model.graph is None or not model.network.uses_graph:
        return "This model does not predict through a graph, so there is nothing to check."
    if not standing.scores:
        return "Not checked, because the model was not scored."
    if not model.graph.adjacency().to_numpy().any():
        return "The model’s graph has no edges between columns, so there is nothing to delete."
    return model.final.check_graph(model.transform(inputs.frame), inputs.y)


def _ring(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    dependence = table["dependence"].fillna(0).clip(lower=1e-4).where(table["kept"].fillna(False), 0)
    interaction = table["interaction"].where(table["interacting"].fillna(False), 0)
    weights = np.zeros((len(names), len(names)))
    weights[np.triu_indices(len(names), 1)] = np.maximum(
        dependence / (dependence.max() or 1), interaction / (interaction.max() or 1)
    )
    return [names[node] for node in ring_order(weights)]
