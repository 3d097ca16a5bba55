"""A correction as evidence about the other concepts, along every path of the graph.

A concept's residual is its label, less what the encoder and the target led one to expect. The residuals
follow a Gaussian graphical model: jointly normal, and independent given the rest where there is no edge.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from relate.concepts.corrections.wrong_corrections import ERROR_RATE, error_density, normal_density
from relate.concepts.encoder.beliefs import Reader, is_known

#: Covariance selection stops after so many sweeps, or at this relative change: time against convergence.
MAX_SWEEPS = 50
TOLERANCE = 1e-6
#: Added to each variance, so that a concept with no residual leaves the covariance invertible.
JITTER = 1e-6


class GraphEvidence(NamedTuple):
    covariance: Tensor  # [channels, channels], over the channels that the others do not determine
    response: Tensor  # the same, with the discrete concepts' rows scaled from probabilities to logits

    @classmethod
    def fit(cls, reader: Reader, expected: Tensor, truth: Tensor, linked: Tensor) -> Self:
        """The covariance of ``truth - expected``. ``linked`` is boolean, ``[concepts, concepts]``."""
        free, concept_of = _free_channels(reader)
        discrete = reader.discrete[concept_of]
        linked_channels = linked[concept_of][:, concept_of]
        same_concept = concept_of[:, None] == concept_of

        residuals = (truth - expected)[..., :-1][:, free]  # [rows, channels]
        sample = _pairwise_covariance(residuals, is_known(truth)[:, concept_of])

        # A ridge for the error of a regression on so many neighbours, and for wrong corrections of a
        # probability, whose variance is at most 1/4.
        estimation_error = sample.diagonal() * (1 + linked_channels.sum(1)) / len(truth)
        sample += torch.diag(estimation_error + JITTER + discrete * ERROR_RATE / 4)

        selected = covariance_selection(sample.numpy(), (linked_channels | same_concept).numpy())
        covariance = torch.from_numpy(selected)
        # To first order, a logit changes by the change in probability over the concept's own variance.
        in_logits = torch.linalg.solve(covariance * same_concept, covariance)
        response = in_logits.where(discrete[:, None], covariance)
        return cls(covariance.float(), response.float())

    def shift(self, reader: Reader, residuals: Tensor, chosen: Tensor) -> Tensor:
        """What the ``chosen`` cells' residuals add to each concept's logits, or to its value.

        It is the conditional mean of a normal distribution. For a row with corrected channels c,
        shift = response[:, c] @ inverse(covariance[c, c]) @ residuals[c].
        """
        free, concept_of = _free_channels(reader)
        values = residuals[..., :-1][:, free]  # [rows, channels]
        # A number counts as far as it is likely to be right. A category cannot be far out.
        trust = self._probability_right(values).where(~reader.discrete[concept_of], 1)
        coefficients = self._solve_observed(values * trust, chosen[:, concept_of])

        shift = residuals.new_zeros(len(chosen), *free.shape)
        shift[:, free] = coefficients @ self.response.T
        return shift

    def _probability_right(self, residuals: Tensor) -> Tensor:
        """By Bayes' rule, the probability that a correction with such a residual is no mistake."""
        right = (1 - ERROR_RATE) * normal_density(residuals, self.covariance.diagonal().sqrt())
        wrong = ERROR_RATE * error_density(residuals)
        return right / (right + wrong + 1e-30)

    def _solve_observed(self, values: Tensor, observed: Tensor) -> Tensor:
        """For each row, inverse(covariance[c, c]) @ values[c] in its observed channels c, and 0 elsewhere."""
        # Each row's observed channels come first, so that only as many as any row has are solved for.
        most_observed = int(observed.sum(1).max())
        channels = observed.argsort(dim=1, descending=True, stable=True)[:, :most_observed]
        real = observed.gather(1, channels)  # false where a row with fewer is padded

        blocks = self.covariance[channels[:, :, None], channels[:, None]]  # [rows, observed, observed]
        blocks = blocks * (real[:, :, None] & real[:, None]) + torch.diag_embed(~real)
        right_sides = values.gather(1, channels) * real
        solved = torch.linalg.solve(blocks, right_sides[..., None])[..., 0]
        return solved.new_zeros(observed.shape).scatter(1, channels, solved)


def covariance_selection(sample: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """The covariance that equals the sample's on the edges, and whose inverse is zero elsewhere.

    Algorithm 17.1 of Hastie, Tibshirani and Friedman, The Elements of Statistical Learning.
    """
    fitted = sample.copy()
    adjacency = linked & ~np.eye(len(linked), dtype=bool)
    neighbours_of = [np.flatnonzero(row) for row in adjacency]
    for _ in range(MAX_SWEEPS):
        before = fitted.copy()
        for node, neighbours in enumerate(neighbours_of):
            coefficients = np.linalg.solve(fitted[np.ix_(neighbours, neighbours)], sample[neighbours, node])
            column = fitted[:, neighbours] @ coefficients
            column[node] = sample[node, node]
            fitted[node] = fitted[:, node] = column
        if np.abs(fitted - before).max() < TOLERANCE * sample.diagonal().mean():
            break
    return fitted


def _pairwise_covariance(residuals: Tensor, known: Tensor) -> Tensor:
    """The mean product of each two channels over the rows that have both, made positive semi-definite."""
    present = known.double()
    filled = residuals.double() * present
    sample = filled.T @ filled / (present.T @ present).clamp(min=1)
    eigenvalues, eigenvectors = torch.linalg.eigh(sample)
    return eigenvectors * eigenvalues.clamp(min=0) @ eigenvectors.T


def _free_channels(reader: Reader) -> tuple[Tensor, Tensor]:
    """A ``[concepts, width - 1]`` mask of the channels that are free to vary, and the concept of each.

    A discrete concept's first probability is not, since it is 1 less the others.
    """
    free = reader.used.clone()
    free[:, 0] = ~reader.discrete
    return free, free.nonzero()[:, 0]
