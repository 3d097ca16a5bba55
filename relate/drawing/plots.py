"""Plots of graphs and of edge scores. Each draws on an Axes, or makes one, and returns it."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from relate.drawing.lettering import add_legend, as_typed, legible, size_in_points, width_in_ems
from relate.drawing.ring import MOST_NODES, ring_order
from relate.errors import RelateError, check_number

#: Okabe and Ito's colours, which stay apart under every common colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
EDGE_COLOR = COLORS[0]
TARGET_COLOR = COLORS[1]
NODE_COLOR = "#222222"
GREY = "#B0B5BC"
#: With more names than this on a ring, they point outward like spokes: harder to read, but they fit.
_MOST_LEVEL_NAMES = 20
#: In points. A heatmap skips names rather than write them smaller.
_SMALLEST_FONT = 5


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The given Axes, or a new one of this many inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def plot_scores(
    values: np.ndarray, names: Sequence[str], title: str, kind: str, top: int, ax: Axes | None
) -> Axes:
    """The scores between different columns. In the heatmap, pairs that were not measured are grey."""
    check_kind(kind)
    if kind == "heatmap":
        directed = not np.allclose(values, values.T, equal_nan=True)
        return plot_matrix(values, names, title, "score", ax, directed=directed)
    check_number("top", top, whole=True, least=1)
    sizes = np.triu(np.nan_to_num(np.abs(values + values.T)), 1)
    if (count := np.count_nonzero(sizes)) > top:
        sizes.flat[np.argsort(-sizes, axis=None, kind="stable")[top:]] = 0
        title += f"\nthe strongest {top:,} of {count:,} pairs"
    return plot_network(sizes + sizes.T, names, title, ax, directed=False, target=None)


def check_kind(kind: str) -> None:
    if kind not in ("network", "heatmap"):
        raise RelateError(f"There is no plot of kind {kind!r}; the kinds are 'network' and 'heatmap'.")


def plot_matrix(
    values: np.ndarray,
    names: Sequence[str],
    title: str,
    measure: str,
    ax: Axes | None,
    *,
    directed: bool = False,
    limits: tuple[float, float] | None = None,
) -> Axes:
    """A heatmap by name. The diagonal is left blank: a main effect would drown the pairs."""
    names, title = [legible(name) for name in names], legible(title)
    count = len(names)
    side = min(4 + 0.09 * count, 13) + 0.1 * min(max(map(width_in_ems, names)), 25)
    ax = axes(ax, side + 1, side)
    values = np.where(np.eye(count, dtype=bool), np.nan, values)
    if limits is None:
        largest = float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0
        limits = (-largest if (values < 0).any() else 0, largest)
    colors = mpl.colormaps["RdBu_r" if limits[0] < 0 else "Blues"].with_extremes(bad="#D9D9D9")
    image = ax.imshow(values, cmap=colors, vmin=limits[0], vmax=limits[1], interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, shrink=0.7).set_label(measure, **as_typed())

    room = size_in_points(ax) / count
    every = math.ceil(_SMALLEST_FONT / room)
    style = {"fontsize": min(10, 0.95 * room * every), **as_typed()}
    ax.set_xticks(range(0, count, every), names[::every], rotation=90, **style)
    ax.set_yticks(range(0, count, every), names[::every], **style)
    ax.tick_params(length=0)
    if directed:
        ax.set(xlabel="to", ylabel="from")
    ax.set_title(title + (f"\none name in {every} is shown" if every > 1 else ""), **as_typed())
    return ax


def plot_network(
    weights: np.ndarray,
    names: Sequence[str],
    title: str,
    ax: Axes | None,
    *,
    directed: bool,
    target: int | None,
) -> Axes:
    """Nodes on a ring, joined where ``weights`` is positive, the wider the heavier."""
    names, title = [legible(name) for name in names], legible(title)
    order = ring_order(weights)
    if len(order) < len(names):
        title += f"\nthe {MOST_NODES} of {len(names)} columns with the strongest edges"
        if target is not None and target not in order:
            order[-1] = target
    longest = max(width_in_ems(names[node]) for node in order)
    side = 4 + 0.06 * len(order) + 0.2 * min(longest, 25)
    ax = axes(ax, side, side)
    half = size_in_points(ax) / 2
    font = min(10, 3.2 * half / len(order), 0.6 * half / longest)
    radius = max(half - longest * font - 10, 0.3 * half)  # in points; the ring is the unit circle
    angles = {node: math.pi / 2 - 2 * math.pi * (k + 0.5) / len(order) for k, node in enumerate(order)}
    places = {node: np.array([math.cos(angle), math.sin(angle)]) for node, angle in angles.items()}

    for i, j in zip(*np.nonzero(weights > 0), strict=True):
        both_ways = weights[j, i] > 0
        if i not in places or j not in places or (both_ways and i > j):
            continue
        share = math.sqrt(max(weights[i, j], weights[j, i]) / weights.max())
        # Near neighbours bow only a little, and far ones pass close to the centre.
        bend = (places[i] + places[j]) / 2 * max(0.2, 0.85 - np.linalg.norm(places[i] - places[j]) / 2)
        ends = [
            place + (bend - place) / np.linalg.norm(bend - place) * 4 / radius
            for place in (places[i], places[j])
        ]
        ax.add_patch(
            FancyArrowPatch(
                path=Path([ends[0], bend, ends[1]], [Path.MOVETO, Path.CURVE3, Path.CURVE3]),
                arrowstyle="-|>" if directed and not both_ways else "-",
                mutation_scale=font * 1.3,
                linewidth=(0.5 + 2.5 * share) * (0.6 if directed else 1),
                color=TARGET_COLOR if target in (i, j) else EDGE_COLOR,
                alpha=0.45 + 0.45 * share,
            )
        )

    linked = (weights + weights.T).max(0) > 0
    for node, place in places.items():
        color = TARGET_COLOR if node == target else NODE_COLOR if linked[node] else GREY
        ax.plot(*place, marker="s" if node == target else "o", markersize=0.7 * font, color=color)
        left = place[0] < 0
        x, y = place * (1 + 0.9 * font / radius)
        ax.text(
            x,
            y,
            names[node],
            rotation=math.degrees(angles[node]) + 180 * left if len(order) > _MOST_LEVEL_NAMES else 0,
            rotation_mode="anchor",
            horizontalalignment="right" if left else "left",
            verticalalignment="center",
            fontsize=font,
            fontweight="bold" if node == target else "normal",
            **as_typed(),
        )
    reach = half / radius
    tall = reach if len(order) > _MOST_LEVEL_NAMES else 1.2
    ax.set(xlim=(-reach, reach), ylim=(-tall, tall), aspect="equal")
    ax.set_axis_off()
    ax.set_title(title, **as_typed())
    return ax


def plot_traces(
    steps: Sequence[int],
    traces: np.ndarray,
    kept: np.ndarray,
    named: dict[int, str],
    measure: str,
    ax: Axes | None,
) -> Axes:
    """One line for each column of ``traces`` (``[steps, edges]``), with a few named in the legend."""
    ax = axes(ax, 8, 4.2)
    lines = np.stack(np.broadcast_arrays(np.asarray(steps)[None], traces.T), axis=-1)
    others = np.setdiff1d(np.flatnonzero(kept), list(named))
    groups = [("other kept edges", others, "#4D5560"), ("pairs not kept", np.flatnonzero(~kept), GREY)]
    handles: list[Any] = [
        ax.plot(steps, traces[:, edge], color=color, linewidth=2, zorder=3)[0]
        for edge, color in zip(named, COLORS, strict=False)
    ]
    labels = list(named.values())
    for label, members, color in reversed(groups):
        if len(members):
            alpha = float(np.clip(8 / math.sqrt(len(members)), 0.1, 0.8))
            ax.add_collection(LineCollection(list(lines[members]), colors=color, linewidths=0.7, alpha=alpha))
            handles.insert(len(named), Line2D([], [], color=color, linewidth=1))
            labels.insert(len(named), f"{label} ({len(members):,})")
    ax.autoscale_view()
    ax.set(xlabel="training step", ylim=(-0.03, 1.03), title="Edges during training")
    ax.set_ylabel(measure, **as_typed())
    ax.spines[["top", "right"]].set_visible(False)
    if handles:
        add_legend(ax, handles, labels, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax
