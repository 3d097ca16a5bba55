"""The checks of an adapter."""

import torch
from torch import Tensor

from relate.data.schema import Node, Schema
from relate.testing.subject import Subject, require, same

SCHEMA = Schema((Node("a", "categorical", 2), Node("b", "categorical", 3), Node("c", "numeric")))


def shapes(subject: Subject) -> None:
    features = _features(subject, _beliefs())
    require(features.shape == _beliefs().shape, f"the features have shape {features.shape}, not the beliefs'")
    require(
        _features(subject, _beliefs().round()).isfinite().all(), "a certain concept gives no finite features"
    )


def repeatability(subject: Subject) -> None:
    require(
        same(_features(subject, _beliefs()), _features(subject, _beliefs())), "two calls gave two results"
    )


def row_independence(subject: Subject) -> None:
    alone = torch.cat([_features(subject, row[None]) for row in _beliefs()])
    require(same(_features(subject, _beliefs()), alone), "a row's features depend on the other rows")


def node_independence(subject: Subject) -> None:
    changed = _beliefs()
    changed[:, 0] = changed[:, 0].flip(0)
    before, after = (_features(subject, beliefs)[:, 1:] for beliefs in (_beliefs(), changed))
    require(same(before, after), "one concept's features depend on another concept")


def gradients(subject: Subject) -> None:
    beliefs = _beliefs().requires_grad_()
    features = _features(subject, beliefs)
    require(features.requires_grad, "the features are not differentiable in the beliefs")
    require(torch.autograd.grad(features[:, :, 0].sum(), beliefs)[0].any(), "no gradient reaches the beliefs")


def _beliefs() -> Tensor:
    return torch.tensor(
        [
            [[0.9, 0.1, 0, 0], [0.2, 0.7, 0.1, 0], [1.5, 0, 0, 0]],
            [[0.3, 0.7, 0, 0], [0.6, 0.1, 0.3, 0], [-0.4, 0, 0, 0]],
        ]
    )


def _features(subject: Subject, beliefs: Tensor) -> Tensor:
    return subject.plugin.features(beliefs, SCHEMA)


CHECKS = (shapes, repeatability, row_independence, node_independence, gradients)
