"""The pairs that act together, and their plots."""

from typing import Any

import pandas as pd

from relate.reporting.analysis.pair_effects import PairEffects

MOST_LISTED = 1000
_KEYS = ["source", "target", "interaction", "interaction_stderr", "interacting", "backed", "too_few_rows"]


def listed(effects: PairEffects, pairs: pd.DataFrame, backing: str) -> dict[str, Any]:
    notes = list(effects.notes)
    if len(effects.top) > MOST_LISTED:
        notes.append(f"The largest {MOST_LISTED:,} of {len(effects.top):,} pairs are listed here.")
    return {
        "pairs": effects.top[_KEYS].head(MOST_LISTED),
        "measured": bool(pairs["interaction"].notna().any()),
        "backing": backing,
        "plots": effects.plots,
        "interacting": int(pairs["interacting"].sum()),
        "background": min((plot["background"] for plot in effects.plots), default=0),
        "notes": notes,
    }
