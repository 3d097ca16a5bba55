"""What a contrast's page takes from each report's own content: its size and score, and its curves."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from relate.reporting.analysis.contrasts import ContrastAnalysis, Side
from relate.reporting.wording.formats import MISSING, number, percent

#: The columns whose curves are laid over each other.
MOST_CURVES = 12
#: The metrics that are given, where a report has them: each one's name, and how it is written.
_METRICS: dict[str, tuple[str, Callable[[float], str]]] = {
    "accuracy": ("Accuracy", percent),
    "auc": ("AUC", number),
    "r2": ("R²", number),
    "mae": ("Mean error", number),
    "ndcg": ("NDCG", number),
    "concordance": ("Concordance index", number),
}


def overview(sides: Mapping[str, Side]) -> list[dict[str, Any]]:
    """A line for each figure that some report has, with a text for each report."""
    table = pd.DataFrame([_figures(side) for side in sides.values()]).fillna(MISSING)
    return [{"name": name, "values": texts.tolist()} for name, texts in table.items()]


def directions(sides: Mapping[str, Side], column: str) -> list[str]:
    return [_driver(side, column).get("summary") or "" for side in sides.values()]


def curves(analysis: ContrastAnalysis, ranked: Sequence[str]) -> list[dict[str, Any]]:
    """For each column that two reports draw, each report's mean contribution along it."""
    same_output = len(analysis.outputs) == 1
    found = []
    for column in ranked:
        lines = {}
        for name, side in analysis.sides.items():
            driver = _driver(side, column)
            if driver.get("direction") != "by class" and "means" in (driver.get("curve") or {}):
                lines[name] = _line(driver["curve"], 1 if same_output else side.spread or 1)
        if len(lines) > 1:
            found.append({"column": column, "as_shares": not same_output, "lines": lines})
    return found[:MOST_CURVES]


def _section(side: Side, key: str) -> dict[str, Any]:
    return next((section for section in side.content["sections"] if section["id"] == key), {})


def _driver(side: Side, column: str) -> dict[str, Any]:
    return next((row for row in _section(side, "drivers").get("columns", []) if row["column"] == column), {})


def _figures(side: Side) -> dict[str, str]:
    figures = {"Rows": f"{side.content['rows']['given']:,}"}
    if not side.is_scored:
        return figures
    section, target = _section(side, "model"), side.content["unit"]["target"] or "the target"
    for row in section["target"]:
        if row["class"] is None:
            figures[f"Mean of {target}"] = number(row["mean"])
        else:
            figures[f"Share in which {target} is {row['class']}"] = percent(row["mean"])
    for metric, (name, written) in _METRICS.items():
        if metric in side.scores:
            figures[name] = written(side.scores[metric]["model"])
    figures["Scored on"] = "held-out rows" if section["held_out"] else "rows it may have seen"
    return figures


def _line(curve: Mapping[str, Any], unit: float) -> dict[str, Any]:
    """A point with no ``value`` stands at its label. "other" pools different categories in each report."""
    points = [
        {"value": mean.get("value"), "label": mean["label"], "y": mean["y"] / unit, "rows": mean["rows"]}
        for mean in curve["means"]
        if not mean.get("pooled")
    ]
    return {"points": points, "evenly_spaced": curve["evenly_spaced"]}
