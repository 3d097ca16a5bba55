"""The results that belong to one explained output, and so are found again for each class."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.column_effects import ColumnEffects, describe_columns
from relate.reporting.analysis.concept_readings import ConceptReadings
from relate.reporting.analysis.contributions import Contributions
from relate.reporting.analysis.explained_rows import EXPLAINED_ROWS, POOL_ROWS, DrawnRows
from relate.reporting.analysis.measuring import Choice, Measurements, measure
from relate.reporting.analysis.output_scale import OutputScale
from relate.reporting.analysis.pair_effects import PairEffects, PairGrids
from relate.reporting.analysis.picked_rows import Locality, find_locality
from relate.reporting.analysis.redundant_groups import Redundancy
from relate.results.comparison import Comparison, compare
from relate.results.graph import Graph

#: The rows on which the output's spread is measured. More cost predictions; these give it to about 1%.
SPREAD_ROWS = 5000


class MostRows(NamedTuple):
    """The rows that the methods are offered. Each takes as many of them as it can afford."""

    pairs: int
    contributions: int


ALL_DRAWN = MostRows(EXPLAINED_ROWS, POOL_ROWS)


@dataclass(frozen=True)
class MeasuredOutput:
    """What the explainers found."""

    model: Predictor
    scale: OutputScale
    measurements: Measurements
    comparison: Comparison | None
    contributions: Contributions | None
    locality: Locality | None


@dataclass(frozen=True)
class OutputEffects:
    """How each column and the top pairs act on the output."""

    column_effects: ColumnEffects | None
    pair_effects: PairEffects


def measure_output(
    model: Predictor,
    inputs: Inputs,
    explainers: Sequence[Choice],
    drawn: DrawnRows,
    graph: Graph | None,
    most: MostRows = ALL_DRAWN,
) -> MeasuredOutput:
    """Run the explainers on the drawn rows."""
    scale = OutputScale.of(model, inputs.frame.iloc[drawn.order[:SPREAD_ROWS]])
    explained = inputs.frame.iloc[drawn.explained[: most.pairs]]
    measurements = measure(explainers, model, inputs, explained, drawn.background, graph, scale.rounding)

    methods = measurements.methods
    comparison = compare(*(method.scores for method in methods.values())) if methods else None
    contributions = Contributions.of(methods, model, inputs.frame, drawn.order[: most.contributions])
    locality = find_locality(comparison, methods, drawn.explained)
    return MeasuredOutput(model, scale, measurements, comparison, contributions, locality)


def pair_grids(output: MeasuredOutput, inputs: Inputs, drawn: DrawnRows) -> PairGrids:
    mean_outputs = functools.partial(
        output.measurements.partial_dependence, output.model, inputs=inputs, few=drawn.background
    )
    return PairGrids(inputs.reference_table, mean_outputs)


def describe_effects(
    output: MeasuredOutput,
    inputs: Inputs,
    grids: PairGrids,
    pairs: pd.DataFrame,
    redundancy: Redundancy,
    readings: ConceptReadings | None,
) -> OutputEffects:
    column_effects = None
    if output.contributions is not None:
        groups = [group.columns for group in redundancy.groups]
        drawable = inputs.table if readings is None else readings.with_axes(inputs.table)
        column_effects = describe_columns(
            output.contributions, inputs.table, drawable, pairs, groups, output.scale.rounding
        )
    return OutputEffects(column_effects, PairEffects(output.model, pairs, grids))
