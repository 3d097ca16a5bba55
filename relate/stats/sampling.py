"""Drawing some of a table's rows."""

import numpy as np


def draw_rows(count: int, most: int, seed: int | np.random.Generator) -> np.ndarray:
    """The positions of at most ``most`` of ``count`` rows, without replacement and in random order.

    Any first few of them are a random draw too.
    """
    return np.random.default_rng(seed).permutation(count)[:most]


def draw_by_weight(weights: np.ndarray, seed: int | np.random.Generator) -> np.ndarray:
    """Positions, in random order, of rows that stand for the weighted ones when all count alike.

    They are as many as would tell as much: Kish's effective sample size. Systematic resampling gives each row
    its due number of draws to within one.
    """
    rng = np.random.default_rng(seed)
    shares = weights / weights.sum()
    count = round(1 / (shares @ shares))
    order = rng.permutation(len(weights))
    places = np.searchsorted(np.cumsum(shares[order])[:-1], (rng.random() + np.arange(count)) / count)
    return rng.permutation(order[places])
