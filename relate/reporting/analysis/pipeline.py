"""The first step of a report: its results, before any of them is put into words."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate.drawing.ring import ring_order
from relate.explaining.predictor import Predictor
from relate.reporting.analysis import choosing_graphs, verdicts
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.backing import Backing, back_pairs
from relate.reporting.analysis.choosing_graphs import Graphs
from relate.reporting.analysis.concept_checks import ConceptChecks, check_concepts
from relate.reporting.analysis.concept_readings import ConceptReadings
from relate.reporting.analysis.droppable import Droppable, find_droppable
from relate.reporting.analysis.explained_rows import DrawnRows, draw_explained_rows
from relate.reporting.analysis.fold_agreement import FoldAgreement, compare_folds
from relate.reporting.analysis.global_local import GlobalLocal, compare_with_rows
from relate.reporting.analysis.measuring import Measurement, choose_methods
from relate.reporting.analysis.output_analysis import (
    MeasuredOutput,
    OutputEffects,
    describe_effects,
    measure_output,
    pair_grids,
)
from relate.reporting.analysis.output_scale import OutputScale
from relate.reporting.analysis.picked_rows import PickedRows, choose_rows, pick_rows
from relate.reporting.analysis.redundant_groups import Redundancy, find_redundancy
from relate.reporting.analysis.standing import Standing, measure_standing
from relate.results.comparison import pair_values
from relate.results.graph import Graph

#: In nats. On the ring, a kept edge with no dependence to speak of still draws its columns together.
FAINTEST_RING_EDGE = 1e-4
_COLUMNS = ["column", "importance", "importance_stderr", "direction", "predictability", "group", "droppable"]


class Unchecked(enum.Enum):
    """Why the model's use of its graph was not checked."""

    NO_GRAPH = enum.auto()
    NOT_SCORED = enum.auto()
    NO_EDGES = enum.auto()


@dataclass(frozen=True)
class DataAnalysis:
    """The results that need no model."""

    inputs: Inputs
    graphs: Graphs
    redundancy: Redundancy
    #: As `verdicts.judge` gives them, ranked, and with a column for each method and compared graph.
    pairs: pd.DataFrame
    #: Each method's column in ``pairs``.
    method_columns: Mapping[str, str]
    #: The graphs to compare, by their column in ``pairs``.
    compared: Mapping[str, Graph]
    #: The columns that are drawn, in their order on the ring.
    ring: Sequence[str]

    @property
    def columns(self) -> pd.DataFrame:
        """A row for each column, the most predictable first."""
        table = self.redundancy.table.reindex(columns=_COLUMNS).astype({"droppable": "boolean"})
        return table.sort_values("predictability", ascending=False, kind="stable", ignore_index=True)


@dataclass(frozen=True)
class Analysis(DataAnalysis, MeasuredOutput, OutputEffects):
    """The results that the findings and the sections are made from."""

    drawn: DrawnRows
    standing: Standing
    #: The model's scores on its graph, on none and on shuffled ones.
    graph_use: pd.DataFrame | Unchecked
    backing: Backing
    picked: PickedRows
    global_local: GlobalLocal
    #: None unless the model is a ConceptModel.
    concepts: ConceptChecks | None
    droppable: Droppable | None
    #: None without ``cv``.
    fold_agreement: FoldAgreement | None

    @property
    def columns(self) -> pd.DataFrame:
        """A row for each column, the most important first where that was measured."""
        if self.column_effects is None:
            return super().columns
        table = self.column_effects.table.merge(self.redundancy.table, on="column").reindex(columns=_COLUMNS)
        marks = pd.NA if self.droppable is None else table["column"].isin(self.droppable.columns)
        return table.assign(droppable=marks).astype({"droppable": "boolean"})


def analyse_data(inputs: Inputs, given_graph: Graph | None, compared: Any) -> DataAnalysis:
    """How the columns are related, with no model."""
    structures = choosing_graphs.choose_structures(compared)
    choosing_graphs.check_given(given_graph, list(inputs.frame.columns))

    graphs = choosing_graphs.find_graphs(given_graph, structures, None, inputs)
    pairs = verdicts.judge(inputs.reference_table, graphs.used, {}, OutputScale(0, 0))
    return _relate_columns(inputs, graphs, pairs, {})


def analyse(
    model: Predictor, inputs: Inputs, methods: Sequence[Any] | None, given_graph: Graph | None, compared: Any
) -> Analysis:
    """Score the model, run the explainers, judge the pairs, and then describe columns, pairs and rows."""
    # What can be refused comes before what is slow.
    explainers = choose_methods(methods)
    structures = choosing_graphs.choose_structures(compared)
    choosing_graphs.check_given(given_graph, model.names)
    standing = measure_standing(model, inputs)

    # Run the explainers.
    drawn = draw_explained_rows(model, inputs)
    graphs = choosing_graphs.find_graphs(given_graph, structures, model, inputs)
    output = measure_output(model, inputs, explainers, drawn, graphs.used)
    measured = output.measurements.methods

    # Judge the pairs, and set them beside the data's.
    pairs = verdicts.judge(inputs.reference_table, graphs.used, measured, output.scale)
    pairs, backing = back_pairs(pairs, model, inputs, standing, drawn.explained, measured, output.scale)
    related = _relate_columns(inputs, graphs, pairs, measured)

    # Describe each column, the top pairs and a few rows.
    readings = ConceptReadings.of(model, inputs)
    grids = pair_grids(output, inputs, drawn)
    effects = describe_effects(output, inputs, grids, related.pairs, related.redundancy, readings)
    misread = [] if readings is None else readings.most_misread(model, inputs)
    reasons = choose_rows(model, inputs, drawn.outputs, standing.outcomes, misread, output.locality)
    picked = pick_rows(model, inputs, drawn, measured, output.contributions, reasons)
    concepts = None if readings is None else check_concepts(model, inputs, readings, picked.table.index)

    droppable = None
    if effects.column_effects is not None:
        ranked = list(effects.column_effects.table["column"])
        droppable = find_droppable(model, inputs, standing, drawn.order, ranked, related.redundancy.table)
    unused = [] if droppable is None else droppable.unused

    return Analysis(
        **vars(related),
        **vars(output),
        **vars(effects),
        drawn=drawn,
        standing=standing,
        graph_use=_check_graph_use(model, inputs, standing),
        backing=backing,
        picked=picked,
        global_local=compare_with_rows(graphs, measured, picked),
        concepts=concepts,
        droppable=droppable,
        fold_agreement=compare_folds(output, drawn.explained, related.pairs, unused),
    )


def with_method_scores(
    pairs: pd.DataFrame, names: list[str], methods: Mapping[str, Measurement]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The pairs with a column for each method, and those columns' names."""
    pairs, method_columns = pairs.copy(), {}
    for name, method in methods.items():
        column = f"{name} (method)" if name in pairs else name
        pairs[column] = pair_values(method.scores, names)
        method_columns[name] = column
    return pairs, method_columns


def _relate_columns(
    inputs: Inputs, graphs: Graphs, pairs: pd.DataFrame, methods: Mapping[str, Measurement]
) -> DataAnalysis:
    """Give each method and compared graph its column among the pairs, and find the redundant columns."""
    names = list(inputs.frame.columns)
    pairs, method_columns = with_method_scores(pairs, names, methods)

    compared = {}
    for label, outcome in graphs.others.items():
        if outcome.graph is not None:
            column = f"{label} (graph)" if label in pairs else label
            pairs[column] = choosing_graphs.kept_scores(outcome.graph, names)
            compared[column] = outcome.graph

    redundancy = find_redundancy(graphs.used, inputs.reference)
    ring = _order_on_ring(pairs, names, redundancy)
    return DataAnalysis(inputs, graphs, redundancy, verdicts.ranked(pairs), method_columns, compared, ring)


def _check_graph_use(model: Predictor, inputs: Inputs, standing: Standing) -> pd.DataFrame | Unchecked:
    if model.network is None or model.graph is None or not model.network.uses_graph:
        return Unchecked.NO_GRAPH
    if not standing.scores:
        return Unchecked.NOT_SCORED
    if not model.graph.adjacency().to_numpy().any():
        return Unchecked.NO_EDGES
    return model.final.check_graph(model.transform(inputs.frame), inputs.y)


def _order_on_ring(pairs: pd.DataFrame, names: Sequence[str], redundancy: Redundancy) -> list[str]:
    """Linked columns stand near each other. ``pairs`` is in ``np.triu_indices`` order."""
    dependence = pairs["dependence"].fillna(0).clip(lower=FAINTEST_RING_EDGE)
    dependence = dependence.where(verdicts.is_true(pairs["kept"]), 0)
    interaction = pairs["interaction"].where(verdicts.is_true(pairs["interacting"]), 0)
    closeness = np.maximum(dependence / (dependence.max() or 1), interaction / (interaction.max() or 1))

    weights = np.zeros((len(names), len(names)))
    weights[np.triu_indices(len(names), 1)] = closeness
    order = [names[node] for node in ring_order(weights)]

    # A redundant group stands together, at the place of its first column.
    places = {name: place for place, name in enumerate(order)}
    for group in redundancy.groups:
        first_place = min(places.get(name, len(order)) for name in group.columns)
        places |= dict.fromkeys(group.columns, first_place)
    return sorted(order, key=lambda name: places[name])
