"""The columns by importance, alone and by redundant group."""

from typing import Any

import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis.column_effects import ColumnEffect, ColumnEffects
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.html.room import Room
from relate.reporting.html.sections import contribution_plot
from relate.reporting.wording import drivers as words
from relate.reporting.wording.formats import in_words
from relate.reporting.wording.methods import NO_CONTRIBUTIONS

#: The other columns of its group that are named beside a redundant one. More would not fit the line.
MOST_TWINS = 2


def ranking(analysis: Analysis, room: Room) -> dict[str, Any]:
    effects, contributions = analysis.column_effects, analysis.contributions
    if effects is None or contributions is None:
        return {"columns": [], "groups": [], "rows": 0, "notes": [NO_CONTRIBUTIONS]}

    twins = {}
    for group in analysis.redundancy.groups:
        for name in group.columns:
            twins[name] = in_words([other for other in group.columns if other != name], MOST_TWINS)
    drawn = list(effects.columns)[: room.curves]
    plots = {name: curve(effects.columns[name], effects, analysis.model, room) for name in drawn}

    table = effects.table
    columns = table.assign(
        summary=[words.direction_summary(effect) for effect in effects.columns.values()],
        share=table["importance"] / (table["importance"].sum() or 1),
        twins=table["column"].map(twins.get),
        curve=table["column"].map(plots.get),
    )
    return {
        "columns": columns,
        "groups": effects.groups,
        "rows": len(contributions.values),
        "notes": words.notes(effects, contributions, room.dots, room.curves),
        "colours": words.colour_guide(effects, analysis.model),
    }


def curve(effect: ColumnEffect, effects: ColumnEffects, model: Predictor, room: Room) -> dict[str, Any]:
    """The dots are coloured by the explained output where that varies, and else by the column's partner."""
    if effects.row_outputs is not None:
        if model.classifies:
            classes = [str(model.classes[position]) for position in effects.row_outputs]
            colours = pd.Series(classes, name="the predicted class")
        else:
            colours = pd.Series(effects.row_outputs, name="the largest output")
        return contribution_plot.plot(effect, colours, "categorical", room.dots)
    if effect.partner is None:
        return contribution_plot.plot(effect, None, None, room.dots)
    partner = effects.columns[effect.partner]
    return contribution_plot.plot(effect, partner.cells, partner.kind, room.dots)
