"""A few rows, each with its contributions, and its own pairs beside those of all the rows."""

from typing import Any

import numpy as np
import pandas as pd

from relate.reporting.analysis.picked_rows import MOST_DEPARTURES
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.wording import rows as words
from relate.reporting.wording.units import Unit
from relate.reporting.wording.values import cell_text

#: For one row and method. More would crowd its drawing.
MOST_EDGES = 10


def picker(analysis: Analysis, unit: Unit) -> dict[str, Any]:
    picked = analysis.picked
    return {
        "rows": [_row(analysis, position, unit) for position in picked.table.index],
        "methods": [_method(analysis, name) for name in picked.pairs],
        **_locality(analysis),
        "notes": words.notes(analysis, unit),
    }


def _method(analysis: Analysis, name: str) -> dict[str, Any]:
    """A local method, and its strongest pairs over all the explained rows."""
    method, contributions = analysis.measurements.methods[name], analysis.contributions
    pairs = method.scores.pairs()
    strongest = pairs[pairs["score"] > method.floor].head(MOST_EDGES)
    has_negative_values = bool((analysis.picked.pairs[name] < 0).to_numpy().any())
    return {
        "name": name,
        "quantity": method.scores.quantity,
        "rows": len(method.scores.rows),
        "signed": method.declared.effect_sizes or has_negative_values,
        "inside_steps": contributions is not None and name == contributions.name,
        "overall": strongest.rename(columns={"score": "value"}),
    }


def _row(analysis: Analysis, position: int, unit: Unit) -> dict[str, Any]:
    picked, table, methods = analysis.picked, analysis.inputs.table, analysis.measurements.methods
    base = contributions = None
    if position in picked.steps.index:
        steps = picked.steps.loc[position].to_numpy()
        base, contributions = steps[0], steps[1:]
    return {
        "label": f"Row {table.labels[position]}",
        "reason": words.reason(analysis, position),
        "facts": words.facts(analysis, position, unit),
        "values": [cell_text(column.iloc[position]) for _, column in table.frame.items()],
        "output": picked.table.loc[position, "output"],
        "base": base,
        "contributions": contributions,
        "edges": [_strongest(local, position, methods[name].floor) for name, local in picked.pairs.items()],
    }


def _locality(analysis: Analysis) -> dict[str, Any]:
    locality = analysis.locality
    if locality is None:
        return {"basis": None, "reach": [], "departures": []}
    rows = locality.rows.head(MOST_DEPARTURES)
    departures = rows.assign(
        row=[str(analysis.inputs.table.labels[position]) for position in rows["row"]],
        place=analysis.picked.table.index.get_indexer(rows["row"]),
    )
    return {"basis": locality.method, "reach": locality.edges.head(MOST_DEPARTURES), "departures": departures}


def _strongest(local: pd.DataFrame, position: int, floor: float) -> list[dict[str, Any]] | None:
    """One row's largest pairs above rounding error; None if the method did not explain it."""
    if position not in local.index:
        return None
    values = local.loc[position].dropna()
    values = values[values.abs() > floor]
    top = values.sort_values(key=np.abs, ascending=False, kind="stable").head(MOST_EDGES)
    return [{"source": source, "target": target, "value": value} for (source, target), value in top.items()]
