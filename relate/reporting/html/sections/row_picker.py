"""A few rows, each with its contributions, and its own pairs beside those of all the rows."""

from typing import Any

import numpy as np
import pandas as pd

from relate.reporting.analysis.contributions import NO_CONTRIBUTIONS
from relate.reporting.analysis.grids import cell_text
from relate.reporting.analysis.picked_rows import MOST_DEPARTURES
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.wording.formats import number
from relate.reporting.wording.units import as_chance

MOST_EDGES = 10


def picker(analysis: Analysis) -> dict[str, Any]:
    picked, found, contributions = analysis.picked, analysis.measurements.methods, analysis.contributions
    methods = [
        {
            "name": name,
            "quantity": found[name].scores.quantity,
            "rows": len(found[name].scores.rows),
            "signed": found[name].declared.effect_sizes or bool((table < 0).to_numpy().any()),
            "inside_steps": contributions is not None and name == contributions.name,
            "overall": found[name]
            .scores.pairs()
            .query(f"score > {found[name].floor}")
            .head(MOST_EDGES)
            .rename(columns={"score": "value"}),
        }
        for name, table in picked.pairs.items()
    ]
    notes = list(picked.notes)
    if contributions is None:
        notes.append(NO_CONTRIBUTIONS)
    else:
        notes.append(
            "The average is that of the background rows"
            + (
                ", on log-odds; its chance is therefore not the class’s share of the rows."
                if analysis.unit.chance
                else "."
            )
            + " In Python, report.row(label) gives the steps of any row."
        )
    rows = [_row(analysis, position) for position in picked.table.index]
    return {"rows": rows, "methods": methods, **_locality(analysis), "notes": notes}


def _row(analysis: Analysis, position: int) -> dict[str, Any]:
    picked, inputs, found = analysis.picked, analysis.inputs, analysis.measurements.methods
    about, facts = picked.table.loc[position], []
    name = (
        about["name"]
        if analysis.unit.subject != f"predicted {analysis.unit.target}"
        else analysis.unit.subject
    )
    if "predicted" in about:
        chance = f" ({as_chance(about['chance'])})" if "chance" in about else ""
        predicted = about["predicted"] if analysis.model.classifies else number(about["predicted"], 4)
        facts.append(("Predicted", f"{predicted}{chance}"))
    if inputs.y is not None:
        facts.append(("Actual", cell_text(inputs.y.iloc[position])))
    facts.insert(
        len(facts) * ("predicted" in about), (name[0].upper() + name[1:], number(about["output"], 4))
    )
    steps = picked.steps.loc[position].to_numpy() if position in picked.steps.index else None
    return {
        "label": f"Row {inputs.table.labels[position]}",
        "reason": about["reason"],
        "facts": facts,
        "values": [cell_text(column.iloc[position]) for _, column in inputs.frame.items()],
        "output": about["output"],
        "base": None if steps is None else steps[0],
        "contributions": None if steps is None else steps[1:],
        "edges": [_strongest(table, position, found[key].floor) for key, table in picked.pairs.items()],
    }


def _locality(analysis: Analysis) -> dict[str, Any]:
    if (locality := analysis.locality) is None:
        return {"basis": None, "reach": [], "departures": []}
    rows = locality.rows.head(MOST_DEPARTURES)
    departures = rows.assign(
        row=[str(analysis.inputs.table.labels[position]) for position in rows["row"]],
        place=analysis.picked.table.index.get_indexer(rows["row"]),
    )
    return {"basis": locality.method, "reach": locality.edges.head(MOST_DEPARTURES), "departures": departures}


def _strongest(table: pd.DataFrame, position: int, floor: float) -> list[dict[str, Any]] | None:
    if position not in table.index:
        return None
    values = table.loc[position].dropna()
    top = (
        values[values.abs() > floor].sort_values(key=np.abs, ascending=False, kind="stable").head(MOST_EDGES)
    )
    return [{"source": source, "target": target, "value": value} for (source, target), value in top.items()]
