"""What is predicted: a target's values, and their distribution given the linear predictor.

Every family has its canonical link, so the gradient of the log-likelihood in the linear predictor is the
residual, y - mean (McCullagh and Nelder, 1989). Targets and predictors are ``[rows, outputs]``.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from relate.stats.sampling import effective_rows

#: A class that has no rows, or a count that is always 0, starts from this mean and not from an infinite log.
LEAST_MEAN = 1e-9
#: A larger exponent can only come from a step that overshoots, and would overflow before it is halved.
LARGEST_EXPONENT = 50.0


class Family(ABC):
    #: Whether the variance has a factor that is estimated from the residuals.
    has_dispersion = False

    @abstractmethod
    def mean(self, linear: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def link(self, mean: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def variances(self, mean: np.ndarray) -> np.ndarray:
        """Of each output, apart from the dispersion."""

    @abstractmethod
    def losses(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """``[rows]``: the negative log-likelihood, up to a constant and to the dispersion."""

    def hessian_times(self, mean: np.ndarray, change: np.ndarray) -> np.ndarray:
        """How the mean moves with a small ``change`` of the linear predictor."""
        return self.variances(mean) * change

    def free_outputs(self, outputs: int) -> int:
        return outputs


class Gaussian(Family):
    has_dispersion = True

    def mean(self, linear: np.ndarray) -> np.ndarray:
        return linear

    def link(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def variances(self, mean: np.ndarray) -> np.ndarray:
        return np.ones_like(mean)

    def losses(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        return np.square(values - linear).sum(axis=1) / 2


class QuasiPoisson(Family):
    """A log link, for any amount that is not negative. The variance is proportional to the mean."""

    has_dispersion = True

    def mean(self, linear: np.ndarray) -> np.ndarray:
        return np.exp(linear.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean.clip(min=LEAST_MEAN))

    def variances(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def losses(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        return (self.mean(linear) - values * linear).sum(axis=1)


class Binomial(Family):
    """Two classes. The one output is the log-odds of the second."""

    def mean(self, linear: np.ndarray) -> np.ndarray:
        return expit(linear)

    def link(self, mean: np.ndarray) -> np.ndarray:
        return logit(mean.clip(LEAST_MEAN, 1 - LEAST_MEAN))

    def variances(self, mean: np.ndarray) -> np.ndarray:
        return mean * (1 - mean)

    def losses(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, linear) - values * linear).sum(axis=1)


class Multinomial(Family):
    """A logit for each class. A shift of them all changes nothing, and a penalty keeps them centred."""

    def mean(self, linear: np.ndarray) -> np.ndarray:
        return softmax(linear, axis=1)

    def link(self, mean: np.ndarray) -> np.ndarray:
        logs = np.log(mean.clip(min=LEAST_MEAN))
        return logs - logs.mean(axis=-1, keepdims=True)

    def variances(self, mean: np.ndarray) -> np.ndarray:
        return mean * (1 - mean)

    def losses(self, values: np.ndarray, linear: np.ndarray) -> np.ndarray:
        return -np.einsum("ro,ro->r", values, log_softmax(linear, axis=1))

    def hessian_times(self, mean: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The Hessian of a row is diag(p) - p pᵀ."""
        moved = mean * change
        return moved - mean * moved.sum(axis=1, keepdims=True)

    def free_outputs(self, outputs: int) -> int:
        return outputs - 1


@dataclass(frozen=True, eq=False)
class Response:
    family: Family
    values: np.ndarray  # [rows, outputs]
    #: ``[rows]``, which add up to the number of unweighted rows that would tell as much.
    weights: np.ndarray
    #: A known part of the linear predictor, ``[rows, 1]``, or 0.
    offset: np.ndarray | float = 0.0

    @classmethod
    def of(
        cls,
        family: Family,
        values: np.ndarray,
        weights: np.ndarray | None = None,
        offset: np.ndarray | None = None,
    ) -> Self:
        """The weights are scaled to add up to their `effective_rows`, whatever their unit."""
        values = np.asarray(values, float).reshape(len(values), -1)
        scaled = np.ones(len(values))
        if weights is not None:
            scaled = weights / weights.sum() * effective_rows(weights)
        return cls(family, values, scaled, 0.0 if offset is None else offset[:, None])

    @classmethod
    def of_classes(
        cls,
        codes: np.ndarray,
        count: int,
        weights: np.ndarray | None = None,
        offset: np.ndarray | None = None,
    ) -> Self:
        """``codes`` has each row's class, from 0 to ``count`` - 1."""
        if count == 2:
            return cls.of(Binomial(), codes, weights, offset)
        return cls.of(Multinomial(), codes[:, None] == np.arange(count), weights, offset)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def outputs(self) -> int:
        return self.values.shape[1]

    @property
    def average(self) -> np.ndarray:
        return np.average(self.values, axis=0, weights=self.weights)

    @property
    def varies(self) -> bool:
        return bool((self.values != self.values[0]).any())

    def subset(self, rows: np.ndarray) -> Self:
        offset = self.offset[rows, 0] if isinstance(self.offset, np.ndarray) else None
        return self.of(self.family, self.values[rows], self.weights[rows], offset)
