"""Which columns act together in the model, and do the data back that?"""

from collections.abc import Iterator, Sequence

import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.pair_effects import Surface, Undrawn
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.analysis.verdicts import LEAST_INTERACTION, is_true
from relate.reporting.wording.formats import percent
from relate.reporting.wording.sentences import (
    Finding,
    agreeing,
    counted,
    joined,
    named_pairs,
    not_tested,
    pairs_named,
)
from relate.reporting.wording.units import Unit


def finding(analysis: Analysis, unit: Unit) -> Finding:
    """On the largest pair that is backed and interacting; else backed; else interacting; else on none."""
    pairs = _largest_first(analysis.pairs)
    if pairs["interacting"].isna().all():
        detail = "That takes a method that gives effect sizes; the methods section lists what was left out."
        return Finding("interaction", "effects", "Interaction was not measured.", detail)

    backed, interacting = is_true(pairs["backed"]), is_true(pairs["interacting"])
    if not (backed | interacting).any():
        return _none_interacts(pairs)
    chosen = next(marks for marks in (backed & interacting, backed, interacting) if marks.any())
    first = pairs[chosen].iloc[0]

    if backed.any():
        headline = f"{first.source} and {first.target} act together, and the data back it."
        if not (backed & interacting).any():
            headline = (
                f"The data back a joint effect of {first.source} with {first.target}, "
                "but in the model it is not clearly large."
            )
        tally = _tally_of_backed(pairs)
        if unit.one_class:
            tally += " The data were tested for all the classes together."
    else:
        most = " most" if interacting.sum() > 1 else ""
        headline = f"The model combines {first.source} with {first.target}{most}."
        tally = f"In all, {_tally(pairs)}."
        if pd.isna(first.backed):
            tally += " Whether that is real was not tested against the data."
    detail = joined(_joint_effect(first, analysis, unit), tally, not_tested(pairs["interacting"]))
    return Finding("interaction", "effects", headline, detail, ((first.source, first.target),))


def doubts(pairs: pd.DataFrame) -> Iterator[Finding]:
    """The interacting pairs that the data rule out, and those on which they are undecided."""
    pairs = _largest_first(pairs)
    interacting = pairs[is_true(pairs["interacting"])]
    ruled_out = interacting[is_true(interacting["ruled_out"])]
    undecided = interacting[is_true(interacting["too_few_rows"])]
    if len(ruled_out):
        headline = f"The data do not back {named_pairs(ruled_out)}."
        detail = "They have clearly less of it than the model has, so it may be the model’s accident."
        yield Finding("caution", "effects", headline, detail, pairs_named(ruled_out))
    if len(undecided):
        headline = f"The data cannot tell if the model is right to combine {named_pairs(undecided)}."
        detail = "The rows are too few, or a closely related column could account for the same effect."
        yield Finding("caution", "effects", headline, detail, pairs_named(undecided))


def notes(undrawn: Sequence[Undrawn], count: int, most_listed: int) -> list[str]:
    said = [why_undrawn(pair) for pair in undrawn]
    if count > most_listed:
        said.append(f"The largest {most_listed:,} of {count:,} pairs are listed here.")
    return said


def why_undrawn(pair: Undrawn) -> str:
    cause = "a column of vectors has no axis." if pair.error is None else pair.error
    return f"{pair.source} · {pair.target} is not drawn: {cause}"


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
    among = counted(measured, "tested pair" if measured < len(pairs) else "pair")
    return f"{found:,} of {among} {agreeing(found, 'counts', 'count')} as interacting"


def _tally_of_backed(pairs: pd.DataFrame) -> str:
    backed, interacting = is_true(pairs["backed"]), is_true(pairs["interacting"])
    large = int((backed & interacting).sum())
    small = int((backed & ~interacting).sum())
    if not interacting.any():
        return f"In all, {_tally(pairs)}, but the data back {counted(small, 'pair')}."
    parts = []
    if large:
        parts.append(f"{large:,} of those")
    if small:
        parts.append(counted(small, "other pair"))
    return f"In all, {_tally(pairs)}; the data back {', and '.join(parts)}."


def _none_interacts(pairs: pd.DataFrame) -> Finding:
    """How near the largest pair comes to counting, and what the data say of it."""
    untested = not_tested(pairs["interacting"])
    headline = f"No {'tested ' if untested else ''}pair of columns clearly interacts in the model."
    tested = pairs[pairs["interacting"].notna()]
    largest = tested.iloc[0]
    if not largest.interaction > 0:
        return Finding("interaction", "effects", headline, joined("Their effects simply add up.", untested))

    size = (
        f"The largest joint effect, of {largest.source} with {largest.target}, is "
        f"{percent(largest.interaction)} of how much the predictions vary; a pair counts when it is "
        f"clearly above {percent(LEAST_INTERACTION)}."
    )
    in_data = ""
    if is_true(tested["too_few_rows"]).iloc[0]:
        in_data = "The data cannot tell if it is real."
    elif is_true(tested["ruled_out"]).iloc[0]:
        in_data = "The data rule it out."
    detail = joined(size, in_data, untested)
    return Finding("interaction", "effects", headline, detail, ((largest.source, largest.target),))
