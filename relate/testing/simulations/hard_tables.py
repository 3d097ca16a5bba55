"""Awkward tables whose target has no interaction, or one weak one: skewed, stepped, clustered and so on.

Each takes a ``problem``. For classes, the sum is scaled to a spread of 2 and is the log-odds of class 1: a
threshold on noise of another kind would interact on the log-odds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import expit, ndtr

from relate.data.target import check_problem
from relate.errors import RelateError
from relate.testing.simulations.simulation import Simulation, numbered, on_rows, within

Formula = Callable[[pd.DataFrame], Any]

ROWS = 4000
LOG_ODDS_SPREAD = 2
CLUSTER_ROWS = 20
#: How much of its last value each series keeps.
MEMORY = 0.9
SUMMED_COLUMNS = 8


def skewed(seed: int, rows: int = ROWS, problem: str = "regression") -> Simulation:
    rng = np.random.default_rng(seed)
    X = np.exp(1.5 * _correlated(rng, rows, 0.8))
    return _case(rng, X, lambda X: np.log(X.x1) + np.minimum(X.x2, 3) + np.sqrt(X.x3), 0.2, problem)


def steps(seed: int, rows: int = ROWS, problem: str = "regression") -> Simulation:
    def formula(X: pd.DataFrame) -> pd.Series:
        return 2.0 * (X.x1 > 0.5) + 2.0 * (X.x2 > 0) + 2.0 * (X.x3 > 1)

    rng = np.random.default_rng(seed)
    return _case(rng, _correlated(rng, rows, 0.8), formula, 0.2, problem)


def categories(count: int, seed: int, rows: int = ROWS, problem: str = "regression") -> Simulation:
    """A column of so many stores, each with its own effect on the target and on x1."""
    rng = np.random.default_rng(seed)
    store = rng.integers(count, size=rows)
    on_column, on_target = 2 * rng.standard_normal((2, count))
    X = numbered(rng.standard_normal((rows, 2))).assign(store=pd.Categorical(store))
    X["x1"] += on_column[store]
    return _case(rng, X, lambda X: X.x1 + X.x2 + on_target[X.store.to_numpy(int)], 0.5, problem)


def close(seed: int, rows: int = ROWS, problem: str = "regression") -> Simulation:
    rng = np.random.default_rng(seed)
    return _case(rng, _correlated(rng, rows, 0.9), _curves, 0.2, problem)


def spikes(seed: int, rows: int = ROWS, problem: str = "regression") -> Simulation:
    """Columns that are 0 in the same half of the rows, with gaps, and with a few wild cells."""

    def formula(X: pd.DataFrame) -> pd.Series:
        return 2.0 * (X.x1 == 0) + np.log1p(X.x2.clip(upper=50)).fillna(2) + np.sqrt(X.x3.clip(upper=50))

    rng = np.random.default_rng(seed)
    X = np.exp(_correlated(rng, rows, 0.5)).mul(rng.random(rows) < 0.5, axis=0)
    X["x2"] = X["x2"].mask(rng.random(rows) < 0.1)
    X.iloc[rng.integers(rows, size=3), 2:4] = 999_999_999
    return _case(rng, X, formula, 0.3, problem)


def heavy_noise(seed: int, rows: int = ROWS) -> Simulation:
    rng = np.random.default_rng(seed)
    X = _correlated(rng, rows, 0.5)
    return _case(rng, X, _curves, 1, "regression", rng.standard_t(2.5, rows))


def uneven_noise(seed: int, rows: int = ROWS) -> Simulation:
    rng = np.random.default_rng(seed)
    X = _correlated(rng, rows, 0.5)
    return _case(rng, X, _curves, 0.5, "regression", np.exp((X.x1 + X.x4) / 2) * rng.standard_normal(rows))


def rare_class(seed: int, rows: int = ROWS) -> Simulation:
    """Class 1 has 3% of the rows."""
    rng = np.random.default_rng(seed)
    return _case(rng, _correlated(rng, rows, 0.5), _curves, 0, "classification", class_share=0.03)


def clustered(seed: int, rows: int = 3000, problem: str = "regression") -> Simulation:
    """Clusters of 20 rows, which share half the variance of each column and of the noise."""
    rng = np.random.default_rng(seed)
    groups = np.arange(rows) // CLUSTER_ROWS
    values = (rng.standard_normal((groups[-1] + 1, 6))[groups] + rng.standard_normal((rows, 6))) / 2**0.5
    return _case(rng, numbered(values[:, :5]), _curves, 1, problem, values[:, 5], groups=pd.Series(groups))


def autocorrelated(seed: int, rows: int = ROWS, problem: str = "regression") -> Simulation:
    """Each column, and the noise, is its own AR(1) series."""
    rng = np.random.default_rng(seed)
    innovations = rng.standard_normal((rows, 6))
    innovations[1:] *= (1 - MEMORY**2) ** 0.5
    values = lfilter([1], [1, -MEMORY], innovations, axis=0)
    return _case(rng, numbered(values[:, :5]), _curves, 1, problem, values[:, 5], time=pd.Series(range(rows)))


def on_columns(seed: int, rows: int = ROWS, problem: str = "regression", table: Any = None) -> Simulation:
    """Rows of a real table. The target sums a random line, step, bend or wave of each of eight columns."""
    if not isinstance(table, pd.DataFrame):
        raise RelateError("This case needs table: a DataFrame, whose columns it keeps as they are.")
    rng = np.random.default_rng(seed)
    X = table.iloc[rng.permutation(len(table))[:rows]].reset_index(drop=True)
    effects = {name: _random_effect(rng, X[name]) for name in rng.permutation(X.columns)[:SUMMED_COLUMNS]}
    return _case(rng, X, lambda X: sum(effect(X[name]) for name, effect in effects.items()), 1, problem)


def weak_interaction(seed: int, rows: int = 2000, problem: str = "regression") -> Simulation:
    """Only x5 and x6 act together. x1 and x2 are correlated."""
    check_problem(problem)
    rng = np.random.default_rng(seed)
    X = numbered(rng.standard_normal((rows, 10)))
    X["x2"] = 0.8 * X.x1 + 0.6 * X.x2
    weight = 0.15 if problem == "regression" else 0.5

    def formula(X: pd.DataFrame) -> pd.Series:
        return X.x1 + X.x2 + np.sin(2 * X.x3) + X.x4 + weight * X.x5 * X.x6

    if problem == "regression":
        y = formula(X) + rng.standard_normal(rows)
    else:
        y = (formula(X) + rng.logistic(size=rows) > 0).astype(int)
    return Simulation(X, y.rename("y"), within(X, [(1, 2)]), within(X, [(5, 6)]), on_rows(formula))


def _correlated(rng: np.random.Generator, rows: int, correlation: float) -> pd.DataFrame:
    """Five standard normal columns, each two of which have this correlation."""
    common, own = rng.standard_normal((rows, 1)), rng.standard_normal((rows, 5))
    return numbered(correlation**0.5 * common + (1 - correlation) ** 0.5 * own)


def _curves(X: pd.DataFrame) -> pd.Series:
    return np.sin(2 * X.x1) + X.x2**2 + np.tanh(2 * X.x3)


def _random_effect(rng: np.random.Generator, column: pd.Series) -> Callable[[pd.Series], np.ndarray]:
    """A function of the column, with a spread of 1 on these rows unless it is constant there."""
    if column.dtype.kind not in "iuf":
        values = {category: rng.standard_normal() for category in column.dropna().unique()}
        return lambda cells: cells.astype(object).map(values).to_numpy(float, na_value=0)
    knot, scale = column.quantile(rng.uniform(0.2, 0.8)), column.std() or 1
    shapes = [lambda z: z, lambda z: 1.0 * (z > 0), lambda z: z.clip(min=0), lambda z: np.sin(2 * z)]
    shape = shapes[rng.integers(len(shapes))]

    def unscaled(cells: pd.Series) -> np.ndarray:
        return shape(((cells - knot) / scale).fillna(0).to_numpy())

    spread = unscaled(column).std() or 1
    return lambda cells: unscaled(cells) / spread


def _case(
    rng: np.random.Generator,
    X: pd.DataFrame,
    formula: Formula,
    noise_scale: float,
    problem: str,
    noise: Any = None,
    *,
    class_share: float = 0.5,
    **row_dependence: Any,
) -> Simulation:
    """``noise`` is standard normal by default. For classes, its quantile is the row's uniform draw.

    So each row's class has exactly its chance, and rows whose noise is alike get alike classes.
    """
    check_problem(problem)
    total = np.asarray(formula(X), float)
    noise = rng.standard_normal(len(X)) if noise is None else np.asarray(noise)
    if problem == "regression":
        y = pd.Series(total + noise_scale * noise, name="y")
        return Simulation(X, y, None, within(X), on_rows(formula), **row_dependence)

    factor = LOG_ODDS_SPREAD / (total.std() or 1)
    reach = factor * np.abs(total).max() + 10
    shift = brentq(lambda shift: expit(factor * total + shift).mean() - class_share, -reach, reach)
    y = pd.Series(ndtr(noise) < expit(factor * total + shift), name="y").astype(int)
    return Simulation(X, y, None, within(X), on_rows(lambda X: factor * formula(X) + shift), **row_dependence)
