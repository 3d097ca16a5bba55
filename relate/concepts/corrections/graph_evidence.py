"""A correction as evidence about the other concepts, along every path of the graph.

A concept's surprise is its label, less what the encoder and the target led one to expect. Surprises
are taken as jointly normal, and independent given the rest wherever the graph has no edge.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from relate.concepts.corrections.target_evidence import SLIP, normal_density, slip_density
from relate.concepts.encoder.beliefs import Reader

MOST_SWEEPS = 50


class GraphEvidence(NamedTuple):
    covariance: Tensor  # [channels, channels], over the channels that the others do not determine
    response: Tensor  # the same, with the discrete concepts' rows scaled from probabilities to logits

    @classmethod
    def fit(cls, reader: Reader, expected: Tensor, truth: Tensor, linked: Tensor) -> Self:
        """``linked`` is boolean, ``[concepts, concepts]``."""
        free = _free(reader)
        owner, known = free.nonzero()[:, 0], (truth[..., -1] == 0).double()
        surprises = (truth - expected)[..., :-1][:, free].double() * known[:, owner]
        sample = surprises.T @ surprises / (known.T @ known).clamp(min=1)[owner][:, owner]
        values, vectors = torch.linalg.eigh(sample)  # gaps in the labels can leave it indefinite
        sample = vectors * values.clamp(min=0) @ vectors.T
        discrete, neighbours = reader.discrete[owner], linked[owner][:, owner].sum(1)
        sample += torch.diag(sample.diagonal() * (1 + neighbours) / len(truth) + 1e-6 + discrete * SLIP / 4)
        same = owner[:, None] == owner
        covariance = torch.from_numpy(on_graph(sample.numpy(), (linked[owner][:, owner] | same).numpy()))
        scaled = torch.linalg.solve(covariance * same, covariance)
        return cls(covariance.float(), scaled.where(discrete[:, None], covariance).float())

    def shift(self, reader: Reader, surprises: Tensor, chosen: Tensor) -> Tensor:
        """What the ``chosen`` cells' surprises add to each concept's logits, or to its value."""
        free = _free(reader)
        owner, values = free.nonzero()[:, 0], surprises[..., :-1][:, free]
        given = chosen[:, owner]
        # A number counts as far as it is likelier to be right than a slip. A category cannot be far out.
        right = (1 - SLIP) * normal_density(values, self.covariance.diagonal().sqrt())
        values = values * (right / (right + SLIP * slip_density(values) + 1e-30)).where(
            ~reader.discrete[owner], 1
        )
        # Each row's corrected channels come first, so that only as many as any row has are solved for.
        at = given.argsort(dim=1, descending=True, stable=True)[:, : int(given.sum(1).max())]
        real = given.gather(1, at)
        among = self.covariance[at[:, :, None], at[:, None]] * (real[:, :, None] & real[:, None])
        solved = torch.linalg.solve(among + torch.diag_embed(~real), (values.gather(1, at) * real)[..., None])
        shift = surprises.new_zeros(len(given), *free.shape)
        shift[:, free] = solved.new_zeros(given.shape).scatter(1, at, solved[..., 0]) @ self.response.T
        return shift


def on_graph(sample: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """The covariance that equals the sample's on the edges, and whose inverse is zero elsewhere.

    Algorithm 17.1 of Hastie, Tibshirani and Friedman, The Elements of Statistical Learning.
    """
    fitted = sample.copy()
    neighbours = [np.flatnonzero(row) for row in linked & ~np.eye(len(linked), dtype=bool)]
    for _ in range(MOST_SWEEPS):
        before = fitted.copy()
        for j, near in enumerate(neighbours):
            column = fitted[:, near] @ np.linalg.solve(fitted[np.ix_(near, near)], sample[near, j])
            column[j] = sample[j, j]
            fitted[j] = fitted[:, j] = column
        if np.abs(fitted - before).max() < 1e-6 * sample.diagonal().mean():
            break
    return fitted


def _free(reader: Reader) -> Tensor:
    """A discrete concept's first probability is 1 less the others."""
    free = reader.used.clone()
    free[:, 0] = ~reader.discrete
    return free
