"""A sparse perceptron that imitates a model, beside one small network for each column's own effect."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate import Predictor
from relate_plugins.explainers.nid.weights import Perceptron

# The paper has four hidden layers. There a new unit pays the L1 penalty in every layer, so weak
# interactions die out or share the units of strong ones. One wide layer keeps them apart.
HIDDEN = (256,)
MAIN_HIDDEN = 12
BATCH = 128
LEARNING_RATE = 1e-2
MOST_CATEGORIES = 32
HELD_OUT = 0.15


def fit_surrogate(
    model: Predictor,
    data: pd.DataFrame,
    *,
    rows: int,
    steps: int,
    penalty: float,
    rng: np.random.Generator,
    report: Callable[[int], Any],
) -> tuple[Perceptron, float]:
    """The surrogate's perceptron, and its R² against the model on rows of ``data`` that it never saw."""
    order = rng.permutation(len(data))
    held_out, fitting = np.split(order, [max(2, round(HELD_OUT * len(data)))])
    # The model labels any row for free, so a small table is filled out with blends of two rows.
    size, extra = len(model.names), max(0, rows - len(order))
    first, second = rng.choice(fitting, (2, extra, 1))
    blends = np.where(rng.random((extra, size)) < rng.random((extra, 1)), first, second)
    origins = np.vstack([order[:, None].repeat(size, 1), blends])
    table = pd.DataFrame(
        {name: data[name].iloc[origins[:, j]].reset_index(drop=True) for j, name in enumerate(model.names)}
    )
    outputs = model.outputs(table)
    weight = np.bincount(model.chosen(data), minlength=outputs.shape[1]) / len(data)
    explained = np.flatnonzero(weight)
    spread = np.sqrt(outputs.var(0) @ weight)
    targets = (outputs - outputs.mean(0))[:, explained] / (spread or 1)
    columns = [_encode(column) for _, column in table.items()]
    inputs, owners = np.hstack(columns), np.arange(size).repeat([block.shape[1] for block in columns])

    network = _Surrogate(owners, size, len(explained), rng)
    x, y = torch.as_tensor(inputs), torch.as_tensor(targets, dtype=torch.float32)
    network.fit(x[len(held_out) :], y[len(held_out) :], steps, penalty, rng, report)
    truth = targets[: len(held_out)]
    with torch.no_grad():
        error = ((network(x[: len(held_out)]).numpy() - truth) ** 2).mean(0) @ weight[explained]
    variance = truth.var(0) @ weight[explained]
    *layers, last = (weights.detach().double().numpy().T for weights in network.weights)
    every_output = np.zeros((len(weight), last.shape[1]))
    every_output[explained] = last * spread
    fit = float(1 - error / variance) if variance > 1e-12 else np.nan
    return Perceptron([*layers, every_output], inputs[: len(order)].astype(float), owners), fit


class _Surrogate:
    """Plain tensors, since torch's layers would draw their first weights from the global generator."""

    def __init__(self, owners: np.ndarray, columns: int, outputs: int, rng: np.random.Generator) -> None:
        def uniform(fan_in: int, *shape: int) -> Tensor:
            return torch.tensor(
                rng.uniform(-1, 1, shape) * fan_in**-0.5, dtype=torch.float32, requires_grad=True
            )

        sizes = list(itertools.pairwise([len(owners), *HIDDEN, outputs]))
        self.weights = [uniform(inputs, inputs, units) for inputs, units in sizes]
        self.biases = [uniform(inputs, units) for inputs, units in sizes]
        self.owners, width = torch.as_tensor(owners), MAIN_HIDDEN
        self.main = [
            uniform(1, len(owners), width, 1),
            uniform(1, columns, width, 1),
            uniform(width, columns, width, width),
            uniform(width, columns, width, 1),
            uniform(width * columns, columns * width, outputs),
        ]

    def __call__(self, inputs: Tensor) -> Tensor:
        joint = inputs
        for at, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            joint = torch.addmm(bias, joint.relu() if at else joint, weights)
        first, first_bias, second, second_bias, read_out = self.main
        alone = first_bias.expand(-1, -1, len(inputs)).index_add(0, self.owners, first * inputs.T[:, None])
        alone = torch.baddbmm(second_bias, second, alone.relu()).relu()  # [columns, width, rows]
        return torch.addmm(joint, alone.flatten(0, 1).T, read_out)

    @torch.enable_grad()
    def fit(
        self,
        inputs: Tensor,
        targets: Tensor,
        steps: int,
        penalty: float,
        rng: np.random.Generator,
        report: Callable[[int], Any],
    ) -> None:
        optimizer = torch.optim.Adam([*self.weights, *self.biases, *self.main], fused=True)
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - step / steps))
            batch = torch.as_tensor(rng.integers(len(inputs), size=BATCH))
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(self(inputs[batch]), targets[batch]).backward()
            # Only the joint network pays the L1 penalty, so what is additive moves to the others.
            for weights in self.weights:
                assert weights.grad is not None
                weights.grad.add_(weights.detach().sign(), alpha=penalty)
            optimizer.step()
            report(1)


def _encode(column: pd.Series) -> np.ndarray:
    """``[rows, channels]``: standardised numbers and whether they are missing, or one-hot categories."""
    missing = column.isna().to_numpy()
    if column.dtype.kind in "mM":
        column = (column - column.min()).dt.total_seconds()
    present = column[~missing]
    if len(present) and isinstance(present.iloc[0], np.ndarray | list):
        known = np.stack(list(present)).astype(float)
    elif pd.api.types.is_numeric_dtype(column.dtype):
        known = present.to_numpy(dtype=float)[:, None]
    else:
        codes, _ = pd.factorize(column, use_na_sentinel=False)
        common = np.argsort(-np.bincount(codes), kind="stable")[:MOST_CATEGORIES]
        return (codes[:, None] == common).astype(np.float32)
    values = np.full((len(column), known.shape[1]), np.nan)
    values[~missing] = known
    finite = pd.DataFrame(np.where(np.isfinite(values), values, np.nan))
    scaled = ((finite - finite.mean()) / finite.std()).clip(-6, 6).to_numpy()
    gaps = np.isnan(scaled).all(1, keepdims=True)
    return np.hstack([np.nan_to_num(scaled), *([gaps] if 0 < gaps.sum() < len(gaps) else [])]).astype(
        np.float32
    )
