"""Mean absolute values over rows, with errors, and without what noise adds to them."""

from typing import Any

import numpy as np
from scipy.special import erf

#: The noise that is added to the copy that gives the sign, as a share of the value's own. With less, the
#: smaller figure below comes nearer the truth, but varies more.
SPLIT = 0.5
#: Past so many errors from zero a sign is certain, to double precision.
CERTAIN_Z = 40


class Moments:
    """Running sums over rows, from which follow the mean size of each column of values and its error.

    Noise makes a value look larger than it is. Split the noisy value into two independent copies, and
    multiply one by the other's sign: that is too small where the sign is in doubt, and on average zero where
    there is only noise. The size of the copy that gave the sign is too large. Their geometric mean is right
    for normal values and noise, and two errors reach down to all that the smaller allows.
    """

    def __init__(self) -> None:
        self._rows = 0
        self._sums: Any = 0

    def add(self, values: np.ndarray, variance: np.ndarray | None = None) -> None:
        """Both are ``[rows, columns]``. A variance that is not known is NaN."""
        size = low = high = np.abs(values)
        noises = np.full(values.shape[1], np.nan)
        if variance is not None:
            noise, noises = SPLIT * np.sqrt(np.nan_to_num(variance)), variance.sum(0)
            z = np.minimum(np.divide(size, noise, out=np.full_like(size, np.inf), where=noise > 0), CERTAIN_Z)
            signed, doubt = size * erf(z / 2**0.5), noise * np.exp(-z * z / 2) * (2 / np.pi) ** 0.5
            low, high = signed - doubt / SPLIT**2, signed + doubt
        self._sums += np.array(
            [size.sum(0), low.sum(0), high.sum(0), np.einsum("ij,ij->j", low, low), noises]
        )
        self._rows += len(values)

    def inflation(self) -> np.ndarray:
        """How much noise added to the mean size."""
        return np.maximum(self._sums[0] / self._rows - self.sizes()[0], 0)

    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean sizes, and their variances, with the rows taken as a sample."""
        plain, low, high, squares, noise = self._sums / self._rows
        error = np.sqrt(
            np.fmax(np.maximum(squares - low**2, 0) / (self._rows - 1 or np.nan), noise / self._rows)
        )
        least, most = (np.maximum(low + side * 2 * np.nan_to_num(error), 0) for side in (-1, 1))
        # What could be noise alone is not raised towards the larger figure.
        size = np.minimum(np.maximum(low, 0) + np.sqrt(least * high) - least, plain)
        reach = np.maximum(size - low + 2 * error, np.sqrt(most * high) - size)
        return size, np.maximum(reach / 2, error) ** 2
