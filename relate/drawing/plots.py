"""Plots of graphs and of edge scores. Each draws on an Axes, or makes one, and returns it."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from relate.drawing.chords import Ring, ring_inches
from relate.drawing.colors import COLORS, DARK_GREY, EDGE_COLOR, GREY, TARGET_COLOR
from relate.drawing.lettering import add_legend, as_typed, legible, size_in_points, width_in_ems
from relate.drawing.ring import MOST_NODES, ring_order
from relate.errors import RelateError, check_number

#: In points. A heatmap skips names rather than write them smaller.
_SMALLEST_FONT = 5


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The given Axes, or a new one of this many inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def plot_strongest(shares: np.ndarray, names: Sequence[str], title: str, top: int, ax: Axes | None) -> Axes:
    """The ``top`` pairs on a ring. ``shares`` has each one's width, from 0 to 1, above the diagonal."""
    check_number("top", top, whole=True, least=1)
    shares = np.triu(shares, 1)
    if (count := np.count_nonzero(shares)) > top:
        shares.flat[np.argsort(-shares, axis=None, kind="stable")[top:]] = 0
        title += f"\nthe strongest {top:,} of {count:,} pairs"
    return plot_network(shares + shares.T, names, title, ax, directed=False, target=None, widest=1)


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
    centre: float = 0,
) -> Axes:
    """A heatmap by name, white at ``centre`` and grey at NaN.

    The diagonal is left blank: a main effect would drown the pairs.
    """
    names, title = [legible(name) for name in names], legible(title)
    count = len(names)
    side = min(4 + 0.09 * count, 13) + 0.1 * min(max(map(width_in_ems, names)), 25)
    ax = axes(ax, side + 1, side)
    values = np.where(np.eye(count, dtype=bool), np.nan, values)
    if limits is None:
        largest = float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0
        limits = (-largest if (values < 0).any() else 0, largest)
    colors = mpl.colormaps["RdBu_r" if limits[0] < centre else "Blues"].with_extremes(bad="#D9D9D9")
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
    widest: float | None = None,
) -> Axes:
    """Nodes on a ring, joined where ``weights`` is positive, the wider the heavier.

    ``widest`` is the weight that gets the full width; by default the largest.
    """
    order = ring_order(weights)
    if len(order) < len(names):
        title += f"\nthe {MOST_NODES} of {len(names)} columns with the strongest edges"
        if target is not None and target not in order:
            order[-1] = target
    drawn = [names[node] for node in order]
    side = ring_inches(drawn)
    ax = axes(ax, side, side)
    ring = Ring(ax, drawn)

    for i, j in zip(*np.nonzero(weights > 0), strict=True):
        both_ways = weights[j, i] > 0
        if i not in order or j not in order or (both_ways and i > j):
            continue
        share = math.sqrt(max(weights[i, j], weights[j, i]) / (widest or weights.max()))
        ring.add_chord(
            names[i],
            names[j],
            arrow=directed and not both_ways,
            linewidth=(0.5 + 2.5 * share) * (0.6 if directed else 1),
            color=TARGET_COLOR if target in (i, j) else EDGE_COLOR,
            alpha=0.45 + 0.45 * share,
        )

    linked = {names[node] for node in order if weights[node].any() or weights[:, node].any()}
    ring.add_nodes(linked, None if target is None else names[target])
    ax.set_title(legible(title), **as_typed())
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
    groups = [("other kept edges", others, DARK_GREY), ("pairs not kept", np.flatnonzero(~kept), GREY)]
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
