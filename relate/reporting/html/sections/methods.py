"""The methods side by side."""

from typing import Any

from relate.interfaces.explainer import Explainer
from relate.reporting.analysis.measuring import Measurements
from relate.results.comparison import Comparison

#: The pairs that are named for each method. The table of pairs has the rest.
TOP_PAIRS = 5


def side_by_side(measurements: Measurements, comparison: Comparison | None) -> dict[str, Any]:
    methods, faithfulness = [], []
    for name, method in measurements.methods.items():
        scores, pairs = method.scores, method.scores.pairs()
        methods.append(
            {
                "name": name,
                "quantity": scores.quantity,
                "description": method.declared.description or _first_line(method.explainer),
                "top": pairs[pairs["score"] > method.floor].head(TOP_PAIRS),
                "notes": scores.notes,
            }
        )
        if (figures := _faithfulness(scores.details.get("faithfulness"))) is not None:
            faithfulness.append({"name": name, **figures})
    agreement = {}
    if comparison is not None:
        agreement = {key: getattr(comparison, key).to_numpy() for key in ("correlation", "overlap", "shared")}
        agreement["top"] = comparison.top
    return {
        "methods": methods,
        **agreement,
        "faithfulness": faithfulness,
        "left_out": [{"name": name, "reason": reason} for name, reason in measurements.left_out.items()],
    }


def _faithfulness(figures: Any) -> dict[str, float] | None:
    """A third party's details may hold anything under this name."""
    try:
        return {
            "deleted": int(figures["edges"]),
            "top": float(figures["top"]),
            "random": float(figures["random"]),
        }
    except (TypeError, KeyError, IndexError, ValueError):
        return None


def _first_line(explainer: Explainer) -> str:
    text = (type(explainer).__doc__ or "").strip().partition("\n")[0]
    # A dataclass with no docstring is given its signature as one.
    return "" if text.startswith(f"{type(explainer).__name__}(") else text
