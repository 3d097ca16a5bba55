"""A generalised linear model with a ridge penalty, and score tests of further terms."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import log_softmax

#: Keeps the fit finite where the classes can be told apart without error.
RIDGE = 0.1


class LinkedTarget(NamedTuple):
    """The target, and the link between its mean and the explained scale."""

    values: np.ndarray  # [rows, outputs]: one-hot classes, or one number
    chosen: np.ndarray  # [rows]: the output that each row's local values are about
    link: str
    #: How far the linked mean moves for one unit of the explained output.
    unit: float = 1.0

    def on_chosen(self, values: np.ndarray) -> np.ndarray:
        """From ``[rows, terms]`` on the explained scale to ``[rows, outputs, terms]`` on the linked one."""
        return self.unit * np.eye(self.values.shape[1])[self.chosen][..., None] * values[:, None]

    def mean_and_loss(self, linear: np.ndarray) -> tuple[np.ndarray, float]:
        if self.link == "logit":
            logs = log_softmax(linear, 1)
            return np.exp(logs), -float((self.values * logs).sum())
        if self.link == "log":
            mean = np.exp(linear.clip(max=50))
            return mean, float((mean - self.values * linear).sum())
        return linear, float(np.square(self.values - linear).sum() / 2)

    def weighted(self, terms: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """``[rows * outputs, terms]``, whose Gram matrix is the Fisher information."""
        if self.link == "logit":
            terms = terms - (mean[:, None] @ terms)
        return (terms if self.link == "identity" else terms * np.sqrt(mean)[..., None]).reshape(mean.size, -1)

    def fit(self, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Newton's method, with a step that is halved until the loss falls."""

        def loss(weights: np.ndarray) -> float:
            return self.mean_and_loss(terms @ weights)[1] + RIDGE * float(weights @ weights) / 2

        for _ in range(50):
            mean, before = self.mean_and_loss(terms @ weights)[0], loss(weights)
            slope = np.tensordot(self.values - mean, terms) - RIDGE * weights
            step = _ridge_solve(self.weighted(terms, mean), slope)
            while loss(weights + step) > before + 1e-9:
                step /= 2
            weights = weights + step
            if slope @ step < 1e-3:
                break
        return weights


def score_tests(
    target: LinkedTarget, terms: np.ndarray, weights: np.ndarray, values: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's score in standard errors; what that would be if the model had its size right; and how far
    the loss falls when the pair is added at that size."""
    mean = target.mean_and_loss(terms @ weights)[0]
    design, residuals = target.weighted(terms, mean), target.values - mean
    own = values - terms @ _ridge_solve(design, design.T @ target.weighted(values, mean))
    information = np.square(target.weighted(own, mean)).sum(0)
    distinct, group_of_row = np.unique(groups, return_inverse=True)
    by_group = np.zeros((len(distinct), values.shape[2]))
    np.add.at(by_group, group_of_row, np.einsum("ro,rop->rp", residuals, own))
    shrunk = len(mean) / (len(mean) - terms.shape[2])  # a fit's residuals are smaller than the noise
    noise = 1.0
    if target.link != "logit":
        noise = shrunk * np.square(residuals).sum() / (mean.sum() if target.link == "log" else len(mean))
    scores, count = by_group.sum(0), len(by_group)
    if count < len(mean):  # over a few blocks, a real pair's own effect would fill its error
        by_group = (by_group - scores / count) * (count / (count - 1)) ** 0.5
    # The sandwich allows for uneven noise; the model's error, for a pair that lives in a few rows.
    error = np.sqrt(np.maximum(shrunk * np.square(by_group).sum(0), noise * information)) + 1e-300
    return scores / error, information / error, scores - information / 2


def _ridge_solve(design: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return linalg.cho_solve(linalg.cho_factor(design.T @ design + RIDGE * np.eye(design.shape[1])), moments)
