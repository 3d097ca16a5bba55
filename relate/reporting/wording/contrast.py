"""What differs between several reports, in plain sentences."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from relate.reporting.analysis.contrasts import ContrastAnalysis
from relate.reporting.wording.formats import fixed, in_words, percent
from relate.reporting.wording.sentences import Finding

#: Sentences for each quantity. The remaining differences are counted, and are in the tables.
MOST_FINDINGS = 5
#: With so many times the rows of another, a flexible model can be another model for that alone.
UNEVEN_ROWS = 2


def contrast_title(analysis: ContrastAnalysis) -> str:
    return f"{in_words(list(analysis.sides))}, side by side"


def no_difference(analysis: ContrastAnalysis) -> str:
    """What is said in place of findings. It names what was compared, which may be nothing."""
    subjects = {
        "importance": "how much a column counts",
        "interaction": "how much a pair acts together",
        "dependence": "how closely a pair is related",
    }
    compared = [words for quantity, words in subjects.items() if analysis.was_compared(quantity)]
    if not compared:
        return "Nothing could be compared."
    *others, last = compared
    subject = f"{', in '.join(others)} or in {last}" if others else last
    return f"No column and no pair differs clearly, and by enough to matter, in {subject}."


def contrast_findings(analysis: ContrastAnalysis) -> Iterator[Finding]:
    """The reversals, and then the largest differences in each quantity."""
    for column, row in analysis.reversals.iterrows():
        detail = f"Higher values raise the prediction in {row.up}, and lower it in {row.down}."
        yield Finding("importance", "importance", f"The effect of {column} turns round.", detail)

    for quantity, found in analysis.differing.items():
        unsaid = len(found) - MOST_FINDINGS
        for place, (label, row) in enumerate(found.head(MOST_FINDINGS).iterrows(), 1):
            headline, detail = _difference(quantity, label, row)
            if place == MOST_FINDINGS and unsaid:
                detail += f" {unsaid:,} more differ in this way."
            yield Finding(quantity, quantity, headline, detail)


def _difference(quantity: str, label: Any, row: pd.Series) -> tuple[str, str]:
    """The headline and the detail for one difference. ``label`` is a column, or a pair of columns."""
    where = f"in {row.higher} than in {row.lower}"
    if quantity == "dependence":
        return (
            f"{in_words(label)} are more closely related {where}.",
            f"On a scale from 0 to 1, and with the same other columns known, {fixed(row.high, 2)} against "
            f"{fixed(row.low, 2)}.",
        )
    sizes = f"{percent(row.high)} of the spread of the output, against {percent(row.low)}"
    if quantity == "interaction":
        return f"{in_words(label)} act together more {where}.", f"Their joint effect is {sizes}."
    return f"{label} counts for more {where}.", f"It moves a prediction by {sizes}."


def contrast_notices(analysis: ContrastAnalysis) -> Iterator[str]:
    """What could not be compared, or only in part."""
    for name, side in analysis.sides.items():
        present = set(side.names)
        if absent := [column for column in analysis.names if column not in present]:
            yield f"{name} lacks {in_words(absent)}, so nothing is compared for it there."
        if side.output and not side.is_scored:
            yield f"The model of {name} was not scored, so its errors leave out the luck of its fit."
        if side.summary is None:
            yield (
                f"How closely the columns are related in {name} is not compared: it has too few "
                "independent rows, or was made by an earlier version."
            )

    rows = {name: side.fitting_rows for name, side in analysis.sides.items() if side.output}
    if len(analysis.changed("importance")) or len(analysis.changed("interaction")):
        fewest, *_, most = sorted(rows, key=rows.__getitem__)
        if rows[most] >= UNEVEN_ROWS * rows[fewest]:
            yield (
                f"{fewest} rests on {rows[fewest]:,} rows, and {most} on {rows[most]:,}. A model that is "
                "fitted on more rows learns finer effects, so the models can differ where their data do not."
            )

    if analysis.incomparable:
        pairs = in_words([" · ".join(pair) for pair in analysis.incomparable])
        yield (
            f"These related pairs are not compared: {pairs}. In some report a column hardly varies, is fixed "
            "by its neighbours, holds vectors or other categories, or has a different share of missing cells."
        )

    if len(analysis.outputs) > 1:
        outputs = sorted(f"{name} for {target}" if target else name for name, target in analysis.outputs)
        yield (
            f"The reports explain different outputs ({in_words(outputs)}), so each figure is a share "
            "of the spread of its own."
        )
