"""Putting a report's pairs to the test of held-out rows, on as many rows as can be afforded."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.arguments import Inputs
from relate.reporting.backing import back_pairs
from relate.reporting.measuring import Measurement, explain_rows, failure
from relate.results.edge_scores import EdgeScores

MOST_ROWS = 2000
MOST_PAIRS = 12
#: Every row meets the same few, so most of what they add is an effect of one column, which the test removes.
BACKGROUND_ROWS = 8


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
    try:
        shortlisted = _on_more_rows(model, inputs.frame, order, background, table, driving)
        scores = shortlisted or driving[0].scores
        backing = back_pairs(model, inputs.frame, inputs.y, scores._relabelled(order[scores.rows]))
    except Exception as error:  # the rest of the report does not need it
        return table, f"No pair was tested on the held-out rows: {failure(error)}"
    tested = backing.pairs.set_index(["source", "target"])
    tested = pd.concat([tested, tested.swaplevel()]).reindex(
        pd.MultiIndex.from_frame(table[["source", "target"]])
    )
    marks = {name: pd.array(tested[name], dtype="boolean") for name in ("backed", "too_few_rows")}
    note = backing.note
    if shortlisted and len(backing.pairs) == MOST_PAIRS:
        note = f"The largest {MOST_PAIRS} pairs were tested on {len(scores.rows):,} held-out rows."
    return table.assign(**marks), note


def _on_more_rows(
    model: Predictor,
    frame: pd.DataFrame,
    order: np.ndarray,
    background: pd.DataFrame,
    table: pd.DataFrame,
    driving: list[Measurement],
) -> EdgeScores | None:
    """The top pairs' values from a screen, if that can cover far more rows than were explained."""
    screen = next((method.explainer for method in driving if method.declared.screens), None)
    if screen is None or not {"pairs", "background", "max_background", "max_rows"} <= set(
        screen.get_params()
    ):
        return None
    top = table[table["interaction"] > 0].nlargest(MOST_PAIRS, "interaction")[["source", "target"]]
    few = background.head(BACKGROUND_ROWS)
    cost = len(few) * (1 + len(top) + len(np.unique(top)))
    count = min(len(order), MOST_ROWS, int(model.budget(shared=True) / 2 / cost))
    if count < 2.5 * len(driving[0].scores.rows):
        return None
    return explain_rows(
        model, screen.replace(pairs=top, background=few, max_background=len(few)), frame.iloc[order[:count]]
    )
