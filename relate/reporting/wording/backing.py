"""What the data say of the pairs: which they have, which the model missed, and whether any are needed."""

from collections.abc import Iterator

from relate.inference.interactions.results import Untestable
from relate.reporting.analysis.backing import NotTested
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.analysis.standing import CLEAR_LEAD, Standing
from relate.reporting.analysis.verdicts import is_true
from relate.reporting.wording.formats import number, percent
from relate.reporting.wording.model import additive_form
from relate.reporting.wording.sentences import Finding, counted, joined
from relate.reporting.wording.units import Unit

#: A model whose loss is within this share of another's does as well.
AS_WELL = 0.01
#: A lead of the additive model with pairs is a finding from this share of the loss. Less is in the table.
MUCH_BETTER = 0.1

_NOT_TESTED = {
    NotTested.NO_TARGET: "that takes the target, y",
    NotTested.NO_ESTIMATE: "the model was not scored, or is explained on a scale that the test does not have",
}
_MARKS = (
    "A pair is ruled out if the data have clearly less of it than the model, and undecided if they neither "
    "back it nor rule it out."
)
_LOSSES = {"log_loss": "log loss", "rmse": "RMSE"}


def tested_note(analysis: Analysis) -> str:
    """On which rows the pairs were tested, and what was left out; or why none was."""
    backing, inputs = analysis.backing, analysis.inputs
    if isinstance(backing.untested, Untestable):
        return f"No pair was tested against the data, because {backing.untested.value}."
    if backing.untested is not None:
        return f"No pair was tested against the data: {_NOT_TESTED[backing.untested]}."
    rows = f"The pairs were tested on {backing.rows:,} rows"
    if backing.rows > len(inputs.table):
        rows += ", the training rows among them"
    elif inputs.train is not None and inputs.train.target is not None and inputs.labelled is inputs.table:
        rows += ", without the training rows, whose groups or times are not known"
    screened = "A pair that was only screened is undecided."
    limits = backing.limits
    return joined(f"{rows}.", _MARKS, *limits.notices(), screened if limits.only_screened else "")


def missed_pairs(analysis: Analysis) -> list[tuple[str, str]]:
    """As (source, target), the one that explains most first."""
    missed = analysis.pairs[is_true(analysis.pairs["missed"])]
    ends = set(zip(missed["source"], missed["target"], strict=True))
    return [pair for pair in analysis.backing.confirmed if pair in ends]


def findings(analysis: Analysis, unit: Unit) -> Iterator[Finding]:
    yield from _missed(analysis)
    seen = "" if analysis.inputs.held_out else "Unlike that one, this model may have seen these rows."
    for finding in list(_pairs_do_better(analysis.standing)) or _none_needed(analysis):
        yield finding._replace(detail=joined(finding.detail, seen))
    yield from _log_scale(analysis, unit)


def _missed(analysis: Analysis) -> Iterator[Finding]:
    if not (missed := missed_pairs(analysis)):
        return
    source, target = missed[0]
    others = f", and {counted(len(missed) - 1, 'other pair')}" if len(missed) > 1 else ""
    headline = f"The model misses {source} with {target}{others}."
    detail = "The data have a joint effect of the two, and the model has little or none of it."
    detail = joined(detail, _gain_of_pairs(analysis.standing))
    yield Finding("interaction", "effects", headline, detail, (missed[0],))


def _gain_of_pairs(standing: Standing) -> str:
    """Only if it is clear. The pairs are those that the baseline's own rows confirmed."""
    metric = _loss_metric(standing)
    if metric is None or not standing.lead_of_pairs >= CLEAR_LEAD:
        return ""
    without, with_pairs = (standing.scores[name][metric] for name in ("additive", "additive with pairs"))
    if with_pairs > (1 - AS_WELL) * without:
        return ""
    cut = percent(1 - with_pairs / without)
    return f"Allowing for the data’s pairs cuts an additive model’s {_LOSSES[metric]} by {cut}."


def _none_needed(analysis: Analysis) -> Iterator[Finding]:
    """Only of a model that has interactions, and by the scores themselves: an unclear lead is no equality."""
    standing, metric = analysis.standing, _loss_metric(analysis.standing)
    if metric is None or not (analysis.pairs["interaction"] > 0).any():
        return
    own, additive = standing.scores["model"][metric], standing.scores["additive"][metric]
    if additive > (1 + AS_WELL) * own:
        return
    is_better = standing.leads["additive"] <= -CLEAR_LEAD and additive < (1 - AS_WELL) * own
    multiplies = standing.on_log_scale and analysis.model.scale != "margin"
    simpler = "whose effects only multiply" if multiplies else "with no interactions"
    headline = f"A model {simpler} does {'better' if is_better else 'as well'}."
    detail = (
        f"On these rows the {_LOSSES[metric]} is {number(additive)} for {additive_form(standing)}, "
        f"and {number(own)} for this model."
    )
    own_hits, additive_hits = (standing.scores[name].get("accuracy", 0) for name in ("model", "additive"))
    if additive_hits < (1 - AS_WELL) * own_hits:
        headline = f"{headline.removesuffix('.')}, judged by log loss."
        detail += f" But it is right for {percent(additive_hits)}, and this model for {percent(own_hits)}."
    if not missed_pairs(analysis):  # or else that finding gives the gain
        detail = joined(detail, _gain_of_pairs(standing))
    yield Finding("interaction", "model", headline, detail)


def _pairs_do_better(standing: Standing) -> Iterator[Finding]:
    metric = _loss_metric(standing)
    if metric is None or not standing.leads["additive with pairs"] <= -CLEAR_LEAD:
        return
    own, simpler = (standing.scores[name][metric] for name in ("model", "additive with pairs"))
    if simpler < (1 - MUCH_BETTER) * own and standing.lead_of_pairs >= CLEAR_LEAD:
        detail = (
            f"On these rows its {_LOSSES[metric]} is {number(simpler)}, and this model’s is {number(own)}."
        )
        yield Finding("interaction", "model", "An additive model with the data’s pairs does better.", detail)


def _log_scale(analysis: Analysis, unit: Unit) -> Iterator[Finding]:
    vanishing, count = analysis.backing.vanishing, len(analysis.backing.confirmed)
    if 2 * vanishing <= count:
        return
    which = f"{vanishing:,} of the {count:,} pairs that the data have vanish"
    if count == 1:
        which = "The one pair that the data have vanishes"
    headline = f"{which} in the logarithm of {unit.target or 'the target'}."
    detail = "The columns’ effects seem to multiply. A model of the logarithm would need fewer interactions."
    yield Finding("interaction", "effects", headline, detail)


def _loss_metric(standing: Standing) -> str | None:
    """None also where there is no additive model."""
    return next((metric for metric in _LOSSES if metric in standing.scores.get("additive", {})), None)
