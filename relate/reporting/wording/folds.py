"""Which drivers and pairs held in every fold."""

from collections.abc import Iterator

import pandas as pd

from relate.reporting.analysis.fold_agreement import FoldAgreement, holds
from relate.reporting.wording.formats import in_words
from relate.reporting.wording.sentences import Finding, agreeing

NOTE = (
    "The folds’ models share most of their training rows, so they can all fit the same accident. "
    "Only the score, and the test of pairs against the data, tell what is real."
)


def findings(agreement: FoldAgreement | None) -> Iterator[Finding]:
    if agreement is None or agreement.drivers.empty:
        return
    drivers, pairs = agreement.drivers, agreement.pairs
    headline = f"{_how_many_hold(drivers, 'top driver').capitalize()} in every fold"
    if len(pairs):
        headline += f", and {_how_many_hold(pairs, 'interacting pair')}"
    failing = [label(name) for sizes in (drivers, pairs) for name in sizes.index[~holds(sizes)]]
    has = agreeing(len(failing), "has", "have")
    detail = f"In some fold, {in_words(failing)} {has} under half the usual effect."
    yield Finding("folds", "folds", f"{headline}.", detail if failing else "")


def label(name: str | tuple[str, str]) -> str:
    return name if isinstance(name, str) else " × ".join(name)


def _how_many_hold(sizes: pd.DataFrame, noun: str) -> str:
    held, count = int(holds(sizes).sum()), len(sizes)
    if count == 1:
        return f"the {noun} {'holds' if held else 'does not hold'}"
    if held == count:
        return f"the {count} {noun}s all hold"
    return f"{held or 'none'} of the {count} {noun}s {agreeing(held, 'holds', 'hold')}"
