"""The checks of a structure."""

from unittest import SkipTest

import torch
from torch import Tensor

from relate.data.rows import Batch, Rows
from relate.data.schema import Node, Schema
from relate.interfaces.structure import Edges, StructureModule
from relate.runtime.seeds import seeded
from relate.testing.subject import Subject, repeatability, require, same, save_and_load
from relate.training.steps import Descent, ShuffledBatches, descend

#: The training in which a structure could learn to reconstruct a column of noise from itself. A longer one
#: catches slower leaks, and makes the check slower.
_LEAK_STEPS, _LEAK_LEARNING_RATE = 60, 0.03
#: It leaks if less than this share of its loss is left. A higher share catches partial leaks, and may
#: blame a structure that only overfits.
_LEAST_LOSS_LEFT = 0.3


def shapes(subject: Subject) -> None:
    module = subject.network().structure
    shape = module.probabilities().shape
    for name, edges in {"kept": module.kept(), "sample": module.sample()}.items():
        require(edges.adjacency.shape == shape, f"{name}() has shape {edges.adjacency.shape}, not {shape}")
        require(
            edges.target is None or edges.target.shape == shape[:2], f"{name}().target is not {shape[:2]}"
        )
    for name, loss in module.losses(subject.batch(), module.sample()).items():
        require(loss.ndim == 0, f"the loss {name!r} has shape {loss.shape}, and is not a scalar")
    scores = module.probabilities()
    require(module.directed or same(scores, scores.mT), "the graph is not symmetric; set directed = True")


def probability_range(subject: Subject) -> None:
    module = subject.network().structure
    scores = Edges(module.probabilities(), module.target_probabilities()).joined()
    require(
        ((scores >= 0) & (scores <= 1)).all(),
        f"scores run from {scores.min()} to {scores.max()}, not in [0, 1]",
    )
    kept = module.kept().joined()
    require(((kept == 0) | (kept == 1)).all(), "kept() holds values other than 0 and 1")


def row_independence(subject: Subject) -> None:
    module, batch = _with_losses(subject), subject.batch()
    assert batch.target is not None
    halves = map(Batch, batch.features.chunk(2), batch.target.chunk(2))
    mean = sum(_total(module, half, module.kept()) for half in halves) / 2
    require(
        same(_total(module, batch, module.kept()), mean), "a batch's loss is not the mean of its rows' losses"
    )


def label_leakage(subject: Subject) -> None:
    batch, graphs = subject.batch(), []
    assert batch.target is not None
    for labels in (batch.target, torch.zeros_like(batch.target), torch.ones_like(batch.target)):
        module = subject.network().structure.train()
        with seeded(0):
            module.losses(Batch(batch.features, labels), module.sample())
            graphs.append(torch.cat([module.sample().joined(), module.kept().joined()]))
    require(all(same(graphs[0], other) for other in graphs), "the graph changes with a batch's labels")


def self_reconstruction(subject: Subject) -> None:
    """On the empty graph, training on noise cannot bring its loss down to that of a table of zeros."""
    module = subject.network().structure
    for graph in (module.probabilities(), module.sample().adjacency):
        require(not graph.diagonal(dim1=1, dim2=2).any(), "a column is joined to itself")
    if not _weights(module):
        return
    names = subject.model.network_.schema.names
    schema = Schema(tuple(Node(name, "numeric") for name in names), Node("y", "categorical", 3))
    rows = Rows(schema, torch.randn(512, len(schema)), torch.arange(512) % 3)
    module = subject.plugin.build(schema)
    module.fit(rows)
    noise, empty = rows.batch(), _emptied(module)

    def excess() -> Tensor:
        zeros = Batch(noise.features * 0, noise.target)
        return _total(module.eval(), noise, empty) - _total(module, zeros, empty)

    before, descent = excess(), Descent(_weights(module), _LEAK_LEARNING_RATE)
    for _, batch in zip(range(_LEAK_STEPS), ShuffledBatches(rows, 128), strict=False):
        descend(module.train().losses(batch, empty), descent)
    require(
        before <= 0 or excess() > _LEAST_LOSS_LEFT * before,
        "with no edges, a column is still reconstructed, so from itself",
    )


def gradients(subject: Subject) -> None:
    module = subject.network().structure
    if not module.gate_parameters():
        raise SkipTest("it has no gates to train")
    graph = module.sample().adjacency
    require(graph.requires_grad, "sample() is not differentiable; use a straight-through estimate")
    slopes = torch.autograd.grad(graph.sum(), module.gate_parameters(), materialize_grads=True)
    require(any(slope.any() for slope in slopes), "no gradient passes from the sample to the gates")


def empty_graph(subject: Subject) -> None:
    module = _with_losses(subject)
    require(
        _total(module, subject.batch(), _emptied(module)).isfinite(), "the loss is not finite without edges"
    )


def _with_losses(subject: Subject) -> StructureModule:
    module = subject.network().structure
    if not module.losses(subject.batch(), module.kept()):
        raise SkipTest("it has no loss")
    return module


def _total(module: StructureModule, batch: Batch, edges: Edges) -> Tensor:
    return torch.as_tensor(sum(module.losses(batch, edges).values())).detach()


def _emptied(module: StructureModule) -> Edges:
    adjacency, target = module.kept()
    return Edges(adjacency * 0, None if target is None else target * 0)


def _weights(module: StructureModule) -> list[torch.nn.Parameter]:
    return [p for p in module.parameters() if all(p is not gate for gate in module.gate_parameters())]


CHECKS = (
    shapes,
    probability_range,
    repeatability,
    row_independence,
    label_leakage,
    self_reconstruction,
    gradients,
    empty_graph,
    save_and_load,
)
