"""A report's results again for one class, where the report itself follows each row's predicted class."""

from dataclasses import replace
from typing import Any

import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis import verdicts
from relate.reporting.analysis.global_local import compare_with_rows
from relate.reporting.analysis.measuring import Measurement
from relate.reporting.analysis.output_analysis import MostRows, describe_effects, measure_output
from relate.reporting.analysis.picked_rows import MOST_CLASSES, pick_rows
from relate.reporting.analysis.pipeline import Analysis, with_method_scores

#: The classes share the rows that the report explained, but each keeps so many. Fewer leave most pairs
#: unclear, and the curves bare.
LEAST_ROWS = MostRows(pairs=100, contributions=300)
ONLY_ONCE = "It ran on the report as a whole. A report with output= runs it for one class."


def switched_outputs(model: Predictor) -> list[Any]:
    """The classes, or the outputs, among which the page can switch."""
    outputs = list(model._output_labels)
    return outputs if model._position is None and len(outputs) <= MOST_CLASSES else []


def analyse_class(analysis: Analysis, label: Any, classes: int = 1) -> Analysis:
    """Explain the same rows against the same background, with the time that one of ``classes`` can have.

    The scores, the graphs and the data's test of pairs are about all the classes, and stay as they are.
    """
    model, inputs, drawn = analysis.model.replace(output=label), analysis.inputs, analysis.drawn
    needed = _needed_methods(analysis)
    choices = [method.choice for method in needed.values()]
    output = measure_output(model, inputs, choices, drawn, analysis.graphs.used, _rows(analysis, classes))
    measured = output.measurements.methods
    skipped = dict.fromkeys((name for name in analysis.measurements.methods if name not in needed), ONLY_ONCE)
    left_out = {**skipped, **analysis.measurements.left_out, **output.measurements.left_out}
    output = replace(output, measurements=replace(output.measurements, left_out=left_out), locality=None)

    pairs = verdicts.judge(inputs.reference_table, analysis.graphs.used, measured, output.scale)
    pairs, method_columns = with_method_scores(pairs, list(model.names), measured)
    pairs = verdicts.ranked(_with_shared_figures(pairs, analysis))

    readings = None if analysis.concepts is None else analysis.concepts.readings
    grids = analysis.pair_effects.grids
    effects = describe_effects(output, inputs, grids, pairs, analysis.redundancy, readings)
    reasons = dict(zip(analysis.picked.table.index, analysis.picked.table["reason"], strict=True))
    picked = pick_rows(model, inputs, drawn, measured, output.contributions, reasons)
    return replace(
        analysis,
        **vars(output),
        **vars(effects),
        pairs=pairs,
        method_columns=method_columns,
        picked=picked,
        global_local=compare_with_rows(analysis.graphs, measured, picked),
    )


def _needed_methods(analysis: Analysis) -> dict[str, Measurement]:
    """Those that gave the contributions, or a pair's verdict."""
    used = set(analysis.pairs["measured_by"].dropna())
    if analysis.contributions is not None:
        used.add(analysis.contributions.name)
    return {name: method for name, method in analysis.measurements.methods.items() if name in used}


def _rows(analysis: Analysis, classes: int) -> MostRows:
    with_pairs = max((len(method.scores.rows) for method in _needed_methods(analysis).values()), default=0)
    with_contributions = 0 if analysis.contributions is None else len(analysis.contributions.values)
    return MostRows(
        pairs=max(LEAST_ROWS.pairs, with_pairs // classes),
        contributions=max(LEAST_ROWS.contributions, with_contributions // classes),
    )


def _with_shared_figures(pairs: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """The marks of the data's test, and the compared graphs' scores."""
    ends = ["source", "target"]
    shared = analysis.pairs.set_index(ends).loc[pd.MultiIndex.from_frame(pairs[ends])].set_axis(pairs.index)
    in_class = (pairs["interaction"] > 0) | verdicts.is_true(shared["missed"])
    marks = {mark: shared[mark].where(in_class | (mark == "missed")) for mark in verdicts.BACKING}
    return pairs.assign(**marks).join(shared[list(analysis.compared)])
