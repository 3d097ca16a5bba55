"""A correction as evidence about the target, and the target as evidence about the other concepts.

The head gives P(class | row). Labelled rows give P(concept | class, the encoder's belief). Bayes' rule
then gives P(class | row, corrections), and that gives each concept that is left. A numeric target is
cut into bins, which stand in for classes.
"""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from relate.concepts.corrections.pooling import fit_pooled_weights
from relate.concepts.corrections.wrong_corrections import ERROR_RATE, error_density, normal_density
from relate.concepts.encoder.beliefs import Reader

#: A floor under a probability before its logarithm. Higher lets evidence overturn a sure belief sooner.
MIN_PROBABILITY = 1e-6
#: The quantile bins of a numeric target. More follow it more finely, with fewer rows in each.
TARGET_BINS = 8
#: The strengths, in rows, that are tried for the prior that shrinks a class's rates to the overall ones.
PRIOR_STRENGTHS = torch.logspace(-2, 3, 11)
#: Jeffreys' prior on the overall rates, so that a value that no row has stays possible.
PSEUDO_COUNT = 0.5
#: Rows' worth of a variance of 1 in a residual variance, which is then defined with no labels.
VARIANCE_PRIOR_ROWS = 1e-2


class Labelled(NamedTuple):
    """Rows with their concept labels and their target."""

    beliefs: Tensor  # [rows, concepts, width]: the encoder's
    truth: Tensor  # the same shape: the labels
    y: Tensor  # [rows]

    def joined(self, other: Self) -> Self:
        return type(self)(*map(torch.cat, zip(self, other, strict=True)))

    def take(self, rows: Any) -> Self:
        return type(self)(self.beliefs[rows], self.truth[rows], self.y[rows])


class TargetEvidence(NamedTuple):
    """A model of each concept, given the class and the encoder's belief.

    score = by_belief * belief_scores(belief) + by_class[class]

    The scores are a discrete concept's logits, or the mean of a continuous one, which is normal.
    """

    by_class: Tensor  # [classes, concepts, width - 1]
    by_belief: Tensor  # [concepts, 1]
    noise: Tensor  # [concepts]: a continuous concept's standard deviation, given both
    cuts: Tensor  # between the bins of a numeric target
    centres: Tensor  # and its mean in each

    @classmethod
    def fit(cls, reader: Reader, fitting: Labelled, held_out: Labelled, classes: int) -> tuple[Self, Self]:
        """Count the classes' effects on ``fitting``, and weigh them against the beliefs on ``held_out``.

        Returns that model, which can still be tried on the held-out rows, and one with the counts of
        all the rows. For a numeric target, ``classes`` is 1.
        """
        all_rows = fitting.joined(held_out)
        cuts = centres = torch.zeros(0)
        if classes == 1:
            cuts = quantile_cuts(all_rows.y)
            centres = _bin_means(all_rows.y, cuts)
            classes = len(centres)

        effects = _class_effects(reader, fitting.truth, class_or_bin(fitting.y, cuts), classes)
        final_effects = _class_effects(reader, all_rows.truth, class_or_bin(all_rows.y, cuts), classes)
        held_out_effects = effects[class_or_bin(held_out.y, cuts)]
        by_belief, class_weight, intercept, noise = _regress_labels(reader, held_out, held_out_effects)

        provisional = cls(class_weight * effects + intercept, by_belief, noise, cuts, centres)
        final = provisional._replace(by_class=class_weight * final_effects + intercept)
        return provisional, final

    def classes_of(self, y: Tensor) -> Tensor:
        return class_or_bin(y, self.cuts)

    def log_prior(self, outputs: Tensor, variance: Tensor) -> Tensor:
        """log P(class | row), ``[rows, classes]``, from a head's logits or values.

        A numeric target is taken as normal about the head's value, with this ``variance``.
        """
        if outputs.shape[1] > 1:
            return outputs.log_softmax(1)
        below_cut = torch.special.ndtr((self.cuts - outputs) / variance.sqrt())
        in_bin = below_cut.diff(prepend=torch.zeros_like(outputs), append=torch.ones_like(outputs))
        return in_bin.clamp(min=MIN_PROBABILITY).log()

    def expected(self, reader: Reader, beliefs: Tensor, y: Tensor) -> Tensor:
        """The concepts of rows whose target is known."""
        scores = self.by_belief * belief_scores(reader, beliefs) + self.by_class[self.classes_of(y)]
        return reader.of_logits(scores)


class GivenClass:
    """P(concept | class) for some rows, after any ``shift`` of the rows' scores.

    A softmax of a sum is a product: P(value) = row factor * class factor * norm. Keeping the three
    apart spares a tensor over rows, classes, concepts and their values all at once.
    """

    def __init__(self, evidence: TargetEvidence, reader: Reader, beliefs: Tensor, shift: Tensor | float = 0):
        self._evidence = evidence
        self._reader = reader
        self._row_scores = evidence.by_belief * belief_scores(reader, beliefs) + shift
        self._row_factors = self._factors(self._row_scores)  # [concepts, rows, values]
        self._class_factors = self._factors(evidence.by_class)  # [concepts, classes, values]
        self._norms = (self._row_factors @ self._class_factors.mT).reciprocal()  # [concepts, rows, classes]

    def log_likelihood(self, truth: Tensor, chosen: Tensor) -> Tensor:
        """log P(corrections | class), ``[rows, classes]``.

        It is the sum over the ``chosen`` cells of log((1 - e) P(value | class) + e P(value | wrong)),
        where e is ``ERROR_RATE``.
        """
        reader, evidence = self._reader, self._evidence
        row, concept = chosen.nonzero().T

        labels = truth[..., :-1].transpose(0, 1)  # [concepts, rows, values]
        unnormalised = (self._row_factors * labels) @ self._class_factors.mT
        if_right = unnormalised[concept, row] * self._norms[concept, row]  # [corrections, classes]
        if_wrong = 1 / reader.used.sum(1)[concept, None]  # any category is as likely

        if not reader.discrete.all():
            discrete = reader.discrete[concept, None]
            value = truth[row, concept, :1]
            means = self._row_scores[row, concept, :1] + evidence.by_class[:, concept, 0].T
            if_right = if_right.where(discrete, normal_density(value - means, evidence.noise[concept, None]))
            if_wrong = if_wrong.where(discrete, error_density(value))

        mixture = (1 - ERROR_RATE) * if_right + ERROR_RATE * if_wrong
        per_correction = mixture.clamp(min=1e-30).log()
        return per_correction.new_zeros(self._norms.shape[1:]).index_add(0, row, per_correction)

    def mean(self, posterior: Tensor) -> Tensor:
        """Beliefs from ``[rows, classes]`` probabilities: the sum of P(class) E[concept | class]."""
        mixed_factors = (posterior * self._norms) @ self._class_factors
        probabilities = (self._row_factors * mixed_factors).transpose(0, 1)
        numbers = self._row_scores + torch.einsum("rk,kjw->rjw", posterior, self._evidence.by_class)
        values = probabilities.where(self._reader.discrete[:, None], numbers) * self._reader.used
        return functional.pad(values, (0, 1))

    def information(self, posterior: Tensor) -> Tensor:
        """The mutual information of each concept and the class, ``[rows, concepts]``, in nats.

        For a discrete concept it is H(concept) - H(concept | class). For a continuous one it is that of
        a Gaussian channel, log(1 + variance between classes / variance within) / 2.
        """
        entropy = torch.special.entr(self.mean(posterior).clamp(0, 1)).sum(2)
        of_discrete = entropy - self._conditional_entropy(posterior)

        means = self._evidence.by_class[..., 0]  # [classes, concepts]
        between_classes = (posterior @ means.square() - (posterior @ means).square()).clamp(min=0)
        of_continuous = (between_classes / self._evidence.noise.square()).log1p() / 2
        return of_discrete.where(self._reader.discrete, of_continuous).clamp(min=0)

    def _conditional_entropy(self, posterior: Tensor) -> Tensor:
        """H(concept | class), ``[rows, concepts]``. -p log p has a term for each of p's three factors."""
        weights = posterior * self._norms
        row_term = torch.special.entr(self._row_factors) * (weights @ self._class_factors)
        class_term = self._row_factors * (weights @ torch.special.entr(self._class_factors))
        norm_term = (posterior * self._norms.log()).sum(2)
        return ((row_term + class_term).sum(2) - norm_term).T

    def _factors(self, scores: Tensor) -> Tensor:
        probabilities = self._reader.softmax(scores).clamp(min=1e-12) * self._reader.used
        return probabilities.transpose(0, 1).contiguous()


def belief_scores(reader: Reader, beliefs: Tensor) -> Tensor:
    """Log-probabilities and standardised numbers, ``[rows, concepts, width - 1]``."""
    values = beliefs[..., :-1]
    log_probabilities = values.clamp(min=MIN_PROBABILITY).log()
    return log_probabilities.where(reader.discrete[:, None], values) * reader.used


def quantile_cuts(y: Tensor) -> Tensor:
    """The edges between bins of equal size. Ties leave fewer."""
    return y.quantile(torch.arange(1, TARGET_BINS) / TARGET_BINS).unique()


def class_or_bin(y: Tensor, cuts: Tensor) -> Tensor:
    """Each row's class, or the bin of its number."""
    return torch.bucketize(y.contiguous(), cuts) if y.is_floating_point() else y


def _bin_means(y: Tensor, cuts: Tensor) -> Tensor:
    bins = class_or_bin(y, cuts)
    count = len(cuts) + 1
    return bins.bincount(y, count) / bins.bincount(minlength=count).clamp(min=1)


def _regress_labels(reader: Reader, rows: Labelled, effects: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Regress each concept's label on the encoder's score and on the effect of the row's class.

    The regression is logistic or linear, by the concept's kind. Returns the two slopes, the intercept
    and the residual standard deviation.
    """
    encoder_scores = belief_scores(reader, rows.beliefs)
    labelled_rows = (1 - rows.truth[..., -1]).sum(0)  # [concepts]
    last_value = functional.one_hot(reader.used.sum(1) - 1, encoder_scores.shape[2])

    def intercept(weights: Tensor) -> Tensor:
        return (weights[2] - 1) * last_value  # pooled weights shrink to 1, and so this to 0

    def scores(weights: Tensor) -> Tensor:
        return weights[0] * encoder_scores + weights[1] * effects + intercept(weights)

    def losses(predicted: Tensor) -> Tensor:
        return reader.losses(reader.of_logits(predicted), rows.truth)

    def residual_variance(predicted: Tensor) -> Tensor:
        squared_errors = 2 * losses(predicted).sum(0)
        variance = (squared_errors + VARIANCE_PRIOR_ROWS) / (labelled_rows + VARIANCE_PRIOR_ROWS)
        return variance.where(~reader.discrete, 1)

    # Half a squared error is in nats once it is divided by the variance.
    encoder_variance = residual_variance(encoder_scores)
    weights = fit_pooled_weights(
        lambda weights: losses(scores(weights)) / encoder_variance,
        terms=3,
        discrete=reader.discrete,
        rows=len(rows.y),
    )
    return weights[0], weights[1], intercept(weights), residual_variance(scores(weights)).sqrt()


def _class_effects(reader: Reader, truth: Tensor, classes: Tensor, count: int) -> Tensor:
    """How far each class's log-rates, or means, lie from the overall ones: ``[classes, concepts, values]``.

    rate = (sum in the class + strength * overall rate) / (labels in the class + strength)
    """
    discrete = reader.discrete[:, None]
    totals = truth.new_zeros(count, *truth.shape[1:]).index_add(0, classes, truth)
    sums, missing = totals[..., :-1], totals[..., -1:]
    sizes = classes.bincount(minlength=count)[:, None, None] - missing

    values_per_concept = reader.used.sum(1, keepdim=True)
    overall = (sums.sum(0) + PSEUDO_COUNT * discrete) / (sizes.sum(0) + PSEUDO_COUNT * values_per_concept)
    strength = _best_prior_strength(sums, sizes, overall).where(discrete, 1)
    rates = (sums + strength * overall) / (sizes + strength)

    effects = (rates / overall).log().where(discrete, rates - overall)
    return effects.where(reader.used, 0)


def _best_prior_strength(sums: Tensor, sizes: Tensor, overall: Tensor) -> Tensor:
    """``[concepts, 1]``: the strength that gives a concept's labels the best leave-one-out likelihood."""
    strengths = PRIOR_STRENGTHS[:, None, None, None]
    other_sums = (sums - 1).clamp(min=0)
    other_sizes = (sizes - 1).clamp(min=0)
    rates = (other_sums + strengths * overall) / (other_sizes + strengths)
    log_likelihood = (sums * rates.clamp(min=1e-12).log()).sum((1, 3))  # [strengths, concepts]
    return PRIOR_STRENGTHS[log_likelihood.argmax(0)][:, None]
