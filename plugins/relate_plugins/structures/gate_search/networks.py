"""A small network that reconstructs one column from a few others, and closes the gates that it can spare.

Its units are gated linear ones (SwiGLU), so that products, maxima and switches take few of them. With about
a hundred weights, Levenberg-Marquardt reaches in tens of steps a precision that gradient descent does not
reach in thousands.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.special import expit

#: The most steps with all gates open, without an input, and at last on more rows.
FIRST_STEPS, REFIT_STEPS, LAST_STEPS = 20, 8, 4
#: A fit ends with a step that gains less than this, in nats a row.
TOLERANCE = 1e-3
#: The most rows that train a network, and that judge it. More find weaker effects, and take longer.
MOST_ROWS = 1500
#: A network has no more weights than leave so many rows to each.
ROWS_PER_WEIGHT = 5
#: A gate stays open if it gains this much, in nats a row. Any related column mends errors of a smaller size.
LEAST_GAIN = 0.04
#: An input whose gate costs this much to close is kept without a refit.
PLAIN_USE = 0.5
#: A number's errors follow Student's t with so many degrees of freedom, so that wild cells count little.
FREEDOM = 4
#: The least scale of those errors, as a share of their root mean square, and of the column's spread.
LEAST_SHARE, LEAST_SCALE = 0.2, 2e-3
START_SPREAD, START_DAMPING, MOST_DAMPING = 0.5, 0.1, 1e3


def reconstruct(
    output: np.ndarray, inputs: Sequence[np.ndarray], held_out: np.ndarray, clear: int, *, hidden: int
) -> tuple[list[int], np.ndarray, dict[int, np.ndarray]]:
    """As ``Search.evidence`` asks."""
    owners = np.repeat([*range(len(inputs)), -1], [*(part.shape[1] for part in inputs), 1])
    # A closed gate holds its input at 0, which must be a value that the network has seen.
    inputs = [part - part[np.square(part).sum(1).argmin()] for part in inputs]
    every = _Rows(np.hstack([*inputs, np.ones((len(output), 1))]).astype(np.float32), output)
    fitting, judging = (every.at(np.flatnonzero(side)[:MOST_ROWS]) for side in (~held_out, held_out))
    units = int(np.clip(len(fitting.output) // (2 * ROWS_PER_WEIGHT * len(owners)), 1, max(hidden // 2, 1)))
    network = _Network.start(owners, units).fitted(fitting, FIRST_STEPS)

    gains: dict[int, np.ndarray] = {}
    while len(network.sources) > 1 and (untried := [j for j in network.sources if j not in gains]):
        losses = network.losses(judging)
        costs = {j: float((network.without(j).losses(judging) - losses).mean()) for j in untried}
        # A known neighbour that is plainly in use needs no refit. The gain of any other must be measured.
        doubtful = [j for j in untried if j >= clear or (costs[j] < PLAIN_USE and not gains)]
        if not doubtful:
            break
        source = min(doubtful, key=costs.__getitem__)
        smaller = network.without(source).fitted(fitting, REFIT_STEPS * (costs[source] > LEAST_GAIN))
        gains[source] = smaller.losses(judging) - losses
        if gains[source].mean() < LEAST_GAIN:
            network, gains = smaller, {}

    network = network.fitted(every.at(np.arange(min(len(output), 2 * MOST_ROWS))), LAST_STEPS)
    return (
        network.sources,
        network.outputs(every.inputs),
        {j: gain for j, gain in gains.items() if j >= clear},
    )


@dataclass(frozen=True)
class _Rows:
    inputs: np.ndarray  # [rows, channels], the last a constant
    output: np.ndarray  # [rows]: standard numbers, or booleans

    def at(self, positions: np.ndarray) -> "_Rows":
        return _Rows(self.inputs[positions], self.output[positions])


@dataclass(frozen=True)
class _Network:
    """Each weight has a standard normal prior."""

    #: ``[channels]``: the input that each belongs to, and -1 for the constant.
    owners: np.ndarray
    #: The channels whose gates are open.
    channels: np.ndarray
    #: ``[2 units + 1, open channels]``: the units' gates, their values, and a linear term.
    weights: np.ndarray
    scale: float = 1.0

    @classmethod
    def start(cls, owners: np.ndarray, units: int) -> Self:
        weights = np.zeros((2 * units + 1, len(owners)), np.float32)
        weights[:units] = START_SPREAD * np.random.default_rng(0).standard_normal((units, len(owners)))
        return cls(owners, np.arange(len(owners)), weights)

    @property
    def sources(self) -> list[int]:
        return np.unique(self.owners[self.channels[:-1]]).tolist()

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        gates, values, line = self._layers(inputs)
        return (gates * expit(gates) * values).sum(0) + line[0]

    def losses(self, rows: _Rows) -> np.ndarray:
        """Each row's negative log-likelihood, up to a constant."""
        return self._losses(rows.output, self.outputs(rows.inputs))

    def fitted(self, rows: _Rows, steps: int) -> Self:
        network, damping, outputs = self, START_DAMPING, self.outputs(rows.inputs)
        for _ in range(steps):
            network = network._rescaled(rows.output, outputs)
            gradient, hessian = network._derivatives(rows, outputs)
            before = network._objective(rows.output, outputs)
            while True:
                trial = network._moved(gradient, hessian, damping)
                tried = trial.outputs(rows.inputs)
                gain = before - trial._objective(rows.output, tried)
                if gain > 0:
                    break
                if (damping := 4 * damping) > MOST_DAMPING:
                    return network
            network, outputs, damping = trial, tried, damping / 3
            if gain < TOLERANCE and damping < START_DAMPING / 10:
                break
        return network._rescaled(rows.output, outputs)

    def without(self, source: int) -> Self:
        left = self.owners[self.channels] != source
        return replace(self, channels=self.channels[left], weights=self.weights[:, left])

    def _layers(self, inputs: np.ndarray) -> list[np.ndarray]:
        units = len(self.weights) // 2
        return np.split(self.weights @ inputs[:, self.channels].T, [units, 2 * units])

    def _losses(self, output: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        if output.dtype == bool:
            return np.logaddexp(0, np.where(output, -outputs, outputs))
        squares = np.square((output - outputs) / self.scale)
        return np.log(self.scale) + (FREEDOM + 1) / 2 * np.log1p(squares / FREEDOM)

    def _objective(self, output: np.ndarray, outputs: np.ndarray) -> float:
        total = self._losses(output, outputs).sum(dtype=float) + np.square(self.weights).sum() / 2
        return float(total / len(output))

    def _row_weights(self, output: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's slope of the loss in its output, and its weight in iterated least squares."""
        if output.dtype == bool:
            chances = expit(outputs)
            return chances - output, chances * (1 - chances)
        errors = outputs - output
        weights = (FREEDOM + 1) / (FREEDOM * self.scale**2 + np.square(errors))
        return weights * errors, weights

    def _rescaled(self, output: np.ndarray, outputs: np.ndarray) -> Self:
        """One step of EM for the errors' scale."""
        if output.dtype == bool:
            return self
        squares, weights = np.square(output - outputs), self._row_weights(output, outputs)[1]
        scale = np.sqrt(weights @ squares / weights.sum())
        return replace(self, scale=float(max(scale, LEAST_SHARE * np.sqrt(squares.mean()), LEAST_SCALE)))

    def _derivatives(self, rows: _Rows, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the summed loss, and the Gauss-Newton Hessian."""
        gates, values, line = self._layers(rows.inputs)
        opening = expit(gates)
        by_unit = np.vstack(
            [values * opening * (1 + gates * (1 - opening)), gates * opening, np.ones_like(line)]
        )
        slopes, weights = (part.astype(np.float32) for part in self._row_weights(rows.output, outputs))
        inputs = np.ascontiguousarray(rows.inputs[:, self.channels].T)
        gradient = ((by_unit * slopes) @ inputs.T + self.weights).ravel()
        jacobian = ((by_unit * np.sqrt(weights))[:, None] * inputs).reshape(len(gradient), -1)
        return gradient.astype(float), jacobian @ jacobian.T + np.eye(len(gradient))

    def _moved(self, gradient: np.ndarray, hessian: np.ndarray, damping: float) -> Self:
        damped = hessian + damping * np.median(hessian.diagonal()) * np.eye(len(gradient))
        try:
            step = cho_solve(cho_factor(damped, check_finite=False), gradient, check_finite=False)
        except LinAlgError:  # rounding outweighs the damping, which then grows, as after any failed step
            return self
        return replace(self, weights=self.weights - step.reshape(self.weights.shape).astype(np.float32))
