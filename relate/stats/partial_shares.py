"""The share of variance that some functions explain of others, given further ones, from sums of products.

The sums are kept for each of a few blocks of rows. Leaving out one block at a time, which is the jackknife,
gives the share's bias and its error with no assumption about the distribution of the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

#: This share is added to each function's variance, since functions may be collinear.
RIDGE = 1e-4
#: Where the given functions leave less than this share of the outputs' variance, they fix them.
FIXED = 0.01


class Correlation(NamedTuple):
    value: float
    error: float


def partial_correlation(
    sums: np.ndarray, outputs: Sequence[int], inputs: Sequence[int], given: Sequence[int]
) -> Correlation:
    """The root of the share that the inputs explain of what the given functions leave of the outputs.

    ``sums`` is ``[blocks, functions, functions]``, and the last function is the constant 1. The result is NaN
    where the given functions fix the outputs.
    """
    covariances = _without_each_block(sums, [*given, *inputs, *outputs])
    variances = covariances[0].diagonal()
    factors = np.linalg.cholesky(covariances + np.diag(RIDGE * variances))

    # In an output's row of the Cholesky factor, each square is the variance that one more function explains.
    squares = np.square(factors[:, -len(outputs) :, len(given) :]).sum(axis=1)
    left = squares.sum(axis=1)
    if left[0] < FIXED * variances[-len(outputs) :].sum():
        return Correlation(np.nan, np.nan)
    shares = squares[:, : len(inputs)].sum(axis=1) / left

    others = len(sums) - 1
    unbiased = shares[0] - others * (shares[1:].mean() - shares[0])
    return Correlation(float(unbiased.clip(0, 1) ** 0.5), float((others * np.sqrt(shares[1:]).var()) ** 0.5))


def _without_each_block(sums: np.ndarray, functions: Sequence[int]) -> np.ndarray:
    """``[1 + blocks, functions, functions]``: covariances on all the rows, and then without each block."""
    at = np.array([*functions, -1])
    blocks = sums[:, at[:, None], at].astype(float)
    whole = blocks.sum(axis=0)
    samples = np.concatenate([whole[None], whole - blocks])
    means = samples / samples[:, -1:, -1:]
    return means[:, :-1, :-1] - means[:, :-1, -1:] * means[:, -1:, :-1]
