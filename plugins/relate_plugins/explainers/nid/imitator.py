"""The surrogate's network, with its gradients written out.

At this size autograd is mostly overhead: with it ``nid`` takes three to five times as long, and a report on a
small table over twice. A test holds these gradients equal to autograd's.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# The paper has four hidden layers. There a new unit pays the L1 penalty in every layer, so weak
# interactions die out or share the units of strong ones. One wide layer keeps them apart.
HIDDEN = 256
#: The units in each layer of a column's own network. With too few, a sharp effect leaks into the joint one.
MAIN_HIDDEN = 12
#: Rows in a step. More give a steadier gradient, and a slower step.
BATCH = 128
#: Higher fits in fewer steps, and leaves the weights noisier.
LEARNING_RATE = 1e-2
#: Adam's usual settings (Kingma and Ba, 2015): the decay of its two averages, and the floor of its divisor.
MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8
#: Added to each gradient, or a dead unit's averages decay into subnormal numbers, which are slow.
GRADIENT_FLOOR = 1e-15


class Weights(NamedTuple):
    """Views of one flat array. The last input of ``first`` and of each of ``own`` is a constant 1."""

    first: np.ndarray  # [channels + 1, HIDDEN]
    last: np.ndarray  # [HIDDEN, outputs]
    bias: np.ndarray  # [outputs]
    second: np.ndarray  # [columns, MAIN_HIDDEN, MAIN_HIDDEN]
    second_bias: np.ndarray  # [columns, MAIN_HIDDEN, 1]
    read_out: np.ndarray  # [columns * MAIN_HIDDEN, outputs]
    own: list[np.ndarray]  # for each set of columns that are equally wide: [columns, MAIN_HIDDEN, width + 1]


class Imitator:
    """A joint perceptron, plus a small network of two layers for each column alone.

    ``owners`` has the column of each input channel. The small networks are in order of their width.
    """

    def __init__(self, owners: np.ndarray, outputs: int, rng: np.random.Generator) -> None:
        widths, size, units = np.bincount(owners), len(owners), MAIN_HIDDEN
        #: For each set of equally wide columns, their channels and the constant: [columns, width + 1].
        self.channels = [
            np.array([[*np.flatnonzero(owners == j), size] for j in np.flatnonzero(widths == width)])
            for width in np.unique(widths[widths > 0])
        ]
        columns = sum(map(len, self.channels))
        shapes = [  # each with its fan-in
            ((size + 1, HIDDEN), size),
            ((HIDDEN, outputs), HIDDEN),
            ((outputs,), HIDDEN),
            ((columns, units, units), units),
            ((columns, units, 1), units),
            ((columns * units, outputs), columns * units),
            *(((len(at), units, at.shape[1]), 1) for at in self.channels),
        ]
        starts = [rng.uniform(-1, 1, shape).ravel() * fan_in**-0.5 for shape, fan_in in shapes]
        self._values = np.concatenate(starts).astype(np.float32)
        self._gradient = np.zeros_like(self._values)

        def views(flat: np.ndarray) -> Weights:
            pieces = np.split(flat, np.cumsum([len(start) for start in starts])[:-1])
            first, last, bias, second, second_bias, read_out, *own = (
                piece.reshape(shape) for piece, (shape, _) in zip(pieces, shapes, strict=True)
            )
            return Weights(first, last, bias, second, second_bias, read_out, own)

        self.weights, self.gradients = views(self._values), views(self._gradient)
        ends = np.cumsum([len(at) for at in self.channels])
        self._spans = [slice(end - len(at), end) for at, end in zip(self.channels, ends, strict=True)]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self._forward(with_constant(inputs))[0]

    def fit(
        self,
        inputs: np.ndarray,
        targets: np.ndarray,
        steps: int,
        penalty: float,
        rng: np.random.Generator,
        report: Callable[[int], Any],
    ) -> None:
        """Adam, with a learning rate that falls to zero over the second half."""
        inputs, targets = with_constant(inputs), targets.astype(np.float32)
        gradient, (mean, square, scratch) = self._gradient, np.zeros((3, len(self._values)), np.float32)
        for step, batch in enumerate(rng.integers(len(inputs), size=(steps, BATCH)), 1):
            self.differentiate(inputs[batch], targets[batch], penalty)
            gradient += GRADIENT_FLOOR
            mean *= MEAN_DECAY
            mean += gradient
            square *= SQUARE_DECAY
            square += np.square(gradient, out=scratch)
            rate = LEARNING_RATE * min(1, 2 * (1 - (step - 1) / steps))
            unbiased = ((1 - SQUARE_DECAY**step) / (1 - SQUARE_DECAY)) ** 0.5
            np.sqrt(square, out=scratch)
            scratch += EPSILON * unbiased
            np.divide(mean, scratch, out=scratch)
            scratch *= rate * unbiased * (1 - MEAN_DECAY) / (1 - MEAN_DECAY**step)
            self._values -= scratch
            report(1)

    def differentiate(self, inputs: np.ndarray, targets: np.ndarray, penalty: float) -> None:
        """Set ``gradients``, of the mean squared error plus the penalty. ``inputs`` has the constant."""
        weights, gradients = self.weights, self.gradients
        outputs, joint, cells, lower, upper = self._forward(inputs)
        error = (outputs - targets) * (2 / targets.size)
        error.sum(0, out=gradients.bias)
        np.matmul(joint.T, error, out=gradients.last)
        np.matmul(upper.reshape(-1, len(inputs)), error, out=gradients.read_out)
        if error.shape[1] == 1:  # a product over one output is a scaling, which costs far less
            np.matmul((inputs * error).T, (joint > 0).astype(np.float32), out=gradients.first)
            np.multiply(gradients.first, weights.last.T, out=gradients.first)
        else:
            np.matmul(inputs.T, error @ weights.last.T * (joint > 0), out=gradients.first)
        back = np.dot(weights.read_out, error.T).reshape(upper.shape)
        back *= upper > 0
        np.matmul(back, lower.mT, out=gradients.second)
        np.matmul(back, inputs[:, -1:].copy(), out=gradients.second_bias)
        back = weights.second.mT @ back
        back *= lower > 0
        for span, own, gradient in zip(self._spans, cells, gradients.own, strict=True):
            np.matmul(back[span], own.mT, out=gradient)
        # Only the joint network pays the L1 penalty, so what is additive moves to the others.
        gradients.first[:-1] += np.copysign(np.float32(penalty), weights.first[:-1])
        gradients.last[:] += np.copysign(np.float32(penalty), weights.last)

    def _forward(
        self, inputs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray], np.ndarray, np.ndarray]:
        weights, by_channel = self.weights, inputs.T.copy()
        joint = _rectified(inputs @ weights.first)
        cells = [by_channel[at] for at in self.channels]  # [columns, width + 1, rows]
        lower = np.empty((len(weights.second), MAIN_HIDDEN, len(inputs)), np.float32)
        for span, first, own in zip(self._spans, weights.own, cells, strict=True):
            np.matmul(first, own, out=lower[span])
        upper = weights.second @ _rectified(lower)
        upper += weights.second_bias
        alone = _rectified(upper).reshape(-1, len(inputs)).T @ weights.read_out
        return joint @ weights.last + alone + weights.bias, joint, cells, lower, upper


def with_constant(inputs: np.ndarray) -> np.ndarray:
    return np.column_stack([inputs, np.ones(len(inputs))]).astype(np.float32)


def _rectified(values: np.ndarray) -> np.ndarray:
    return np.multiply(values, values > 0, out=values)
