"""Warm up the weights, then move the gates.

A gate that is trained on the rows that its weights were fitted to stays open, since any edge helps
to memorise. So the fitting rows are halved, a copy of the network learns its weights on each half,
and the gates, which the copies share, learn from each copy's loss on the other half.
"""

import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from relate import Batch, Edges, Rows, Search
from relate_plugins.structures.gate_search.detours import SEARCH_LEARNING_RATE_FACTOR, close_detours
from relate_plugins.structures.gate_search.unrolling import outputs_after_steps

# Adam's rate for the gates' logits. Faster gates settle in fewer steps, and wander more.
GATE_RATE = 0.1
# The gates' steps, and their share of ``max_steps``. More find weaker edges, and take longer.
GATE_STEPS, GATE_SHARE = 600, 0.3
# Each copy's steps between two checks of the losses, and the steps between two snapshots for the plot.
# Fewer show more detail, and cost time.
CHECK_EVERY, TRACE_EVERY = 50, 10
# The warm-up's length in checks, and its share of ``max_steps``. A short one loses the edges that are slow
# to learn, and a long one memorises the rows.
FEWEST_WARM_UP_CHECKS, MOST_WARM_UP_CHECKS, WARM_UP_SHARE = 3, 6, 0.15
# It ends once no held-out loss falls by this many nats a row. Less waits for weaker edges.
WARM_UP_TOLERANCE = 0.02
# Over the second half of the gates' steps, the weights slow to this share of their rate: the gates then
# see less noise, and the weights follow them less closely.
FINAL_RATE_SHARE = 0.2
# The gates are averaged over about the last 1 / this of the steps. A longer span is smoother, and lags more.
AVERAGING_SPEED = 6
# With this many rows one half is enough for the weights, and the halves need not swap roles.
ROWS_FOR_ONE_COPY = 12_000


def search_gates(search: Search) -> None:
    """Train a structure's gates in place, as its ``cross_fit``, ``warm_up`` and ``unroll`` ask."""
    _GateSearch(search).run()


@dataclass
class _Copy:
    network: Any
    weights: Any
    own: Iterator[Batch]
    other: Iterator[Batch]


class _GateSearch:
    def __init__(self, search: Search) -> None:
        network, rows = search.network, search.rows
        self.search, self.network, self.cross_fit = search, network, network.structure.cross_fit
        search.keep_predictor = not self.cross_fit
        self.task = TrustedTask(network, rows)
        gates = network.structure.gate_parameters()
        shared = [*gates, network.log_variance, self.task.trust]
        self.gates = search.optimizer(shared if self.cross_fit else gates, GATE_RATE)
        self.halves = halves_of(rows) if self.cross_fit else (rows, rows)
        roles = [(network, self.halves)]
        if self.cross_fit and len(rows) < ROWS_FOR_ONE_COPY:
            roles.append((copy.deepcopy(network, {id(p): p for p in shared}), self.halves[::-1]))
        self.copies = [
            _Copy(
                twin,
                search.optimizer(twin.weights(), SEARCH_LEARNING_RATE_FACTOR * search.learning_rate),
                search.batches(own),
                search.batches(other),
            )
            for twin, (own, other) in roles
        ]

    def run(self) -> None:
        self.search.trace()
        if self.network.structure.warm_up:
            self._warm_up()
        self._move_gates()
        self.network.freeze()
        if self.cross_fit and self.network.task is not None and not self.search.resuming:
            close_detours(self.search, self.halves, self.task.row_losses)
        self.search.trace()

    def _warm_up(self) -> None:
        """Gates that move too early close on the edges that the weights have yet to learn."""
        gap = CHECK_EVERY * len(self.copies)
        limit = self.search.limit(MOST_WARM_UP_CHECKS * gap, WARM_UP_SHARE)
        plateau = self.search.plateau(WARM_UP_TOLERANCE)
        probes = [next(twin.other) for twin in self.copies]
        for step in self.search.steps("warm-up", limit, [*self._parts(), plateau]):
            twin = self.copies[step % len(self.copies)]
            structure = twin.network.train().structure
            self._train(
                twin, torch.no_grad()(structure.sample if self.cross_fit else structure.kept), twin.weights
            )
            if step % gap == 0 or step == limit:
                for twin, probe in zip(self.copies, probes, strict=True):
                    with torch.no_grad():
                        losses = functools.partial(twin.network.eval().losses, probe, structure.kept())
                        self.search.descend(twin.network, losses, held_out=True)
                if plateau.update(self.search.record()) and step >= FEWEST_WARM_UP_CHECKS * gap:
                    break
        self.search.trace()

    def _move_gates(self) -> None:
        limit = self.search.limit(GATE_STEPS, GATE_SHARE)
        averages = [gate.detach().clone() for gate in self.gates.parameters]
        self.network.eval()  # it scores both copies' held-out rows, even if a resumed run starts at the other
        for step in self.search.steps("gates", limit, [*self._parts(), averages]):
            twin = self.copies[step % len(self.copies)]
            twin.weights.slow_to(FINAL_RATE_SHARE ** max(0.0, 2 * step / limit - 1))
            structure = twin.network.train().structure
            if self.cross_fit:
                self._train(twin, torch.no_grad()(structure.sample), twin.weights)
                judge = functools.partial(self._judge, twin)
                self.search.descend(twin.network.eval(), judge, self.gates, held_out=True)
            else:
                self._train(twin, structure.sample, twin.weights, self.gates)
            # The gates wander about their resting points; the result is their mean over the last steps.
            torch._foreach_lerp_(
                averages, [gate.data for gate in self.gates.parameters], min(1.0, AVERAGING_SPEED / step)
            )
            if step % TRACE_EVERY == 0:
                self.search.trace()
            if step % CHECK_EVERY == 0 or step == limit:
                self.search.record()
        for average, gate in zip(averages, self.gates.parameters, strict=True):
            gate.data.copy_(average)

    def _train(self, twin: _Copy, graph: Callable[[], Edges], *optimizers: Any) -> None:
        def losses() -> dict[str, Tensor]:
            edges = graph()
            return self.search.on_batch(lambda batch: twin.network.losses(batch, edges), next(twin.own))

        self.search.descend(twin.network, losses, *optimizers)

    def _judge(self, twin: _Copy) -> dict[str, Tensor]:
        """A copy's losses on the half that its weights have not seen."""
        network, unseen = twin.network, next(twin.other)
        edges = network.structure.sample()
        steps = [next(twin.own) for _ in range(0 if network.task is None else network.structure.unroll)]

        def losses(batch: Batch) -> dict[str, Tensor]:
            losses = network.structure.losses(batch, edges)
            if network.task is not None:
                if steps:
                    outputs = outputs_after_steps(network, twin.weights, steps, batch.features, edges)
                else:
                    outputs = network(batch.features, edges)
                losses["task"] = self.task.row_losses(outputs, batch.target).mean()
            return losses

        return self.search.on_batch(losses, unseen)

    def _parts(self) -> list[Any]:
        copies = [[twin.network, twin.weights, twin.own, twin.other] for twin in self.copies]
        return [copies, self.gates, self.task.trust]


class TrustedTask:
    """The task's loss, with its outputs believed only so far that an overfitted task has no say."""

    def __init__(self, network: Any, rows: Rows) -> None:
        self.network, self.marginal = network, _marginal_outputs(rows)
        self.trust = nn.Parameter(torch.ones((), device=rows.device))

    def row_losses(self, outputs: Tensor, target: Tensor | None) -> Tensor:
        return self.network.task_losses(self.marginal + self.trust * (outputs - self.marginal), target)

    def losses(self, batch: Batch, edges: Edges) -> dict[str, Tensor]:
        """The joint losses."""
        losses = self.network.structure.losses(batch, edges)
        if self.network.task is not None:
            losses["task"] = self.row_losses(self.network(batch.features, edges), batch.target).mean()
        return losses


def halves_of(rows: Rows) -> tuple[Rows, Rows]:
    """Two halves that share no repeats and no stretch of a series; or else each with half of every class."""
    if rows.repeats is not None or rows.order is not None:
        folds = rows.folds(2, int(torch.randint(2**31 - 1, ())))
        return rows.subset(folds[0]), rows.subset(folds[-1])
    order = torch.randperm(len(rows), device=rows.device)
    if rows.schema.classifies and rows.target is not None:
        order = order[rows.target[order].argsort(stable=True)]
    return rows.subset(order[::2]), rows.subset(order[1::2] if len(rows) > 1 else order)


def _marginal_outputs(rows: Rows) -> Tensor:
    """The best outputs that ignore the features."""
    if rows.schema.classifies and rows.target is not None:
        logits = (rows.target.bincount(minlength=rows.schema.outputs) + 0.5).log()
        return logits - logits.mean()
    return torch.zeros((), device=rows.device)
