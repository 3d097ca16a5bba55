"""The global graph beside one row's edges: a ring for each, with every column in the same place."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from relate.drawing.chords import MOST_LEVEL_NAMES, Ring, ring_inches
from relate.drawing.colors import COLORS, DARK_GREY, NODE_COLOR, PALE_GREY
from relate.drawing.lettering import add_legend, as_typed, legible, shortened
from relate.drawing.plots import axes
from relate.drawing.ring import ring_order

#: The rings in one line of the figure. More make it too wide for a page.
RINGS_ABREAST = 3
#: A ring here is this share of the size of one that is drawn alone.
RING_SCALE = 0.72
#: The height of a ring whose names are level, with its title and caption.
LEVEL_PANEL_INCHES = 3.6
#: Up to so many columns, all are drawn. Past that, only those that a row's edges touch.
FULL_RING = 24
#: The widest name. Beside wider ones, the rings would be too small to read.
NAME_EMS = 12
_STYLES: Mapping[str, Mapping[str, Any]] = {
    "usual": {"color": DARK_GREY, "zorder": 1.2},
    "less": {"color": COLORS[0], "zorder": 1.4, "linestyle": (0, (2, 1.5)), "capstyle": "butt"},
    "more": {"color": COLORS[1], "zorder": 1.6},
}


class Chord(NamedTuple):
    source: str
    target: str
    #: Its width, from 0 to 1, and that of the pale band beneath it.
    share: float
    usual_share: float
    #: "more", "less" or "usual".
    use: str


class Panel(NamedTuple):
    title: str
    chords: Sequence[Chord]
    caption: str


def plot_global_local(
    weights: np.ndarray, names: Sequence[str], title: str, panels: Sequence[Panel], ax: Axes | None
) -> Axes:
    """The graph of the ``[nodes, nodes]`` weights under its title, and then the panels, as inset Axes."""
    order = _shared_order(weights, names, panels)
    panels = [_graph_panel(weights, names, order, title), *panels]
    abreast = 2 if len(panels) == RINGS_ABREAST + 1 else min(len(panels), RINGS_ABREAST)
    lines = math.ceil(len(panels) / abreast)
    width = RING_SCALE * ring_inches([shortened(name, NAME_EMS) for name in order])
    height = 1.2 * width if len(order) > MOST_LEVEL_NAMES else LEVEL_PANEL_INCHES
    ax = axes(ax, width * abreast, height * lines + 0.3)
    ax.set_axis_off()

    for k, panel in enumerate(panels):
        line, column = divmod(k, abreast)
        cell = (column / abreast, 1 - (line + 0.88) / lines, 1 / abreast, 0.77 / lines)
        _draw_panel(ax.inset_axes(cell), order, panel)
    _add_key(ax)
    return ax


def _shared_order(weights: np.ndarray, names: Sequence[str], panels: Sequence[Panel]) -> list[str]:
    """The columns to draw, in the order in which the graph's neighbours stand close."""
    drawn = list(range(len(names)))
    touched = _ends([chord for panel in panels for chord in panel.chords])
    if len(names) > FULL_RING and touched:
        drawn = [node for node in drawn if names[node] in touched]
    return [names[drawn[place]] for place in ring_order(weights[np.ix_(drawn, drawn)])]


def _graph_panel(weights: np.ndarray, names: Sequence[str], order: Sequence[str], title: str) -> Panel:
    ends = np.argwhere(np.triu(weights > 0, 1))
    chords = [Chord(names[i], names[j], weights[i, j] / weights.max(), 0, "usual") for i, j in ends]
    caption = "the same for every row"
    if len(order) < len(names):
        caption += f"; {len(order)} of {len(names):,} columns"
    return Panel(title, chords, caption)


def _draw_panel(ax: Axes, order: Sequence[str], panel: Panel) -> None:
    ring = Ring(ax, order, NAME_EMS)
    chords = [chord for chord in panel.chords if chord.source in order and chord.target in order]
    for source, target, share, usual_share, use in chords:
        if usual_share:
            ring.add_chord(source, target, linewidth=_width(usual_share), color=PALE_GREY)
        # An unusual edge must be seen, however little the row uses it.
        least = 0 if use == "usual" else 1.5
        ring.add_chord(source, target, linewidth=max(_width(share), least), **_STYLES[use])
    ring.add_nodes(_ends(chords))

    ax.set_title(legible(panel.title), fontsize=10, **as_typed())
    placing: dict[str, Any] = {"transform": ax.transAxes, "ha": "center", "va": "top"}
    caption = "\n".join(shortened(line, 3 * NAME_EMS) for line in panel.caption.split("\n"))
    ax.text(0.5, 0, caption, fontsize=8, color=NODE_COLOR, **placing, **as_typed())


def _width(share: float) -> float:
    """In points."""
    return 0.5 + 5.5 * share


def _ends(chords: Sequence[Chord]) -> set[str]:
    return {name for chord in chords for name in (chord.source, chord.target)}


def _add_key(ax: Axes) -> None:
    entries = {
        "more than usual": Line2D([], [], linewidth=2.5, color=_STYLES["more"]["color"]),
        "less than usual": Line2D([], [], linewidth=2, color=_STYLES["less"]["color"], dashes=(2, 1.5)),
        "about as usual": Line2D([], [], linewidth=1.5, color=_STYLES["usual"]["color"]),
        "the mean over rows": Line2D([], [], linewidth=5, color=PALE_GREY),
    }
    add_legend(ax, [*entries.values()], [*entries], loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4)
