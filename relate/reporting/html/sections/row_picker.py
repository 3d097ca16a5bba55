"""A few rows, each with its contributions, and its own pairs beside those of all the rows."""

from typing import Any

import numpy as np
import pandas as pd

from relate.reporting.analysis.measuring import Measurement
from relate.reporting.analysis.picked_rows import MOST_DEPARTURES
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.wording import rows as words
from relate.reporting.wording.units import Unit
from relate.results.display import bar_lengths
from relate.results.row_edges import MOST_EDGES, edge_weights, largest_among

#: The strongest edges of the graph that is drawn beside a row. More fill its ring, and slow the page.
MOST_GRAPH_EDGES = 500


def picker(analysis: Analysis, unit: Unit) -> dict[str, Any]:
    picked = analysis.picked
    return {
        "rows": [_row(analysis, position, unit) for position in picked.table.index],
        "first_row": picked.table.index.get_loc(picked.first),
        "row_count": len(analysis.inputs.table),
        "methods": [_method(analysis, name) for name in picked.pairs],
        "graph": _graph(analysis),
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
        "uniform": method.scores.uniform,
        "inside_steps": contributions is not None and name == contributions.name,
        "overall": strongest.rename(columns={"score": "value"}),
    }


def _row(analysis: Analysis, position: int, unit: Unit) -> dict[str, Any]:
    picked, table, methods = analysis.picked, analysis.inputs.table, analysis.measurements.methods
    base = contributions = None
    if position in picked.steps.index:
        steps = picked.steps.loc[position].to_numpy()
        base, contributions = steps[0], steps[1:]
    edges = [_strongest(local, position, methods[name].floor) for name, local in picked.pairs.items()]
    return {
        "label": f"Row {table.labels[position]}",
        "reason": words.reason(analysis, position),
        "facts": words.facts(analysis, position, unit),
        "values": [words.cell(analysis, position, name) for name in table.frame],
        "output": picked.table.loc[position, "output"],
        "output_name": picked.table.loc[position, "name"],
        "base": base,
        "contributions": contributions,
        "edges": edges,
        "bars": [_bars(one, methods[name]) for name, one in zip(picked.pairs, edges, strict=True)],
        "use": [analysis.global_local.rows[position].get(name) for name in picked.pairs],
    }


def _graph(analysis: Analysis) -> dict[str, Any] | None:
    """The graph that is drawn beside each row's edges."""
    graph = analysis.global_local.graph
    if graph is None:
        return None
    weights = np.triu(edge_weights(graph).to_numpy())
    source, target = np.nonzero(weights)
    names = np.array(graph.names, dtype=object)
    edges = pd.DataFrame({"source": names[source], "target": names[target], "value": weights[source, target]})
    edges = edges.nlargest(MOST_GRAPH_EDGES, "value")
    return {"own": graph is analysis.graphs.own, "edges": edges.assign(share=bar_lengths(edges["value"], 0))}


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


def _strongest(local: pd.DataFrame, position: int, floor: float) -> pd.DataFrame | None:
    """One row's largest pairs above rounding error; None if the method did not explain it."""
    if position not in local.index:
        return None
    values = local.loc[position].to_numpy()
    top = largest_among(np.abs(values), np.abs(values) > floor)[:MOST_EDGES]
    ends = {end: local.columns.get_level_values(end)[top] for end in ("source", "target")}
    return pd.DataFrame({**ends, "value": values[top]})


def _bars(edges: pd.DataFrame | None, method: Measurement) -> np.ndarray | None:
    return None if edges is None else bar_lengths(edges["value"].abs(), method.scores.uniform)
