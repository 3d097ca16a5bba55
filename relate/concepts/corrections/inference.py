"""Inference: what corrections say about the concepts that are left, and about the target."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate.concepts.corrections.graph_evidence import GraphEvidence
from relate.concepts.corrections.target_evidence import (
    SLIP,
    GivenClass,
    Labelled,
    TargetEvidence,
    belief_scores,
    imputed,
)
from relate.concepts.encoder.beliefs import Reader
from relate.concepts.weighing import concept_weights, minimise

MOST_TRIALS, MOST_TRIAL_CELLS = 3000, 100_000
#: The most numbers in one working tensor.
CELLS_AT_ONCE = 1_000_000
#: Whatever is corrected, a class keeps this share of the probability that the head gave it.
KEPT_SHARE = 0.01
#: Imputed labels were drawn from the evidence itself, so fitted votes would trust it too far. Without
#: labels the head has its full say, and the evidence a small one that fades as more is corrected.
UNLABELLED_VOTES = ((1.0, 0.0), (0.3, -0.3), (0.0, 0.0))

#: A head's outputs for some rows, from other beliefs about them.
Head = Callable[[Tensor], Tensor]


class Corrections(NamedTuple):
    beliefs: Tensor  # before any
    outputs: Tensor  # the head's, for those
    truth: Tensor
    chosen: Tensor  # [rows, concepts]: the cells that are set to the truth

    def applied(self, beliefs: Tensor) -> Tensor:
        return self.truth.where(self.chosen[..., None], beliefs)


class Inference(nn.Module):
    """Its buffers are the fields of the two kinds of evidence, and these.

    ``variance`` is that of a numeric target about the head's value. ``powers`` temper the head's
    probabilities and the corrections' likelihood. ``weights`` scale ``_shifts``, and ``votes`` ``_views``.
    """

    variance: Tensor
    powers: Tensor
    weights: Tensor
    votes: Tensor

    def __init__(self, state: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name in (
            *TargetEvidence._fields,
            *GraphEvidence._fields,
            "variance",
            "powers",
            "weights",
            "votes",
        ):
            self.register_buffer(name, state[name].clone())

    @classmethod
    @torch.no_grad()
    def fit(
        cls,
        reader: Reader,
        seen: Labelled,
        unseen: Labelled,
        head: Callable[[Tensor, Tensor], Tensor],
        adjacency: Tensor,
        *,
        labels: bool,
    ) -> Self:
        """Count on the ``seen`` rows; then correct the ``unseen`` ones, and weigh what follows.

        ``head(beliefs, positions)`` is for unseen rows. Without ``labels``, no row's truth is read.
        """
        if not labels:
            seen, unseen = [imputed(reader, part, seen.joined(unseen)) for part in (seen, unseen)]
        rows, outputs = seen.joined(unseen), head(unseen.beliefs, torch.arange(len(unseen.y)))
        trial, final = TargetEvidence.fit(reader, seen, unseen, outputs.shape[1])
        expected, linked = trial.expected(reader, rows.beliefs, rows.y), (adjacency + adjacency.mT > 0).any(0)
        start = {
            "variance": (outputs[:, 0] - unseen.y).square().mean().clamp(min=1e-12),
            "powers": torch.ones(2),
            "weights": torch.ones(3, len(linked), 1),
            "votes": torch.tensor([[0.5, 0], [0.5, 0], [0, 0]]),
        }
        inference = cls(
            trial._asdict() | GraphEvidence.fit(reader, expected, rows.truth, linked)._asdict() | start
        )
        inference._weigh(reader, unseen, outputs, head)
        if not labels:
            inference.votes = torch.tensor(UNLABELLED_VOTES)
        return cls(inference.state_dict() | final._asdict())

    def forward(
        self, reader: Reader, given: Corrections, head: Head | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The beliefs after the corrections and, given the ``head``, the outputs."""
        shifts, likelihood = self._shifts(reader, given)
        touched = given.chosen.any(1)[:, None]
        moved = _shifted(reader, given.beliefs, shifts, self.weights)
        beliefs = given.applied(moved.where(touched[..., None], given.beliefs))
        if head is None:
            return beliefs, None
        outputs = _voted(given, self._views(given, beliefs, likelihood, head), self.votes)
        if outputs.shape[1] > 1:
            kept = given.outputs.log_softmax(1) + math.log(KEPT_SHARE)
            outputs = kept.logaddexp(outputs.log_softmax(1) + math.log1p(-KEPT_SHARE))
        return beliefs, outputs.where(touched, given.outputs)

    def information(self, reader: Reader, given: Corrections) -> Tensor:
        """``[rows, concepts]``: what each further correction would tell about the target, in nats."""
        found = []
        for beliefs, outputs, truth, chosen in self._parts(given):
            by_class = GivenClass(self._target, reader, beliefs)
            classes = self._classes(outputs, by_class.log_likelihood(truth, chosen))
            along = self.weights[1] * self._graph.shift(reader, truth - by_class.mean(classes), chosen)
            found.append(GivenClass(self._target, reader, beliefs, along).information(classes))
        return torch.cat(found)

    @property
    def _target(self) -> TargetEvidence:
        return TargetEvidence(*map(self.get_buffer, TargetEvidence._fields))

    @property
    def _graph(self) -> GraphEvidence:
        return GraphEvidence(*map(self.get_buffer, GraphEvidence._fields))

    def _parts(self, given: Corrections) -> Iterator[tuple[Tensor, ...]]:
        each = max(self._target.by_class[..., 0].numel(), self._graph.covariance.numel())
        return zip(*(tensor.split(max(1, CELLS_AT_ONCE // each)) for tensor in given), strict=True)

    def _classes(self, outputs: Tensor, likelihood: Tensor | float) -> Tensor:
        logits = self.powers[0] * self._target.log_prior(outputs, self.variance) + self.powers[1] * likelihood
        return logits.log_softmax(1).clamp(min=-30).exp()  # subnormal numbers are slow

    def _shifts(self, reader: Reader, given: Corrections) -> tuple[Tensor, Tensor]:
        """``[3, rows, concepts, width - 1]``, each zero with no correction; and the classes' likelihood.

        The first is what the change in the target says, and the second what the graph says. The third
        puts the target's view of a concept in place of the encoder's, as far as the target has changed.
        """
        shifts, likelihoods = [], []
        for beliefs, outputs, truth, chosen in self._parts(given):
            by_class = GivenClass(self._target, reader, beliefs)
            likelihoods.append(by_class.log_likelihood(truth, chosen))
            before, after = self._classes(outputs, 0), self._classes(outputs, likelihoods[-1])
            expected, changed = by_class.mean(after), (after - before).abs().sum(1)[:, None, None] / 2
            own, was, now = (belief_scores(reader, b) for b in (beliefs, by_class.mean(before), expected))
            along = self._graph.shift(reader, truth - expected, chosen)
            shifts.append(torch.stack([now - was, along, changed * (was - own)]))
        return torch.cat(shifts, 1), torch.cat(likelihoods)

    def _views(self, given: Corrections, beliefs: Tensor, likelihood: Tensor, head: Head) -> Tensor:
        """``[3, rows, outputs]``: changes to the head's first outputs.

        They are the head's own, on the updated concepts; the corrections as evidence; and a change of
        temperature. The head knows which concepts act together. The evidence keeps what the encoder's
        doubt said about the target, which a correction overwrites.
        """
        updated, first = head(beliefs), given.outputs
        if first.shape[1] == 1:
            moved = (self._classes(first, likelihood) - self._classes(first, 0)) @ self._target.centres
            return torch.stack([updated - first, moved[:, None], torch.zeros_like(first)])
        updated, first = (logits.log_softmax(1).clamp(min=-20) for logits in (updated, first))
        return torch.stack([updated - first, likelihood, first])

    def _weigh(self, reader: Reader, unseen: Labelled, outputs: Tensor, head: Callable[..., Tensor]) -> None:
        rows, given = _trials(reader, unseen, outputs)
        truth, y, distinct = unseen.truth[rows], unseen.y[rows], len(rows.unique())
        parts = self._parts(given)
        likelihood = torch.cat([GivenClass(self._target, reader, p[0]).log_likelihood(*p[2:]) for p in parts])
        prior, logs = self._target.log_prior(given.outputs, self.variance), torch.zeros(2, requires_grad=True)

        def tempered() -> Tensor:
            logits = logs[0].exp() * prior + logs[1].exp() * likelihood
            return _loss(logits, self._target.classes_of(y)) + logs.square().sum() / distinct

        minimise(tempered, [logs], 10)
        self.powers = logs.detach().exp()

        shifts = self._shifts(reader, given)[0]
        unit = (2 * reader.losses(given.beliefs, truth).mean(0)).clamp(min=1e-4).where(~reader.discrete, 1)

        def of_the_rest(weights: Tensor) -> Tensor:
            return (
                reader.losses(_shifted(reader, given.beliefs, shifts, weights), truth) * ~given.chosen / unit
            )

        self.weights = concept_weights(of_the_rest, 3, reader.discrete, distinct)

        beliefs = given.applied(_shifted(reader, given.beliefs, shifts, self.weights))
        views = self._views(given, beliefs, likelihood, lambda other: head(other, rows))
        change = torch.zeros_like(self.votes, requires_grad=True)

        def of_the_target() -> Tensor:
            loss = _loss(_voted(given, views, self.votes + change), y)
            return loss / (self.variance if y.is_floating_point() else 1) + change.square().sum() / distinct

        minimise(of_the_target, [change], 30)
        self.votes = self.votes + change.detach()


def _trials(reader: Reader, rows: Labelled, outputs: Tensor) -> tuple[Tensor, Corrections]:
    """Rows with from one to all of their concepts corrected, most often few. Some corrections are slips."""
    count = len(reader.discrete)
    trials = min(MOST_TRIALS, max(MOST_TRIAL_CELLS // count, 500))
    drawn = torch.randperm(len(outputs)).repeat(min(math.ceil(trials / len(outputs)), 12))[:trials]
    beliefs, truth = rows.beliefs[drawn], rows.truth[drawn]
    # In half of them the doubtful concepts come first, and in the others any.
    doubt = torch.special.entr(beliefs.clamp(0, 1)).sum(2).where(reader.discrete, 0.5)
    order = torch.rand(doubt.shape) + 20 * doubt * (torch.rand(len(drawn), 1) < 0.5)
    rank = order.masked_fill(truth[..., -1] > 0, -1).argsort(dim=1, descending=True).argsort(1)
    said = truth[torch.randperm(len(drawn))].where(torch.rand(len(drawn), count, 1) < SLIP, truth)
    chosen = (rank + 1 <= (count + 1) ** torch.rand(len(drawn), 1)) & (said[..., -1] == 0)
    return drawn, Corrections(beliefs, outputs[drawn], said, chosen)


def _shifted(reader: Reader, beliefs: Tensor, shifts: Tensor, weights: Tensor) -> Tensor:
    values = beliefs[..., :-1]
    own = values.clamp(min=torch.finfo(values.dtype).tiny).log().where(reader.discrete[:, None], values)
    return reader.of_logits(own + (weights[:, None] * shifts).sum(0))


def _voted(given: Corrections, views: Tensor, votes: Tensor) -> Tensor:
    """A view's vote changes with the share of the concepts that is corrected."""
    weights = votes[:, :1] + votes[:, 1:] * given.chosen.float().mean(1)
    first = given.outputs if views.shape[2] == 1 else views[-1]
    return first + (weights[..., None] * views).sum(0)


def _loss(outputs: Tensor, y: Tensor) -> Tensor:
    if y.is_floating_point():
        return functional.mse_loss(outputs[:, 0], y) / 2
    return functional.cross_entropy(outputs.clamp(min=outputs.detach().amax(1, keepdim=True) - 30), y)
