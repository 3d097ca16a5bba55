"""Shape plots for a model that is a sum of one function for each column and one for each edge."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from scipy.ndimage import maximum_filter
from torch import Tensor

from relate.drawing.lettering import add_legend, as_typed, legible
from relate.drawing.plots import COLORS, axes
from relate.errors import RelateError, listing
from relate.explaining.predictor import Predictor
from relate.interfaces.task import Decomposes
from relate.reporting.analysis.grids import Grid, crossed, grid_of, kind_of, rows_at
from relate.reporting.wording.values import grid_labels

_REFERENCE_ROWS = 400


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
    """
    predictor = Predictor(model, X, output=output)
    frame = predictor.frame(X)
    names = [str(name) for name in (column, other) if name is not None]
    if unknown := [name for name in names if name not in predictor.names]:
        raise RelateError(f"The model has no column {listing(unknown)}; it has {listing(predictor.names)}.")
    terms = _Terms(predictor, frame)
    grids = [_grid(predictor, frame[name], 200 if other is None else 40) for name in names]
    every_class = output is None and len(predictor.classes) > 2
    shown = list(range(len(predictor.classes))) if every_class else [predictor.chosen(frame[:1])[0]]
    measure = "effect on " + ("each class's centred logit" if every_class else legible(predictor.output))
    if other is None:
        labels = [str(label) for label in predictor.classes] if every_class else []
        return _draw_column(grids[0], terms.column(grids[0])[:, shown], labels, measure, axes(ax, 6, 4))
    if every_class:
        raise RelateError(
            f"An edge is drawn for one class; set output to one of {listing(predictor.classes)}."
        )
    values = terms.edge(*grids)[..., shown[0]]
    return _draw_edge(grids[0], grids[1], values, measure, axes(ax, 6.4, 4.8))


class _Terms:
    """The task's own terms, centred on some reference rows."""

    def __init__(self, predictor: Predictor, frame: pd.DataFrame) -> None:
        network = predictor.network
        task: Any = None if network is None else network.task
        if (
            network is None
            or not isinstance(task, Decomposes)
            or max(map(len, task.scopes(network.edges))) > 2
        ):
            raise RelateError(
                "Shape plots need terms of one or two columns each; fit a model with task='pairwise'."
            )
        self._predictor, self._task, self._edges = predictor, task, network.edges
        self._scopes = task.scopes(network.edges)
        self._row = frame.iloc[:1]
        chosen = np.random.default_rng(0).permutation(len(frame))[:_REFERENCE_ROWS]
        self._reference = predictor.features(frame.iloc[chosen])

    def column(self, grid: Grid) -> np.ndarray:
        """``[values, outputs]``."""
        node, cells = self._cells(grid)
        shape = np.zeros(())
        for scope in (scope for scope in self._scopes if node in scope):
            partners = {other: self._reference[:, other] for other in scope if other != node}
            values = self._term(scope, {node: cells, **partners})
            shape = shape + (values.mean(1) if partners else values)
        return shape[: len(grid)] - shape[len(grid) :].mean(0)

    def edge(self, first: Grid, second: Grid) -> np.ndarray:
        """``[first's values, second's values, outputs]``."""
        cells = dict(map(self._cells, (first, second)))
        scopes = [scope for scope in self._scopes if len(scope) == 2 and set(scope) == set(cells)]
        if not scopes:
            raise RelateError(
                f"The graph has no edge between {first.name!r} and {second.name!r}, so the model does not "
                "combine them; model.graph_.edges() lists the edges."
            )
        values = np.sum([self._term(scope, cells) for scope in scopes], axis=0)
        values = values[: len(first)] - values[len(first) :].mean(0)
        return values[:, : len(second)] - values[:, len(second) :].mean(1, keepdims=True)

    def _cells(self, grid: Grid) -> tuple[int, Tensor]:
        """A column's position, and its features at the grid's values followed by the reference rows'."""
        node = self._predictor.names.index(grid.name)
        features = self._predictor.features(crossed(self._row, grid))
        return node, torch.cat([features[:, node], self._reference[:, node]])

    @torch.no_grad()
    def _term(self, scope: list[int], cells: dict[int, Tensor]) -> np.ndarray:
        """A term at every combination of its nodes' cells, with one axis for each key of ``cells``."""
        sizes = [len(values) for values in cells.values()]
        at = dict(zip(cells, torch.as_tensor(np.indices(sizes).reshape(len(sizes), -1)), strict=True))
        parts = [
            self._task.term(
                scope, torch.stack([cells[node][at[node][rows]] for node in scope], 1), self._edges
            )
            for rows in torch.arange(int(np.prod(sizes))).split(8192)
        ]
        return self._predictor.rescale(torch.cat(parts)).numpy().reshape(*sizes, -1)


def _grid(predictor: Predictor, column: pd.Series, points: int) -> Grid:
    kind = kind_of(predictor, column)
    if kind == "vector":
        raise RelateError(f"Column {column.name!r} holds vectors, which have no axis to draw a shape on.")
    grid = grid_of(column, kind, points=points, categories=30, tail=0.01)
    if not len(grid):
        raise RelateError(f"Column {column.name!r} is empty in X; pass rows that have values in it.")
    return grid


def _places(grid: Grid, axis: Axis) -> np.ndarray:
    """Label an axis for a grid, and return where its values lie on it."""
    left_out = f" ({grid.left_out:,} rarer categories not shown)" if grid.left_out else ""
    axis.set_label_text(legible(grid.name) + left_out, **as_typed())
    if grid.positions is not None and grid.kind == "date":
        locator = AutoDateLocator(minticks=3, maxticks=6)
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))
        return date2num((grid.positions * 86_400_000).astype("datetime64[ms]"))
    if grid.positions is not None:
        return grid.positions
    slanted = axis is axis.axes.xaxis and sum(map(len, grid_labels(grid))) > 40
    style: dict[str, Any] = (
        {"rotation": 40, "horizontalalignment": "right", "rotation_mode": "anchor"} if slanted else {}
    )
    axis.set_ticks(range(len(grid)), list(map(legible, grid_labels(grid))), **style, **as_typed())
    return np.arange(len(grid))


def _draw_column(grid: Grid, values: np.ndarray, labels: list[str], measure: str, ax: Axes) -> Axes:
    places, count = _places(grid, ax.xaxis), values.shape[1]
    handles: list[Any] = []
    for k, shape in enumerate(values.T):
        color, dashes = COLORS[k % len(COLORS)], ("-", "--", ":")[k // len(COLORS) % 3]
        if grid.positions is None:
            handles.append(ax.bar(places + 0.8 * ((k + 0.5) / count - 0.5), shape, 0.8 / count, color=color))
        else:
            handles += ax.plot(
                places, shape, dashes, color=color, marker="o" if len(grid) < 30 else "", markersize=4
            )
    ax.axhline(0, color="#777777", linewidth=0.6)
    ax.set_ylabel(measure, **as_typed())
    ax.set_title(f"Main effect of {legible(grid.name)}", **as_typed())
    ax.spines[["top", "right"]].set_visible(False)
    if labels:
        add_legend(ax, handles, labels, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _draw_edge(first: Grid, second: Grid, values: np.ndarray, measure: str, ax: Axes) -> Axes:
    reach = [1 if grid.positions is None else 1 + 2 * (len(grid) // 15) for grid in (first, second)]
    seen = maximum_filter(rows_at(first, second), size=reach) > 0
    limit = float(np.abs(values[seen]).max(initial=0)) or 1.0
    across, up = _places(first, ax.xaxis), _places(second, ax.yaxis)
    mesh = ax.pcolormesh(across, up, values.T, shading="nearest", cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(mesh, ax=ax).set_label(measure, **as_typed())
    veil = np.full((*seen.T.shape, 4), 0.7)
    veil[..., 3] = 0.85 * ~seen.T
    ax.pcolormesh(across, up, veil, shading="nearest")
    grey = "" if seen.all() else "\n(grey where there are no rows)"
    ax.set_title(f"Interaction of {legible(first.name)} and {legible(second.name)}{grey}", **as_typed())
    return ax
