"""Awkward tables for a dependence graph: columns that only seem related, and columns with joint parents.

In the tables with no edge, the columns a, b and c are independent given the others. Only their three pairs
are in question, so those tables have no ``dependence``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from relate.errors import RelateError
from relate.testing.simulations.simulation import Simulation, numbered, within

ROWS = 3000
UNRELATED = ("a", "b", "c")
ACTIVE_SHARE = 0.3
VISITS = 20
WILD_VALUE = 999_999_999
WILD_ROWS = 3
TWIN_NOISE = 0.3


def computed(formula: Callable[[Any, Any], Any], seed: int, rows: int = ROWS) -> Simulation:
    """a is a formula of two columns, with a little noise. b and c are marks that follow the two's sum."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"months": rng.integers(1, 73, rows), "price": rng.uniform(20, 110, rows)})
    exact = formula(X.months, X.price)
    X["a"] = exact + 0.02 * exact.std() * rng.standard_normal(rows)
    chance = expit((X.months + X.price - 101) / 15)
    return Simulation(X.assign(b=rng.random(rows) < chance, c=rng.random(rows) < chance))


def zero_unless_active(seed: int, rows: int = ROWS) -> Simulation:
    rng = np.random.default_rng(seed)
    active = rng.random(rows) < ACTIVE_SHARE
    amounts = {name: active * rng.lognormal(size=rows) for name in UNRELATED}
    return Simulation(pd.DataFrame({"active": active, **amounts}))


def shared_categories(count: int, seed: int, rows: int = ROWS) -> Simulation:
    """Each of so many regions has its own mean of each column."""
    rng = np.random.default_rng(seed)
    region = rng.integers(count, size=rows)
    return Simulation(_with_own_means(rng, region).assign(region=[f"r{number}" for number in region]))


def panel(seed: int, rows: int = ROWS) -> Simulation:
    """Each customer, known by a number, has twenty rows and their own mean of each column."""
    customer, month = np.divmod(np.arange(rows), VISITS)
    X = _with_own_means(np.random.default_rng(seed), customer)
    return Simulation(X.assign(customer_id=customer, month=month))


def wild_cells(seed: int, rows: int = ROWS) -> Simulation:
    """Independent columns, but for a few rows in which all hold a huge number."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.integers(18, 80, rows), "b": rng.poisson(3, rows), "c": rng.normal(size=rows)})
    X.iloc[rng.choice(rows, WILD_ROWS, replace=False)] = WILD_VALUE
    return Simulation(X)


def shuffled_columns(seed: int, rows: int = ROWS, table: Any = None) -> Simulation:
    """The columns of a real table, each shuffled on its own, so that no two are related."""
    if not isinstance(table, pd.DataFrame):
        raise RelateError("This case needs table: a DataFrame, whose columns it shuffles.")
    rng = np.random.default_rng(seed)
    shuffled = {name: column.array[rng.permutation(len(table))[:rows]] for name, column in table.items()}
    X = pd.DataFrame(shuffled)
    return Simulation(X, dependence=within(X))


def joint_parents(seed: int, rows: int = ROWS) -> Simulation:
    """x1 to x12 are independent. Each three of them give two twins, which are independent given the three."""
    rng = np.random.default_rng(seed)
    parents = rng.standard_normal((12, rows))
    parents[-1] = rng.uniform(0.5, 2, rows)
    formulas: list[Callable[..., Any]] = [
        lambda a, b, c: a * b * c,
        lambda a, b, c: np.max([a, b, c], axis=0),
        lambda a, b, c: np.where(a > 0, b, c),
        lambda a, b, c: a * b / c,
    ]
    children, families = [], []
    for number, formula in enumerate(formulas):
        exact = formula(*parents[3 * number : 3 * number + 3])
        for _ in range(2):
            children.append(exact / exact.std() + TWIN_NOISE * rng.standard_normal(rows))
            families.append([*range(3 * number + 1, 3 * number + 4), len(parents) + len(children)])
    X = numbered(np.vstack([parents, children]).T)
    return Simulation(X, dependence=within(X, families))


def parity(seed: int, rows: int = ROWS) -> Simulation:
    """Among ten normal columns, x4 has the sign of x1 x2 x3. No three of those four are related."""
    X = numbered(np.random.default_rng(seed).standard_normal((rows, 10)))
    X["x4"] = X.x4.abs() * np.sign(X.x1 * X.x2 * X.x3)
    return Simulation(X, dependence=within(X, [(1, 2, 3, 4)]))


def _with_own_means(rng: np.random.Generator, groups: np.ndarray) -> pd.DataFrame:
    means = rng.standard_normal((groups.max() + 1, len(UNRELATED)))
    values = means[groups] + 0.5 * rng.standard_normal((len(groups), len(UNRELATED)))
    return pd.DataFrame(values, columns=list(UNRELATED))
