"""The checks of a task."""

from unittest import SkipTest

import torch

from relate.interfaces.structure import Edges
from relate.interfaces.task import Attends, Decomposes
from relate.testing.subject import Subject, repeatability, require, same, save_and_load


def shapes(subject: Subject) -> None:
    network, features = subject.network(), subject.batch().features
    wanted = (len(features), network.schema.outputs)
    for adjacency in (network.adjacency[None], network.adjacency.expand(len(features), -1, -1, -1)):
        shape = tuple(network(features, Edges(adjacency)).shape)
        require(
            shape == wanted,
            f"with an adjacency of {tuple(adjacency.shape)}, the output is {shape}, not {wanted}",
        )


def probability_range(subject: Subject) -> None:
    network = subject.network()
    if not isinstance(network.task, Attends):
        raise SkipTest("it shows no attention")
    weights = network.task.attention(subject.batch().features, network.edges)
    strangers = network.adjacency[0] + torch.eye(len(network.schema)) == 0
    require(
        (weights >= 0).all()
        and same(weights.sum(2), torch.ones_like(weights[:, :, 0]))
        and not weights[..., strangers].any(),
        "attention is not a distribution over each node's neighbours and itself",
    )


def row_independence(subject: Subject) -> None:
    network, features = subject.network(), subject.batch().features
    graphs = network.adjacency * (torch.arange(len(features)) % 2)[:, None, None, None]
    alone = [network(row[None], Edges(graph)) for row, graph in zip(features, graphs, strict=True)]
    require(
        same(network(features, Edges(graphs)), torch.cat(alone)),
        "a row's output depends on the other rows of its batch, or on their graphs",
    )


def gradients(subject: Subject) -> None:
    network, features = subject.network(), subject.batch().features
    adjacency = network.adjacency.clone().requires_grad_()
    outputs = network(features, Edges(adjacency))
    if not network.uses_graph:
        require(
            same(outputs, network(features, Edges(adjacency * 0))),
            "uses_graph is False, but the graph matters",
        )
        raise SkipTest("it does not use the graph")
    (slope,) = torch.autograd.grad(outputs.square().sum(), adjacency, materialize_grads=True)
    require(
        slope.isfinite().all() and slope.any(),
        "no finite gradient reaches the adjacency; apply it by multiplying",
    )


def empty_graph(subject: Subject) -> None:
    network = subject.network()
    outputs = network(subject.batch().features, Edges(network.adjacency * 0))
    require(outputs.isfinite().all(), "the output is not finite for a node without neighbours")


def terms(subject: Subject) -> None:
    network, features = subject.network(), subject.batch().features
    task = network.task
    if not isinstance(task, Decomposes):
        raise SkipTest("it offers no decomposition")
    parts = [task.term(scope, features[:, scope], network.edges) for scope in task.scopes(network.edges)]
    rest = network(features) - sum(parts)
    require(same(rest, rest[:1].expand_as(rest)), "the terms do not add up to the output less a constant")


CHECKS = (
    shapes,
    probability_range,
    repeatability,
    row_independence,
    gradients,
    empty_graph,
    terms,
    save_and_load,
)
