"""The methods side by side."""

from typing import Any

from relate.reporting.analysis import Study


def side_by_side(study: Study) -> dict[str, Any]:
    measurements, comparison = study.measurements, study.comparison
    methods, faithfulness = [], []
    for name, scores in measurements.scores.items():
        pairs = scores.pairs()
        methods.append(
            {
                "name": name,
                "quantity": scores.quantity,
                "description": measurements.descriptions[name],
                "top": pairs[pairs["score"] > study.floor_of(name)].head(5),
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
