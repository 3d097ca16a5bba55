"""The report's findings and warnings, as plain sentences computed from the results."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from relate.reporting.analysis.grids import cell_text
from relate.reporting.analysis.pipeline import Analysis, DataAnalysis
from relate.reporting.analysis.redundant_groups import Redundancy
from relate.reporting.analysis.standing import Standing
from relate.reporting.analysis.verdicts import LEAST_INTERACTION, STABLE
from relate.reporting.wording.formats import in_words, number, percent
from relate.reporting.wording.units import Unit, as_chance
from relate.results.graph import Graph
from relate.runtime.interrupts import unfinished

#: A lead of fewer standard errors than this over a baseline may be luck.
CLEAR_LEAD = 2


class Finding(NamedTuple):
    quantity: str
    #: The id of the section that holds the evidence.
    section: str
    headline: str
    detail: str


def cautions(analysis: Analysis) -> Iterator[Finding]:
    """What the reader must know before believing anything else."""
    standing, count = analysis.standing, len(analysis.inputs.frame)
    for notice in unfinished(getattr(analysis.model.final, "notices_", [])):
        detail = notice.partition(": ")[2]
        yield Finding("model", "model", "The fit is unfinished.", detail[:1].upper() + detail[1:])
    if analysis.scale.spread <= analysis.scale.rounding:
        headline = "The model gives the same output for every row, to within rounding."
        yield Finding("model", "model", headline, "There is nothing in it to explain.")
    if not standing.scores:
        return
    if standing.copied:
        rest = _in_short(standing.scores_without_copies, analysis.unit)
        yield Finding(
            "model",
            "model",
            f"{standing.copied:,} of the {count:,} held-out rows are copies of training rows.",
            "So its score may only show that it remembers them"
            + (f"; on the other rows it {rest}" if rest else "")
            + ". Split the table so that repeats stay together.",
        )
    if not standing.lead_over_guess >= CLEAR_LEAD:
        yield Finding(
            "model",
            "model",
            *_against(
                "guessing",
                standing.lead_over_guess,
                count,
                "What follows describes the model, and may be noise that it has fitted. How the columns are "
                "related does not rest on its predictions.",
            ),
        )
    elif not standing.lead_over_linear >= CLEAR_LEAD:
        consequence = "A linear model has no interactions, so trust only those that held-out rows back."
        yield Finding(
            "model", "model", *_against("a linear model", standing.lead_over_linear, count, consequence)
        )


def _in_short(scores: dict[str, float], unit: Unit) -> str:
    if "mae" in scores:
        return f"is off by about {unit.amount(scores['mae'])}"
    if "accuracy" in scores:
        return f"is right for {percent(scores['accuracy'])}"
    return (
        f"ranks {percent(scores['auc'])} of the pairs of rows rightly" if pd.notna(scores.get("auc")) else ""
    )


def _against(baseline: str, lead: float, count: int, consequence: str) -> tuple[str, str]:
    if lead <= -CLEAR_LEAD:
        return f"The model is worse than {baseline}.", consequence
    return (
        f"The model is not clearly better than {baseline}.",
        f"On {count:,} rows the difference could be luck. {consequence}",
    )


def findings(analysis: DataAnalysis) -> Iterator[Finding]:
    if isinstance(analysis, Analysis):
        yield from _model(analysis)
        yield from _drivers(analysis)
        yield from _interactions(analysis)
    yield from _redundancy(analysis.redundancy)
    yield from _dependence(analysis.pairs)
    yield from _stability(analysis.graphs.refitted)
    if isinstance(analysis, Analysis):
        yield from _first_row(analysis)
        yield from _locality(analysis)
        yield from _disagreements(analysis.pairs)
    yield from _unclear_edges(analysis.pairs)


def _model(analysis: Analysis) -> Iterator[Finding]:
    if not analysis.standing.scores:
        return
    count = len(analysis.inputs.frame)
    rows = f"{count:,} held-out rows" if analysis.inputs.held_out else f"{count:,} rows that it may have seen"
    yield Finding("model", "model", *_scores_in_words(analysis.standing, analysis.unit, rows))


def _scores_in_words(standing: Standing, unit: Unit, rows: str) -> tuple[str, str]:
    own, linear, guess = standing.scores.values()
    if "mae" in own:
        # Enough digits to tell the model from the linear one.
        digits = 2 + (unit.amount(own["mae"]) == unit.amount(linear["mae"]))
        own_error, linear_error, guess_error = (
            unit.amount(row["mae"], digits) for row in (own, linear, guess)
        )
        whose = f"The model’s {unit.target}" if unit.target and " " not in own_error else "The model"
        return (
            f"{whose} is off by about {own_error}, on {rows}.",
            f"A linear model is off by {linear_error}, and always guessing the average by {guess_error}.",
        )
    if "accuracy" in own:
        return (
            f"The model is right for {percent(own['accuracy'])} of {rows}.",
            f"A linear model is right for {percent(linear['accuracy'])}, and always guessing the commonest "
            f"class for {percent(guess['accuracy'])}.",
        )
    return (
        f"Given one row of each class, the model ranks them rightly {percent(own['auc'])} of the time, "
        f"on {rows}.",
        f"A linear model does so {percent(linear['auc'])} of the time, and guessing 50%.",
    )


def _drivers(analysis: Analysis) -> Iterator[Finding]:
    effects, contributions, unit = analysis.column_effects, analysis.contributions, analysis.unit
    if effects is None or contributions is None:
        yield Finding(
            "importance", "drivers", "Importance was not measured.", "No method gave Shapley values."
        )
        return
    table = effects.table[effects.table["importance"] > 0]
    if table.empty:
        yield Finding("importance", "drivers", "No column moves the prediction.", "")
        return
    first = table.iloc[0]
    top = list(table["column"][table["importance"] >= first.importance / 4].head(3))
    headline = f"{in_words(top)} {'drives' if len(top) == 1 else 'drive'} the prediction most."
    detail = ""
    if unit.chance:
        outputs, own = contributions.known.sum(axis=1), contributions.values[first.column]
        points = 100 * np.abs(expit(outputs) - expit(outputs - own)).mean()
        detail = f"{first.column} moves the {unit.chance} by about {number(points, 2)} percentage points. "
    elif unit.plain:
        detail = f"On average {first.column} moves it by about {unit.amount(first.importance)}. "
    if detail and first.summary:
        detail += f"{first.summary}. "
    groups = effects.groups
    if len(groups) and groups["rank"].iloc[0] == 1 and first.column not in groups["columns"].iloc[0]:
        detail += f"Counted as one, the redundant {in_words(groups['columns'].iloc[0])} come first."
    yield Finding("importance", "drivers", headline, detail.strip())


def _interactions(analysis: Analysis) -> Iterator[Finding]:
    pairs = analysis.pairs.sort_values("interaction", ascending=False, kind="stable")
    large, backed = pairs[pairs["interacting"].fillna(False)], pairs[pairs["backed"].fillna(False)]
    measured, tested = int(pairs["interacting"].notna().sum()), pairs["backed"].notna().any()
    tally = f"{len(large):,} of {_pairs(measured)} {'counts' if len(large) == 1 else 'count'} as interacting"
    if not measured:
        headline = "Interaction was not measured."
        detail = "That takes a method that gives effect sizes; the methods section lists what was left out."
    elif len(backed):
        first, small = backed.iloc[0], len(backed.index.difference(large.index))
        headline = f"{first.source} and {first.target} act together, and held-out rows back it."
        detail = _joint_effect(first, analysis)
        if large.empty:
            detail += (
                f" No pair is large enough to count as interacting, but held-out rows back {_pairs(small)}."
            )
        else:
            detail += f" In all, {tally}; held-out rows back "
            among = [f"{len(backed) - small:,} of those"] * (len(backed) > small)
            detail += ", and ".join(among + [_pairs(small, "smaller ")] * bool(small)) + "."
    elif len(large):
        first = large.iloc[0]
        headline = f"The model combines {first.source} with {first.target}{' most' * (len(large) > 1)}."
        detail = f"{_joint_effect(first, analysis)} In all, {tally}."
        if not tested:
            detail += " Whether that is real was not tested on held-out rows."
    else:
        first = pairs.iloc[0]
        headline, detail = (
            "No pair of columns clearly interacts in the model.",
            "Their effects simply add up.",
        )
        if first.interaction > 0:
            detail = (
                f"The largest joint effect, of {first.source} with {first.target}, is "
                f"{percent(first.interaction)} of how much the predictions vary; a pair counts when it is "
                f"clearly above {percent(LEAST_INTERACTION)}."
            )
        if tested:
            few = pd.notna(first.too_few_rows) and first.too_few_rows
            detail += (
                " The rows tested are too few to tell if it is real." if few else " Held-out rows back none."
            )
    yield Finding("interaction", "effects", headline, detail)

    doubted = large[~large["backed"].fillna(True)]
    refuted, open_ = (
        doubted[~doubted["too_few_rows"].astype(bool)],
        doubted[doubted["too_few_rows"].astype(bool)],
    )
    if len(refuted):
        headline = f"Held-out rows do not back {_named(refuted)}."
        yield Finding("caution", "effects", headline, "That may be the model’s accident.")
    if len(open_):
        yield Finding("caution", "effects", f"The rows tested are too few to tell for {_named(open_)}.", "")


def _joint_effect(pair: Any, analysis: Analysis) -> str:
    size = f"{percent(pair.interaction)} of how much the predictions vary"
    if analysis.unit.plain:
        size = f"about {analysis.unit.amount(pair.interaction * analysis.scale.spread)}, or {size}"
    unreal = " They are closely related, so part of it comes from combinations that never occur." * bool(
        pair.strong
    )
    return f"Beyond their separate effects, they add or take away {size}.{unreal}"


def _redundancy(redundancy: Redundancy) -> Iterator[Finding]:
    if redundancy.groups:
        first, count = redundancy.groups[0], len(redundancy.groups)
        columns = sum(len(group.columns) for group in redundancy.groups)
        detail = (
            f"In all, {columns:,} columns form {count:,} redundant {'group' if count == 1 else 'groups'}."
        )
        yield Finding("redundancy", "redundancy", first.sentences[0], detail)
    elif redundancy.others:
        yield Finding("redundancy", "redundancy", redundancy.others[0], "")
    elif (table := redundancy.table.dropna(subset="predictability")).size:
        most = table.loc[table["predictability"].idxmax()]
        detail = f"The others predict {most.column} best, and only {percent(most.predictability)} of it."
        yield Finding(
            "redundancy", "redundancy", "No column is redundant.", detail * bool(most.predictability > 0.05)
        )


def _dependence(pairs: pd.DataFrame) -> Iterator[Finding]:
    measured = int(pairs["dependent"].notna().sum())
    found = pairs[pairs["dependent"].fillna(False)].sort_values(
        ["association", "dependence"], ascending=False, kind="stable"
    )
    if not measured:
        headline, detail = "Dependence was not measured.", "The graph section says why."
    elif found.empty:
        headline = "No two columns are clearly related, given the others."
        detail = "Weak dependence can go unseen, most of all in a small table."
    elif found["dependence"].isna().all():
        headline = f"The graph links {found.iloc[0].source} with {found.iloc[0].target}."
        detail = "It has no dependence figures, so each edge that it keeps counts as dependent, however weak."
    else:
        first, most = found.iloc[0], "the most closely " if len(found) > 1 else ""
        headline = f"{first.source} and {first.target} are {most}related, given the other columns."
        detail = (
            f"{len(found):,} of {_pairs(measured, 'tested ' * (measured < len(pairs)))} "
            f"{'is' if len(found) == 1 else 'are'} dependent: one column tells more about the other."
        )
    yield Finding("dependence", "graph", headline, detail)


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


def _first_row(analysis: Analysis) -> Iterator[Finding]:
    picked, unit, inputs = analysis.picked, analysis.unit, analysis.inputs
    position = picked.table.index[0]
    row, label = picked.table.loc[position], inputs.table.labels[position]
    # A prediction far from zero, such as a year, needs more digits to show its spread.
    digits = 3 + int(np.log10(max(abs(row["output"]) / (analysis.scale.spread or np.inf), 1)))
    among = row["reason"].partition("prediction")[2]  # where only some of the rows were looked at
    which = f"Row {label}" if inputs.rows else f"Row {label}, the highest{among},"
    if unit.chance:
        which = f"For row {label}" if inputs.rows else f"For row {label}, the highest{among},"
        headline = f"{which} the {unit.chance} is {as_chance(expit(row['output']))}."
    elif analysis.model.classifies:
        which = f"Row {label}" if inputs.rows else f"Row {label}, the clearest case{among},"
        headline = f"{which} is predicted to be {row['predicted']}."
    else:
        headline = f"{which} is predicted at {unit.amount(row.get('predicted', row['output']), digits)}."
    detail = ""
    if position in picked.steps.index:
        base, steps = picked.steps.loc[position].iloc[0], picked.steps.loc[position].iloc[1:]
        if steps.abs().max() > analysis.scale.rounding:
            name = steps.abs().idxmax()
            start = f"From an average of {unit.amount(base, digits)}, the" if unit.plain else "The"
            detail = (
                f"{start} largest step {'up' if steps[name] > 0 else 'down'} is that {name} is "
                f"{cell_text(inputs.frame[name].iloc[position], 4)}."
            )
    yield Finding("contribution", "rows", headline, detail)


def _locality(analysis: Analysis) -> Iterator[Finding]:
    if (locality := analysis.locality) is None:
        return
    edges = locality.edges.merge(analysis.pairs[["source", "target", "interacting"]])
    few = edges[edges["interacting"].fillna(False) & (edges["matters_for"] == "a few rows")]
    if len(few) and analysis.measurements.methods[locality.method].scores.quantity == "interaction":
        first = few.iloc[0]
        headline = f"{first.source} and {first.target} interact mostly in a few rows."
        detail = f"{percent(first.reach)} of the explained rows hold 80% of their interaction."
        yield Finding("interaction", "rows", headline, detail)


def _disagreements(pairs: pd.DataFrame) -> Iterator[Finding]:
    """Where the two questions have different answers, which a reader is least likely to expect."""
    apart = pairs[pairs["verdict"] == "interacting"]
    if len(clear := apart[~apart["unclear"] & apart["backed"].fillna(True)]):
        first = clear.iloc[0]
        headline = f"{first.source} and {first.target} interact without being dependent."
        detail = "The model combines them, though no direct link between them was found in the data."
        yield Finding("interaction", "scatter", headline, detail + _one_of(len(apart), "interacting"))
    related = pairs[pairs["verdict"] == "dependent"]
    small = (related["interaction"] < LEAST_INTERACTION) & ~related["backed"].fillna(False)
    if len(additive := related[small & ~related["may_hide"]]) and pairs["interacting"].any():
        first = additive.iloc[0]
        headline = f"{first.source} and {first.target} are dependent without interacting."
        detail = "They are related in the data, but the model does little more than add up their effects."
        yield Finding("dependence", "scatter", headline, detail + _one_of(len(related), "dependent"))
    hiding = pairs[pairs["may_hide"]].sort_values("dependence", ascending=False)
    if len(hiding):
        headline = f"Strong dependence may hide an interaction of {_named(hiding)}."
        detail = "The columns are so closely related that a joint effect could look like two separate ones."
        yield Finding("caution", "scatter", headline, detail)


def _unclear_edges(pairs: pd.DataFrame) -> Iterator[Finding]:
    if unclear := int(pairs["unclear"].sum()):
        headline = (
            f"The dependence of {unclear:,} of the {int(pairs['kept'].sum()):,} measured edges is unclear."
        )
        detail = "The rows are too few to pin it down. The table marks the pairs concerned."
        yield Finding("caution", "pairs", headline, detail)


def _pairs(count: int, adjective: str = "") -> str:
    return f"{count:,} {adjective}{'pair' if count == 1 else 'pairs'}"


def _named(pairs: pd.DataFrame) -> str:
    names = [
        f"{source} with {target}" for source, target in zip(pairs["source"], pairs["target"], strict=True)
    ]
    return ", or ".join(names if len(names) <= 2 else [names[0], _pairs(len(names) - 1, "other ")])


def _one_of(count: int, verdict: str) -> str:
    return f" In all, {count:,} pairs are {verdict} only." if count > 1 else ""
