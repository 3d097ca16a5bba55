"""Drawing some of a table's rows."""

import numpy as np


def draw_rows(count: int, most: int, seed: int | np.random.Generator) -> np.ndarray:
    """The positions of at most ``most`` of ``count`` rows, without replacement and in random order.

    Any first few of them are a random draw too.
    """
    return np.random.default_rng(seed).permutation(count)[:most]


def effective_rows(weights: np.ndarray) -> float:
    """Kish's effective sample size, (Σw)² / Σw²: how many unweighted rows would tell as much."""
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.square(relative).sum())


def draw_by_weight(weights: np.ndarray, seed: int | np.random.Generator) -> np.ndarray:
    """Positions, in random order, of rows that stand for the weighted ones when all count alike.

    They are `effective_rows` in number. Systematic resampling gives each row its due draws to within one.
    """
    rng = np.random.default_rng(seed)
    shares = weights / weights.sum()
    count = round(effective_rows(weights))
    order = rng.permutation(len(weights))
    places = np.searchsorted(np.cumsum(shares[order])[:-1], (rng.random() + np.arange(count)) / count)
    return rng.permutation(order[places])
