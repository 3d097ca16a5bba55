"""Shape plots for a model that is a sum of one function for each column and one for each edge."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from scipy.ndimage import maximum_filter

from relate.drawing.colors import COLORS
from relate.drawing.lettering import add_legend, as_typed, legible
from relate.drawing.plots import axes
from relate.errors import RelateError, listing
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.grids import Grid, grid_of, kind_of, rows_at
from relate.reporting.analysis.term_shapes import TermShapes
from relate.reporting.wording.values import grid_labels

#: Values along a column's curve, and along each side of an edge's heatmap. More are smoother, and slower.
CURVE_POINTS, HEATMAP_POINTS = 200, 40
#: The commonest categories are drawn; the names of more would not fit on an axis.
MOST_CATEGORIES = 30
#: The share of rows left out at each end of an axis, so that outliers do not squeeze the rest.
TAIL = 0.01
#: In a heatmap, a row vouches for the cells within this part of each numeric axis. A smaller divisor
#: greys out less, and shows more of what the model only extrapolates.
_NEIGHBOURHOOD_DIVISOR = 15

_MILLISECONDS_A_DAY = 86_400_000
_LINE_STYLES = ("-", "--", ":")


def plot_shape(
    model: Any, X: Any, column: str, other: str | None = None, *, output: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw what one column, or one edge, adds to the output of a ``pairwise`` model.

    Whatever an edge's term owes to one column alone is moved into that column's shape, so an
    edge's plot is the pure interaction. Every shape averages zero over the rows of ``X`` (400 of
    them, if it has more), and the shapes add up to the model's output less a constant.

    Parameters
    ----------
    model : estimator
        Fitted with ``task="pairwise"``.
    X : DataFrame or array
        Rows that give the ranges to draw, from the 1st to the 99th percentile.
    column, other : str
        One column, or the two ends of a kept edge. An edge's plot is grey where ``X`` has no rows.
    output : class label, optional
        By default the second of two classes. With more, a column's plot shows them all.
    ax : Axes, optional
        Where to draw; by default, a new figure.
    """
    predictor = Predictor(model, X, output=output)
    frame = predictor.frame(X)
    names = [str(name) for name in (column, other) if name is not None]
    if unknown := [name for name in names if name not in predictor.names]:
        raise RelateError(f"The model has no column {listing(unknown)}; it has {listing(predictor.names)}.")
    shapes = TermShapes(predictor, frame)
    points = CURVE_POINTS if other is None else HEATMAP_POINTS
    grids = [_grid(predictor, frame[name], points) for name in names]

    if output is None and len(predictor.classes) > 2:
        if other is not None:
            raise RelateError(
                f"An edge is drawn for one class; set output to one of {listing(predictor.classes)}."
            )
        labels = [str(label) for label in predictor.classes]
        measure = "effect on each class's centred logit"
        return _draw_main_effect(grids[0], shapes.main_effect(grids[0]), labels, measure, ax)

    chosen = predictor.chosen(frame[:1])[0]
    measure = f"effect on {legible(predictor.output)}"
    if other is None:
        return _draw_main_effect(grids[0], shapes.main_effect(grids[0])[:, [chosen]], [], measure, ax)
    first, second = grids
    return _draw_interaction(first, second, shapes.interaction(first, second)[..., chosen], measure, ax)


def _grid(predictor: Predictor, column: pd.Series, points: int) -> Grid:
    kind = kind_of(predictor, column)
    if kind == "vector":
        raise RelateError(f"Column {column.name!r} holds vectors, which have no axis to draw a shape on.")
    grid = grid_of(column, kind, points=points, categories=MOST_CATEGORIES, tail=TAIL)
    if not len(grid):
        raise RelateError(f"Column {column.name!r} is empty in X; pass rows that have values in it.")
    return grid


def _label_axis(grid: Grid, axis: Axis) -> np.ndarray:
    """Give an axis its title and ticks, and return where the grid's values lie on it."""
    title = legible(grid.name)
    if grid.left_out:
        title += f" ({grid.left_out:,} rarer categories not shown)"
    axis.set_label_text(title, **as_typed())

    if grid.positions is None:
        labels = grid_labels(grid)
        style: dict[str, Any] = as_typed()
        crowded = axis is axis.axes.xaxis and sum(map(len, labels)) > 40  # letters in all
        if crowded:
            style = style | {"rotation": 40, "horizontalalignment": "right", "rotation_mode": "anchor"}
        axis.set_ticks(range(len(grid)), [legible(label) for label in labels], **style)
        return np.arange(len(grid))
    if grid.kind == "date":
        locator = AutoDateLocator(minticks=3, maxticks=6)
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))
        return date2num((grid.positions * _MILLISECONDS_A_DAY).astype("datetime64[ms]"))
    return grid.positions


def _draw_main_effect(
    grid: Grid, values: np.ndarray, labels: list[str], measure: str, ax: Axes | None
) -> Axes:
    """A line for each output of ``values``, ``[grid, outputs]``; for categories, bars side by side."""
    ax = axes(ax, 6, 4)
    positions = _label_axis(grid, ax.xaxis)
    outputs = values.shape[1]
    bar_width = 0.8 / outputs
    marker = "o" if len(grid) < 30 else ""

    handles: list[Any] = []
    for k, shape in enumerate(values.T):
        color = COLORS[k % len(COLORS)]
        if grid.positions is None:
            offset = (k - (outputs - 1) / 2) * bar_width
            handles.append(ax.bar(positions + offset, shape, bar_width, color=color))
        else:
            line_style = _LINE_STYLES[k // len(COLORS) % len(_LINE_STYLES)]  # once the colours run out
            handles += ax.plot(positions, shape, line_style, color=color, marker=marker, markersize=4)

    ax.axhline(0, color="#777777", linewidth=0.6)
    ax.set_ylabel(measure, **as_typed())
    ax.set_title(f"Main effect of {legible(grid.name)}", **as_typed())
    ax.spines[["top", "right"]].set_visible(False)
    if labels:
        add_legend(ax, handles, labels, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _draw_interaction(first: Grid, second: Grid, values: np.ndarray, measure: str, ax: Axes | None) -> Axes:
    """A heatmap of ``values``, ``[first, second]``. Only cells near some row set the colour scale."""
    ax = axes(ax, 6.4, 4.8)
    x, y = _label_axis(first, ax.xaxis), _label_axis(second, ax.yaxis)
    supported = _near_rows(first, second)
    limit = float(np.abs(values[supported]).max(initial=0)) or 1.0
    mesh = ax.pcolormesh(x, y, values.T, shading="nearest", cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(mesh, ax=ax).set_label(measure, **as_typed())

    grey, clear = (0.7, 0.7, 0.7, 0.85), (0.7, 0.7, 0.7, 0.0)  # RGBA
    ax.pcolormesh(x, y, np.where(supported.T[..., None], clear, grey), shading="nearest")

    title = f"Interaction of {legible(first.name)} and {legible(second.name)}"
    if not supported.all():
        title += "\n(grey where there are no rows)"
    ax.set_title(title, **as_typed())
    return ax


def _near_rows(first: Grid, second: Grid) -> np.ndarray:
    """Which cells of the two grids have a row in them or, along a numeric axis, near them."""
    window = []
    for grid in (first, second):
        radius = 0 if grid.positions is None else len(grid) // _NEIGHBOURHOOD_DIVISOR
        window.append(2 * radius + 1)
    return maximum_filter(rows_at(first, second), size=window) > 0
