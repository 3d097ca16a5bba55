"""Survey: what one set of rows says about its pairs of columns, worked out once and on demand."""

from typing import Any

import numpy as np
import torch
from scipy.special import log_ndtr
from scipy.stats import false_discovery_control

from relate.data.rows import Rows
from relate.inference.dependence.columns import Columns
from relate.inference.dependence.joint_parents import Reconstruct
from relate.inference.dependence.neighbourhoods import Neighbourhoods
from relate.inference.dependence.sizes import Size, Sizes
from relate.inference.relations.redundancy import redundancy

MEASURES = ("dependence", "dependence_stderr", "association", "q_value")
#: Measuring stops after this many edges for each column, or ``most`` if that is more.
EDGES_PER_COLUMN = 4
MOST_EDGES = 5000
MOST_SHARED = 2


class Survey:
    """No seed decides a figure. A pair is judged given its neighbours in the data, whatever a graph keeps."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._found: dict[bool, _Pairs] = {}

    def evidence(self, reconstruct: Reconstruct | None = None) -> np.ndarray:
        """``[columns, columns]``: -log p of each pair as a share of what it takes to be clear, at 1.

        With ``reconstruct``, this figure and all later ones allow for joint parents.
        """
        pairs = self._pairs()
        if reconstruct is not None and not pairs.joint:
            pairs.joint = True
            pairs.found.allow_jointly(reconstruct)
        found, clear = pairs.found, pairs.found.linked()
        rough = -log_ndtr(-np.maximum(found.scores, found.scores.T))
        each = np.fmax(found.evidence, found.evidence.T)
        evidence = np.where(np.isnan(each), rough, each) / found.threshold
        # One end may have chosen the other as a stand-in for neighbours that it lacks, and the other has.
        for i, j in np.argwhere(np.triu(clear)).tolist():
            if not (i in found.chosen[j] and j in found.chosen[i]):
                clear[i, j] = clear[j, i] = pairs.size(i, j, ()).shows
        return np.where(clear, evidence.clip(min=1), evidence.clip(0, 0.99)) * (1 - np.eye(len(each)))

    def measure(self, kept: np.ndarray, most: int = MOST_EDGES) -> dict[str, np.ndarray]:
        """The MEASURES of the edges that ``[graphs, nodes, nodes]`` marks, and NaN elsewhere.

        A node after the columns is the target. With a graph for each class, an edge is measured on that
        class's rows, and its dependence is weighed by their share, so that the classes add up.
        """
        size, graphs, target = len(self.rows.schema), len(kept), self.rows.target
        figures = np.full((len(MEASURES), *kept.shape), np.nan)
        if graphs == 1:
            figures[:, 0] = self._pairs(kept.shape[1] > size).measured(kept[0], most)
            return dict(zip(MEASURES, np.where(kept, figures, np.nan), strict=True))
        assert target is not None
        for label in range(graphs):
            if (share := float((target == label).float().mean())) and kept[label].any():
                members = _Pairs(Columns(self.rows.subset(torch.where(target == label)[0])))
                own = members.measured(kept[label, :size, :size], most // graphs)
                figures[:, label, :size, :size] = own * np.array([share, share, 1, graphs])[:, None, None]
        if kept.shape[1] > size:  # within a class the target is constant, so its edges are shared
            joins = np.pad(np.zeros((size, size), bool), (0, 1), constant_values=True)
            whole = self._pairs(True).measured(kept.any(0) & joins, most)
            holders = kept.sum(0).clip(min=1)
            whole[:2] /= np.array([holders, np.sqrt(holders)])
            figures = np.where(joins, whole[:, None], figures)
        figures[-1] = figures[-1].clip(max=1)
        return dict(zip(MEASURES, np.where(kept, figures, np.nan), strict=True))

    def untestable(self) -> np.ndarray:
        """``[columns, columns]``: in a series, the pairs that change too seldom for a test to find much."""
        columns = self._pairs().found.columns
        slow = np.outer(columns.stretch > 1, columns.drifts)
        return slow | slow.T

    def redundancy(self) -> list[dict[str, Any]]:
        """A column's own choice of neighbours comes before the columns that chose it."""
        found, size = self._pairs().found, len(self.rows.schema)
        neighbours = [
            [k for k in [*found.chosen[j], *np.flatnonzero(linked).tolist()] if k < size]
            for j, linked in enumerate(found.linked()[:size])
        ]
        return redundancy(self.rows, neighbours)

    def _pairs(self, with_target: bool = False) -> "_Pairs":
        if with_target not in self._found:
            self._found[with_target] = _Pairs(Columns(self.rows, with_target=with_target))
        return self._found[with_target]


class _Pairs:
    def __init__(self, columns: Columns) -> None:
        self.found = Neighbourhoods(columns)
        self.size = Sizes(self.found).of
        #: Whether joint parents have been allowed for.
        self.joint = False

    def measured(self, kept: np.ndarray, most: int) -> np.ndarray:
        """``[measures, nodes, nodes]``, the same in both directions. The likeliest edges go first."""
        found, joined = self.found, (kept | kept.T) & ~np.eye(len(kept), dtype=bool)
        linked, pairs = found.linked(), np.argwhere(np.triu(joined))
        promise = np.where(linked, np.inf, np.maximum(found.scores, found.scores.T))[tuple(pairs.T)]
        pairs = pairs[np.argsort(-promise, kind="stable")]
        figures = np.full((len(MEASURES), *kept.shape), np.nan)
        for i, j in pairs[: max(most, EDGES_PER_COLUMN * len(kept) + linked.sum() // 2)].tolist():
            # Three columns can depend on each other though no two do, which only the graph has seen.
            unseen = ~linked[i] & ~linked[j] & ~linked[i, j]
            unseen[[i, j]] = False
            shared = np.flatnonzero(unseen & joined[i] & joined[j])
            shared = shared if len(shared) else np.flatnonzero(unseen & (joined[i] | joined[j]))
            size: Size = self.size(i, j, tuple(shared.tolist()) if len(shared) <= MOST_SHARED else ())
            figures[:, i, j] = size[: len(MEASURES)]
        # Every pair counts as tried, since the edges were chosen on these rows; an unmeasured one has p = 1.
        if len(pairs):
            above = np.triu_indices(len(kept), 1)
            figures[-1][above] = false_discovery_control(np.exp(-np.nan_to_num(figures[-1][above])))
            figures[-1][np.isnan(figures[0])] = np.nan
        return np.fmin(figures, figures.mT)
