"""Which columns act together in the model, and do the data back that?"""

from collections.abc import Iterator

import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.pair_effects import MOST_PLOTS, PairEffects, Surface
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.analysis.verdicts import LEAST_INTERACTION, is_true
from relate.reporting.wording.formats import percent
from relate.reporting.wording.sentences import Finding, agreeing, counted, joined, named_pairs
from relate.reporting.wording.units import Unit


def finding(analysis: Analysis, unit: Unit) -> Finding:
    """On the largest pair that is backed; else on the largest that is interacting; else that none is."""
    pairs = _largest_first(analysis.pairs)
    backed = pairs[is_true(pairs["backed"])]
    interacting = pairs[is_true(pairs["interacting"])]

    if pairs["interacting"].isna().all():
        headline = "Interaction was not measured."
        detail = "That takes a method that gives effect sizes; the methods section lists what was left out."
    elif len(backed):
        first = backed.iloc[0]
        headline = f"{first.source} and {first.target} act together, and the data back it."
        detail = joined(_joint_effect(first, analysis, unit), _tally_of_backed(pairs))
    elif len(interacting):
        first = interacting.iloc[0]
        most = " most" if len(interacting) > 1 else ""
        headline = f"The model combines {first.source} with {first.target}{most}."
        detail = f"{_joint_effect(first, analysis, unit)} In all, {_tally(pairs)}."
        if pairs["backed"].isna().all():
            detail += " Whether that is real was not tested against the data."
    else:
        headline = "No pair of columns clearly interacts in the model."
        detail = _largest_of_none(pairs)
    return Finding("interaction", "effects", headline, detail)


def doubts(pairs: pd.DataFrame) -> Iterator[Finding]:
    """The interacting pairs that the data rule out, and those on which they are undecided."""
    pairs = _largest_first(pairs)
    interacting = pairs[is_true(pairs["interacting"])]
    ruled_out = interacting[is_true(interacting["ruled_out"])]
    undecided = interacting[is_true(interacting["too_few_rows"])]
    if len(ruled_out):
        headline = f"The data do not back {named_pairs(ruled_out)}."
        detail = "They have clearly less of it than the model has, so it may be the model’s accident."
        yield Finding("caution", "effects", headline, detail)
    if len(undecided):
        headline = f"The rows tested are too few to tell for {named_pairs(undecided)}."
        yield Finding("caution", "effects", headline, "")


def notes(effects: PairEffects, most_listed: int) -> list[str]:
    said = []
    for pair in effects.undrawn:
        cause = "a column of vectors has no axis." if pair.error is None else pair.error
        said.append(f"{pair.source} · {pair.target} is not drawn: {cause}")
    count = len(effects.top)
    if count > MOST_PLOTS:
        said.append(f"The largest {MOST_PLOTS} of these {count:,} pairs have a plot.")
    if count > most_listed:
        said.append(f"The largest {most_listed:,} of {count:,} pairs are listed here.")
    return said


def plot_note(surface: Surface, model: Predictor) -> str:
    said = [
        f"Of {grid.name}, the commonest {len(grid)} of {len(grid) + grid.left_out:,} categories are shown."
        for grid in (surface.along, surface.lines)
        if grid.left_out
    ]
    if surface.output_was_chosen:
        output = "class" if model.classifies else "output"
        said.append(f"Drawn for the {output} in which this pair acts most.")
    if surface.extrapolation is not None:
        varied, held = surface.extrapolation
        said.append(
            f"{varied} is varied without {held}, which moves with it, so the heights may be unrealistic."
        )
    return joined(*said)


def _largest_first(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs.sort_values("interaction", ascending=False, kind="stable")


def _joint_effect(pair: pd.Series, analysis: Analysis, unit: Unit) -> str:
    size = f"{percent(pair.interaction)} of how much the predictions vary"
    if unit.plain:
        size = f"about {unit.amount(pair.interaction * analysis.scale.spread)}, or {size}"
    sentence = f"Beyond their separate effects, they add or take away {size}."
    if pair.strong:
        sentence += " They are closely related, so part of it comes from combinations that never occur."
    return sentence


def _tally(pairs: pd.DataFrame) -> str:
    """As in "3 of 45 pairs count as interacting"."""
    measured = int(pairs["interacting"].count())
    found = int(pairs["interacting"].sum())
    return f"{found:,} of {counted(measured, 'pair')} {agreeing(found, 'counts', 'count')} as interacting"


def _tally_of_backed(pairs: pd.DataFrame) -> str:
    backed, interacting = is_true(pairs["backed"]), is_true(pairs["interacting"])
    large = int((backed & interacting).sum())
    small = int((backed & ~interacting).sum())
    if not interacting.any():
        return f"No pair is large enough to count as interacting, but the data back {counted(small, 'pair')}."
    parts = []
    if large:
        parts.append(f"{large:,} of those")
    if small:
        parts.append(counted(small, "smaller pair"))
    return f"In all, {_tally(pairs)}; the data back {', and '.join(parts)}."


def _largest_of_none(pairs: pd.DataFrame) -> str:
    """How near the largest pair comes to counting, and what the data say of it."""
    largest = pairs.iloc[0]
    size = "Their effects simply add up."
    if largest.interaction > 0:
        size = (
            f"The largest joint effect, of {largest.source} with {largest.target}, is "
            f"{percent(largest.interaction)} of how much the predictions vary; a pair counts when it is "
            f"clearly above {percent(LEAST_INTERACTION)}."
        )
    if pairs["backed"].isna().all() or not largest.interaction > 0:
        return size
    if pd.notna(largest.too_few_rows) and largest.too_few_rows:
        return f"{size} The rows tested are too few to tell if it is real."
    return f"{size} The data back none."
