"""For each column, the few others given which the rest tell nothing about it."""

import numpy as np

from relate.inference.dependence.columns import Columns
from relate.inference.dependence.joint_parents import Gain, Reconstruct, find_joint_parents
from relate.inference.dependence.pair_tests import NeighbourTests, counts_of
from relate.inference.dependence.proposals import MOST_NEIGHBOURS, Correlations

#: The chance that a table of unrelated columns has any neighbours.
LEVEL = 0.05
#: Of the columns two steps from a categorical one, this many are tested by counts.
MOST_SECOND_STEPS = 12


class Neighbourhoods:
    """Proposes each column's neighbours, and drops those that fail a test given the others.

    Attributes
    ----------
    chosen : list of lists
        Each column's neighbours, in the order in which they were found.
    evidence : ndarray
        ``[i, j]`` is -log p of the test of j given i's other neighbours; NaN where there was none.
    scores : ndarray
        ``[i, j]`` is a rough normal score of the same, for a column j that was not proposed.
    gains : dict
        For a column and a source of its model, what the model gains from the source.
    """

    def __init__(self, columns: Columns) -> None:
        self.columns, self.correlations, size = columns, Correlations(columns), len(columns)
        self._test = NeighbourTests(columns)
        self.threshold = np.log(max(size * (size - 1), 1) / LEVEL)  # each pair is tested from both ends
        self.evidence, self.scores = np.full((size, size), np.nan), np.zeros((size, size))
        self.chosen: list[list[int]] = []
        self.gains: dict[tuple[int, int], Gain] = {}
        for node in range(size):
            proposed, self.scores[node] = self.correlations.propose(node)
            self.chosen.append(self._pruned(node, proposed))
        linked = self.linked()
        for node in range(size):
            if columns.bases[node].discrete and not columns.copied[node]:
                self._extend(node, linked)
        for node in range(size):
            for other in [j for j in self.chosen[node] if node not in self.chosen[j]]:
                self._exchange(node, other)
        for node in range(size):
            self.chosen[node] = [other for other in self.chosen[node] if not self._refuted(node, other)]

    def linked(self) -> np.ndarray:
        """Whether either column of a pair is the other's neighbour."""
        linked = np.zeros(self.evidence.shape, bool)
        for node, neighbours in enumerate(self.chosen):
            linked[node, neighbours] = True
        return linked | linked.T

    def allow_jointly(self, reconstruct: Reconstruct) -> None:
        """Test again, given a model of each column that follows others jointly."""
        models = list(find_joint_parents(self.columns, self.linked(), self.chosen, reconstruct))
        sources = {model.column: model.sources for model in models}
        for model in models:
            better = [m for m in models if m.column in model.sources and m.left < model.left]
            derived = not any(model.column in m.sources for m in better)
            self.columns.add_summary(model.column, model.sources, model.summary, derived=derived)
            self.gains |= {(model.column, source): gain for source, gain in model.gains.items()}
        for node, neighbours in enumerate(self.chosen):
            if node not in sources and not any(other in sources for other in neighbours):
                continue
            proposed = list(dict.fromkeys([*neighbours, *sources.get(node, ())]))
            # A modelled neighbour may stand in for one of its own sources, which then gets its chance.
            for other in neighbours:
                lacking = [j for j in sources.get(other, ()) if j not in proposed]
                if len(lacking) == 1 and lacking != [node]:
                    proposed += lacking
            self.chosen[node] = self._pruned(node, proposed)

    def _pruned(self, node: int, neighbours: list[int]) -> list[int]:
        while neighbours:
            modelled = [self.gains[node, j].evidence if (node, j) in self.gains else 0 for j in neighbours]
            tested, fixed = self._test(node, neighbours)
            evidence = self.evidence[node, neighbours] = np.maximum(tested, modelled)
            failing = np.flatnonzero(evidence < self.threshold)
            if not len(failing):
                break
            # Two that stand in for each other both fail, so only the weaker half goes at a time.
            # One that the others fix cannot pass, though it may be all that they have to say, and goes last.
            dropped = failing[np.lexsort((evidence[failing], fixed[failing]))][: max(len(failing) // 2, 1)]
            neighbours = [j for k, j in enumerate(neighbours) if k not in dropped]
        return neighbours

    def _exchange(self, node: int, other: int) -> None:
        """A neighbour may stand in for one of its own, which then does better in its place."""
        chosen = self.chosen[node]
        given = [j for j in chosen if j != other]
        rivals = {}
        for rival in self.chosen[other]:
            if rival not in chosen and (counts := counts_of(self.columns, node, rival, given)):
                rivals[rival] = counts.evidence()
        best = max(rivals, key=rivals.__getitem__, default=None)
        if best is not None and other in chosen and rivals[best] > self.evidence[node, other]:
            self.chosen[node] = self._pruned(node, [*given, best])

    def _refuted(self, node: int, other: int) -> bool:
        """A regression can take categories' joint effect for a link; counts at the other end cannot."""
        given = [j for j in self.chosen[node] if j != other]
        if node in self.chosen[other] or counts_of(self.columns, node, other, given):
            return False
        counts = counts_of(self.columns, other, node, self.chosen[other])
        if counts is None or (evidence := counts.evidence()) > -np.log(LEVEL):
            return False
        self.evidence[node, other] = self.evidence[other, node] = evidence
        return True

    def _extend(self, node: int, linked: np.ndarray) -> None:
        """Two causes of one category can depend on each other in a way that no sum of effects shows."""
        near = np.flatnonzero((linked[node] | linked[linked[node]].any(0)) & ~self.columns.copied)
        near = near[np.argsort(-self.scores[node, near], kind="stable")]
        tested = near[~np.isnan(self.evidence[node, near])].tolist()
        waiting = [*tested, *[j for j in near.tolist() if j != node and j not in tested][:MOST_SECOND_STEPS]]
        while len(chosen := self.chosen[node]) < MOST_NEIGHBOURS:
            tables = {j: counts_of(self.columns, node, j, chosen) for j in waiting if j not in chosen}
            evidence = {j: table.evidence() for j, table in tables.items() if table}
            self.evidence[node, list(evidence)] = list(evidence.values())
            best = max(evidence, key=evidence.__getitem__, default=None)
            if best is None or evidence[best] < self.threshold:
                return
            waiting.remove(best)
            self.chosen[node] = self._pruned(node, [*chosen, best])
