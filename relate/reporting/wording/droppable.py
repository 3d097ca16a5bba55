"""Which columns can be dropped together, and on what evidence."""

from collections.abc import Iterator

from relate.reporting.analysis.droppable import Droppable
from relate.reporting.analysis.standing import SLIGHT_RISE, Standing
from relate.reporting.wording.formats import in_words, number, percent
from relate.reporting.wording.sentences import Finding, agreeing

_METRICS = {"log_loss": "log loss", "rmse": "RMSE", "auc": "AUC", "concordance": "concordance index"}


def findings(droppable: Droppable | None, standing: Standing) -> Iterator[Finding]:
    if droppable is None or not droppable.columns:
        return
    headline = f"{in_words(droppable.columns)} can be dropped{' together' * (len(droppable.columns) > 1)}."
    yield Finding("droppable", "droppable", headline, _proof(droppable, standing))


def reasons(droppable: Droppable) -> dict[str, str]:
    unused = "the model hardly needs it" if droppable.by_loss else "it hardly moves the output"
    redundant = {name: f"it follows from {in_words(others)}" for name, others in droppable.redundant.items()}
    return dict.fromkeys(droppable.unused, unused) | redundant


def notes(droppable: Droppable, *, held_out: bool) -> list[str]:
    measure = "the model’s gain over guessing" if droppable.by_loss else "the variance of the output"
    method = (
        "Columns were shuffled among the rows, the least important first, for as long as all the shuffling "
        f"was shown to cost under {percent(SLIGHT_RISE)} of {measure}."
    )
    outcome = "Another set might do as well." if droppable.columns else "No column was shown to be droppable."
    if droppable.refuted:
        outcome += f" {in_words(droppable.refuted)} seemed so, but a refit without them did worse."
    if droppable.by_loss and not held_out:
        method += " On rows that the model was fitted on, even noise seems needed."
    if droppable.scores:
        method += " They were chosen on the rows that score the refit, which flatters it a little."
    elif droppable.columns:
        method += " If the model can be refitted, cv= checks the set by a refit."
    return [outcome, method]


def _proof(droppable: Droppable, standing: Standing) -> str:
    them = agreeing(len(droppable.columns), "it", "them")
    if not droppable.scores:
        return f"Refit the model without {them}, and check its score."
    metric = next(metric for metric in _METRICS if metric in droppable.scores)
    without, with_all = (number(scores[metric]) for scores in (droppable.scores, standing.scores["model"]))
    return (
        f"Refitted without {them}, the model’s {_METRICS[metric]} is {without}, against {with_all} with all."
    )
