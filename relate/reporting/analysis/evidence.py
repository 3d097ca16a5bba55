"""The figures that a pair's verdict rests on. Each array has the pairs in ``np.triu_indices`` order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from relate.data import cells
from relate.reporting.analysis.measuring import Measurement
from relate.reporting.analysis.output_scale import OutputScale
from relate.results.comparison import pair_values
from relate.results.edge_scores import EdgeScores
from relate.results.graph import Graph

_EDGE_FIGURES = ["dependence", "dependence_stderr", "association", "q_value", "task_use"]
#: A standardised column with less variance than this, on the rows that a pair shares, is constant there.
_LEAST_VARIANCE = 1e-9


def dependence_figures(names: list[str], graph: Graph | None) -> dict[str, Any]:
    """Whether the graph keeps each pair's edge (missing if it did not test the pair), and its figures."""
    size = len(names)
    matrices = {key: np.full((size, size), np.nan) for key in ["kept", *_EDGE_FIGURES]}
    if graph is not None:
        matrices["kept"][_tested(graph, names)] = 0
        edges = _undirected_edges(graph, names).assign(kept=1)
        low = edges.index.get_level_values("low").to_numpy(int)
        high = edges.index.get_level_values("high").to_numpy(int)
        for key, matrix in matrices.items():
            matrix[low, high] = edges[key]

    figures: dict[str, Any] = {key: matrix[np.triu_indices(size, 1)] for key, matrix in matrices.items()}
    figures["kept"] = pd.array(figures["kept"], dtype="boolean")
    return figures


def _tested(graph: Graph, names: list[str]) -> np.ndarray:
    tested = graph.tested()
    if not tested.to_numpy().any():  # it is here only because the user gave it, so it is taken at its word
        tested = ~tested
    return tested.reindex(index=names, columns=names, fill_value=False).to_numpy()


def _undirected_edges(graph: Graph, names: list[str]) -> pd.DataFrame:
    """The figures of each kept pair, indexed by its two columns' positions in ``names``: low and high."""
    edges = graph.edges()
    source = pd.Index(names).get_indexer(edges["source"])
    target = pd.Index(names).get_indexer(edges["target"])
    edges = edges.assign(low=np.minimum(source, target), high=np.maximum(source, target))
    edges = edges[edges["low"] >= 0]  # a graph that was given may have further columns

    # The two directions add up, and their errors do so as variances.
    edges = edges.assign(dependence_stderr=edges["dependence_stderr"] ** 2)
    by_pair = edges.groupby(["low", "high"])[_EDGE_FIGURES]
    pairs = by_pair.sum(min_count=1)
    # A q-value marks one test of the pair, which both directions repeat. Only their task use is their own.
    first_direction = by_pair.first()
    pairs.update(first_direction[first_direction["q_value"].notna()].drop(columns="task_use"))
    pairs["dependence_stderr"] **= 0.5
    return pairs


def interaction_figures(
    names: list[str], methods: Mapping[str, Measurement], scale: OutputScale
) -> dict[str, np.ndarray]:
    """Each pair's size and error, as shares of the output's spread, from the first method to measure it.

    A screen's figures are first put on the scale of the methods before it, so that one ranking holds all.
    """
    count = len(names) * (len(names) - 1) // 2
    sizes = np.full(count, np.nan)
    errors = np.full(count, np.nan)
    measured_by = np.full(count, None, dtype=object)
    for name, method in methods.items():
        if not method.drives_verdicts:
            continue
        values, own_errors = pair_values(method.scores, names), _standard_errors(method.scores, names)
        new = np.isnan(sizes) & np.isfinite(values)
        if method.declared.screens:
            ratio, scatter = _ratio_of_scales(sizes, values, method.floor)
            values, own_errors = ratio * values, np.hypot(ratio * own_errors, scatter * values)
        sizes[new] = values[new]
        errors[new] = own_errors[new]
        measured_by[new] = name
    return {
        "interaction": scale.share(sizes),
        "interaction_stderr": scale.share(errors),
        "measured_by": measured_by,
    }


def _ratio_of_scales(measured: np.ndarray, screened: np.ndarray, floor: float) -> tuple[float, float]:
    """What a screen's figure is usually multiplied by to give the measured one, and that ratio's scatter.

    Both come from the pairs that have both figures, and among those from the screen's smaller half, which
    is most like the pairs that only it has. With no such pair, the figures stay as they are.
    """
    both = np.isfinite(measured) & (screened > floor)
    if not both.any():
        return 1, 0
    smaller = both & (screened <= np.median(screened[both]))
    ratios = measured[smaller] / screened[smaller]
    return float(ratios.mean()), float(ratios.std())


def _standard_errors(scores: EdgeScores, names: list[str]) -> np.ndarray:
    """The method's own error of each pair, and at least that of a mean over rows: sd(|value|) / sqrt(n)."""
    variances = np.zeros((len(names), len(names)))
    position = pd.Index(names).get_indexer

    local = scores.local_pairs()  # [rows, pairs]
    if local is not None:
        source = position(local.columns.get_level_values("source"))
        target = position(local.columns.get_level_values("target"))
        variances[source, target] = np.abs(local.to_numpy()).var(axis=0) / max(len(local) - 1, 1)

    pairs = scores.pairs()
    if "stderr" in pairs:
        source, target = position(pairs["source"]), position(pairs["target"])
        variances[source, target] = np.fmax(variances[source, target], pairs["stderr"] ** 2)
    return np.sqrt(variances + variances.T)[np.triu_indices(len(names), 1)]


def numeric_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbers, dates, and two categories as 0 and 1 in the order of their names; NaN for all else."""
    numbers = {}
    for name, column in frame.items():
        if column.dtype.kind in "fiub":
            numbers[name] = column.to_numpy(float, na_value=np.nan)
        elif column.dtype.kind == "M":
            numbers[name] = cells.as_days(column)
        elif not cells.holds_vectors(column):
            codes, values = cells.distinct(column)
            if len(values) == 2:
                later_code = 1 if str(values[0]) < str(values[1]) else 0
                numbers[name] = np.where(codes < 0, np.nan, codes == later_code)
    table = pd.DataFrame(numbers, index=range(len(frame)), columns=frame.columns, dtype=float)
    return table.where(np.isfinite(table))


def pearson_correlations(numbers: pd.DataFrame) -> np.ndarray:
    """r = S_xy / sqrt(S_xx S_yy), where S_xy = sum(xy) - sum(x) sum(y) / n, on the n rows with both cells.

    ``DataFrame.corr`` gives the same, far more slowly.
    """
    present = numbers.notna().to_numpy(dtype=float)  # [rows, columns]
    standardised = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()

    # Entry [i, j] is a sum for column i, over the rows in which column j is present too.
    counts = (present.T @ present).clip(min=1)
    sums = standardised.T @ present
    squares = np.square(standardised).T @ present - sums**2 / counts
    products = standardised.T @ standardised - sums * sums.T / counts

    squares[squares < _LEAST_VARIANCE * counts] = np.nan
    correlations = products / np.sqrt(squares * squares.T)
    return correlations.clip(-1, 1)[np.triu_indices(numbers.shape[1], 1)]


def spearman_correlations(numbers: pd.DataFrame) -> np.ndarray:
    """Pearson's correlation of the ranks. A missing cell takes the middle rank."""
    return pearson_correlations(numbers.rank(pct=True).fillna(0.5))
