"""The first step of a report: its results, before any of them is put into words."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate.data.row_dependence import NOT_INDEPENDENT
from relate.drawing.ring import ring_order
from relate.explaining.predictor import Predictor
from relate.interfaces.structure import Structure
from relate.reporting.analysis import choosing_graphs, verdicts
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.backed_pairs import mark_backed
from relate.reporting.analysis.column_effects import ColumnEffects, describe_columns
from relate.reporting.analysis.contributions import Contributions
from relate.reporting.analysis.measuring import Measurement, Measurements, choose_methods, measure
from relate.reporting.analysis.pair_effects import PairEffects, trace_pairs
from relate.reporting.analysis.picked_rows import Locality, PickedRows, find_locality, pick_rows
from relate.reporting.analysis.redundant_groups import Redundancy, find_redundancy
from relate.reporting.analysis.standing import Standing, measure_standing
from relate.reporting.wording.units import Unit
from relate.results.comparison import Comparison, compare, pair_values
from relate.results.graph import Graph

EXPLAINED_ROWS = 1000
BACKGROUND_ROWS = 32
#: The most rows that the explained rows, or the background, are chosen from.
_POOL_ROWS = 20_000
_SPREAD_ROWS = 5000
RANDOM_MODEL = (
    "The model is random: it answers differently when it is asked twice about a row. The pairs' figures "
    "allow for that noise, but single rows' values carry it."
)
_COLUMNS = ["column", "importance", "importance_stderr", "direction", "predictability", "group"]


@dataclass(frozen=True)
class DataAnalysis:
    """The results that need no model."""

    inputs: Inputs
    graphs: choosing_graphs.Graphs
    redundancy: Redundancy
    columns: pd.DataFrame
    pairs: pd.DataFrame
    #: Each method's column in ``pairs``.
    method_columns: Mapping[str, str]
    #: The columns that are drawn, in their order on the ring.
    ring: Sequence[str]
    notices: Sequence[str]

    def public_pairs(self) -> pd.DataFrame:
        """``pairs``, where a plugin that is named like one of ``FURTHER_EVIDENCE`` keeps its name."""
        names: dict[str, str] = {}
        for name in verdicts.FURTHER_EVIDENCE:
            if taken := [own for own in (f"{name} (method)", f"{name} (graph)") if own in self.pairs]:
                names |= {taken[0]: name, name: f"{name} (report)"}
        return self.pairs.rename(columns=names)


@dataclass(frozen=True)
class Analysis(DataAnalysis):
    """The results that the findings and the sections are made from."""

    model: Predictor
    unit: Unit
    #: The positions of the explained rows.
    sample: np.ndarray
    background: pd.DataFrame
    standing: Standing
    #: The model's scores on its graph, on none and on shuffled ones, or why there are none.
    graph_use: pd.DataFrame | str
    scale: verdicts.OutputScale
    measurements: Measurements
    comparison: Comparison | None
    contributions: Contributions | None
    column_effects: ColumnEffects | None
    pair_effects: PairEffects
    #: A sentence on which pairs were tested on held-out rows, or why none was.
    backing: str
    locality: Locality | None
    picked: PickedRows


def analyse_data(inputs: Inputs, given: Graph | None, others: Any) -> DataAnalysis:
    structures = choosing_graphs.choose_structures(others)
    choosing_graphs.check_given(given, list(inputs.frame.columns))
    graph, note, notices = choosing_graphs.choose_graph(given, None, inputs)
    table = verdicts.judge(inputs.reference, graph, {}, verdicts.OutputScale(0, 0))
    return _relate_columns(None, inputs, table, {}, (graph, note, notices), graph is given, structures)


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
    outputs = _in_even_order(model, inputs.frame, rng)
    order = outputs.index.to_numpy()
    background = inputs.reference.iloc[_in_even_order(model, inputs.reference, rng).index[:BACKGROUND_ROWS]]
    scale = verdicts.OutputScale.of(model, inputs.frame.iloc[order[:_SPREAD_ROWS]])
    graph, note, notices = choosing_graphs.choose_graph(given, model, inputs)
    sample = order[:EXPLAINED_ROWS]
    explained = inputs.frame.iloc[sample].reset_index(drop=True)
    measurements = measure(explainers, model, inputs, explained, background, graph, scale.rounding)
    found = measurements.methods
    comparison = compare(*(method.scores for method in found.values())) if found else None

    table = verdicts.judge(inputs.reference, graph, found, scale)
    table, backing = mark_backed(table, model, inputs, order, background, found)
    notices = [*getattr(model.final, "notices_", ()), *notices]
    if any(method.scores.details.get("random") for method in found.values()):
        notices.append(RANDOM_MODEL)
    data = _relate_columns(model, inputs, table, found, (graph, note, notices), graph is given, structures)
    contributions, effects = Contributions.of(found, model, inputs.frame, order), None
    columns = data.columns
    if contributions is not None:
        groups = [group.columns for group in data.redundancy.groups]
        effects = describe_columns(contributions, inputs.table, data.pairs, groups, scale.rounding)
        columns = effects.table.merge(data.redundancy.table, on="column")[_COLUMNS]
    locality = find_locality(comparison, found, sample)
    curves = functools.partial(measurements.partial_dependence, model, inputs=inputs, few=background)
    return Analysis(
        **vars(data) | {"columns": columns},
        model=model,
        unit=Unit.of(model, inputs.y, inputs.frame[:1]),
        sample=sample,
        background=background,
        standing=standing,
        graph_use=_graph_use(model, inputs, standing),
        scale=scale,
        measurements=measurements,
        comparison=comparison,
        contributions=contributions,
        column_effects=effects,
        pair_effects=trace_pairs(model, inputs.reference_table, curves, data.pairs),
        backing=backing,
        locality=locality,
        picked=pick_rows(model, inputs, outputs, sample, found, contributions, locality),
    )


def _in_even_order(model: Predictor, frame: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """The rows' outputs, by position, in a random order whose every beginning spans the outputs evenly.

    Means over the first few rows then change far less with the seed than those of a plain sample.
    """
    pool = rng.permutation(len(frame))[:_POOL_ROWS]
    outputs = pd.Series(model.explained(frame.iloc[pool]), pool).sort_values(kind="stable")
    golden = (rng.random() + np.arange(len(pool)) * (5**0.5 - 1) / 2) % 1
    return outputs.iloc[golden.argsort().argsort()]


def _relate_columns(
    model: Predictor | None,
    inputs: Inputs,
    table: pd.DataFrame,
    methods: Mapping[str, Measurement],
    chosen: tuple[Graph | None, str, list[str]],
    given: bool,
    structures: Mapping[str, Structure],
) -> DataAnalysis:
    """Give each method and further graph its column among the pairs, and find the redundant columns."""
    (graph, note, notices), names = chosen, list(inputs.frame.columns)
    columns = {name: f"{name} (method)" if name in table else name for name in methods}
    for name, method in methods.items():
        table[columns[name]] = pair_values(method.scores, names)
    compared, further = choosing_graphs.learn_compared(structures, model, inputs)
    compared = {f"{name} (graph)" if name in table else name: other for name, other in compared.items()}
    for name, other in compared.items():
        table[name] = choosing_graphs.kept_scores(other, names)
    own = None if model is None else model.graph
    known = graph is not None and not given and (graph is not own or inputs.train is not None)
    redundancy = find_redundancy(graph, inputs.reference)
    if not any(notice.startswith(NOT_INDEPENDENT) for notice in notices):  # unless a fit has said so
        further += inputs.dependence.notices
    return DataAnalysis(
        inputs=inputs,
        graphs=choosing_graphs.Graphs(graph, own, note, compared, len(inputs.reference) if known else None),
        redundancy=redundancy,
        columns=redundancy.table.reindex(columns=_COLUMNS).sort_values(
            "predictability", ascending=False, kind="stable", ignore_index=True
        ),
        pairs=verdicts.ranked(table),
        method_columns=columns,
        ring=_ring(table, names, redundancy),
        notices=(*notices, *further),
    )


def _graph_use(model: Predictor, inputs: Inputs, standing: Standing) -> pd.DataFrame | str:
    if model.network is None or model.graph is None or not model.network.uses_graph:
        return "This model does not predict through a graph, so there is nothing to check."
    if not standing.scores:
        return "Not checked, because the model was not scored."
    if not model.graph.adjacency().to_numpy().any():
        return "The model’s graph has no edges between columns, so there is nothing to delete."
    return model.final.check_graph(model.transform(inputs.frame), inputs.y)


def _ring(table: pd.DataFrame, names: Sequence[str], redundancy: Redundancy) -> list[str]:
    dependence = table["dependence"].fillna(0).clip(lower=1e-4).where(table["kept"].fillna(False), 0)
    interaction = table["interaction"].where(table["interacting"].fillna(False), 0)
    weights = np.zeros((len(names), len(names)))
    weights[np.triu_indices(len(names), 1)] = np.maximum(
        dependence / (dependence.max() or 1), interaction / (interaction.max() or 1)
    )
    order = [names[node] for node in ring_order(weights)]
    # A redundant group stands together, at the place of its first column.
    place = {name: k for k, name in enumerate(order)}
    for group in redundancy.groups:
        place |= dict.fromkeys(group.columns, min(place.get(name, len(order)) for name in group.columns))
    return sorted(order, key=place.__getitem__)
