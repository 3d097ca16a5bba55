"""Neighbourhood selection (Meinshausen and Bühlmann)."""

import math
import warnings
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram

from relate_plugins.structures.common.fit_once import FitOnce, share_of_largest
from relate_plugins.structures.common.matrix import Table
from relate_plugins.validation import check_choice, check_setting

# Below this share of its variance, a column counts as explained, and rounding earns no further edge.
LEAST_RESIDUAL = 1e-6


@dataclass(frozen=True)
class Neighborhood(FitOnce):
    """A lasso of each column on all the others.

    Parameters
    ----------
    penalty : float, optional
        scikit-learn's ``alpha``, on standardised columns. By default each column has its own, the
        one with the best extended BIC.
    gamma : float
        The extended BIC's extra charge for an edge, from 0 (the plain BIC) to 1, which here is the
        charge that ``GraphicalLasso`` makes at 0.5.
    rule : {"and", "or"}
        Whether an edge needs both of its columns to choose each other, or only one.
    """

    name: ClassVar[str] = "neighborhood"
    score: ClassVar[str] = "lasso weight, as a share of the largest"
    penalty: float | None = None
    gamma: float = 1.0
    rule: str = "and"

    def check(self) -> None:
        check_setting(self, "penalty", optional=True)
        check_setting(self, "gamma", most=1)
        check_choice(self, "rule", "and", "or")

    def learn(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        design = table.design()
        correlation = design.covariance()
        weights = np.zeros_like(correlation)
        for j, others in enumerate(design.apart()):
            gram = correlation[np.ix_(others, others)]
            weights[others, j] = self._regress(gram, correlation[others, j], len(design.values))
        chosen = design.largest(weights)
        joined = np.minimum(chosen, chosen.T) if self.rule == "and" else np.maximum(chosen, chosen.T)
        return share_of_largest(joined), joined > 0

    def _regress(self, gram: np.ndarray, products: np.ndarray, rows: int) -> np.ndarray:
        with warnings.catch_warnings():  # of two identical columns the path takes one, and warns
            warnings.simplefilter("ignore", ConvergenceWarning)
            path = lars_path_gram(
                rows * products, rows * gram, n_samples=rows, alpha_min=self.penalty or 0, method="lasso"
            )[2].T
        path[np.abs(path) < 1e-12] = 0
        if self.penalty is not None:
            return path[-1]
        price = math.log(rows) + 2 * self.gamma * math.log(len(gram))

        def criterion(weights: np.ndarray) -> float:
            used = weights != 0
            if used.sum() > rows / 2:  # so many would fit any column
                return math.inf
            explained = products[used] @ np.linalg.lstsq(gram[np.ix_(used, used)], products[used])[0]
            return rows * math.log(max(1 - explained, LEAST_RESIDUAL)) + price * used.sum()

        return min(path, key=criterion)
