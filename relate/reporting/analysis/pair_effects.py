"""How the top pairs act: the model's mean output over a grid of two columns' values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from relate.data.table import Table
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.grids import Grid, axis_kind, crossed, grid_of, output_name, rows_at
from relate.reporting.analysis.measuring import failure

#: So many pairs are listed even if none is interacting.
LEAST_PAIRS = 6
MOST_PLOTS = 18

#: From rows and the columns that vary to the mean outputs, and the number of background rows.
Curves = Callable[[pd.DataFrame, Sequence[str]], tuple[np.ndarray, int]]


@dataclass(frozen=True)
class PairEffects:
    #: The pairs that are backed or interacting, and at least the largest few; the largest first.
    top: pd.DataFrame
    plots: Sequence[dict[str, Any]]
    notes: Sequence[str]


def trace_pairs(model: Predictor, reference: Table, curves: Curves, pairs: pd.DataFrame) -> PairEffects:
    acting = pairs[pairs["interaction"] > 0].sort_values("interaction", ascending=False, kind="stable")
    counts = acting["interacting"].fillna(False) | acting["backed"].fillna(False)
    top = acting[counts | (np.arange(len(acting)) < LEAST_PAIRS)]
    plots, notes = [], []
    for pair in top.head(MOST_PLOTS).to_dict("records"):
        try:
            plot = _plot(model, reference, curves, pairs, pair["source"], pair["target"])
        except Exception as error:  # the user's model, on rows that it may never have met
            plot = failure(error)
        if isinstance(plot, str):
            notes.append(f"{pair['source']} · {pair['target']} is not drawn: {plot}")
        else:
            keys = ("source", "target", "verdict", "interaction", "backed", "too_few_rows")
            plots.append({key: pair[key] for key in keys} | plot)
    if len(top) > MOST_PLOTS:
        notes.append(f"The largest {MOST_PLOTS} of these {len(top):,} pairs have a plot.")
    return PairEffects(top, plots, notes)


def _plot(
    model: Predictor, reference: Table, curves: Curves, pairs: pd.DataFrame, *names: str
) -> dict[str, Any] | str:
    table = reference.frame
    kinds = {name: axis_kind(reference, name) for name in names}
    if "vector" in kinds.values():
        return "a column of vectors has no axis."
    fine = [grid_of(table[name], kinds[name], points=25, categories=12, tail=0.02) for name in names]
    along, other = sorted(fine, key=lambda grid: (-len(grid), grid.positions is None))
    lines = grid_of(table[other.name], other.kind, points=4, categories=6, tail=0.1)

    means, background = curves(crossed(table[:1], lines, along), names)
    means = means.reshape(len(lines), len(along), -1)
    notes = [
        f"Of {grid.name}, the commonest {len(grid)} of {len(grid) + grid.left_out:,} categories are shown."
        for grid in (along, lines)
        if grid.left_out
    ]
    position = int(model.chosen(table[:1])[0])
    if model.output != output_name(model, position):  # rows are explained on different outputs
        pure = means - means.mean(0, keepdims=True)
        position = int((pure - pure.mean(1, keepdims=True)).var((0, 1)).argmax())
        notes.append(
            f"Drawn for the {'class' if model.classifies else 'output'} in which this pair acts most."
        )
    notes += _torn_apart(pairs, names)
    seen = rows_at(lines, along) > 0
    if len(along) > 12:  # a small table leaves gaps between neighbouring values by chance
        seen = maximum_filter1d(seen, 3, axis=1)
    return {
        "along": _axis(along),
        "lines": _axis(lines),
        "values": means[..., position],
        "seen": seen,
        "background": background,
        "output": output_name(model, position),
        "note": " ".join(notes),
    }


def _torn_apart(pairs: pd.DataFrame, names: tuple[str, ...]) -> list[str]:
    """A warning where a drawn column is varied without a third that moves with it in the data."""
    pairs = pairs[pairs["strong"]]
    pairs = pairs[pairs["source"].isin(names) != pairs["target"].isin(names)]
    if pairs.empty:
        return []
    ends = pairs.sort_values("dependence", ascending=False).iloc[0][["source", "target"]]
    held, varied = sorted(ends, key=lambda name: name in names)
    return [f"{varied} is varied without {held}, which moves with it, so the heights may be unrealistic."]


def _axis(grid: Grid) -> dict[str, Any]:
    every = np.arange(len(grid))
    return {
        "name": grid.name,
        "labels": grid.labels,
        "ordered": grid.positions is not None,
        "positions": grid.positions if grid.kind == "numeric" else None,
        "ticks": every[:: max(1, len(grid) // 3)] if grid.kind == "date" else every,
    }
