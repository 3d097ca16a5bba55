"""Linear NOTEARS (Zheng, Aragam, Ravikumar and Xing)."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy.optimize import Bounds, minimize

from relate import RelateError
from relate_plugins.structures.common.acyclicity import without_cycles
from relate_plugins.structures.common.fit_once import FitOnce, share_of_largest
from relate_plugins.structures.common.matrix import Design, Table
from relate_plugins.validation import check_choice, check_setting

# The solver ends at this violation of the constraint, or this stiffness. Going on would leave weaker
# cycles to cut, on a problem that is ever worse conditioned.
TOLERANCE = 1e-8
MOST_STIFFNESS = 1e16
# Unless a round cuts the violation to this share, it is repeated with a stiffness so many times larger.
# Faster growth needs fewer rounds, and fixes the directions earlier.
PROGRESS, GROWTH = 0.25, 10
# Between two columns of equal variance both directions fit equally well, and the constraint would shrink
# both to nothing. This much more penalty on edges that point to an earlier column breaks the tie.
TILT = 1e-3


@dataclass(frozen=True)
class Notears(FitOnce):
    """A sparse linear model of each column on its parents, under a smooth constraint against cycles.

    Parameters
    ----------
    penalty : float
        The weight of the L1 penalty.
    threshold : float
        The smallest weight that is kept as an edge.
    standardize : bool
        Scale each column to unit variance. In your own units, edges tend to point from columns of
        small variance to columns of large variance, so a change of units changes the graph.
    """

    name: ClassVar[str] = "notears"
    directed: ClassVar[bool] = True
    score: ClassVar[str] = "linear weight, as a share of the largest"
    penalty: float = 0.1
    threshold: float = 0.3
    standardize: bool = True

    def check(self) -> None:
        check_setting(self, "penalty")
        check_setting(self, "threshold")
        check_choice(self, "standardize", True, False)

    def learn(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        problem = _Problem(table.design(standardize=self.standardize), self.penalty)
        weights = problem.squares(problem.solve()).sqrt().numpy()
        return share_of_largest(weights), without_cycles(weights, weights > self.threshold)


class _Problem:
    """The augmented Lagrangian. The rows enter only through their covariance, so a step's cost is
    independent of their number. Each weight is a positive part less a negative one, which makes the
    L1 penalty smooth within bounds."""

    def __init__(self, design: Design, penalty: float) -> None:
        self.covariance, self.membership = map(torch.from_numpy, (design.covariance(), design.membership()))
        self.free = design.apart()
        tilt = TILT * np.tri(len(self.free)) * float(self.covariance.diagonal().min())
        self.penalty = np.tile(penalty + tilt[self.free], 2)
        self.identity = torch.eye(len(self.free), dtype=torch.float64)
        if not self.covariance.isfinite().all():
            raise RelateError("notears cannot square numbers this large; use standardize=True.")

    def solve(self) -> torch.Tensor:
        parts = np.zeros(2 * self.free.sum())
        stiffness, multiplier, violation = 1.0, 0.0, math.inf
        while violation > TOLERANCE and stiffness < MOST_STIFFNESS:
            trial = minimize(
                self.objective, parts, (stiffness, multiplier), "L-BFGS-B", jac=True, bounds=Bounds(0)
            ).x
            left = self.constraint(self.weights(trial))[0]
            if left > PROGRESS * violation:
                stiffness *= GROWTH
            else:
                parts, violation, multiplier = trial, left, multiplier + stiffness * left
        return self.weights(trial)

    def weights(self, parts: np.ndarray) -> torch.Tensor:
        weights = np.zeros(self.free.shape)
        weights[self.free] = np.subtract(*parts.reshape(2, -1))
        return torch.from_numpy(weights)

    def squares(self, weights: torch.Tensor) -> torch.Tensor:
        return self.membership.T @ weights.square() @ self.membership

    def constraint(self, weights: torch.Tensor) -> tuple[float, torch.Tensor]:
        paths = torch.linalg.matrix_exp(self.squares(weights))
        return float(paths.trace()) - len(paths), 2 * weights * (
            self.membership @ paths.T @ self.membership.T
        )

    def objective(self, parts: np.ndarray, stiffness: float, multiplier: float) -> tuple[float, np.ndarray]:
        weights = self.weights(parts)
        violation, slope = self.constraint(weights)
        if not violation < 1e100:  # a trial step went far too far, and the line search needs a number
            return 1e250, np.zeros_like(parts)
        residual = weights - self.identity
        pull = self.covariance @ residual
        value = 0.5 * float((residual * pull).sum()) + float(self.penalty @ parts)
        gradient = torch.add(pull, slope, alpha=stiffness * violation + multiplier).numpy()[self.free]
        value += (0.5 * stiffness * violation + multiplier) * violation
        return value, np.concatenate([gradient, -gradient]) + self.penalty
