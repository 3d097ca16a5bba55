"""The pairs that act together, and their plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from relate.reporting.analysis.grids import Grid
from relate.reporting.analysis.pair_effects import Surface, Undrawn
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.analysis.verdicts import BACKING, largest_interactions
from relate.reporting.html.room import Room
from relate.reporting.wording import backing, concepts
from relate.reporting.wording import interactions as words
from relate.reporting.wording.sentences import ends_of
from relate.reporting.wording.values import grid_labels

#: More make the file larger, and the table of every pair has them too.
MOST_LISTED = 1000
#: Dates' labels are wide, so an axis has room for about this many.
DATE_TICKS = 3
_LISTED = ["source", "target", "interaction", "interaction_stderr", "interacting", *BACKING]
_BESIDE_PLOT = ["source", "target", "verdict", "interaction", *BACKING]


def listed(analysis: Analysis, named: Sequence[tuple[str, str]], room: Room) -> dict[str, Any]:
    """``named`` has the pairs that the findings name."""
    effects, pairs = analysis.pair_effects, analysis.pairs
    traced = [effects.trace(*ends) for ends in _to_plot(analysis, named, room)]
    surfaces = [one for one in traced if isinstance(one, Surface)]
    undrawn = [one for one in traced if isinstance(one, Undrawn)]
    return {
        "pairs": effects.top[_LISTED].head(MOST_LISTED),
        "measured": bool(pairs["interaction"].notna().any()),
        "backing": backing.tested_note(analysis),
        "missed": [{"source": source, "target": target} for source, target in backing.missed_pairs(analysis)],
        "plots": [plot(surface, analysis) for surface in surfaces],
        "interacting": int(pairs["interacting"].sum()),
        "background": min((surface.background_rows for surface in surfaces), default=0),
        "notes": words.notes(undrawn, len(effects.top), MOST_LISTED),
    }


def _to_plot(analysis: Analysis, named: Sequence[tuple[str, str]], room: Room) -> list[tuple[str, str]]:
    """The top and the missed pairs while there is room, the next largest up to half of it, and the named."""
    notable = dict.fromkeys([*ends_of(analysis.pair_effects.top), *backing.missed_pairs(analysis)])
    filled = notable | dict.fromkeys(ends_of(largest_interactions(analysis.pairs)))
    count = np.clip(len(notable), room.plots // 2, room.plots)
    chosen = [*list(filled)[:count], *named]
    return list({frozenset(ends): ends for ends in chosen}.values())


def plot(surface: Surface, analysis: Analysis) -> dict[str, Any]:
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
