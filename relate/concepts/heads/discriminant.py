"""Making a linear head hold up on readings that are worse than those it was fitted on.

A regression learns each class from that class's few noisy readings, and is then made as sure as the
validation rows allow. The labels say far more exactly what a class looks like, which a linear discriminant
can use. Where the two together are clearly better, part of that gain is spent on being less sure.
"""

from typing import NamedTuple

import torch
from scipy.optimize import brentq
from torch import Tensor
from torch.nn import functional

from relate.concepts.encoder.beliefs import is_known
from relate.concepts.heads.linear_start import LinearStart
from relate.concepts.heads.losses import mean_exceeds
from relate.concepts.lbfgs import minimise
from relate.data.rows import Batch

#: The share of the covariance between classes that is added to that of the errors. More holds up better
#: when concepts that go together are misread together, and is less accurate when they are not.
SHARED_ERRORS = 0.3
#: The share of the gain in validation loss that a higher temperature gives back. More loses less on
#: worse readings, and more on readings like the validation rows'.
GAIN_SPENT = 0.5
#: The standard errors by which the blend must beat the regression. With fewer, chance would often decide.
BLEND_STANDARD_ERRORS = 2
#: The variance of a reading that is never wrong, which would otherwise get an infinite weight.
LEAST_ERROR_VARIANCE = 1e-3
#: Bounds the search for the temperature. There a head says next to nothing.
HIGHEST_TEMPERATURE = 100.0
#: Of L-BFGS, for the two shares: time against convergence.
SHARE_ITERATIONS = 20


class Blend(NamedTuple):
    """logits = log prior + shares[0] * (regression - log prior) + shares[1] * discriminant"""

    weight: Tensor  # [nodes * width, classes]: the discriminant's
    bias: Tensor  # [classes]
    log_prior: Tensor  # [classes]
    shares: Tensor  # [2]

    def write_to(self, head: LinearStart) -> None:
        """The head holds the regression, and stays linear."""
        own, added = self.shares.tolist()
        bias = (1 - own) * self.log_prior + added * self.bias
        head.weight.mul_(own).add_(added * self.weight.view_as(head.weight).to(head.weight))
        head.bias.mul_(own).add_(bias.to(head.bias))


def fit_blend(head: LinearStart, fitting: Batch, labels: Tensor, validation: Batch) -> Blend | None:
    """The tempered blend of a linear head and the discriminant; None unless the blend clearly gains.

    ``labels`` are the features that the fitting rows would have if they were read without error.
    """
    assert fitting.target is not None and validation.target is not None
    classes = validation.target
    membership = functional.one_hot(fitting.target, len(head.bias)).to(fitting.features)
    log_prior = (membership.sum(0).clamp(min=1) / len(membership)).log()
    weight, bias = _discriminant(fitting.features, labels, membership)

    features = validation.features.flatten(1)
    regression = features @ head.weight.flatten(0, 1) + head.bias - log_prior
    discriminant = features @ weight + bias

    def losses(shares: Tensor) -> Tensor:
        logits = log_prior + shares[0] * regression + shares[1] * discriminant
        return functional.cross_entropy(logits, classes, reduction="none")

    regression_alone = features.new_tensor([1.0, 0.0])
    shares = regression_alone.clone().requires_grad_()
    minimise(lambda: losses(shares).mean(), [shares], SHARE_ITERATIONS)
    shares = shares.detach()
    gains = losses(regression_alone) - losses(shares)
    if not mean_exceeds(gains, 0, standard_errors=BLEND_STANDARD_ERRORS):
        return None

    allowed_loss = float(losses(shares).mean() + GAIN_SPENT * gains.mean())

    def excess_loss(temperature: float) -> float:
        return float(losses(shares / temperature).mean()) - allowed_loss

    if excess_loss(HIGHEST_TEMPERATURE) <= 0:  # the concepts say nothing that the prior does not
        return None
    temperature = brentq(excess_loss, 1, HIGHEST_TEMPERATURE)
    return Blend(weight, bias, log_prior, shares / temperature)


def _discriminant(features: Tensor, labels: Tensor, membership: Tensor) -> tuple[Tensor, Tensor]:
    """Regularised linear discriminant analysis: the weights S⁻¹m and the bias -m'S⁻¹m / 2 of each class.

    m is the class's mean expected reading. S is the diagonal of the readings' covariance about those
    means, plus ``SHARED_ERRORS`` times the covariance of the means.
    """
    centre = features.mean(0)
    centred = (features - centre).flatten(1)
    expected = _expected_readings(features - centre, labels).flatten(1)
    means = membership.T @ expected / membership.sum(0).clamp(min=1)[:, None]  # [classes, nodes * width]

    own_means = membership @ means
    error_variances = (centred - own_means).square().mean(0) + LEAST_ERROR_VARIANCE
    between_classes = own_means.T @ own_means / len(own_means)
    covariance = error_variances.diag() + SHARED_ERRORS * between_classes

    weight = torch.linalg.solve(covariance, means.T)
    bias = -(weight * means.T).sum(0) / 2 - centre.flatten() @ weight
    return weight, bias


def _expected_readings(centred: Tensor, labels: Tensor) -> Tensor:
    """Each channel's regression on its own label. Where there is no label, the reading itself."""
    known = is_known(labels)[..., None]
    label_means = (labels * known).sum(0) / known.sum(0).clamp(min=1)
    centred_labels = (labels - label_means) * known
    slopes = (centred * centred_labels).sum(0) / centred_labels.square().sum(0)
    return (slopes.nan_to_num(0) * centred_labels).where(known, centred)
