"""A head that starts from the best linear one, so that a task on the graph can only add to it."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate.concepts.weighing import minimise
from relate.data.rows import Batch, Rows
from relate.interfaces.structure import Edges
from relate.interfaces.task import Attends, Decomposes
from relate.model.network import Network

#: A weight's prior variance is 1, as in scikit-learn, unless validation rows clearly prefer to go one way.
OTHER_VARIANCES = ((1.7, 3.0, 10.0, 30.0), (0.6, 0.3, 0.1, 0.03, 0.01))


class LinearStart(nn.Module):
    """A linear function of the features, plus a network's task for as long as that ``adds``."""

    weight: Tensor  # [nodes, width, outputs]
    bias: Tensor
    adds: Tensor

    def __init__(self, network: Network) -> None:
        super().__init__()
        schema, self.task = network.schema, network.task
        self.register_buffer("weight", torch.zeros(len(schema), schema.width, schema.outputs))
        self.register_buffer("bias", torch.zeros(schema.outputs))
        self.register_buffer("adds", torch.tensor(True))
        self.to(network.adjacency.device)
        # It can do what its task can.
        if isinstance(self.task, Attends):
            self.attention = self.task.attention
        if isinstance(self.task, Decomposes):
            self.scopes, self.term = self._scopes, self._term

    def forward(self, features: Tensor, *graph: Tensor) -> Tensor:
        assert self.task is not None
        outputs = features.flatten(1) @ self.weight.flatten(0, 1) + self.bias
        # A task is differentiable in the graph, also where that counts for nothing.
        return outputs + (self.task(features, *graph) if self.adds else 0 * graph[0].sum())

    def _scopes(self, edges: Edges) -> list[list[int]]:
        own = self._own_scopes(edges)
        return own + [host for host in self._hosts(own) if host not in own]

    def _term(self, scope: list[int], features: Tensor, edges: Edges) -> Tensor:
        own, task = self._own_scopes(edges), self.task
        assert isinstance(task, Decomposes)
        linear = features[:, 0] @ self.weight[scope[0]] * (self._hosts(own)[scope[0]] == scope)
        return linear + task.term(scope, features, edges) if scope in own else linear

    def _own_scopes(self, edges: Edges) -> list[list[int]]:
        task: Any = self.task
        return task.scopes(edges) if self.adds else []

    def _hosts(self, scopes: list[list[int]]) -> list[list[int]]:
        """The scope that holds each node's linear term: the only one that it heads, or else itself alone."""
        heads = Counter(scope[0] for scope in scopes)
        only = {scope[0]: scope for scope in scopes if heads[scope[0]] == 1}
        return [only.get(j, [j]) for j in range(len(self.weight))]


def prediction_losses(outputs: Tensor, batch: Batch) -> Tensor:
    """Each row's cross-entropy, or half its squared error."""
    assert batch.target is not None
    if batch.target.is_floating_point():
        return (outputs[:, 0] - batch.target).square() / 2
    return functional.cross_entropy(outputs, batch.target, reduction="none")


class LinearFit:
    """Ridge or logistic regression, with the penalty that validation rows prefer."""

    def __init__(self, fitting: Rows, validation: Rows) -> None:
        schema = fitting.schema
        self._parts = fitting.batch(), validation.batch()
        features = self._parts[0].features
        self._used = features.amax(0) > features.amin(0)
        self._used[:, 0] &= features.new_tensor([node.width != 2 for node in schema.nodes]).bool()
        self._mean = features[:, self._used].mean(0)
        self._variance, start = 1.0, features.new_zeros(len(self._mean) + 1, schema.outputs)
        self._weights = self._solve(self._parts[0], 1.0, start)
        self.losses = prediction_losses(self._design(self._parts[1]) @ self._weights, self._parts[1])
        for variances in OTHER_VARIANCES:
            for variance in variances:
                weights = self._solve(self._parts[0], variance, self._weights)
                losses = prediction_losses(self._design(self._parts[1]) @ weights, self._parts[1])
                if not self.is_beaten_by(losses, errors=1):
                    break
                self._weights, self._variance, self.losses = weights, variance, losses
            if self._variance != 1:
                break

    def is_beaten_by(self, losses: Tensor, errors: float) -> bool:
        """Whether other losses on the validation rows are lower by so many standard errors."""
        gains = self.losses - losses
        return len(gains) > 1 and bool(gains.mean() > errors * gains.std() / len(gains) ** 0.5)

    def use_all_rows(self) -> None:
        features, target = (torch.cat(pair) for pair in zip(*(part[:2] for part in self._parts), strict=True))
        self._weights = self._solve(Batch(features, target), self._variance, self._weights)

    def write_to(self, head: LinearStart) -> None:
        head.weight[self._used.to(head.weight.device)] = self._weights[:-1].to(head.weight)
        head.bias.copy_(self._weights[-1] - self._mean @ self._weights[:-1])

    def _design(self, batch: Batch) -> Tensor:
        return functional.pad(batch.features[:, self._used] - self._mean, (0, 1), value=1.0)

    def _solve(self, batch: Batch, variance: float, start: Tensor) -> Tensor:
        design = self._design(batch)
        precision = functional.pad(torch.full_like(self._mean, 1 / variance), (0, 1), value=0.01)
        # In these coordinates the loss curves about alike in every direction.
        curvature = design.T.double() @ design.double() / start.shape[1] + precision.diag()
        root = torch.linalg.cholesky(curvature / len(design))
        basis = torch.linalg.inv(root).T.float()
        whitened, free = design @ basis, (root.T.float() @ start).contiguous().requires_grad_()

        def loss() -> Tensor:
            penalty = (precision[:, None] * (basis @ free).square()).sum() / (2 * len(design))
            return prediction_losses(whitened @ free, batch).mean() + penalty

        minimise(loss, [free], 50)
        return basis @ free.detach()
