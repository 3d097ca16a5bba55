"""The graphical lasso."""

import math
import warnings
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.covariance import graphical_lasso
from sklearn.exceptions import ConvergenceWarning

from relate import RelateError
from relate_plugins.structures.common.fit_once import FitOnce
from relate_plugins.structures.common.matrix import Design, Table
from relate_plugins.validation import check_setting

#: The penalties to try, as shares of the smallest that keeps no edge. A finer path takes longer.
PATH = np.geomspace(1, 0.01, 30)
#: The path is left after so many denser graphs that are no better. More miss fewer, and those are slow.
PATIENCE = 5
#: Where the solver and the refit give up. More converge on closer columns, and take longer.
MOST_ITERATIONS = 100
#: The refit ends once no covariance moves by this much. Less is more exact, and slower.
REFIT_TOLERANCE = 1e-5
#: At scikit-learn's looser default for the inner lasso, the outer loop often never converges.
LASSO_TOLERANCE = 1e-7
# Without it, two identical columns would have no inverse covariance to refit.
RIDGE = 1e-6


@dataclass(frozen=True)
class GraphicalLasso(FitOnce):
    """A sparse inverse of the correlation matrix: the Gaussian graphical model, on scikit-learn.

    Parameters
    ----------
    penalty : float, optional
        scikit-learn's ``alpha``. By default, the one whose graph has the best extended BIC; of its
        edges, only those are kept that are each worth the BIC's charge.
    gamma : float
        The extended BIC's extra charge for an edge, from 0 (the plain BIC) to 1.
    """

    name: ClassVar[str] = "glasso"
    score: ClassVar[str] = "absolute partial correlation"
    penalty: float | None = None
    gamma: float = 0.5

    def check(self) -> None:
        check_setting(self, "penalty", optional=True)
        check_setting(self, "gamma", most=1)

    def learn(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        design = table.design()
        correlation = design.covariance()
        penalty = (
            self._choose(correlation, table, self._price(design)) if self.penalty is None else self.penalty
        )
        if (solution := _solve(correlation, penalty)) is None:
            raise RelateError(
                f"glasso has no solution at penalty {penalty:g}, as some columns nearly determine each "
                "other; raise the penalty, or drop one of them."
            )
        precision, iterations = solution
        if iterations == MOST_ITERATIONS:
            table.notices.append(f"glasso did not converge at penalty {penalty:.3g}; doubt its weak edges.")
        scale = np.sqrt(np.diag(precision))
        partial = design.largest(precision / np.outer(scale, scale)).clip(max=1)
        if self.penalty is not None:
            return partial, partial > 0
        # The penalty that lets the last weak edge in lets many false ones in before it.
        return partial, _statistics(design, (precision != 0) & ~np.eye(len(scale), dtype=bool)) > self._price(
            design
        )

    def _price(self, design: Design) -> float:
        rows, variables = design.values.shape
        return math.log(rows) + 4 * self.gamma * math.log(variables)

    def _choose(self, correlation: np.ndarray, table: Table, price: float) -> float:
        rows, penalties = len(table.values), max(np.abs(np.triu(correlation, 1)).max(), 1e-6) * PATH
        best, least, idle, last = penalties[0], math.inf, 0, None
        for penalty in penalties:
            if (solution := _solve(correlation, penalty)) is None:
                if not idle:
                    table.notices.append(
                        f"glasso has no solution at penalty {penalty:.3g}, as some columns nearly determine "
                        "each other, so it may have missed weak edges."
                    )
                break
            support = (solution[0] != 0) & ~np.eye(len(correlation), dtype=bool)
            if last is not None and (support == last).all():
                continue
            # The lasso's own, shrunken likelihood would go on rewarding smaller penalties and false edges.
            criterion = rows * _refitted_log_determinant(correlation, support) + price * support.sum() / 2
            best, least, idle = (penalty, criterion, 0) if criterion < least else (best, least, idle + 1)
            last = support
            if idle == PATIENCE:
                break
        return float(best)


def _solve(correlation: np.ndarray, penalty: float) -> tuple[np.ndarray, int] | None:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            return graphical_lasso(
                correlation, penalty, enet_tol=LASSO_TOLERANCE, max_iter=MOST_ITERATIONS, return_n_iter=True
            )[1:]
        except (FloatingPointError, np.linalg.LinAlgError):
            return None


def _statistics(design: Design, support: np.ndarray) -> np.ndarray:
    """Each pair of columns' largest chi-squared in an unpenalised refit, allowing for heavy tails."""
    precision = np.linalg.inv(_refitted(design.covariance(), support))
    scale = np.sqrt(np.diag(precision))
    shares = np.square(precision / np.outer(scale, scale) * support).clip(max=1 - RIDGE)
    squares = np.square(design.values @ (precision / scale))  # of each variable's standardised residual
    excess = np.maximum(squares.T @ squares / len(squares) / (1 + 2 * shares), 1)
    return design.largest(-len(squares) * np.log1p(-shares) / excess)


def _refitted_log_determinant(correlation: np.ndarray, support: np.ndarray) -> float:
    """Times the rows, it is the deviance less a constant."""
    return float(np.linalg.slogdet(_refitted(correlation, support))[1])


def _refitted(correlation: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The likeliest covariance with this graph."""
    observed = correlation + RIDGE * np.eye(len(correlation))
    fitted = observed.copy()
    for _ in range(MOST_ITERATIONS):
        before = fitted.copy()
        for node, neighbours in enumerate(support):
            weights = np.linalg.solve(fitted[np.ix_(neighbours, neighbours)], observed[neighbours, node])
            fitted[node] = fitted[:, node] = fitted[:, neighbours] @ weights
            fitted[node, node] = observed[node, node]
        if np.abs(fitted - before).max() < REFIT_TOLERANCE:
            break
    return fitted
