"""Drawing some of a table's rows."""

import numpy as np


def draw_rows(count: int, most: int, seed: int | np.random.Generator) -> np.ndarray:
    """The positions of at most ``most`` of ``count`` rows, without replacement and in random order.

    Any first few of them are a random draw too.
    """
    return np.random.default_rng(seed).permutation(count)[:most]
