"""The PC algorithm (Spirtes and Glymour)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from relate_plugins.structures.common import causal_learn
from relate_plugins.structures.common.fit_once import FitOnce
from relate_plugins.structures.common.matrix import Table
from relate_plugins.validation import check_choice, check_setting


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
    """

    name: ClassVar[str] = "pc"
    directed: ClassVar[bool] = True
    score: ClassVar[str] = causal_learn.SCORE
    alpha: float = 0.05
    test: str = "auto"

    def check(self) -> None:
        check_setting(self, "alpha", most=1, strict=True)
        check_choice(self, "test", "auto", "fisherz", "chisq", "gsq", "kci")

    def learn(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        search, test = causal_learn.load_search("ConstraintBased.PC", self.name), self.test
        if test == "auto":
            test = "chisq" if causal_learn.suits_counts(table) else "fisherz"
        data = causal_learn.as_codes(table) if test in ("chisq", "gsq") else causal_learn.as_numbers(table)
        if test == "fisherz":
            causal_learn.check_rank(data, table)
        kept = causal_learn.read_edges(search.pc(data, self.alpha, test, show_progress=False).G)
        return kept, kept
