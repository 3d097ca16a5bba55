"""Survey: what one set of rows says about its pairs of columns, worked out once and on demand."""

from typing import Any

import numpy as np
import torch
from scipy.special import log_ndtr
from scipy.stats import false_discovery_control

from relate.data.rows import Rows
from relate.dependence.columns import Columns
from relate.dependence.neighbourhoods import Neighbourhoods
from relate.dependence.redundancy import redundancy
from relate.dependence.sizes import Size, size_of

MEASURES = (*Size._fields, "q_value")
#: Measuring stops after this many edges for each column, or ``most`` if that is more.
EDGES_PER_COLUMN = 4
MOST_EDGES = 5000


class Survey:
    """The figures depend on the rows alone: not on a seed, nor on which other edges a graph has."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._found: dict[bool, Neighbourhoods] = {}

    def evidence(self) -> np.ndarray:
        """``[columns, columns]``: -log p of each pair as a share of what it takes to be clear, at 1."""
        found = self._neighbourhoods()
        rough = -log_ndtr(-np.maximum(found.scores, found.scores.T))
        each = np.fmax(found.evidence, found.evidence.T)
        evidence = np.where(np.isnan(each), rough, each) / found.threshold
        return np.where(found.linked(), evidence.clip(min=1), evidence.clip(0, 0.99)) * (1 - np.eye(len(each)))

    def measure(self, kept: np.ndarray, most: int = MOST_EDGES) -> dict[str, np.ndarray]:
        """The MEASURES of the edges that ``[graphs, nodes, nodes]`` marks, and NaN elsewhere.

        A node after the columns is the target. With a graph for each class, an edge is measured on that
        class's rows, and its dependence is weighed by their share, so that the classes add up.
        """
        size, graphs, target = len(self.rows.schema), len(kept), self.rows.target
        figures = np.full((len(MEASURES), *kept.shape), np.nan)
        if graphs == 1:
            figures[:, 0] = _measured(self._neighbourhoods(None, kept.shape[1] > size), kept[0], most)
            return dict(zip(MEASURES, np.where(kept, figures, np.nan), strict=True))
        assert target is not None
        for label in range(graphs):
            if (share := float((target == label).float().mean())) and kept[label].any():
                own = _measured(self._neighbourhoods(label), kept[label, :size, :size], most // graphs)
                figures[:, label, :size, :size] = own * np.array([share, share, 1, graphs])[:, None, None]
        if kept.shape[1] > size:  # within a class the target is constant, so its edges are shared
            joins = np.pad(np.zeros((size, size), bool), (0, 1), constant_values=True)
            whole = _measured(self._neighbourhoods(None, True), kept.any(0) & joins, most)
            holders = kept.sum(0).clip(min=1)
            whole[:2] /= np.array([holders, np.sqrt(holders)])
            figures = np.where(joins, whole[:, None], figures)
        figures[-1] = figures[-1].clip(max=1)
        return dict(zip(MEASURES, np.where(kept, figures, np.nan), strict=True))

    def redundancy(self) -> list[dict[str, Any]]:
        return redundancy(self._neighbourhoods(), self.rows)

    def _neighbourhoods(self, label: int | None = None, with_target: bool = False) -> Neighbourhoods:
        if label is not None:
            assert self.rows.target is not None
            return Neighbourhoods(Columns(self.rows.subset(torch.where(self.rows.target == label)[0])))
        if with_target not in self._found:
            self._found[with_target] = Neighbourhoods(Columns(self.rows, with_target=with_target))
        return self._found[with_target]


def _measured(found: Neighbourhoods, kept: np.ndarray, most: int) -> np.ndarray:
    """``[measures, nodes, nodes]``, the same in both directions. The likeliest edges go first."""
    linked, pairs = found.linked(), np.argwhere(np.triu(kept | kept.T, 1))
    promise = np.where(linked, np.inf, np.maximum(found.scores, found.scores.T))[tuple(pairs.T)]
    pairs = pairs[np.argsort(-promise, kind="stable")]
    figures = np.full((len(MEASURES), *kept.shape), np.nan)
    evidence = np.triu(np.nan_to_num(np.fmax(found.evidence, found.evidence.T)), 1)
    for i, j in pairs[: max(most, EDGES_PER_COLUMN * len(kept), linked.sum() // 2)].tolist():
        figures[:-1, i, j] = figures[:-1, j, i] = size_of(found, i, j)
        if np.isnan(found.evidence[[i, j], [j, i]]).all():
            evidence[i, j] = max(found.test(i, j), found.test(j, i))
    # Every pair counts as tried, since the edges were chosen on these rows; an untested one has p = 1.
    above = np.triu_indices(len(kept), 1)
    if len(pairs):
        figures[-1][above] = false_discovery_control((2 * np.exp(-evidence[above])).clip(max=1))
        figures[-1] = np.where(np.isnan(figures[0]), np.nan, np.fmin(figures[-1], figures[-1].T))
    return figures
