"""The PC algorithm (Spirtes and Glymour)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from relate import Rows, Schema, StructureModule
from relate_plugins.structures.common import causal_learn
from relate_plugins.structures.common.fit_once import FitOnce, FitOnceModule
from relate_plugins.structures.common.matrix import Table
from relate_plugins.structures.common.pairs import Pairs, known_edges, pair_mask
from relate_plugins.validation import check_choice, check_setting

#: causal-learn's default rule for colliders that contradict each other.
EARLIER_COLLIDERS_STAY = 2


@dataclass(frozen=True)
class PC(FitOnce):
    """Removes edges by tests of conditional independence, and orients what it can. Needs causal-learn.

    An edge that the data cannot orient is kept in both directions.

    Parameters
    ----------
    alpha : float
        The level of each test. Smaller keeps fewer edges.
    test : {"auto", "fisherz", "chisq", "gsq", "kci"}
        "auto" is chi-squared where all columns are categorical or one has over two categories, and
        otherwise Fisher's z. The kernel test sees non-linear dependence, at a cost cubic in the rows.
    required, forbidden : sequence of (source, target)
        Arrows that are always or never kept, by column name. To keep two columns apart, forbid both
        directions; one alone only turns their edge the other way.
    """

    name: ClassVar[str] = "pc"
    directed: ClassVar[bool] = True
    score: ClassVar[str] = causal_learn.SCORE
    alpha: float = 0.05
    test: str = "auto"
    required: Pairs = ()
    forbidden: Pairs = ()

    def check(self) -> None:
        check_setting(self, "alpha", most=1, strict=True)
        check_choice(self, "test", "auto", "fisherz", "chisq", "gsq", "kci")

    def build(self, schema: Schema) -> StructureModule:
        self.check()
        return _Module(self, schema.names)

    def learn(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """causal-learn's steps, one by one, since its ``pc`` would remove a required edge."""
        skeleton, orient, colliders, meek = (
            causal_learn.load(f"utils.PCUtils.{step}", self.name)
            for step in ("SkeletonDiscovery", "BackgroundKnowledgeOrientUtils", "UCSepset", "Meek")
        )
        required, forbidden = (_among(pairs, table.names) for pairs in (self.required, self.forbidden))
        # A pair that is forbidden both ways is tested like any other, and removed at the end. Without a set
        # that separates the two, each of their common neighbours would pass for a collider.
        data, test = self._test(table)
        graph = skeleton.skeleton_discovery(
            data, self.alpha, _Keeping(test, required | required.T), show_progress=False
        )

        one_way = (required & ~required.T) | (forbidden.T & ~forbidden)
        knowledge = causal_learn.load("utils.PCUtils.BackgroundKnowledge", self.name).BackgroundKnowledge()
        for source, target in np.argwhere(one_way):
            knowledge.add_required_by_node(graph.G.nodes[source], graph.G.nodes[target])
        orient.orient_by_background_knowledge(graph, knowledge)
        graph = meek.meek(colliders.uc_sepset(graph, EARLIER_COLLIDERS_STAY, knowledge), knowledge)

        kept = causal_learn.read_edges(graph.G) & ~one_way.T
        return kept, kept

    def _test(self, table: Table) -> tuple[np.ndarray, Any]:
        """The table as the test takes it, and the test."""
        name = self.test
        if name == "auto":
            name = "chisq" if causal_learn.suits_counts(table) else "fisherz"
        data = causal_learn.as_codes(table) if name in ("chisq", "gsq") else causal_learn.as_numbers(table)
        if name == "fisherz":
            causal_learn.check_rank(data, table)
        return data, causal_learn.load("utils.cit", self.name).CIT(data, name)


class _Module(FitOnceModule):
    """The user's edges also hold for a column that the search left out, as constant in the complete rows."""

    def __init__(self, method: PC, names: list[str]) -> None:
        super().__init__(method, len(names))
        self.required, self.forbidden = known_edges(method.required, method.forbidden, names, directed=True)

    def fit(self, rows: Rows) -> None:
        super().fit(rows)
        for buffer in (self.scores, self.graph):
            buffer[0, self.required] = 1
            buffer[0, self.forbidden] = 0

    def tested_pairs(self) -> Tensor:
        return ~(self.forbidden & self.forbidden.T)


class _Keeping:
    """A test of independence that never separates some pairs."""

    def __init__(self, test: Any, pairs: np.ndarray) -> None:
        self.method, self._test, self._pairs = test.method, test, pairs

    def __call__(self, first: int, second: int, given: Sequence[int]) -> float:
        return 0.0 if self._pairs[first, second] else float(self._test(first, second, given))


def _among(pairs: Pairs, names: list[str]) -> np.ndarray:
    """A matrix of the pairs whose two columns are among these."""
    present = [pair for pair in pairs if all(str(name) in names for name in pair)]
    return pair_mask(present, names, True, "pairs").numpy()
