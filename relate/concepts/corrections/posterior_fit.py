"""Fitting an Inference: simulate corrections on held-out rows, and weigh the evidence by what follows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from relate.concepts.corrections.graph_evidence import GraphEvidence
from relate.concepts.corrections.imputation import impute_labels
from relate.concepts.corrections.pooling import fit_pooled_weights
from relate.concepts.corrections.posterior import (
    MIN_LOG_PROBABILITY,
    Corrections,
    Inference,
    shift_beliefs,
    shift_outputs,
)
from relate.concepts.corrections.target_evidence import GivenClass, Labelled, TargetEvidence
from relate.concepts.corrections.wrong_corrections import ERROR_RATE
from relate.concepts.encoder.beliefs import Reader, is_known
from relate.concepts.lbfgs import minimise

#: The simulated rows: as many as fill so many cells, within these bounds. More steady the weights, and
#: cost time.
TRIAL_CELLS = 100_000
MIN_TRIALS, MAX_TRIALS = 500, 3000
#: Further simulations of one row would add time, and little evidence.
MAX_TRIALS_PER_ROW = 12
#: The share of trials that correct uncertain concepts first, as a policy does. The others choose at random.
UNCERTAIN_FIRST_SHARE = 0.5
#: In those, the weight of a concept's entropy beside uniform noise. More follows the entropy more strictly.
ENTROPY_WEIGHT = 20
#: A continuous concept has no entropy of its own, and ranks as a fairly uncertain binary one. In nats.
CONTINUOUS_ENTROPY = 0.5
#: The centre of the prior on ``Inference.votes``: the head and the evidence count equally.
PRIOR_OUTPUT_WEIGHTS = ((0.5, 0.0), (0.5, 0.0), (0.0, 0.0))
#: Imputed labels were drawn from the evidence itself, so fitted weights would trust it too far. Without
#: labels the head counts in full, and the evidence a little, which fades as more is corrected.
UNLABELLED_OUTPUT_WEIGHTS = ((1.0, 0.0), (0.3, -0.3), (0.0, 0.0))
#: A floor under a continuous concept's error variance, so that an exact one does not outweigh the others.
MIN_CONCEPT_VARIANCE = 1e-4
#: Of L-BFGS, for each weight that it fits: time against convergence.
ITERATIONS_PER_WEIGHT = 5


class _Trials(NamedTuple):
    """Simulated corrections, and what is true of their rows."""

    given: Corrections
    positions: Tensor  # among the held-out rows, with repeats
    rows: Labelled
    distinct_rows: int  # the sample size, beside which a prior is weighed


@torch.no_grad()
def fit_inference(
    reader: Reader,
    fitting: Labelled,
    held_out: Labelled,
    head: Callable[[Tensor, Tensor], Tensor],
    adjacency: Tensor,
    *,
    has_labels: bool,
) -> Inference:
    """Count on the ``fitting`` rows; then correct the ``held_out`` ones, and weigh what follows.

    ``head(beliefs, positions)`` gives the outputs for held-out rows. Without labels, no truth is read.
    """
    if not has_labels:
        unlabelled = fitting.joined(held_out)
        fitting = impute_labels(reader, fitting, unlabelled)
        held_out = impute_labels(reader, held_out, unlabelled)
    all_rows = fitting.joined(held_out)
    outputs = head(held_out.beliefs, torch.arange(len(held_out.y)))

    provisional, final = TargetEvidence.fit(reader, fitting, held_out, outputs.shape[1])
    expected = provisional.expected(reader, all_rows.beliefs, all_rows.y)
    linked = (adjacency + adjacency.mT > 0).any(0)
    graph_evidence = GraphEvidence.fit(reader, expected, all_rows.truth, linked)
    starting_values = {
        "variance": (outputs[:, 0] - held_out.y).square().mean().clamp(min=1e-12),
        "powers": torch.ones(2),
        "weights": torch.ones(3, len(linked), 1),
        "votes": torch.tensor(PRIOR_OUTPUT_WEIGHTS),
    }
    inference = Inference(provisional._asdict() | graph_evidence._asdict() | starting_values)

    # Each stage uses the weights of those before it.
    trials = _simulate_corrections(reader, held_out, outputs)
    inference.powers = _fit_powers(inference, reader, trials)
    shifts, log_likelihood = inference.concept_shifts(reader, trials.given)
    inference.weights = _fit_concept_weights(reader, trials, shifts)
    if has_labels:
        beliefs = trials.given.applied(shift_beliefs(reader, trials.given.beliefs, shifts, inference.weights))
        updated_outputs = head(beliefs, trials.positions)
        output_shifts = inference.output_shifts(trials.given.outputs, updated_outputs, log_likelihood)
        inference.votes = _fit_output_weights(trials, output_shifts, inference.variance)
    else:
        inference.votes = torch.tensor(UNLABELLED_OUTPUT_WEIGHTS)
    return Inference(inference.state_dict() | final._asdict())


def _simulate_corrections(reader: Reader, held_out: Labelled, outputs: Tensor) -> _Trials:
    """Rows with from one to all of their concepts corrected, most often few. Some corrections are wrong."""
    concepts = len(reader.discrete)
    wanted = min(MAX_TRIALS, max(TRIAL_CELLS // concepts, MIN_TRIALS))
    repeats = min(math.ceil(wanted / len(outputs)), MAX_TRIALS_PER_ROW)
    positions = torch.randperm(len(outputs)).repeat(repeats)[:wanted]
    rows = held_out.take(positions)
    count = len(positions)

    rank = _correction_order(reader, rows)
    of_another_row = rows.truth[torch.randperm(count)]
    wrong = torch.rand(count, concepts, 1) < ERROR_RATE
    answers = of_another_row.where(wrong, rows.truth)
    how_many = (concepts + 1) ** torch.rand(count, 1)  # log-uniform
    chosen = (rank + 1 <= how_many) & is_known(answers)

    given = Corrections(rows.beliefs, outputs[positions], answers, chosen)
    return _Trials(given, positions, rows, len(positions.unique()))


def _correction_order(reader: Reader, rows: Labelled) -> Tensor:
    """Each cell's rank in its row, from 0. Those with no label come last."""
    entropy = torch.special.entr(rows.beliefs.clamp(0, 1)).sum(2).where(reader.discrete, CONTINUOUS_ENTROPY)
    noise = torch.rand(entropy.shape)
    uncertain_first = torch.rand(len(entropy), 1) < UNCERTAIN_FIRST_SHARE
    priority = noise + ENTROPY_WEIGHT * entropy * uncertain_first
    priority = priority.masked_fill(~is_known(rows.truth), -1)
    return priority.argsort(dim=1, descending=True).argsort(1)


def _fit_powers(inference: Inference, reader: Reader, trials: _Trials) -> Tensor:
    """The exponents of prior and likelihood that predict the class best, under a log-normal prior about 1."""
    evidence = inference.target_evidence
    log_likelihood = torch.cat(
        [
            GivenClass(evidence, reader, chunk.beliefs).log_likelihood(chunk.truth, chunk.chosen)
            for chunk in inference.chunks(trials.given)
        ]
    )
    log_prior = evidence.log_prior(trials.given.outputs, inference.variance)
    classes = evidence.classes_of(trials.rows.y)
    log_powers = torch.zeros(2, requires_grad=True)

    def loss() -> Tensor:
        logits = log_powers[0].exp() * log_prior + log_powers[1].exp() * log_likelihood
        return _cross_entropy(logits, classes) + log_powers.square().sum() / trials.distinct_rows

    minimise(loss, [log_powers], ITERATIONS_PER_WEIGHT * log_powers.numel())
    return log_powers.detach().exp()


def _fit_concept_weights(reader: Reader, trials: _Trials, shifts: Tensor) -> Tensor:
    """The weights of the shifts that best predict the concepts that were not corrected."""
    beliefs, truth = trials.rows.beliefs, trials.rows.truth
    # Half a squared error is in nats once it is divided by the variance.
    squared_errors = 2 * reader.losses(beliefs, truth).mean(0)
    variance = squared_errors.clamp(min=MIN_CONCEPT_VARIANCE).where(~reader.discrete, 1)

    def losses(weights: Tensor) -> Tensor:
        shifted = shift_beliefs(reader, beliefs, shifts, weights)
        return reader.losses(shifted, truth) * ~trials.given.chosen / variance

    return fit_pooled_weights(losses, len(shifts), reader.discrete, trials.distinct_rows)


def _fit_output_weights(trials: _Trials, shifts: Tensor, variance: Tensor) -> Tensor:
    """The weights of the shifts that best predict the target, under a normal prior."""
    y = trials.rows.y
    prior = torch.tensor(PRIOR_OUTPUT_WEIGHTS)
    change = torch.zeros_like(prior, requires_grad=True)

    def loss() -> Tensor:
        outputs = shift_outputs(trials.given, shifts, prior + change)
        if y.is_floating_point():
            nats = functional.mse_loss(outputs[:, 0], y) / 2 / variance
        else:
            nats = _cross_entropy(outputs, y)
        return nats + change.square().sum() / trials.distinct_rows

    minimise(loss, [change], ITERATIONS_PER_WEIGHT * change.numel())
    return prior + change.detach()


def _cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    floor = logits.detach().amax(1, keepdim=True) + MIN_LOG_PROBABILITY
    return functional.cross_entropy(logits.clamp(min=floor), classes)
