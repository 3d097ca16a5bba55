"""Greedy equivalence search (Chickering)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from relate_plugins.structures.common import causal_learn
from relate_plugins.structures.common.fit_once import FitOnce
from relate_plugins.structures.common.matrix import Table
from relate_plugins.validation import check_choice


@dataclass(frozen=True)
class GES(FitOnce):
    """Adds and then removes edges while a score of the whole graph improves. Needs causal-learn.

    An edge that the data cannot orient is kept in both directions.

    Parameters
    ----------
    criterion : {"auto", "bic", "bdeu"}
        "auto" is BDeu where all columns are categorical or one has over two categories, and
        otherwise the Gaussian BIC.
    """

    name: ClassVar[str] = "ges"
    directed: ClassVar[bool] = True
    score: ClassVar[str] = causal_learn.SCORE
    criterion: str = "auto"

    def check(self) -> None:
        check_choice(self, "criterion", "auto", "bic", "bdeu")

    def learn(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        search = causal_learn.load("search.ScoreBased.GES", self.name)
        if self.criterion == "bdeu" or (self.criterion == "auto" and causal_learn.suits_counts(table)):
            data, score = causal_learn.as_codes(table), "local_score_BDeu"
        else:
            data, score = causal_learn.as_numbers(table), "local_score_BIC"
            causal_learn.check_rank(data, table)
        if data.shape[1] == 2 and score == "local_score_BDeu":
            # The library's prior is log(0) for two columns, and it then finds no edge. A constant third
            # column makes the prior even.
            kept = causal_learn.read_edges(search.ges(np.pad(data, ((0, 0), (0, 1))), score)["G"])[:2, :2]
            kept = kept | kept.T
        else:
            kept = causal_learn.read_edges(search.ges(data, score)["G"])
        return kept, kept
