"""The table of pairs."""

from typing import Any

import pandas as pd

from relate.reporting.analysis.measuring import Measurements
from relate.reporting.analysis.pipeline import DataAnalysis
from relate.reporting.analysis.verdicts import is_true
from relate.reporting.html.room import Room
from relate.reporting.wording import pairs as words


def first_pairs(pairs: pd.DataFrame, room: Room) -> pd.DataFrame:
    """The pairs that the file holds. A pair that the data have is among them, however small."""
    in_data = is_true(pairs["backed"]) | is_true(pairs["missed"])
    room_for_others = room.pairs - in_data.sum()
    place_among_others = (~in_data).cumsum()
    return pairs[in_data | (place_among_others <= room_for_others)]


def table(analysis: DataAnalysis, measurements: Measurements, room: Room) -> dict[str, Any]:
    methods = [
        {"name": analysis.method_columns[name], "quantity": method.scores.quantity}
        for name, method in measurements.methods.items()
    ]
    graphs = [{"name": name, "quantity": "graph"} for name in analysis.compared]
    notes = words.table_notes(len(analysis.pairs), room.pairs, measurements, analysis.compared)
    return {"methods": methods + graphs, "notes": notes}
