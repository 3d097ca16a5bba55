"""The rule that calls a pair dependent, interacting, both or neither."""

import enum
from collections.abc import Mapping

import numpy as np
import pandas as pd

from relate.data.table import Table
from relate.inference.associations import plain_associations
from relate.reporting.analysis import evidence
from relate.reporting.analysis.measuring import Measurement
from relate.reporting.analysis.output_scale import OutputScale
from relate.results.graph import Graph

VERDICTS = ("both", "interacting", "dependent", "neither", "untested")
#: What the data say of a pair.
BACKING = ("backed", "too_few_rows", "ruled_out", "missed")
#: The columns of the pair table that give way to a plugin of the same name, as programs expect.
FURTHER_EVIDENCE = ("association", "q_value", "plain_association", "correlation", *BACKING)

#: In nats per row. Two normal columns with correlation r give -log(1 - r²), so this is r = 0.1.
#: With less, a large table reports links that are real but too weak to matter.
LEAST_DEPENDENCE = 0.01
#: The level of the test of dependence, as a false discovery rate. More finds weaker pairs, and false ones.
MOST_Q = 0.05
#: As a share of the output's standard deviation. On planted data, the interactions that networks and
#: boosted trees pick up by accident stay under this.
LEAST_INTERACTION = 0.05
#: A figure is clearly past a limit by this many standard errors. More leaves more pairs unclear.
MARGIN_IN_STDERRS = 2
#: Past either of these a model can pass a joint effect off as two separate ones. Less warns more often.
STRONG_ASSOCIATION = 0.8
STRONG_CORRELATION = 0.9
#: With fewer rows, a rank correlation is strong by chance too often to count.
FEWEST_CORRELATED_ROWS = 20
#: An edge is stable if it comes back in this share of refits. Less trusts more edges, and weaker ones.
STABLE = 0.9
#: An edge that comes back in fewer than half of the refits is not to be relied on.
UNSTABLE = 0.5


class Remark(enum.IntFlag):
    """What a pair's verdict leaves unsaid. The ``note`` column holds the sum of those that apply."""

    UNCLEAR_EDGE = enum.auto()
    UNCLEAR_INTERACTION = enum.auto()
    MAY_HIDE_INTERACTION = enum.auto()
    UNREALISTIC_ROWS = enum.auto()


def judge(
    table: Table, graph: Graph | None, methods: Mapping[str, Measurement], scale: OutputScale
) -> pd.DataFrame:
    """A verdict, with its evidence, for each pair of the table's columns in ``np.triu_indices`` order.

    Two questions are answered apart: are the columns dependent in the data, and do they interact in the
    model? Each answer is true, false or missing. ``methods`` has the best first.
    """
    frame = table.frame
    pairs = _evidence_table(list(frame.columns), graph, methods, scale)
    numbers = evidence.numeric_columns(frame)

    pairs["dependent"] = _is_dependent(pairs, graph)
    pairs["interacting"] = _is_interacting(pairs, methods)
    pairs["verdict"] = _verdicts(pairs)

    pairs["unclear"] = _is_unclear_edge(pairs)
    pairs["strong"] = _is_strongly_related(pairs, numbers)
    pairs["may_hide"] = pairs["strong"] & pairs["interaction"].notna() & ~_is_clearly_large(pairs)
    pairs["note"] = _remarks(pairs)
    pairs["plain_association"] = plain_associations(table)[np.triu_indices(frame.shape[1], 1)]
    pairs["correlation"] = evidence.pearson_correlations(numbers)

    # The test against the data fills these in.
    untested = pd.array([None] * len(pairs), dtype="boolean")
    return pairs.assign(**dict.fromkeys(BACKING, untested))


def ranked(pairs: pd.DataFrame) -> pd.DataFrame:
    """Pairs by verdict, and within a verdict by the figure that earned it."""
    earned_by = pairs["interaction"].mask(pairs["verdict"] == "dependent", pairs["dependence"])
    keys = pd.DataFrame(
        {"verdict": pairs["verdict"].map(VERDICTS.index), "first": -earned_by, "second": -pairs["dependence"]}
    )
    order = keys.sort_values(list(keys), kind="stable").index
    return pairs.loc[order].reset_index(drop=True)


def largest_interactions(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs that act together at all, the largest first."""
    return pairs[pairs["interaction"] > 0].sort_values("interaction", ascending=False, kind="stable")


def by_kept_edges(graph: Graph | None) -> bool:
    """Whether the graph has edges but no dependence figures, so that being kept is all the evidence."""
    return graph is not None and not graph.measures_dependence and bool(graph.adjacency().to_numpy().any())


def is_true(answers: pd.Series) -> pd.Series:
    """Plain booleans, in which a missing answer is false."""
    return answers.fillna(False).astype(bool)


def _evidence_table(
    names: list[str], graph: Graph | None, methods: Mapping[str, Measurement], scale: OutputScale
) -> pd.DataFrame:
    source, target = np.triu_indices(len(names), 1)
    labels = np.array(names, dtype=object)
    pairs = pd.DataFrame({"source": labels[source], "target": labels[target], "verdict": "untested"})
    return pairs.assign(
        **evidence.dependence_figures(names, graph), **evidence.interaction_figures(names, methods, scale)
    )


def _is_dependent(pairs: pd.DataFrame, graph: Graph | None) -> pd.Series:
    """The edge is kept, its dependence is at least `LEAST_DEPENDENCE`, and its q-value at most `MOST_Q`."""
    if by_kept_edges(graph):
        return pairs["kept"]
    kept = is_true(pairs["kept"])
    large = pairs["dependence"] >= LEAST_DEPENDENCE

    # A graph from format 1 has no q-values. There an edge that only the data can have opened has passed
    # a held-out test by being kept, and one that the predictor uses must speak for itself.
    used_by_predictor = pairs["task_use"] >= LEAST_DEPENDENCE
    above_its_error = pairs["dependence"] > pairs["dependence_stderr"].fillna(0)
    significant = np.where(
        pairs["q_value"].notna(), pairs["q_value"] <= MOST_Q, above_its_error | ~used_by_predictor
    )

    unmeasured = pairs["kept"].isna() | (kept & pairs["dependence"].isna())
    return (kept & large & significant).astype("boolean").mask(unmeasured)


def _is_clearly_large(pairs: pd.DataFrame) -> pd.Series:
    lower_bound = pairs["interaction"] - MARGIN_IN_STDERRS * pairs["interaction_stderr"]
    return lower_bound >= LEAST_INTERACTION


def _is_interacting(pairs: pd.DataFrame, methods: Mapping[str, Measurement]) -> pd.Series:
    """The interaction is clearly above `LEAST_INTERACTION`. A rough screen can only say that it is not."""
    rough_screens = [name for name, method in methods.items() if method.clears_only]
    unconfirmed = pairs["measured_by"].isin(rough_screens) & (pairs["interaction"] >= LEAST_INTERACTION)
    return _is_clearly_large(pairs).astype("boolean").mask(pairs["interaction"].isna() | unconfirmed)


def _verdicts(pairs: pd.DataFrame) -> np.ndarray:
    dependent = is_true(pairs["dependent"])
    interacting = is_true(pairs["interacting"])
    first_that_holds = {
        "untested": pairs["dependent"].isna() | pairs["interacting"].isna(),
        "both": dependent & interacting,
        "interacting": interacting,
        "dependent": dependent,
    }
    return np.select(list(first_that_holds.values()), list(first_that_holds), default="neither")


def _is_unclear_edge(pairs: pd.DataFrame) -> pd.Series:
    """A kept edge whose answer more rows might change."""
    dependence = pairs["dependence"]
    dependent = is_true(pairs["dependent"])
    large_but_not_significant = (dependence >= LEAST_DEPENDENCE) & ~dependent

    # With no q-value, the standard error has to tell.
    margin = MARGIN_IN_STDERRS * pairs["dependence_stderr"].fillna(0)
    may_be_zero = dependent & (dependence < margin)
    may_be_large = ~dependent & (dependence + margin >= LEAST_DEPENDENCE)

    unclear = np.where(pairs["q_value"].notna(), large_but_not_significant, may_be_zero | may_be_large)
    return is_true(pairs["kept"]) & unclear


def _is_strongly_related(pairs: pd.DataFrame, numbers: pd.DataFrame) -> pd.Series:
    # Format 1 has no association. It measured dependence with no refit, which gives d = r² / (1 - r²).
    implied = (1 - 1 / (1 + pairs["dependence"].clip(lower=0))) ** 0.5
    association = pairs["association"].fillna(implied)
    strong = is_true(pairs["dependent"]) & (association >= STRONG_ASSOCIATION)

    # Columns that copy each other can lack an edge, when a third copy stands between them.
    if len(numbers) >= FEWEST_CORRELATED_ROWS:
        strong |= np.abs(evidence.spearman_correlations(numbers)) >= STRONG_CORRELATION
    return strong


def _remarks(pairs: pd.DataFrame) -> np.ndarray:
    looks_large = pairs["interaction"] >= LEAST_INTERACTION
    conditions = {
        Remark.UNCLEAR_EDGE: pairs["unclear"],
        Remark.UNCLEAR_INTERACTION: looks_large & ~is_true(pairs["interacting"]),
        Remark.MAY_HIDE_INTERACTION: pairs["may_hide"],
        Remark.UNREALISTIC_ROWS: pairs["strong"] & _is_clearly_large(pairs),
    }
    flags = np.zeros(len(pairs), dtype=int)
    for remark, applies in conditions.items():
        flags[applies.to_numpy(dtype=bool)] |= remark.value
    return flags
