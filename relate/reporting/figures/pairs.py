"""Two columns: how the model combines them, or how the rows fall on them."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import FuncFormatter
from scipy.special import expit

from relate.drawing.colors import NODE_COLOR
from relate.drawing.lettering import as_typed, legible, shortened
from relate.reporting.figures.frames import (
    LABEL_EMS,
    add_key,
    framed,
    label_bottom,
    label_side,
    palette,
)
from relate.reporting.wording.formats import percent

#: The letters in a line of a note.
_NOTE_WIDTH = 75
#: The two can be far apart where the rows' predictions vary widely.
_MEAN_LOG_ODDS = "Rows are averaged on log-odds, so a height is not the class’s share of such rows."


def plot_effect(plot: Mapping[str, Any], output: str, *, as_chances: bool, ax: Axes | None) -> Axes:
    """The mean output along one column, with a line for each value of the other; dotted where no row is."""
    along, lines = plot["along"], plot["lines"]
    ax = framed(ax, along["name"], output)
    x = along["positions"] or range(len(along["labels"]))
    colors = palette(len(lines["labels"]), lines["ordered"])
    for values, seen, color in zip(np.array(plot["values"]), np.array(plot["seen"]), colors, strict=True):
        ax.plot(x, values, ":o", color=color, linewidth=1, markersize=3.5, markerfacecolor="white")
        width = 2 if along["ordered"] else 1
        ax.plot(x, np.where(seen, values, np.nan), "-o", color=color, linewidth=width, markersize=3.5)

    if not along["positions"]:
        label_bottom(ax, along["ticks"], [along["labels"][tick] for tick in along["ticks"]])
    note = plot["note"]
    if as_chances:  # log-odds keep their spacing, on which parallel lines mean no interaction
        ax.yaxis.set_major_formatter(FuncFormatter(lambda log_odds, _: percent(expit(log_odds))))
        ax.set_ylabel(f"{ax.get_ylabel()}\n(on a log-odds scale)", **as_typed())
        note = f"{_MEAN_LOG_ODDS} {note}"
    if note:
        ax.set_title(textwrap.fill(legible(note), _NOTE_WIDTH), fontsize=7, loc="left", **as_typed())
    add_key(ax, lines["name"], lines["labels"], colors)
    return ax


def plot_counts(counted: Mapping[str, Any], pair: Mapping[str, Any], ax: Axes | None) -> Axes:
    """The number of rows in each combination of the two columns' bins."""
    labels = {axis["name"]: axis["labels"] for axis in counted["axes"]}
    counts = np.array(pair["counts"], dtype=float)  # [up, across]
    ax = framed(ax, pair["source"], pair["target"], (6.5, 5))
    shade = PowerNorm(0.5, 0, np.nanmax(counts, initial=counted["fewest"]))
    ax.imshow(np.nan_to_num(counts, nan=1), cmap="Blues", norm=shade, origin="lower", aspect="auto")
    for (up, across), count in np.ndenumerate(counts):
        text = f"<{counted['fewest']}" if np.isnan(count) else f"{count:,.0f}"
        color = "white" if count > shade.inverse(0.6) else NODE_COLOR
        ax.text(across, up, text if count else "", ha="center", va="center", fontsize=8, color=color)

    label_bottom(ax, range(counts.shape[1]), labels[pair["source"]])
    label_side(ax, [shortened(label, LABEL_EMS) for label in labels[pair["target"]]])
    ax.set_title(f"Counts of {counted['rows']:,} rows", fontsize=10)
    return ax
