"""The shapes of a model that is a sum of one function for each column and one for each edge.

The terms are purified as in a functional ANOVA, with the columns taken as independent: what an edge's
term owes to one column alone is moved into that column's shape.
"""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.errors import RelateError
from relate.explaining.predictor import Predictor
from relate.interfaces.task import Decomposes
from relate.reporting.analysis.grids import Grid, crossed
from relate.stats.sampling import draw_rows

#: The rows that every mean is taken over. More centre a shape more exactly, at a cost of their square.
REFERENCE_ROWS = 400
#: Combinations of values in one call of the model. More are faster, and take more memory.
_BATCH_SIZE = 8192


class TermShapes:
    """The task's own terms, centred on some reference rows. A term's scope is the nodes that it reads."""

    def __init__(self, predictor: Predictor, frame: pd.DataFrame) -> None:
        network = predictor.network
        task: Any = None if network is None else network.task
        if network is None or not isinstance(task, Decomposes):
            raise _not_pairwise()
        self._scopes = task.scopes(network.edges)
        if any(len(scope) > 2 for scope in self._scopes):
            raise _not_pairwise()

        self._predictor, self._task, self._edges = predictor, task, network.edges
        self._any_row = frame.iloc[:1]
        chosen = draw_rows(len(frame), REFERENCE_ROWS, seed=0)
        self._reference = predictor.features(frame.iloc[chosen])  # [rows, nodes, channels]

    def main_effect(self, grid: Grid) -> np.ndarray:
        """``f(a) + Σ mean_b f(a, b)`` over the column's edges, less its mean. ``[values, outputs]``."""
        node, features = self._features(grid)
        shape = np.zeros(())
        for scope in self._scopes:
            if node not in scope:
                continue
            partners = {other: self._reference[:, other] for other in scope if other != node}
            values = self._term(scope, {node: features, **partners})
            if partners:
                values = values.mean(1)
            shape = shape + values
        return _centred(shape, len(grid), axis=0)

    def interaction(self, first: Grid, second: Grid) -> np.ndarray:
        """``f(a, b) - mean_a f - mean_b f + mean f``. ``[first's values, second's values, outputs]``."""
        features = dict([self._features(first), self._features(second)])
        scopes = [scope for scope in self._scopes if len(scope) == 2 and set(scope) == set(features)]
        if not scopes:
            raise RelateError(
                f"The graph has no edge between {first.name!r} and {second.name!r}, so the model does not "
                "combine them; model.graph_.edges() lists the edges."
            )
        values = np.sum([self._term(scope, features) for scope in scopes], axis=0)
        values = _centred(values, len(first), axis=0)
        return _centred(values, len(second), axis=1)

    def _features(self, grid: Grid) -> tuple[int, Tensor]:
        """A column's node, and its features at the grid's values followed by the reference rows'."""
        node = self._predictor.names.index(grid.name)
        on_grid = self._predictor.features(crossed(self._any_row, grid))
        return node, torch.cat([on_grid[:, node], self._reference[:, node]])

    @torch.no_grad()
    def _term(self, scope: list[int], features: dict[int, Tensor]) -> np.ndarray:
        """A term at every combination of its nodes' ``features``: an axis for each node, then outputs."""
        sizes = [len(values) for values in features.values()]
        combinations = torch.as_tensor(np.indices(sizes).reshape(len(sizes), -1))  # [nodes, combinations]
        outputs = []
        for batch in combinations.split(_BATCH_SIZE, dim=1):
            positions = dict(zip(features, batch, strict=True))
            inputs = torch.stack([features[node][positions[node]] for node in scope], dim=1)
            outputs.append(self._task.term(scope, inputs, self._edges))
        return self._predictor.rescale(torch.cat(outputs)).numpy().reshape(*sizes, -1)


def _centred(values: np.ndarray, grid_size: int, axis: int) -> np.ndarray:
    """The values on the grid, less the mean of those at the reference rows, which follow them."""
    on_grid, at_reference = np.split(values, [grid_size], axis=axis)
    return on_grid - at_reference.mean(axis, keepdims=True)


def _not_pairwise() -> RelateError:
    return RelateError("Shape plots need terms of one or two columns each; fit a model with task='pairwise'.")
