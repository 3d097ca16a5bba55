"""Fitting a sparse perceptron to a model's outputs, on its rows and on blends of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from relate import Predictor
from relate_plugins.explainers.nid.imitator import Imitator
from relate_plugins.explainers.nid.weights import Perceptron

#: The commonest categories of a column get an input each. More tell rare ones apart, and slow each step.
MOST_CATEGORIES = 32
#: The share of rows that check the surrogate, and so do not train it.
HELD_OUT = 0.15
#: Numbers are clipped at so many standard deviations, so that no outlier takes over a batch.
MOST_DEVIATIONS = 6
#: Standardised outputs that vary less are constant but for rounding, and have no R².
LEAST_VARIANCE = 1e-12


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

    network, truth = Imitator(owners, len(explained), rng), targets[: len(held_out)]
    network.fit(inputs[len(held_out) :], targets[len(held_out) :], steps, penalty, rng, report)
    error = ((network(inputs[: len(held_out)]) - truth) ** 2).mean(0) @ weight[explained]
    variance = truth.var(0) @ weight[explained]
    first_layer, last = network.weights.first[:-1].T.astype(float), network.weights.last.T
    every_output = np.zeros((len(weight), last.shape[1]))
    every_output[explained] = last * spread
    fit = float(1 - error / variance) if variance > LEAST_VARIANCE else np.nan
    return Perceptron([first_layer, every_output], inputs[: len(order)].astype(float), owners), fit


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
    scaled = ((finite - finite.mean()) / finite.std()).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS).to_numpy()
    gaps = np.isnan(scaled).all(1, keepdims=True)
    return np.hstack([np.nan_to_num(scaled), *([gaps] if 0 < gaps.sum() < len(gaps) else [])]).astype(
        np.float32
    )
