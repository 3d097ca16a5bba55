"""The score test against predictions that were made elsewhere, such as by a user's model."""

from typing import NamedTuple

import numpy as np

from relate.stats.families import Response
from relate.stats.penalised import PenalisedFit
from relate.stats.score_tests import ScoreTester


class Shift(NamedTuple):
    """How far the truth lies from the predictions, along some functions of the rows."""

    #: Two-sided.
    p_value: float
    #: Whether the truth is higher than predicted where the first function is high.
    upward: bool
    #: Its root mean square on the linear predictor, and an upper limit of that.
    size: float
    size_limit: float


class GivenPredictions:
    """``means`` is ``[rows]``, for a response with one output. The rest is as for `ScoreTester`."""

    def __init__(
        self, response: Response, means: np.ndarray, units: np.ndarray | None, noise_freedom: float = np.inf
    ) -> None:
        self._fit = PenalisedFit(response)
        self._fit.linear = response.family.link(means[:, None])
        self._fit.mean = response.family.mean(self._fit.linear)
        self._tester = ScoreTester(self._fit, units, noise_freedom)

    @property
    def linear(self) -> np.ndarray:
        return self._fit.linear[:, 0]

    @property
    def noise(self) -> float:
        """The root of the dispersion: for a number, the root mean square of the residuals."""
        return self._fit.dispersion**0.5

    def orthonormal(self, functions: np.ndarray) -> np.ndarray:
        """Each of ``[rows, functions]`` cleared of those before it, and scaled to a mean square of 1.

        Rows count by their information. A function that the earlier ones already express becomes 0.
        """
        shares = self._fit.variances[:, 0] / self._fit.variances.sum()
        cleared = np.zeros(functions.shape)
        for k, function in enumerate(functions.T):
            rest = function - cleared @ (cleared.T @ (shares * function))
            square = shares @ np.square(rest)
            if square > np.finfo(float).eps * (shares @ np.square(function)):
                cleared[:, k] = rest / np.sqrt(square)
        return cleared

    def shift(self, functions: np.ndarray) -> Shift:
        """The test of ``[rows, functions]``, as `orthonormal` gives them."""
        test = self._tester.test([(slice(None), functions.astype(np.float32))])
        score = self._fit.residuals[:, 0] @ functions[:, 0]
        return Shift(test.p_value, bool(score > 0), test.size, test.size_limit)
