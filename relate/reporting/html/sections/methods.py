"""The methods side by side."""

from typing import Any

from relate.interfaces.explainer import Explainer
from relate.reporting.analysis.deletion import Deletion, Support
from relate.reporting.analysis.measuring import Measurement
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.wording.global_local import VERDICTS
from relate.results.display import bar_lengths

#: The pairs that are named for each method. The table of pairs has the rest.
TOP_PAIRS = 5
_AGREEMENT = ("correlation", "overlap", "shared", "compared")


def side_by_side(analysis: Analysis) -> dict[str, Any]:
    measurements, comparison = analysis.measurements, analysis.comparison
    agreement = {}
    if comparison is not None:
        agreement = {key: getattr(comparison, key).to_numpy() for key in _AGREEMENT}
        agreement["top"] = comparison.top
    return {
        "methods": [_card(name, method) for name, method in measurements.methods.items()],
        **agreement,
        "faithfulness": [_deletion(name, test) for name, test in analysis.global_local.deletions.items()],
        "left_out": [{"name": name, "reason": reason} for name, reason in measurements.left_out.items()],
    }


def _card(name: str, method: Measurement) -> dict[str, Any]:
    scores, pairs = method.scores, method.scores.pairs()
    top = pairs[pairs["score"] > method.floor].head(TOP_PAIRS)
    return {
        "name": name,
        "quantity": scores.quantity,
        "description": method.declared.description or _first_line(method.explainer),
        "uniform": scores.uniform,
        "top": top.assign(share=bar_lengths(top["score"], scores.uniform)),
        "notes": scores.notes,
    }


def _deletion(name: str, test: Deletion) -> dict[str, Any]:
    return {
        "name": name,
        "deleted": test.deleted,
        "top": test.top,
        "random": test.random,
        "p_value": test.p_value,
        "supported": test.support is Support.SUPPORTED,
        "verdict": VERDICTS[test.support],
    }


def _first_line(explainer: Explainer) -> str:
    text = (type(explainer).__doc__ or "").strip().partition("\n")[0]
    # A dataclass with no docstring is given its signature as one.
    return "" if text.startswith(f"{type(explainer).__name__}(") else text
