"""Cases whose truth is the way that the columns make the target."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from relate.errors import RelateError
from relate.testing.simulations.simulation import Simulation, classes_and_noise, numbered, on_rows, within

Pairs = list[tuple[int, int]]


def products(seed: int, rows: int = 5000) -> Simulation:
    def formula(X: pd.DataFrame) -> pd.Series:
        return X.x1 * X.x2 + np.sin(3 * X.x3) * X.x4

    return _regression(seed, rows, formula, [(1, 2), (3, 4)], noise=0.3, correlations={})


def triple_product(seed: int, rows: int = 5000) -> Simulation:
    """Among ten independent columns, no two of x1, x2 and x3 say anything of the target's mean."""
    rng = np.random.default_rng(seed)
    X = numbered(rng.standard_normal((rows, 10)))
    function = on_rows(lambda X: X.x1 * X.x2 * X.x3)
    y = pd.Series(function(X) + 0.3 * rng.standard_normal(rows), name="y")
    return Simulation(X, y, within(X), within(X, [(1, 2, 3)]), function)


def verdicts(seed: int, rows: int = 5000) -> Simulation:
    """x1-x2 is related and interacts, x3-x4 is only related, and x5-x6 only interacts."""

    def formula(X: pd.DataFrame) -> pd.Series:
        return X.x1 * X.x2 + X.x5 * X.x6 + (np.sin(2 * X.x3) + X.x4**2 + X.x7 + X.x8)

    return _regression(seed, rows, formula, [(1, 2), (5, 6)], 0.3, {(1, 2): 0.6, (3, 4): 0.6})


def sorted_verdicts(seed: int, rows: int = 5000) -> Simulation:
    case = verdicts(seed, rows)
    table = case.X.assign(y=case.y).sort_values("x1", ignore_index=True)
    return replace(case, X=table.drop(columns="y"), y=table["y"])


def accidental(weight: float, noise: float, seed: int, rows: int) -> Simulation:
    """Trees fitted to these rows make x1-x2, and pairs with x4, interact by accident."""

    def formula(X: pd.DataFrame) -> pd.Series:
        return X.x1 + X.x2 + np.sin(2 * X.x3) + 2 * X.x4 + X.x5 * X.x6 + weight * X.x4 * X.x7

    return _regression(seed, rows, formula, [(5, 6), (4, 7)] if weight else [(5, 6)], noise, {(1, 2): 0.8})


def concepts(seed: int, rows: int = 11_800, *, class_concepts: Any = None) -> Simulation:
    """An input is the first 40 principal components of its class's concepts, plus standard normal noise."""
    if np.ndim(class_concepts) != 2:
        raise RelateError(
            "This case needs class_concepts: a table of 0 and 1, with a row for each class and a column "
            "for each concept."
        )
    table, rng = pd.DataFrame(class_concepts), np.random.default_rng(seed)
    centres = PCA(min(40, *table.shape), svd_solver="full").fit_transform(table.to_numpy(float))
    drawn, noise = classes_and_noise(rng, len(table), rows, centres.shape[1], breaks=[6000, 10_800])
    return Simulation(
        numbered(centres[drawn] + noise),
        pd.Series(table.index[drawn], name="y"),
        concepts=table.iloc[drawn].reset_index(drop=True),
    )


def _regression(
    seed: int,
    rows: int,
    formula: Callable[[pd.DataFrame], pd.Series],
    interacting: Pairs,
    noise: float,
    correlations: dict[tuple[int, int], float],
) -> Simulation:
    """Ten standard normal columns, independent but for the given pairs, and a noisy formula of them."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((rows, 10))
    for (i, j), correlation in correlations.items():
        values[:, j - 1] = correlation * values[:, i - 1] + (1 - correlation**2) ** 0.5 * values[:, j - 1]
    X = numbered(values)
    y = (formula(X) + noise * rng.standard_normal(rows)).rename("y")
    return Simulation(X, y, within(X, correlations), within(X, interacting), on_rows(formula))
