"""The report's findings and warnings, as plain sentences computed from the results."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis import Analysis, Locality
from relate.reporting.arguments import Inputs
from relate.reporting.baseline import Standing
from relate.reporting.measuring import Measurement
from relate.reporting.page import fixed, number, percent
from relate.reporting.sections.stable_edges import STABLE
from relate.reporting.verdicts import LEAST_INTERACTION, OutputScale
from relate.results.graph import Graph
from relate.runtime.interrupts import unfinished

#: A lead of fewer standard errors than this over a baseline may be luck.
CLEAR_LEAD = 2
_METRICS = {"auc": "AUC", "r2": "R²"}


class Finding(NamedTuple):
    quantity: str
    #: The id of the section that holds the evidence.
    section: str
    headline: str
    detail: str


def cautions(model: Predictor, standing: Standing, scale: OutputScale, count: int) -> Iterator[Finding]:
    """What the reader must know before believing anything else."""
    for notice in unfinished(getattr(model.final, "notices_", [])):
        detail = notice.partition(": ")[2]
        yield Finding("model", "model", "The fit is unfinished.", detail[:1].upper() + detail[1:])
    if scale.spread <= scale.rounding:
        headline = "The model gives the same output for every row, to within rounding."
        yield Finding("model", "model", headline, "There is nothing in it to explain.")
    if not standing.scores:
        return
    metric, (own, linear, guess) = _main_scores(standing)
    if standing.copied:
        rest = next(iter(standing.scores_without_copies.values()), None)
        yield Finding(
            "model",
            "model",
            f"{standing.copied:,} of the {count:,} held-out rows are copies of training rows.",
            f"So its {metric} of {own} may only show that it remembers them"
            + ("" if rest is None or pd.isna(rest) else f"; on the other rows it is {fixed(rest)}")
            + ". Split the table so that repeats stay together.",
        )
    if not standing.lead_over_guess >= CLEAR_LEAD:
        yield Finding(
            "model",
            "model",
            "The model is no better than guessing.",
            f"Its {metric} is {own} against {guess} for a constant guess: no clear lead on "
            f"{count:,} rows. The interactions below describe the model, and may be noise "
            "that it has fitted. The dependence between columns does not rest on its predictions.",
        )
    elif not standing.lead_over_linear >= CLEAR_LEAD:
        worse = standing.lead_over_linear <= -CLEAR_LEAD
        yield Finding(
            "model",
            "model",
            "The model is no better than a linear model.",
            f"Its {metric} is {own} against {linear}: "
            + ("clearly worse" if worse else f"no clear lead on {count:,} rows")
            + ". A linear model has no interactions, so those below describe this model and are not "
            "evidence that the data need them.",
        )


def findings(analysis: Analysis) -> Iterator[Finding]:
    yield from _model(analysis.standing, analysis.inputs, analysis.graph_use)
    yield from _interactions(analysis.pairs)
    yield from _dependence(analysis.pairs)
    yield from _stability(analysis.graphs.refitted)
    yield from _contrast(analysis.pairs)
    yield from _locality(analysis.locality, analysis.pairs, analysis.measurements.methods)
    yield from _unclear_edges(analysis.pairs)


def _main_scores(standing: Standing) -> tuple[str, list[str]]:
    scores = list(standing.scores.values())
    metric = next(iter(scores[0]))
    return _METRICS[metric], ["undefined" if pd.isna(row[metric]) else fixed(row[metric]) for row in scores]


def _model(standing: Standing, inputs: Inputs, graph_use: pd.DataFrame | str) -> Iterator[Finding]:
    count = len(inputs.frame)
    if not standing.scores:
        return
    metric, (own, linear, guess) = _main_scores(standing)
    rows = (
        f"{count:,} held-out rows" if inputs.held_out else f"{count:,} rows that it may have been fitted on"
    )
    detail = f"A linear model reaches {linear}, and guessing {guess}."
    if not isinstance(graph_use, str):
        deleted = graph_use.loc["deleted", next(iter(standing.scores["This model"]))]
        detail += f" With its graph deleted, the model scores {fixed(deleted)}."
    yield Finding("model", "model", f"The model’s {metric} is {own} on {rows}.", detail)


def _stability(graph: Graph | None) -> Iterator[Finding]:
    if graph is None or (edges := graph.stability().query("kept")).empty:
        return
    rare = int((edges["frequency"] < 0.5).sum())
    yield Finding(
        "dependence",
        "stability",
        f"{(edges['frequency'] >= STABLE).sum():,} of the graph’s {len(edges):,} edges came back in at least "
        f"{percent(STABLE)} of {graph.refits:,} refits on half of the rows.",
        f"{rare:,} came back in fewer than half: do not rely on those." if rare else "",
    )


def _interactions(pairs: pd.DataFrame) -> Iterator[Finding]:
    measured = int(pairs["interacting"].notna().sum())
    found = pairs[pairs["interacting"].fillna(False)].sort_values("interaction", ascending=False)
    if not measured:
        headline = "Interaction was not measured."
        detail = "That takes a method that gives effect sizes; the methods section lists what was left out."
    elif found.empty:
        headline = "No pair of columns clearly interacts in the model."
        detail = (
            f"The largest interaction is {percent(pairs['interaction'].max())} of the spread of its output; "
            f"a pair counts when it is clearly above {percent(LEAST_INTERACTION)}."
        )
    else:
        first, most = found.iloc[0], " most" if len(found) > 1 else ""
        headline = f"The model combines {first.source} with {first.target}{most}."
        detail = (
            f"Their joint effect, beyond the two separate ones, averages {percent(first.interaction)} of the "
            "spread of its output."
        )
        if first.strong:
            detail += (
                " They are strongly dependent, so part of that comes from combinations that never occur."
            )
        detail += _others(found, measured, "interacting", found["interaction"].map(percent))
    yield Finding("interaction", "effects", headline, detail)


def _dependence(pairs: pd.DataFrame) -> Iterator[Finding]:
    measured = int(pairs["dependent"].notna().sum())
    found = pairs[pairs["dependent"].fillna(False)].sort_values("dependence", ascending=False)
    if not measured:
        headline, detail = "Dependence was not measured.", "The graph section says why."
    elif found.empty:
        headline = "No two columns are clearly related, given the others."
        detail = "Weak dependence can go unseen, most of all in a small table."
    elif found["dependence"].isna().all():
        headline = f"The graph links {found.iloc[0].source} with {found.iloc[0].target}."
        detail = "It has no dependence figures, so each edge that it keeps counts as dependent, however weak."
        detail += _like_it(len(found) - 1)
    else:
        first, most = found.iloc[0], "the most closely " if len(found) > 1 else ""
        headline = f"{first.source} and {first.target} are {most}related in the data."
        detail = (
            "Each helps to predict the other, even with the other columns known: their dependence is "
            f"{number(first.dependence, 2)} nats (a unit of information) a row."
        )
        detail += _others(found, measured, "dependent", found["dependence"].map(lambda d: number(d, 2)))
    yield Finding("dependence", "graph", headline, detail)


def _contrast(pairs: pd.DataFrame) -> Iterator[Finding]:
    """Where the two questions have different answers, which a reader is least likely to expect."""
    apart = pairs[pairs["verdict"] == "interacting"]
    apart = apart[~apart["unclear"]]
    if len(apart):
        first = apart.iloc[0]
        headline = f"{first.source} and {first.target} interact without being dependent."
        detail = "The model combines them, though no direct link between them was found in the data."
        yield Finding("interaction", "scatter", headline, detail + _like_it(len(apart) - 1))
    additive = pairs[
        (pairs["verdict"] == "dependent") & ~pairs["may_hide"] & (pairs["interaction"] < LEAST_INTERACTION)
    ]
    if len(additive) and pairs["interacting"].any():
        first = additive.iloc[0]
        headline = f"{first.source} and {first.target} are dependent without interacting."
        detail = "They are related in the data, but the model does little more than add up their effects."
        yield Finding("dependence", "scatter", headline, detail + _like_it(len(additive) - 1))
    hiding = pairs[pairs["may_hide"]].sort_values("dependence", ascending=False)
    if len(hiding):
        first = hiding.iloc[0]
        headline = f"Strong dependence may hide an interaction between {first.source} and {first.target}."
        detail = "They are so closely related that a joint effect could look like two separate ones."
        yield Finding("caution", "scatter", headline, detail + _like_it(len(hiding) - 1))


def _unclear_edges(pairs: pd.DataFrame) -> Iterator[Finding]:
    if unclear := int(pairs["unclear"].sum()):
        headline = (
            f"The dependence of {unclear:,} of the {int(pairs['kept'].sum()):,} measured edges is unclear."
        )
        detail = "There are too few rows to pin it down. The table marks the pairs concerned."
        yield Finding("caution", "pairs", headline, detail)


def _locality(
    locality: Locality, pairs: pd.DataFrame, methods: Mapping[str, Measurement]
) -> Iterator[Finding]:
    if locality is None:
        return
    edges = locality[0].merge(pairs[["source", "target", "interacting"]])
    few = edges[edges["interacting"].fillna(False) & (edges["matters_for"] == "a few rows")]
    if len(few) and methods[few["method"].iloc[0]].scores.quantity == "interaction":
        first = few.iloc[0]
        headline = f"{first.source} and {first.target} interact mostly in a few rows."
        detail = f"{percent(first.reach)} of the explained rows hold 80% of their interaction."
        yield Finding("interaction", "rows", headline, detail + _like_it(len(few) - 1))


def _others(found: pd.DataFrame, measured: int, adjective: str, figures: pd.Series) -> str:
    if len(found) == 1:
        return f" No other pair is clearly {adjective}." if measured > 1 else ""
    following = [
        f"{pair.source} with {pair.target} ({figures[pair.Index]})" for pair in found[1:3].itertuples()
    ]
    return f" In all, {len(found):,} of {measured:,} pairs are {adjective}. Next: {', and '.join(following)}."


def _like_it(count: int) -> str:
    return f" The same goes for {count:,} other {'pair' if count == 1 else 'pairs'}." if count else ""
