"""The table of pairs: where dependence and interaction disagree, and the remarks beside the verdicts."""

from collections.abc import Iterator, Mapping

import pandas as pd

from relate.reporting.analysis.measuring import Measurements
from relate.reporting.analysis.verdicts import FURTHER_EVIDENCE, LEAST_INTERACTION, Remark, is_true
from relate.reporting.wording.methods import coverage_notes
from relate.reporting.wording.sentences import Finding, joined, named_pairs, pairs_named
from relate.results.graph import Graph

_REMARKS = {
    Remark.UNCLEAR_EDGE: "edge kept, but unclear",
    Remark.UNCLEAR_INTERACTION: "interaction unclear",
    Remark.MAY_HIDE_INTERACTION: "may hide an interaction",
    Remark.UNREALISTIC_ROWS: "partly unrealistic rows",
}


def with_remarks(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs, with their ``note`` in words."""
    words = {}
    for flags in pairs["note"].unique():
        words[flags] = "; ".join(_REMARKS[remark] for remark in Remark(int(flags)))
    return pairs.assign(note=pairs["note"].map(words).astype(object))


def public_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """As `Report.pairs` has them. A plugin that is named like one of `FURTHER_EVIDENCE` keeps its name."""
    names: dict[str, str] = {}
    for name in FURTHER_EVIDENCE:
        namesakes = [column for column in (f"{name} (method)", f"{name} (graph)") if column in pairs]
        if namesakes:
            names[namesakes[0]] = name
            names[name] = f"{name} (report)"
    return with_remarks(pairs).rename(columns=names)


def disagreements(pairs: pd.DataFrame) -> Iterator[Finding]:
    """Where the two questions have different answers, which a reader is least likely to expect."""
    yield from _interacting_only(pairs)
    yield from _dependent_only(pairs)
    yield from _hidden_interactions(pairs)


def table_notes(
    count: int, most: int, measurements: Measurements, compared: Mapping[str, Graph]
) -> list[str]:
    notes = []
    if measurements.methods or compared:
        notes.append(
            "The grey columns are each method’s own scores, in its own units: compare down, not across."
        )
    notes += coverage_notes(measurements)
    if count > most:
        notes.append(
            f"This file holds the first {most:,} of {count:,} pairs, by verdict and "
            "strength, here and in the figures; in Python, Report.pairs has them all."
        )
    for name, graph in compared.items():
        notes.append(
            f"The {name} column holds its graph’s score ({graph.score}), and 0 where it has no edge."
        )
    return notes


def _interacting_only(pairs: pd.DataFrame) -> Iterator[Finding]:
    found = pairs[pairs["verdict"] == "interacting"]
    undoubted = found[~found["unclear"] & found["backed"].fillna(True)]
    if len(undoubted):
        first = undoubted.iloc[0]
        headline = f"{first.source} and {first.target} interact without being dependent."
        detail = "The model combines them, though no direct link between them was found in the data."
        detail = joined(detail, _in_all(len(found), "interacting"))
        yield Finding("interaction", "scatter", headline, detail, ((first.source, first.target),))


def _dependent_only(pairs: pd.DataFrame) -> Iterator[Finding]:
    found = pairs[pairs["verdict"] == "dependent"]
    small = found["interaction"] < LEAST_INTERACTION
    additive = found[small & ~is_true(found["backed"]) & ~found["may_hide"]]
    # Where no pair interacts, it is no news that this one does not.
    if len(additive) and pairs["interacting"].any():
        first = additive.iloc[0]
        headline = f"{first.source} and {first.target} are dependent without interacting."
        detail = "They are related in the data, but the model does little more than add up their effects."
        detail = joined(detail, _in_all(len(found), "dependent"))
        yield Finding("dependence", "scatter", headline, detail, ((first.source, first.target),))


def _hidden_interactions(pairs: pd.DataFrame) -> Iterator[Finding]:
    hiding = pairs[pairs["may_hide"]].sort_values("dependence", ascending=False)
    if len(hiding):
        headline = f"Strong dependence may hide an interaction of {named_pairs(hiding)}."
        detail = "The columns are so closely related that a joint effect could look like two separate ones."
        yield Finding("caution", "scatter", headline, detail, pairs_named(hiding))


def _in_all(count: int, verdict: str) -> str:
    return f"In all, {count:,} pairs are {verdict} only." if count > 1 else ""
