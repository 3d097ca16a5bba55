"""What a report's figures share. Each is drawn from the same plain data as its twin on the page."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from relate.drawing.colors import COLORS, GREY, ORDERED_COLORS
from relate.drawing.lettering import add_legend, as_typed, shortened, width_in_ems
from relate.drawing.plots import axes

#: In ems, the widest label of a value, name of a column, and title of an axis. Wider ones lose their middle.
LABEL_EMS, NAME_EMS, TITLE_EMS = 15, 18, 27
#: Labels along the bottom are slanted once they would fill more than this share of it.
_FULL_AXIS = 0.8
_FONT_POINTS = 10
_POINTS_AN_INCH = 72


def framed(ax: Axes | None, across: str, up: str, size: tuple[float, float] = (6, 4)) -> Axes:
    """The Axes, with its two titles and no box."""
    ax = axes(ax, *size)
    ax.set_xlabel(shortened(across, TITLE_EMS), **as_typed())
    ax.set_ylabel(shortened(up, TITLE_EMS), **as_typed())
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_bottom(ax: Axes, places: Sequence[float], labels: Sequence[str]) -> None:
    labels = [shortened(label, LABEL_EMS) for label in labels]
    needed = _FONT_POINTS * len(labels) * max(map(width_in_ems, labels))
    style = as_typed()
    if needed > _FULL_AXIS * ax.bbox.width * _POINTS_AN_INCH / ax.figure.dpi:
        style |= {"rotation": 40, "horizontalalignment": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, labels, **style)


def label_side(ax: Axes, labels: Sequence[str]) -> None:
    ax.set_yticks(range(len(labels)), labels, **as_typed())
    ax.tick_params(axis="y", length=0)


def palette(count: int, ordered: bool) -> list[str]:
    """Three or more ordered values span the whole ramp."""
    if not ordered or count <= 2:
        return list(COLORS[:count])
    return [ORDERED_COLORS[k] for k in np.linspace(0, len(ORDERED_COLORS) - 1, count).round().astype(int)]


def add_key(ax: Axes, title: str, labels: Sequence[str], colors: Sequence[str]) -> None:
    """Beside the plot. A label past the last colour is grey."""
    handles = [Line2D([], [], marker="o", linestyle="", color=color) for color in [*colors, GREY]]
    placing: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
    labels = [shortened(label, LABEL_EMS) for label in labels]
    add_legend(ax, handles[: len(labels)], labels, title=shortened(title, LABEL_EMS), **placing)
