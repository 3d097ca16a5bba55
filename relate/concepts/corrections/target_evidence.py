"""A correction as evidence about the target, and the target as evidence about the other concepts.

The head gives P(class | row). Labelled rows give P(concept | class, the encoder's belief). Bayes' rule
then gives P(class | row, corrections), and that gives each concept that is left. A numeric target is
cut into ranges, which stand in for classes.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from relate.concepts.encoder.beliefs import Reader
from relate.concepts.weighing import concept_weights

#: The chance that a correction says nothing of its concept. It bounds what one can do to a class.
SLIP = 0.04
LEAST_CHANCE = 1e-6
TARGET_RANGES = 8
#: The choices of how many rows' worth of a concept's overall rates each class starts from.
PRIOR_ROWS = torch.logspace(-2, 3, 11)


class Labelled(NamedTuple):
    beliefs: Tensor
    truth: Tensor
    y: Tensor

    def joined(self, other: Self) -> Self:
        return type(self)(*map(torch.cat, zip(self, other, strict=True)))


class TargetEvidence(NamedTuple):
    by_class: Tensor  # [classes, concepts, width - 1]: what a class adds to a concept's logits, or its mean
    by_belief: Tensor  # [concepts, 1]: the weight of the encoder's own
    noise: Tensor  # [concepts]: a continuous concept's standard deviation, given both
    cuts: Tensor  # between the ranges of a numeric target
    centres: Tensor  # and its mean in each

    @classmethod
    def fit(cls, reader: Reader, seen: Labelled, unseen: Labelled, classes: int) -> tuple[Self, Self]:
        """From the ``seen`` rows' counts, to try on the others; and from all. A number has 1 class."""
        rows, own = seen.joined(unseen), belief_scores(reader, unseen.beliefs)
        cuts = centres = torch.zeros(0)
        if classes == 1:
            cuts = _cuts(rows.y)
            classes, ranges = len(cuts) + 1, _classes_of(rows.y, cuts)
            centres = ranges.bincount(rows.y, classes) / ranges.bincount(minlength=classes).clamp(min=1)
        rates, final = (_class_scores(reader, r.truth, _classes_of(r.y, cuts), classes) for r in (seen, rows))
        typical, known = rates[_classes_of(unseen.y, cuts)], 1 - unseen.truth[..., -1]
        last = functional.one_hot(reader.used.sum(1) - 1, own.shape[2])

        def errors(scores: Tensor) -> Tensor:
            return reader.losses(reader.of_logits(scores), unseen.truth)

        def variance(scores: Tensor) -> Tensor:
            return ((2 * errors(scores).sum(0) + 1e-2) / (known.sum(0) + 1e-2)).where(~reader.discrete, 1)

        unit = variance(own)
        a, b, c = concept_weights(
            lambda w: errors(w[0] * own + w[1] * typical + (w[2] - 1) * last) / unit,
            3,
            reader.discrete,
            len(own),
        )
        bias = (c - 1) * last
        noise = variance(a * own + b * typical + bias).sqrt()
        return cls(b * rates + bias, a, noise, cuts, centres), cls(b * final + bias, a, noise, cuts, centres)

    def classes_of(self, y: Tensor) -> Tensor:
        return _classes_of(y, self.cuts)

    def log_prior(self, outputs: Tensor, variance: Tensor) -> Tensor:
        """``[rows, classes]``, from a head's logits, or from its values and their error."""
        if outputs.shape[1] > 1:
            return outputs.log_softmax(1)
        below = torch.special.ndtr((self.cuts - outputs) / variance.sqrt())
        ends = torch.zeros_like(outputs), torch.ones_like(outputs)
        return below.diff(prepend=ends[0], append=ends[1]).clamp(min=LEAST_CHANCE).log()

    def expected(self, reader: Reader, beliefs: Tensor, y: Tensor) -> Tensor:
        """The concepts of rows whose target is known."""
        scores = self.by_belief * belief_scores(reader, beliefs) + self.by_class[self.classes_of(y)]
        return reader.of_logits(scores)


class GivenClass:
    """P(concept | class) for some rows. It is a product of a row's factor and a class's, which spares
    a tensor over rows, classes, concepts and their values all at once."""

    def __init__(self, evidence: TargetEvidence, reader: Reader, beliefs: Tensor, shift: Tensor | float = 0):
        self._evidence, self._reader = evidence, reader
        self._own = evidence.by_belief * belief_scores(reader, beliefs) + shift
        self._rows, self._classes = (
            (reader.softmax(scores).clamp(min=1e-12) * reader.used).transpose(0, 1).contiguous()
            for scores in (self._own, evidence.by_class)
        )
        self._norms = (self._rows @ self._classes.mT).reciprocal()  # [concepts, rows, classes]

    def log_likelihood(self, truth: Tensor, chosen: Tensor) -> Tensor:
        """``[rows, classes]``: of the corrections, each of which may be a slip."""
        reader, evidence, (row, j) = self._reader, self._evidence, chosen.nonzero().T
        chances = ((self._rows * truth[..., :-1].transpose(0, 1)) @ self._classes.mT)[j, row] * self._norms[
            j, row
        ]
        slips = 1 / reader.used.sum(1)[j, None]
        if not reader.discrete.all():
            value, discrete = truth[row, j, :1], reader.discrete[j, None]
            means = self._own[row, j, :1] + evidence.by_class[:, j, 0].T
            chances = chances.where(discrete, normal_density(value - means, evidence.noise[j, None]))
            slips = slips.where(discrete, slip_density(value))
        cells = ((1 - SLIP) * chances + SLIP * slips).clamp(min=1e-30).log()
        return cells.new_zeros(self._norms.shape[1:]).index_add(0, row, cells)

    def mean(self, classes: Tensor) -> Tensor:
        """The beliefs that follow from the classes' probabilities."""
        chances = (self._rows * ((classes * self._norms) @ self._classes)).transpose(0, 1)
        values = self._own + torch.einsum("rk,kjw->rjw", classes, self._evidence.by_class)
        return functional.pad(
            chances.where(self._reader.discrete[:, None], values) * self._reader.used, (0, 1)
        )

    def information(self, classes: Tensor) -> Tensor:
        """``[rows, concepts]``: what each concept would tell about the class, in nats."""
        reader, evidence = self._reader, self._evidence
        weights, entropy = classes * self._norms, torch.special.entr
        # -sum p log p, where p = row factor * class factor * norm.
        within = entropy(self._rows) * (weights @ self._classes) + self._rows * (
            weights @ entropy(self._classes)
        )
        within = within.sum(2) - (classes * self._norms.log()).sum(2)
        discrete = entropy(self.mean(classes).clamp(0, 1)).sum(2) - within.T
        means = evidence.by_class[..., 0]
        between = (classes @ means.square() - (classes @ means).square()).clamp(min=0)
        return discrete.where(reader.discrete, (between / evidence.noise.square()).log1p() / 2).clamp(min=0)


def belief_scores(reader: Reader, beliefs: Tensor) -> Tensor:
    """Log-probabilities and standardised numbers, ``[rows, concepts, width - 1]``."""
    values = beliefs[..., :-1]
    return values.clamp(min=LEAST_CHANCE).log().where(reader.discrete[:, None], values) * reader.used


def imputed(reader: Reader, rows: Labelled, everything: Labelled) -> Labelled:
    """Labels for rows that have none, drawn from the encoder's belief and the concept's rate in the class.

    A class's mean belief lies nearer the overall mean than its true rate does. If the encoder's
    probabilities can be believed, that is by the share of the concept's variance that they hold.
    """
    cuts = _cuts(everything.y.float())
    own, classes = _classes_of(rows.y, cuts), _classes_of(everything.y, cuts)
    beliefs = everything.beliefs[..., :-1]
    overall, sizes = beliefs.mean(0).clamp(min=LEAST_CHANCE), classes.bincount()[:, None, None]
    held = (beliefs.var(0) / (overall * (1 - overall))).clamp(0.05, 1)
    means = (beliefs.new_zeros(len(sizes), *overall.shape).index_add(0, classes, beliefs) + overall) / (
        sizes + 1
    )
    rates = (overall + (means - overall) / held).clamp(min=1e-3)
    chances = reader.softmax(belief_scores(reader, rows.beliefs) + (rates / overall).log()[own])
    drawn = torch.multinomial(chances.nan_to_num(1).flatten(0, 1), 1).view(chances.shape[:2])
    return rows._replace(truth=reader.of_labels(drawn).where(reader.discrete[:, None], rows.beliefs))


def normal_density(deviation: Tensor, scale: Tensor | float) -> Tensor:
    return (-(deviation / scale).square() / 2).exp() / (scale * (2 * torch.pi) ** 0.5)


def slip_density(standardised: Tensor) -> Tensor:
    """A wrong number may be anywhere in its concept's range, or somewhat beyond."""
    return normal_density(standardised, 2.0)


def _cuts(y: Tensor) -> Tensor:
    return y.quantile(torch.arange(1, TARGET_RANGES) / TARGET_RANGES).unique()


def _classes_of(y: Tensor, cuts: Tensor) -> Tensor:
    return torch.bucketize(y.contiguous(), cuts) if y.is_floating_point() else y


def _class_scores(reader: Reader, truth: Tensor, classes: Tensor, count: int) -> Tensor:
    """How far each class's log-rates, or means, lie from the overall ones."""
    sums = truth.new_zeros(count, *truth.shape[1:]).index_add(0, classes, truth)
    sizes = classes.bincount(minlength=count)[:, None, None] - sums[..., -1:]
    sums, discrete = sums[..., :-1], reader.discrete[:, None]
    overall = (sums.sum(0) + 0.5 * discrete) / (sizes.sum(0) + 0.5 * reader.used.sum(1, keepdim=True))
    # Each concept takes the prior under which its labels, left out one at a time, are likeliest.
    prior = PRIOR_ROWS[:, None, None, None]
    left_out = ((sums - 1).clamp(min=0) + prior * overall) / ((sizes - 1).clamp(min=0) + prior)
    likelihood = (sums * left_out.clamp(min=1e-12).log()).sum((1, 3))
    rows = PRIOR_ROWS[likelihood.argmax(0)][:, None].where(discrete, 1)
    rates = (sums + rows * overall) / (sizes + rows)
    return (rates / overall).log().where(discrete, rates - overall).where(reader.used, 0)
