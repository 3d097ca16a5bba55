"""Each column's likely neighbours, by forward selection on one Gram matrix."""

import numpy as np
from scipy.special import ndtri

from relate.inference.dependence.columns import Block, Columns, Design
from relate.stats.covariance_measure import LEAST_VARIANCE, normal_score, whitener

MOST_NEIGHBOURS = 20
#: The functions of all the numeric columns together, as far as each keeps three.
MOST_PROPOSING = 1200
#: How many columns that have nothing to do with it are proposed for a column, on average.
CHANCE_PROPOSALS = 0.05


class Correlations:
    """The mean products of every column's first few functions."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        most = int(np.clip(min(round(columns.count**0.25), MOST_PROPOSING // len(columns)), 3, 6))
        design = columns.design([columns.block(j, most) for j in range(len(columns))])
        self.blocks, self.spans, self.gram = design.blocks, design.spans, design.gram()
        self._changes = _of_changes(columns, design) if columns.series else self.gram
        sizes = [span.stop - span.start for span in self.spans]
        self._owner = np.repeat(np.arange(len(columns)), sizes)
        place = np.concatenate([np.arange(size) for size in sizes])
        ordered = np.array([basis.ordered for basis in columns.bases])[self._owner]
        # A plain relation would drown among all the functions, so it is also sought in the first one or two.
        self._tiers = [~ordered | (place < 1), ~ordered | (place < 2), np.ones_like(ordered)]
        self._sizes = [np.bincount(self._owner, tier, len(columns)) for tier in self._tiers]

    def propose(self, node: int) -> tuple[list[int], np.ndarray]:
        """The columns in the order chosen, and a rough normal score for each of the others, given those."""
        gram, span, columns = self._changes[:-1, :-1], self.spans[node], self.columns
        own = slice(span.start, span.start + self.blocks[node].size)
        chosen: list[int] = []
        if columns.copied[node]:
            return [int(columns.originals[node])], np.full(len(columns), -np.inf)
        # A slow column's neighbours, which it would be tested given, cannot be found; others may choose it.
        if own.start == own.stop or columns.stretch[node] > 1:
            return chosen, np.full(len(columns), -np.inf)
        cross, variance, found = gram[own].copy(), gram.diagonal().copy(), np.zeros((0, len(gram)))
        inflation = columns.inflation(node, np.arange(len(columns)))
        while True:
            squares = (whitener(cross[:, own]) @ cross) ** 2 / (variance.clip(min=0) + LEAST_VARIANCE)
            scores = self._scores(squares, own, (columns.count - len(found)) / inflation)
            scores[[node, *chosen]] = scores[columns.copied] = -np.inf
            best = int(scores.argmax())
            full = len(chosen) == MOST_NEIGHBOURS or len(found) > columns.count / 4
            if full or scores[best] < -ndtri(CHANCE_PROPOSALS / len(columns)):
                return chosen, scores
            chosen.append(best)
            new = gram[self.spans[best]] - found[:, self.spans[best]].T @ found
            new = whitener(new[:, self.spans[best]], 1e-4) @ new
            cross -= new[:, own].T @ new
            variance -= np.square(new).sum(0)
            found = np.vstack([found, new])

    def _scores(self, squares: np.ndarray, own: slice, rows: np.ndarray) -> np.ndarray:
        scores = np.full(len(self.columns), -np.inf)
        for tier, sizes in zip(self._tiers, self._sizes, strict=True):
            total = np.bincount(self._owner, squares[tier[own]].sum(0) * tier, len(sizes)) * rows
            scores = np.maximum(scores, normal_score(total, tier[own].sum() * sizes))
        return scores


def _of_changes(columns: Columns, design: Design) -> np.ndarray:
    """The correlations of what is new in each function since the previous row."""
    blocks = [*design.blocks, *(Block(b.column, b.size, True, b.marked) for b in design.blocks)]
    both, width = columns.design(blocks).gram(), design.width - 1
    now, before = slice(width), slice(width, 2 * width)
    remembers = np.repeat(columns.remembers, [span.stop - span.start for span in design.spans])
    slope = both[now, before].diagonal() / (both[before, before].diagonal() + 1e-9) * remembers
    mixed = both[now, before] * slope
    gram = both[now, now] - mixed - mixed.T + both[before, before] * np.outer(slope, slope)
    scale = np.sqrt(gram.diagonal().clip(min=1e-6))
    return np.pad(gram / np.outer(scale, scale), (0, 1))
