"""The columns by importance, and one column's curve."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from relate.drawing.colors import COLORS, DARK_GREY, GREY, NODE_COLOR
from relate.drawing.lettering import as_typed, shortened
from relate.reporting.figures.frames import (
    LABEL_EMS,
    NAME_EMS,
    TITLE_EMS,
    add_key,
    framed,
    label_bottom,
    label_side,
    palette,
)
from relate.reporting.wording.formats import number

#: More bars than this are too many to read on a slide.
MOST_DRIVERS = 15
#: Rows that share one of at most this many values are spread sideways, over this share of the gap.
MOST_JITTERED_VALUES, JITTER = 32, 0.55
#: With no more values than this, each has a dash for its mean, and no line joins them.
FEW_VALUES = 4


def plot_drivers(columns: Sequence[Mapping[str, Any]], measure: str, ax: Axes | None) -> Axes:
    """A bar for each column's importance, with one standard error each way."""
    shown = pd.DataFrame(columns[:MOST_DRIVERS])
    ax = framed(ax, "", "", (6.5, 1.2 + 0.28 * len(shown)))
    sizes, errors = shown["importance"], shown["importance_stderr"].astype(float).fillna(0)
    bars = ax.barh(range(len(shown)), sizes, xerr=errors, color=COLORS[0], ecolor=DARK_GREY)
    ax.bar_label(bars, [number(size) for size in sizes], padding=3, fontsize=8)
    label_side(ax, [shortened(name, NAME_EMS) for name in shown["column"]])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlim(0, 1.15 * (sizes + errors).max() or 1)

    title = f"mean size of the contribution, ± its standard error\nin {shortened(measure, TITLE_EMS)}"
    if len(columns) > len(shown):
        ax.set_ylabel(f"the first {len(shown)} of {len(columns):,} columns")
    ax.set_xlabel(title, **as_typed())
    return ax


def plot_curve(curve: Mapping[str, Any], short_unit: str, ax: Axes | None) -> Axes:
    """Each row's contribution against its value, and the mean of each bin."""
    ax = framed(ax, curve["title"], f"contribution ({shortened(short_unit, LABEL_EMS)})")
    x, means = np.array(curve["x"], dtype=float), pd.DataFrame(curve["means"])
    distinct = np.unique([*x, *means["x"]])
    width = 0.0
    if len(distinct) <= MOST_JITTERED_VALUES:
        width = JITTER * (np.diff(distinct).min() if len(distinct) > 1 else 1)

    partner = curve["partner"]
    colors = [] if partner is None else palette(len(partner["labels"]), partner["ordered"])
    by_row = [GREY if shade < 0 else colors[shade] for shade in curve["shade"]] if colors else COLORS[0]
    jitter = width * np.random.default_rng(0).uniform(-0.5, 0.5, len(x))
    ax.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
    ax.scatter(x + jitter, curve["y"], s=12, c=by_row, alpha=0.65, linewidths=0)

    is_joined = (means["x"] != curve["missing"]) & (curve["ordered"] and len(distinct) > FEW_VALUES)
    ax.plot(means["x"][is_joined], means["y"][is_joined], color=NODE_COLOR, linewidth=1.8)
    ax.plot(means["x"][~is_joined], means["y"][~is_joined], "_", color=NODE_COLOR, markersize=18, mew=2)

    _mark_values(ax, curve, x)
    if partner is not None:
        add_key(ax, partner["name"], [*partner["labels"], *filter(None, [partner["rest"]])], colors)
    return ax


def _mark_values(ax: Axes, curve: Mapping[str, Any], x: np.ndarray) -> None:
    marks, missing = curve["marks"], curve["missing"]
    if marks is None and missing is not None:
        present = x[x != missing]
        ticks = [tick for tick in ax.get_xticks() if len(present) and present.min() <= tick <= present.max()]
        marks = [*((tick, f"{tick:g}") for tick in ticks), (missing, "missing")]
    if marks is not None:
        label_bottom(ax, *zip(*marks, strict=True))
