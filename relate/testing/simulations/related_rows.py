"""Cases whose rows are not independent, so that unrelated columns look related."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from relate.testing.simulations.simulation import Simulation, numbered, within


def repeats(seed: int, rows: int = 300) -> Simulation:
    """Six independent columns and a random target, each row three times, shuffled."""
    rng = np.random.default_rng(seed)
    distinct = rng.standard_normal((-(-rows // 3), 7))
    return _with_unrelated_target(distinct[rng.permutation(rows) // 3], [])


def series(memory: float, link: float, seed: int, rows: int = 1000) -> Simulation:
    """Six columns and a target, each its own AR(1) series. x2 also takes ``link`` times x1."""
    steps = np.random.default_rng(seed).standard_normal((rows, 7))
    if memory < 1:
        steps[0] /= (1 - memory**2) ** 0.5  # start at the spread that the series keeps
    values = lfilter([1], [1, -memory], steps, axis=0)
    values[:, 1] += link * values[:, 0]
    return _with_unrelated_target(values, [(1, 2)] if link else [])


def _with_unrelated_target(values: np.ndarray, related: list[tuple[int, int]]) -> Simulation:
    X = numbered(values[:, :-1])
    return Simulation(X, pd.Series(values[:, -1], name="y"), within(X, related), within(X))
