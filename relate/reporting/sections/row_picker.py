"""A few rows, each with its own edges beside those of all the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.analysis import Locality
from relate.reporting.arguments import Inputs
from relate.reporting.grids import cell_text, output_name
from relate.reporting.measuring import Measurement
from relate.reporting.page import number, percent
from relate.results.edge_scores import EdgeScores

MOST_EDGES = 12


def picker(
    model: Predictor, inputs: Inputs, sample: np.ndarray, found: Mapping[str, Measurement], locality: Locality
) -> dict[str, Any]:
    local = {name: method.scores for name, method in found.items() if method.scores.local_pairs() is not None}
    if inputs.rows is None:
        reasons = _interesting(model, inputs.frame.iloc[sample], local, locality)
        sources, explained = local, list(sample)
    else:
        reasons, explained = dict.fromkeys(range(len(inputs.rows)), ""), inputs.rows
        sources = {name: method.of_chosen_rows for name, method in found.items() if method.of_chosen_rows}
    tables = {name: scores.local_pairs() for name, scores in sources.items()}
    shapley = _shapley_values(next((sources[name] for name in sources if found[name].declared.shapley), None))

    frame = inputs.frame.iloc[[explained[k] for k in reasons]]
    rows = [
        {
            "label": f"Row {inputs.labels[explained[k]]}",
            "reason": reasons[k],
            "values": [cell_text(value) for value in cells],
            "edges": [_strongest(table, k, found[name].floor) for name, table in tables.items()],
            "contributions": shapley.loc[k].reindex(frame.columns).tolist() if k in shapley.index else None,
            **prediction,
        }
        for k, cells, prediction in zip(
            reasons, frame.itertuples(index=False), _predictions(model, frame, inputs.y), strict=True
        )
    ]
    methods = [
        {
            "name": name,
            "quantity": local[name].quantity,
            "rows": len(local[name].rows),
            "overall": local[name]
            .pairs()
            .query(f"score > {found[name].floor}")
            .head(MOST_EDGES)
            .rename(columns={"score": "value"}),
        }
        for name in tables
    ]
    notes = (
        [f"Each row shows its {MOST_EDGES} strongest pairs at most, among those measured."]
        if tables
        else ["No method gave values for single rows."]
    )
    return {"rows": rows, "methods": methods, **_locality(locality, inputs.labels[sample]), "notes": notes}


def _locality(locality: Locality, labels: pd.Index) -> dict[str, Any]:
    if locality is None:
        return {"basis": None, "reach": [], "departures": []}
    edges, rows = locality
    departures = rows.head(8).assign(row=lambda table: [str(labels[k]) for k in table["row"]])
    return {"basis": rows["method"].iloc[0], "reach": edges.head(8), "departures": departures}


def _interesting(
    model: Predictor, sample: pd.DataFrame, local: dict[str, EdgeScores], locality: Locality
) -> dict[int, str]:
    """Places in the sample that are worth a look, and why; if possible, those that all methods explained."""
    places = list(range(len(sample)))
    explained = [set(scores.rows) for scores in local.values()]
    candidates = [k for k in places if all(k in rows for rows in explained)] or places
    frame = sample.iloc[candidates]
    outputs = model.outputs(frame)[np.arange(len(frame)), model.chosen(frame)]
    reasons: dict[int, str] = {}
    if locality is not None:
        order = [int(k) for k in locality[1]["row"] if k in candidates]
        reasons = dict.fromkeys(order[:3], "unusual edges") | dict.fromkeys(order[-1:], "typical edges")
    by_output = np.array(candidates)[np.argsort(outputs, kind="stable")]
    for place, reason in (
        (-1, "highest output"),
        (len(by_output) // 2, "middle output"),
        (0, "lowest output"),
    ):
        reasons.setdefault(int(by_output[place]), reason)
    for place in candidates[:6]:
        reasons.setdefault(place, "drawn at random")
    return reasons


def _strongest(table: pd.DataFrame, position: int, floor: float) -> list[dict[str, Any]] | None:
    if position not in table.index:
        return None
    values = table.loc[position].dropna()
    top = (
        values[values.abs() > floor].sort_values(key=np.abs, ascending=False, kind="stable").head(MOST_EDGES)
    )
    return [{"source": source, "target": target, "value": value} for (source, target), value in top.items()]


def _shapley_values(scores: EdgeScores | None) -> pd.DataFrame:
    """Each column's main effect and half of each of its pairs; empty unless every pair was measured."""
    if scores is None or scores.matrix().isna().to_numpy().any():
        return pd.DataFrame()
    values, pairs = scores.main_effects(), scores.local_pairs()
    if values is None or pairs is None:
        return pd.DataFrame()
    for end in ("source", "target"):
        values += pairs.T.groupby(level=end).sum().T.reindex(columns=values.columns, fill_value=0) / 2
    return values


def _predictions(model: Predictor, frame: pd.DataFrame, y: pd.Series | None) -> list[dict[str, Any]]:
    outputs, chosen = model.outputs(frame), model.chosen(frame)
    labels = model.predict(frame)
    chances = None
    if model.has_probabilities:  # at a threshold of its own, the predicted class need not be the likeliest
        chances = model.predict_proba(frame)[
            np.arange(len(frame)), pd.Index(model.classes).get_indexer(labels)
        ]
    predictions = []
    for k, position in enumerate(frame.index):
        name, facts = output_name(model, int(chosen[k])), []
        if model.classifies:
            facts.append(
                ("Predicted", f"{labels[k]}" + ("" if chances is None else f" ({percent(chances[k])})"))
            )
        elif model.scale == "margin" and labels.ndim == 1:
            facts.append(("Predicted", number(labels[k], 4)))
        if y is not None:
            facts.append(("Actual", cell_text(y.iloc[position])))
        facts.insert(
            len(facts) * model.classifies, (name[0].upper() + name[1:], number(outputs[k, chosen[k]], 4))
        )
        predictions.append({"facts": facts})
    return predictions
