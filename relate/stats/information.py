"""What each row's log-likelihood of one variable gains from another, when both are residuals."""

import numpy as np

from relate.stats.covariance_measure import whitener
from relate.stats.expansions import Expansion

#: With less of its variance than this left, a column is taken as fixed by the others.
FIXED = 1e-4
#: The least share of its variance that a number is left, since a copy would hold unbounded information.
LEAST_VARIANCE = 1e-6
#: How softly a linear prediction of a category's chance is kept above 0. The likeliest is used.
FLOORS = (0.001, 0.02, 0.08)
SPREAD_FUNCTIONS, SPREAD_STEPS = 3, 6


class Regression:
    """Least squares on one column's residual functions, in which no row has a say in its own prediction."""

    def __init__(self, inputs: np.ndarray, ordered: bool, inflation: float) -> None:
        self.count, self.inflation, self.ordered = inputs.shape[1], inflation, ordered
        covariance = (inputs @ inputs.T).astype(float) / self.count
        inputs = whitener(covariance, 1e-7).astype(np.float32) @ inputs
        # What is left of a function that the others fix is rounding error.
        self.inputs = inputs[covariance.diagonal() * np.square(inputs).mean(1) > FIXED / 2]
        self.price = np.log(self.count) * inflation / self.count

    def residuals(self, outputs: np.ndarray) -> np.ndarray:
        """Leave-one-out, on as many of a number's functions as the BIC allows."""
        slopes, used = outputs @ self.inputs.T / self.count, len(self.inputs)
        if self.ordered and used:
            left = 1 - np.square(slopes).cumsum(1) / np.square(outputs).mean(1, keepdims=True).clip(min=1e-12)
            costs = np.log(left.clip(min=LEAST_VARIANCE)) + self.price * np.arange(used)
            used = int(costs.sum(0).argmin()) + 1
        return (outputs - slopes[:, :used] @ self.inputs[:used]) / (1 - self.leverage(used))

    def leverage(self, used: int) -> np.ndarray:
        """Of a row together with its repeats."""
        return (np.square(self.inputs[:used]).sum(0) * self.inflation / self.count).clip(max=0.5)


def number_gains(values: np.ndarray, regression: Regression, tied: float) -> np.ndarray:
    """What each row's normal log-likelihood gains, when its mean and its spread may follow the other."""
    before, after = np.square(values), np.square(regression.residuals(values[None])[0])
    old = max(before.mean(), 1e-12)
    new = max(after.mean(), LEAST_VARIANCE * old)
    gains = (np.log(old / new) + before / old - after / new) / 2 + (min(after.mean() / new, 1) - 1) / 2
    if after.mean() < new:
        return gains
    # Rows that all hold one value, as zeros do, would have no spread and so a likelihood without bound.
    return gains + _spread_gains((after * (1 - tied) + tied) / (new * (1 - tied) + tied), regression)


def _spread_gains(squares: np.ndarray, regression: Regression) -> np.ndarray | float:
    """A log-linear model of the variance, by Fisher scoring. It counts only if it beats chance clearly."""
    inputs = regression.inputs[: SPREAD_FUNCTIONS if regression.ordered else None]
    slopes, price = inputs @ squares / len(squares), regression.price
    if slopes @ slopes < squares.var() * (price + len(inputs) * regression.inflation / len(squares)):
        return 0.0
    logs, ratios = np.zeros(len(squares)), squares
    for _ in range(SPREAD_STEPS):
        slopes = inputs @ ratios / len(squares)
        logs = (logs + slopes @ inputs / max(1, float(np.linalg.norm(slopes)))).clip(-8, 8)
        logs += np.log((squares * np.exp(-logs)).mean())
        ratios = squares * np.exp(-logs)
    logs -= (regression.leverage(len(inputs)) * (ratios - 1)).clip(max=1)  # each row's own pull
    gains = (squares - squares * np.exp(-logs) - logs) / 2
    return gains if gains.mean() > 0 else 0.0


def category_gains(
    basis: Expansion, residuals: np.ndarray, regression: Regression, rows: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """What each row's log-likelihood gains in a linear model of the chances, and its mean loss before."""
    codes, table = basis.codes[slice(None) if rows is None else rows], basis.table[:, :-1].astype(float)
    indicators = np.linalg.inv(np.vstack([np.ones(table.shape[1]), table]))[:, 1:]  # of the functions
    truth = codes.astype(np.intp) * len(codes) + np.arange(len(codes))  # in [categories, rows], flattened

    def losses(errors: np.ndarray) -> np.ndarray:
        linear = -indicators.astype(np.float32) @ errors
        linear.ravel()[truth] += 1
        squares, chances, each = np.square(linear), np.empty_like(linear), []
        for floor in FLOORS:
            np.sqrt(np.add(squares, 4 * floor**2, out=chances), out=chances)
            chances += linear
            each.append(np.log(chances.sum(0) / chances.take(truth).clip(min=1e-7), dtype=float))
        return min(each, key=np.mean)

    before, after = losses(residuals), losses(regression.residuals(residuals))
    return before - after, float(before.mean())
