"""A head that starts from the best linear one, so that a task on the graph can only add to it."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relate.concepts.heads.losses import prediction_losses
from relate.concepts.lbfgs import minimise
from relate.data.rows import Batch, Rows
from relate.interfaces.structure import Edges
from relate.interfaces.task import Attends, Decomposes
from relate.model.network import Network
from relate.stats.designs import MatrixDesign
from relate.stats.families import Gaussian, Multinomial, Response
from relate.stats.penalised import PenalisedFit

#: The variances that are tried for a weight's prior, going each way from scikit-learn's, which is 1.
OTHER_VARIANCES = ((0.5, 0.2, 0.07, 0.02, 0.005), (1.7, 3.0, 5.0, 10.0, 30.0))
#: How far the logarithms of that variance, and of a factor on the outputs, are expected to lie from 0.
VARIANCE_DEVIATION, FACTOR_DEVIATION = 0.5, 0.1
#: The nats that factors must gain. Validation rows that happen to hold few mistakes would gain a little.
FACTOR_COST = 3.0
#: Of a standardised target. With less, the categories of one concept would leave the weights undetermined.
LEAST_NOISE = 1e-3
#: The weights' fit ends when a step gains so few nats for each class. Priors that differ little must be told
#: apart.
TOLERANCE = 0.0003
#: Of L-BFGS, for the two factors: time against convergence.
FACTOR_ITERATIONS = 10


class LinearStart(nn.Module):
    """outputs = features · weight + bias + adds · task(features), where ``adds`` is from 0 to 1."""

    weight: Tensor  # [nodes, width, outputs]
    bias: Tensor
    adds: Tensor

    def __init__(self, network: Network) -> None:
        super().__init__()
        assert network.task is not None
        schema = network.schema
        self.task = network.task
        self.register_buffer("weight", torch.zeros(len(schema), schema.width, schema.outputs))
        self.register_buffer("bias", torch.zeros(schema.outputs))
        self.register_buffer("adds", torch.tensor(1.0))
        self.to(network.adjacency.device)
        # It can do what its task can.
        if isinstance(self.task, Attends):
            self.attention = self.task.attention
        if isinstance(self.task, Decomposes):
            self.scopes, self.term = self._scopes, self._term

    def forward(self, features: Tensor, *graph: Tensor) -> Tensor:
        outputs = features.flatten(1) @ self.weight.flatten(0, 1) + self.bias
        # The graph, and in training the task's weights, get a gradient even if they count for nothing.
        if not (self.training or self.adds):
            return outputs + 0 * graph[0].sum()
        return outputs + self.adds * self.task(features, *graph)

    def _scopes(self, edges: Edges) -> list[list[int]]:
        """The task's scopes, and one for each node whose linear term has no place among them."""
        own = self._own_scopes(edges)
        return own + [host for host in self._hosts(own) if host not in own]

    def _term(self, scope: list[int], features: Tensor, edges: Edges) -> Tensor:
        """A scope's part of the outputs: the task's, and its first node's linear term if it hosts it."""
        assert isinstance(self.task, Decomposes)
        own = self._own_scopes(edges)
        node = scope[0]
        hosts_linear_term = self._hosts(own)[node] == scope
        linear = features[:, 0] @ self.weight[node] * hosts_linear_term
        if scope not in own:
            return linear
        return linear + self.adds * self.task.term(scope, features, edges)

    def _own_scopes(self, edges: Edges) -> list[list[int]]:
        task: Any = self.task
        return task.scopes(edges) if self.adds else []

    def _hosts(self, scopes: list[list[int]]) -> list[list[int]]:
        """The scope that holds each node's linear term: the only one that it heads, or else itself alone."""
        heads = Counter(scope[0] for scope in scopes)
        only = {scope[0]: scope for scope in scopes if heads[scope[0]] == 1}
        return [only.get(j, [j]) for j in range(len(self.weight))]


def is_linear(network: Network) -> bool:
    """Whether a task on the graph was left out, so that the linear start alone predicts."""
    return isinstance(network.task, LinearStart) and not network.task.adds


class _Solution(NamedTuple):
    variance: float
    weights: Tensor  # [used channels + 1, outputs], with the bias last
    factors: Tensor  # [used channels + 1, 1]: one for all the weights, and one for the bias
    cost: float  # in nats: of the validation rows, and of the choices' distance from 1


class LinearFit:
    """Ridge or logistic regression, with the penalty and the temperature that validation rows prefer.

    A strong penalty ranks many classes well but leaves them too even, which the temperature mends.
    Neither is cross-validated: an encoder is too sure of the rows that it was trained on.
    """

    def __init__(self, fitting: Rows, validation: Rows) -> None:
        schema = fitting.schema
        self._parts = fitting.batch(), validation.batch()
        features = self._parts[0].features
        self._used = features.amax(0) > features.amin(0)
        self._used[:, 0] &= features.new_tensor([node.width != 2 for node in schema.nodes]).bool()
        self._mean = features[:, self._used].mean(0)
        self._noise, start = 1.0, features.new_zeros(len(self._mean) + 1, schema.outputs)
        if not schema.classifies:  # a squared error is in nats only with its variance
            outputs = self._design(self._parts[1]) @ self._solve(self._parts[0], 1.0, start)
            self._noise = max(2 * float(prediction_losses(outputs, self._parts[1]).mean()), LEAST_NOISE)
        best = self._try(1.0, start)
        for variances in OTHER_VARIANCES:
            for variance in variances:
                if (other := self._try(variance, best.weights)).cost >= best.cost:
                    break
                best = other
            if best.variance != 1:
                break
        self._best = best

    def use_all_rows(self) -> None:
        features, target = (torch.cat(pair) for pair in zip(*(part[:2] for part in self._parts), strict=True))
        weights = self._solve(Batch(features, target), self._best.variance, self._best.weights)
        self._best = self._best._replace(weights=weights)

    def write_to(self, head: LinearStart) -> None:
        weights = self._best.weights * self._best.factors
        head.weight.zero_()[self._used.to(head.weight.device)] = weights[:-1].to(head.weight)
        head.bias.copy_(weights[-1] - self._mean @ weights[:-1])

    def _try(self, variance: float, start: Tensor) -> _Solution:
        fitting, validation = self._parts
        weights, design = self._solve(fitting, variance, start), self._design(validation)
        slopes, logs = design[:, :-1] @ weights[:-1], weights.new_zeros(2, requires_grad=True)

        def loss() -> Tensor:
            mean = prediction_losses(logs[0].exp() * slopes + logs[1].exp() * weights[-1], validation).mean()
            nats = mean if weights.shape[1] > 1 else (mean + 1e-12).log() / 2
            return nats + (logs / FACTOR_DEVIATION).square().sum() / (2 * len(design))

        plain = len(design) * loss().item()
        minimise(loss, [logs], FACTOR_ITERATIONS)
        tempered = len(design) * loss().item() + FACTOR_COST
        factors = (logs.detach() * (tempered < plain)).exp()[[0] * len(self._mean) + [1], None]
        cost = min(plain, tempered) + (math.log(variance) / VARIANCE_DEVIATION) ** 2 / 2
        return _Solution(variance, weights, factors, cost)

    def _design(self, batch: Batch) -> Tensor:
        return functional.pad(batch.features[:, self._used] - self._mean, (0, 1), value=1.0)

    def _solve(self, batch: Batch, variance: float, start: Tensor) -> Tensor:
        """The weights that are likeliest under a normal prior of this variance, going on from ``start``."""
        assert batch.target is not None
        target, outputs = batch.target.cpu().numpy(), start.shape[1]
        if batch.target.is_floating_point():
            response = Response.of(Gaussian(), target)
        else:
            response = Response.of(Multinomial(), target[:, None] == np.arange(outputs))
        fit = PenalisedFit(response)
        weights = start.cpu().numpy().astype(float)
        if weights.any():
            weights[-1] -= fit.start
        design = MatrixDesign(self._design(batch)[:, :-1].cpu().numpy())
        block = fit.add(design, self._noise / variance, weights)
        fit.solve(tune=(), tolerance=TOLERANCE)
        weights = block.coefficients.copy()
        weights[-1] += fit.start
        return torch.from_numpy(weights).to(start)
