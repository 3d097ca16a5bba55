"""Putting a report's pairs to the test of held-out rows, on as many rows as can be afforded."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from relate.data import cells
from relate.errors import listing
from relate.explaining.predictor import BATCH_ROWS, Predictor
from relate.reporting.analysis import backing
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.measuring import Measurement, explain_rows, failure, report_budget
from relate.results.edge_scores import EdgeScores

#: The most local values to keep of a method that has a quick way through the model.
MOST_VALUES = 4_000_000
# For any other model, a screen measures the top pairs.
MOST_ROWS = 2000
MOST_PAIRS = 12
#: Every row meets the same few, so most of what they add is an effect of one column, which the test removes.
BACKGROUND_ROWS = 8
MAIN_EFFECT_ROWS = 2


def mark_backed(
    table: pd.DataFrame,
    model: Predictor,
    inputs: Inputs,
    order: np.ndarray,
    background: pd.DataFrame,
    methods: Mapping[str, Measurement],
) -> tuple[pd.DataFrame, str]:
    """The pairs with ``backed`` and ``too_few_rows`` filled in, and a sentence on what was tested.

    ``order`` has positions in the report's rows, and begins with those that were explained.
    """
    driving = [method for method in methods.values() if method.drives_verdicts]
    if inputs.y is None or not inputs.held_out:
        return table, "No pair was tested on held-out rows: that takes their target, and held_out=True."
    if not driving or not (table["interaction"] > 0).any():
        return table, "There was no interaction to test on the held-out rows."
    # Where a column never changes in these rows, its pairs' values are the other column's own effect.
    still = [name for name, column in inputs.frame.items() if _never_changes(column)]
    y, testable = inputs.y, table[~table["source"].isin(still) & ~table["target"].isin(still)]

    def test(scores: EdgeScores) -> tuple[pd.DataFrame, str]:
        found = backing.back_pairs(model, inputs.frame, y, scores._relabelled(order[scores.rows]))
        tested, every = found.pairs.set_index(["source", "target"]), testable[["source", "target"]]
        tested = pd.concat([tested, tested.swaplevel()]).reindex(pd.MultiIndex.from_frame(every))
        marks = tested[["backed", "too_few_rows"]].astype("boolean").set_axis(testable.index)
        return marks.reindex(table.index), found.note

    rows, scores, screened = inputs.frame.iloc[order[: backing.MOST_ROWS]], driving[0].scores, None
    try:
        if driving[0].fast:
            scores = _every_pair(model, rows, background, driving[0], len(table)) or scores
        else:
            screened = _top_pairs(model, rows, background.head(BACKGROUND_ROWS), testable, driving)
        marks, note = test(screened or scores)
        if screened:
            # A screen's values differ in size from those reported, so they can back a pair but not refute it.
            marks["too_few_rows"] |= ~marks["backed"] & test(scores)[0]["too_few_rows"].fillna(True)
            if 0 < (count := marks["backed"].count()) < (table["interaction"] > 0).sum():
                note = f"The largest {count} pairs were tested on {len(screened.rows):,} held-out rows."
    except Exception as error:  # the rest of the report does not need it
        return table, f"No pair was tested on the held-out rows: {failure(error)}"
    acting = table.loc[table["interaction"] > 0, ["source", "target"]].to_numpy()
    if untested := [name for name in still if name in acting]:
        note += f" A pair with {listing(untested, 5)} cannot be tested: these rows all have the same value."
    return table.assign(**marks), note


def _never_changes(column: pd.Series) -> bool:
    return not cells.holds_vectors(column) and column.nunique(dropna=False) < 2


def _every_pair(
    model: Predictor, rows: pd.DataFrame, background: pd.DataFrame, method: Measurement, pairs: int
) -> EdgeScores | None:
    """A method that could afford so many rows can afford far more against a small background."""
    rows = rows.head(min(MOST_VALUES // pairs, 5 * len(method.scores.rows)))
    explainer = method.explainer.narrowed(background=background)
    if explainer is None or len(rows) < 2 * len(method.scores.rows):
        return None
    return explain_rows(model, explainer, rows)


def _top_pairs(
    model: Predictor, rows: pd.DataFrame, few: pd.DataFrame, table: pd.DataFrame, driving: list[Measurement]
) -> EdgeScores | None:
    """A screen's values of the top pairs, if it can cover far more rows than were explained."""
    screen = next((method.explainer for method in driving if method.declared.screens), None)
    if screen is None:
        return None
    top = table[table["interaction"] > 0].nlargest(MOST_PAIRS, "interaction")[["source", "target"]]
    cost = len(few) * (1 + len(top) + len(np.unique(top))) + MAIN_EFFECT_ROWS * len(model.names)
    rows = rows.head(min(MOST_ROWS, int(report_budget(model, supporting=True) / cost)))
    if top.empty or len(rows) < 2 * len(driving[0].scores.rows):
        return None
    if (screen := screen.narrowed(pairs=top.to_numpy().tolist(), background=few)) is None:
        return None
    scores = explain_rows(model, screen, rows)
    if (local := scores.local_pairs()) is None:
        return None
    ends = [pd.Index(model.names).get_indexer(local.columns.get_level_values(end)) for end in (0, 1)]
    return EdgeScores.from_pairs(
        model.names,
        np.sort(ends, axis=0).T,
        local,
        main_effects=_main_effects(model, rows.iloc[local.index], few.head(MAIN_EFFECT_ROWS)),
        method=scores.method,
        quantity=scores.quantity,
        rows=local.index,
    )


def _main_effects(model: Predictor, rows: pd.DataFrame, background: pd.DataFrame) -> np.ndarray:
    """What each cell does alone. Without these, a step in one column's effect could pass for a pair's."""
    mixer, alone = model.mixer(rows, background), np.eye(len(model.names), dtype=bool)[None]
    row, other = np.indices((len(rows), len(background))).reshape(2, -1)
    batches = np.array_split(np.arange(len(row)), 1 + len(row) * len(model.names) // BATCH_ROWS)
    outputs = np.vstack([mixer(row[at], other[at], alone) for at in batches])
    effects = outputs.reshape(len(rows), len(background), -1).mean(1)
    return effects - effects.mean(0)
