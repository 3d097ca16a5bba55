"""The rule that calls a pair dependent, interacting, both or neither."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from relate.data import cells
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.measuring import Measurement
from relate.results.comparison import pair_values
from relate.results.edge_scores import EdgeScores
from relate.results.graph import Graph

VERDICTS = ("both", "interacting", "dependent", "neither", "untested")
#: The columns of the pair table that give way to a plugin of the same name, as programs expect.
FURTHER_EVIDENCE = ("association", "q_value", "correlation", "backed", "too_few_rows")

#: In nats per row. Two normal columns with correlation r give -log(1 - r²), so this is r = 0.1.
LEAST_DEPENDENCE = 0.01
#: The largest q-value of a dependent pair.
MOST_Q = 0.05
#: As a share of the output's standard deviation. On planted data, the interactions that networks and
#: boosted trees pick up by accident stay under this.
LEAST_INTERACTION = 0.05
#: Past either of these a model can pass a joint effect off as two separate ones.
STRONG_ASSOCIATION = 0.8
STRONG_CORRELATION = 0.9
#: The frequency from which an edge is called stable.
STABLE = 0.9


@dataclass(frozen=True)
class OutputScale:
    """What an interaction is measured against, in the units of the explained output."""

    spread: float
    rounding: float

    @classmethod
    def of(cls, model: Predictor, frame: pd.DataFrame) -> Self:
        outputs = model.outputs(frame)
        # Where rows are explained on different outputs, each output counts as often as it is chosen.
        spread = float(np.sqrt(outputs.var(0)[model.chosen(frame)].mean()))
        size, precision = float(np.abs(outputs).max()), float(np.finfo(float).eps)
        if model.classifies or np.array_equal(outputs, outputs.astype(np.float32)):
            precision = float(np.finfo(np.float32).eps)
        precision = max(precision, model._source.precision)
        rounding = 4 * precision * size
        if model.network is not None:  # it computes in single precision, before any scaling
            rounding += 4 * float(np.finfo(np.float32).eps) * model.final.encoding_.target_scale
        return cls(spread, rounding)

    def share(self, values: np.ndarray) -> np.ndarray:
        """Sizes as shares of the spread, with rounding error as zero. NaN stays NaN."""
        if self.spread <= self.rounding:
            return values * 0
        return np.where(values <= self.rounding, 0, values / self.spread)


def judge(
    frame: pd.DataFrame, graph: Graph | None, methods: Mapping[str, Measurement], scale: OutputScale
) -> pd.DataFrame:
    """A verdict, with its evidence, for each pair of the frame's columns in ``np.triu_indices`` order.

    ``methods`` has the best first: a pair takes the first effect size that was measured for it.
    """
    names = list(frame.columns)
    low, high = np.triu_indices(len(names), 1)
    labels = np.array(names, dtype=object)
    table = pd.DataFrame({"source": labels[low], "target": labels[high], "verdict": "untested"})
    table = table.assign(**_dependence(names, graph), **_interaction(names, methods, scale))

    dependence, error = table["dependence"], table["dependence_stderr"].fillna(0)
    kept = table["kept"].fillna(False).astype(bool)
    sizeable, tested = kept & (dependence >= LEAST_DEPENDENCE), table["q_value"].notna()
    # A graph from format 1 has no q-values. There an edge that only the data can have opened has passed
    # a held-out test by being kept, and one that the predictor uses must speak for itself.
    trusted = (dependence > error) | ~(table["task_use"] >= LEAST_DEPENDENCE)
    dependent = (
        kept if by_kept_edges(graph) else sizeable & (table["q_value"] <= MOST_Q).where(tested, trusted)
    )
    within_error = np.where(dependent, dependence < 2 * error, dependence + 2 * error >= LEAST_DEPENDENCE)
    unclear = kept & np.where(tested, sizeable & ~dependent, within_error)
    size, doubt = table["interaction"], 2 * table["interaction_stderr"]
    interacting = size - doubt >= LEAST_INTERACTION
    rough = [name for name, method in methods.items() if method.clears_only]
    unconfirmed = table["measured_by"].isin(rough) & (size >= LEAST_INTERACTION)
    borderline = (~interacting & (size >= LEAST_INTERACTION)) | unconfirmed
    numbers = _as_numbers(frame)
    # Columns that copy each other can lack an edge, when a third copy stands between them.
    by_rank = np.abs(_correlations(numbers.rank(pct=True).fillna(0.5))) * (len(frame) >= 20)
    # Format 1 measured with no refit, which gives r² / (1 - r²).
    association = table["association"].fillna((1 - 1 / (1 + dependence.clip(lower=0))) ** 0.5)
    strong = (dependent & (association >= STRONG_ASSOCIATION)) | (by_rank >= STRONG_CORRELATION)

    unknown = table["kept"].isna() | (kept & ~dependent & dependence.isna())
    table["dependent"] = dependent.astype("boolean").mask(unknown)
    table["interacting"] = interacting.astype("boolean").mask(size.isna() | unconfirmed)
    table["verdict"] = np.select(
        [
            table[["dependent", "interacting"]].isna().any(axis=1),
            dependent & interacting,
            interacting,
            dependent,
        ],
        ["untested", "both", "interacting", "dependent"],
        "neither",
    )
    table = table.assign(unclear=unclear, strong=strong, may_hide=strong & ~interacting & size.notna())
    remarks = {
        "edge kept, but unclear": unclear,
        "interaction unclear": borderline,
        "may hide an interaction": table["may_hide"],
        "partly unrealistic rows": strong & interacting,
    }
    notes = pd.Series("", index=table.index, dtype=object)
    for remark, applies in remarks.items():
        notes[applies] += "; " + remark
    untested = pd.array([None] * len(table), dtype="boolean")
    return table.assign(
        note=notes.str.removeprefix("; "),
        correlation=_correlations(numbers),
        backed=untested,
        too_few_rows=untested,
    )


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """Pairs by verdict, and within a verdict by the figure that earned it."""
    keys = pd.DataFrame(
        {
            "verdict": table["verdict"].map(VERDICTS.index),
            "first": -table["interaction"].mask(table["verdict"] == "dependent", table["dependence"]),
            "second": -table["dependence"],
        }
    )
    return table.loc[keys.sort_values(list(keys), kind="stable").index].reset_index(drop=True)


def by_kept_edges(graph: Graph | None) -> bool:
    """Whether the graph has edges but no dependence figures, so that being kept is all the evidence."""
    return graph is not None and not graph.measures_dependence and bool(graph.adjacency().to_numpy().any())


def _dependence(names: list[str], graph: Graph | None) -> dict[str, object]:
    size, at = len(names), np.triu_indices(len(names), 1)
    figures = ("dependence", "dependence_stderr", "association", "q_value", "task_use")
    squares = {key: np.full((size, size), np.nan) for key in figures}
    kept = np.full((size, size), np.nan)
    if graph is not None:
        tested = graph.tested()
        # A graph that tested no pair is here only because the user gave it, and is taken at its word.
        tested |= not tested.to_numpy().any()
        kept[tested.reindex(index=names, columns=names, fill_value=False).to_numpy()] = 0
        edges = graph.edges()
        ends = np.sort([pd.Index(names).get_indexer(edges[end]) for end in ("source", "target")], axis=0)
        edges = edges.assign(low=ends[0], high=ends[1], dependence_stderr=edges["dependence_stderr"] ** 2)
        pairs = edges[edges["low"] >= 0].groupby(["low", "high"])[list(squares)]
        # Each direction has its own task use and, only in format 1, its own dependence.
        sums, either = pairs.sum(min_count=1), pairs.first()
        sums.update(either[either["q_value"].notna()].drop(columns="task_use"))
        sums["dependence_stderr"] **= 0.5
        places = tuple(sums.index.get_level_values(end).to_numpy(int) for end in ("low", "high"))
        kept[places] = 1
        for key, square in squares.items():
            square[places] = sums[key]
    return {
        "kept": pd.array(kept[at], dtype="boolean"),
        **{key: square[at] for key, square in squares.items()},
    }


def _interaction(
    names: list[str], methods: Mapping[str, Measurement], scale: OutputScale
) -> dict[str, np.ndarray]:
    count = len(names) * (len(names) - 1) // 2
    size, error, method = np.full(count, np.nan), np.full(count, np.nan), np.full(count, None, dtype=object)
    for name, found in methods.items():
        if found.drives_verdicts:
            values = pair_values(found.scores, names)
            new = np.isnan(size) & np.isfinite(values)
            size[new], error[new], method[new] = values[new], _stderr(found.scores, names)[new], name
    return {
        "interaction": scale.share(size),
        "interaction_stderr": scale.share(error),
        "measured_by": method,
    }


def _stderr(scores: EdgeScores, names: list[str]) -> np.ndarray:
    """The error of each pair's score: the method's own, and at least that of looking at only some rows."""
    variance, position = np.zeros((len(names), len(names))), pd.Index(names).get_indexer
    if (local := scores.local_pairs()) is not None:
        ends = tuple(position(local.columns.get_level_values(end)) for end in ("source", "target"))
        variance[ends] = np.abs(local.to_numpy()).var(0) / max(len(local) - 1, 1)
    if "stderr" in (pairs := scores.pairs()):
        ends = position(pairs["source"]), position(pairs["target"])
        variance[ends] = np.fmax(variance[ends], pairs["stderr"] ** 2)
    return np.sqrt(variance + variance.T)[np.triu_indices(len(names), 1)]


def _as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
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
                numbers[name] = np.where(codes < 0, np.nan, codes == (str(values[0]) < str(values[1])))
    table = pd.DataFrame(numbers, index=range(len(frame)), columns=frame.columns, dtype=float)
    return table.where(np.isfinite(table))


def _correlations(numbers: pd.DataFrame) -> np.ndarray:
    """Pearson's, on the rows that have both cells. ``DataFrame.corr`` gives the same, far more slowly."""
    present = numbers.notna().to_numpy(dtype=float)
    values = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()
    count, sums = (present.T @ present).clip(min=1), values.T @ present
    spread = np.square(values).T @ present - sums**2 / count
    spread[spread < 1e-9 * count] = np.nan
    square = (values.T @ values - sums * sums.T / count) / np.sqrt(spread * spread.T)
    return square.clip(-1, 1)[np.triu_indices(numbers.shape[1], 1)]
