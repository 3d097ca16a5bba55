"""The posterior of the remaining concepts, and of the target, given some corrections."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from relate.concepts.corrections.graph_evidence import GraphEvidence
from relate.concepts.corrections.target_evidence import GivenClass, TargetEvidence, belief_scores
from relate.concepts.encoder.beliefs import Reader

#: The most numbers in one working tensor: memory against the overhead of more passes.
CELLS_AT_ONCE = 1_000_000
#: Whatever is corrected, a class keeps this share of the probability that the head gave it. More bounds
#: the loss from wrong corrections, and the certainty from right ones.
KEPT_SHARE = 0.01
#: A floor under the log-probability of a class, since subnormal numbers are slow.
MIN_LOG_PROBABILITY = -30
#: A floor under the head's log-probabilities. Higher lets corrections revive a class sooner.
MIN_HEAD_LOG_PROBABILITY = -20

#: A head's outputs for some rows, from other beliefs about them.
Head = Callable[[Tensor], Tensor]


class Corrections(NamedTuple):
    beliefs: Tensor  # [rows, concepts, width]: before any correction
    outputs: Tensor  # [rows, outputs]: the head's, for those beliefs
    truth: Tensor  # [rows, concepts, width]: the corrected values
    chosen: Tensor  # [rows, concepts]: the cells that are set to the truth

    def applied(self, beliefs: Tensor) -> Tensor:
        """Some beliefs, with the chosen cells set."""
        return self.truth.where(self.chosen[..., None], beliefs)


class Inference(nn.Module):
    """Combines the evidence through the target with that along the graph. ``fit_inference`` makes one.

    Its buffers, whose names are keys in saved files, are the fields of both kinds of evidence and these.
    """

    variance: Tensor  # of a numeric target about the head's value
    powers: Tensor  # [2]: the exponents of the prior and of the likelihood in ``class_posterior``
    weights: Tensor  # [3, concepts, 1]: the coefficients of ``concept_shifts``
    votes: Tensor  # [3, 2]: those of ``output_shifts``, each an intercept and a slope in the share corrected

    def __init__(self, state: Mapping[str, Tensor]) -> None:
        super().__init__()
        own = ("variance", "powers", "weights", "votes")
        for name in (*TargetEvidence._fields, *GraphEvidence._fields, *own):
            self.register_buffer(name, state[name].clone())

    @property
    def target_evidence(self) -> TargetEvidence:
        return TargetEvidence(*map(self.get_buffer, TargetEvidence._fields))

    @property
    def graph_evidence(self) -> GraphEvidence:
        return GraphEvidence(*map(self.get_buffer, GraphEvidence._fields))

    def forward(
        self, reader: Reader, given: Corrections, head: Head | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The beliefs after the corrections and, given the ``head``, the outputs.

        A row with no correction stays exactly as it was.
        """
        corrected_rows = given.chosen.any(1)[:, None]
        shifts, log_likelihood = self.concept_shifts(reader, given)
        shifted = shift_beliefs(reader, given.beliefs, shifts, self.weights)
        beliefs = given.applied(shifted.where(corrected_rows[..., None], given.beliefs))
        if head is None:
            return beliefs, None

        output_shifts = self.output_shifts(given.outputs, head(beliefs), log_likelihood)
        outputs = shift_outputs(given, output_shifts, self.votes)
        if outputs.shape[1] > 1:
            outputs = _mix_with_prior(outputs, given.outputs)
        return beliefs, outputs.where(corrected_rows, given.outputs)

    def information(self, reader: Reader, given: Corrections) -> Tensor:
        """``[rows, concepts]``: what each further correction would tell about the target, in nats."""
        graph_weight = self.weights[1]
        information = []
        for beliefs, outputs, truth, chosen in self.chunks(given):
            given_class = GivenClass(self.target_evidence, reader, beliefs)
            posterior = self.class_posterior(outputs, given_class.log_likelihood(truth, chosen))
            residuals = truth - given_class.mean(posterior)
            along_graph = graph_weight * self.graph_evidence.shift(reader, residuals, chosen)
            updated = GivenClass(self.target_evidence, reader, beliefs, along_graph)
            information.append(updated.information(posterior))
        return torch.cat(information)

    def chunks(self, given: Corrections) -> Iterator[Corrections]:
        """The rows, as many at a time as ``CELLS_AT_ONCE`` allows."""
        cells_per_row = max(
            self.target_evidence.by_class[..., 0].numel(), self.graph_evidence.covariance.numel()
        )
        size = max(1, CELLS_AT_ONCE // cells_per_row)
        return map(Corrections, *(tensor.split(size) for tensor in given))

    def class_posterior(self, outputs: Tensor, log_likelihood: Tensor | float) -> Tensor:
        """Tempered Bayes' rule, ``[rows, classes]``: in proportion to prior ** a * likelihood ** b."""
        prior_power, likelihood_power = self.powers
        log_prior = self.target_evidence.log_prior(outputs, self.variance)
        logits = prior_power * log_prior + likelihood_power * log_likelihood
        return logits.log_softmax(1).clamp(min=MIN_LOG_PROBABILITY).exp()

    def concept_shifts(self, reader: Reader, given: Corrections) -> tuple[Tensor, Tensor]:
        """Three changes to the concepts' scores, and the corrections' log-likelihood in each class.

        The changes are ``[3, rows, concepts, width - 1]``, and zero with no correction:

        0. what the change in the target says;
        1. what the corrections' residuals say, along the graph;
        2. from the encoder's belief towards the target's, as far as the target has changed.
        """
        shifts, log_likelihoods = [], []
        for beliefs, outputs, truth, chosen in self.chunks(given):
            given_class = GivenClass(self.target_evidence, reader, beliefs)
            log_likelihood = given_class.log_likelihood(truth, chosen)
            prior = self.class_posterior(outputs, 0)
            posterior = self.class_posterior(outputs, log_likelihood)
            expected = given_class.mean(posterior)
            prior_scores = belief_scores(reader, given_class.mean(prior))
            total_variation = (posterior - prior).abs().sum(1)[:, None, None] / 2

            through_target = belief_scores(reader, expected) - prior_scores
            along_graph = self.graph_evidence.shift(reader, truth - expected, chosen)
            away_from_encoder = total_variation * (prior_scores - belief_scores(reader, beliefs))
            shifts.append(torch.stack([through_target, along_graph, away_from_encoder]))
            log_likelihoods.append(log_likelihood)
        return torch.cat(shifts, 1), torch.cat(log_likelihoods)

    def output_shifts(self, before: Tensor, after: Tensor, log_likelihood: Tensor) -> Tensor:
        """Three changes to the head's outputs ``before`` the corrections, ``[3, rows, outputs]``.

        0. to its outputs ``after`` the concepts are updated: the head knows which act together;
        1. the corrections as evidence, which keeps what the encoder's doubt said about the target;
        2. for classes, the log-probabilities themselves, which changes their temperature.
        """
        if before.shape[1] == 1:
            change = self.class_posterior(before, log_likelihood) - self.class_posterior(before, 0)
            change_in_mean = change @ self.target_evidence.centres
            return torch.stack([after - before, change_in_mean[:, None], torch.zeros_like(before)])
        before = before.log_softmax(1).clamp(min=MIN_HEAD_LOG_PROBABILITY)
        after = after.log_softmax(1).clamp(min=MIN_HEAD_LOG_PROBABILITY)
        return torch.stack([after - before, log_likelihood, before])


def shift_beliefs(reader: Reader, beliefs: Tensor, shifts: Tensor, weights: Tensor) -> Tensor:
    """Add the weighted ``concept_shifts`` to each concept's log-probabilities, or to its value."""
    values = beliefs[..., :-1]
    log_probabilities = values.clamp(min=torch.finfo(values.dtype).tiny).log()
    scores = log_probabilities.where(reader.discrete[:, None], values)
    return reader.of_logits(scores + (weights[:, None] * shifts).sum(0))


def shift_outputs(given: Corrections, shifts: Tensor, coefficients: Tensor) -> Tensor:
    """Add the ``output_shifts``, each weighted by intercept + slope * (the share of concepts corrected)."""
    intercepts, slopes = coefficients[:, :1], coefficients[:, 1:]
    weights = intercepts + slopes * given.chosen.float().mean(1)  # [3, rows]
    classifies = shifts.shape[2] > 1
    start = shifts[-1] if classifies else given.outputs  # the last shift holds the log-probabilities
    return start + (weights[..., None] * shifts).sum(0)


def _mix_with_prior(logits: Tensor, prior_logits: Tensor) -> Tensor:
    """log(KEPT_SHARE * prior + (1 - KEPT_SHARE) * posterior)."""
    kept = prior_logits.log_softmax(1) + math.log(KEPT_SHARE)
    return kept.logaddexp(logits.log_softmax(1) + math.log1p(-KEPT_SHARE))
