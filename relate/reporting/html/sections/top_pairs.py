"""The pairs that act together, and their plots."""

from typing import Any

import numpy as np

from relate.reporting.analysis.grids import Grid
from relate.reporting.analysis.pair_effects import Surface
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.analysis.verdicts import BACKING
from relate.reporting.wording import backing, concepts
from relate.reporting.wording import interactions as words
from relate.reporting.wording.values import grid_labels

#: More make the file larger, and the table of every pair has them too.
MOST_LISTED = 1000
#: Dates' labels are wide, so an axis has room for about this many.
DATE_TICKS = 3
_LISTED = ["source", "target", "interaction", "interaction_stderr", "interacting", *BACKING]
_BESIDE_PLOT = ["source", "target", "verdict", "interaction", *BACKING]


def listed(analysis: Analysis) -> dict[str, Any]:
    effects, pairs = analysis.pair_effects, analysis.pairs
    return {
        "pairs": effects.top[_LISTED].head(MOST_LISTED),
        "measured": bool(pairs["interaction"].notna().any()),
        "backing": backing.tested_note(analysis),
        "missed": [{"source": source, "target": target} for source, target in backing.missed_pairs(analysis)],
        "plots": [_plot(surface, analysis) for surface in effects.surfaces],
        "interacting": int(pairs["interacting"].sum()),
        "background": min((surface.background_rows for surface in effects.surfaces), default=0),
        "notes": words.notes(effects, MOST_LISTED),
    }


def _plot(surface: Surface, analysis: Analysis) -> dict[str, Any]:
    return {
        **{key: surface.pair[key] for key in _BESIDE_PLOT},
        "along": _axis(surface.along, analysis),
        "lines": _axis(surface.lines, analysis),
        "values": surface.values,
        "seen": surface.seen,
        "background": surface.background_rows,
        "output": surface.output,
        "note": words.plot_note(surface, analysis.model),
    }


def _axis(grid: Grid, analysis: Analysis) -> dict[str, Any]:
    labels = grid_labels(grid)
    if analysis.concepts is not None:
        labels = concepts.grid_labels(analysis.concepts.readings, grid)
    tick_step = max(1, len(grid) // DATE_TICKS) if grid.kind == "date" else 1
    return {
        "name": grid.name,
        "labels": labels,
        "ordered": grid.ordered,
        "positions": grid.positions if grid.kind == "numeric" else None,
        "ticks": np.arange(0, len(grid), tick_step),
    }
