"""The explainers' definitions, written straight from the equations, and small models to try them on."""

import functools
import itertools
from math import factorial

import numpy as np
import pandas as pd
import torch

import relate
from relate_plugins import Fixed

EDGES = (("a", "b"), ("b", "c"), ("b", "d"), ("e", "f"))


def replaced(row, background, *kept):
    """For each set of kept columns in turn: the background, with the row's own cells in those."""
    both, mixed = pd.concat([background, row], ignore_index=True), {}
    for j, name in enumerate(both.columns):
        origins = [-1 if j in columns else k for columns in kept for k in range(len(background))]
        mixed[name] = both[name].iloc[origins].reset_index(drop=True)
    return pd.DataFrame(mixed)


def brute_force(function, row, background):
    """The matrix of one row, a one-row DataFrame, from the definitions of both Shapley indices."""
    row, background = pd.DataFrame(row), pd.DataFrame(background)
    p = row.shape[1]
    subsets = [frozenset(s) for size in range(p + 1) for s in itertools.combinations(range(p), size)]
    outputs = function(replaced(row, background, *subsets))
    v = dict(zip(subsets, np.asarray(outputs, dtype=float).reshape(len(subsets), -1).mean(1), strict=True))
    matrix = np.zeros((p, p))
    for i, j in itertools.permutations(range(p), 2):
        for s in (s for s in subsets if not s & {i, j}):
            weight = factorial(len(s)) * factorial(p - len(s) - 2) / factorial(p - 1)
            matrix[i, j] += weight * (v[s | {i, j}] - v[s | {i}] - v[s | {j}] + v[s]) / 2
    for i in range(p):
        gains = [
            factorial(len(s)) * factorial(p - len(s) - 1) / factorial(p) * (v[s | {i}] - v[s])
            for s in subsets
            if i not in s
        ]
        matrix[i, i] = sum(gains) - matrix[i].sum()
    return matrix


def tangle(p, seed=0):
    """A function of p columns with interactions of every order."""
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(p, 12)) / p**0.5, rng.normal(size=12)
    return lambda x: np.tanh(np.asarray(x, dtype=float) @ first + 0.5) @ second


def mixed_table(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 6)), columns=list("abcdef"), index=np.arange(rows) + 100)
    signal = 50 + 10 * (X.a * X.b + X.e * X.f + X.c)
    X["d"] = rng.choice(["red", "green", "blue"], rows)
    X.loc[X.index[::5], "c"] = np.nan
    return X, signal


@functools.cache
def small_model(task="gat", classes=0):
    """A model on a fixed graph. Its weights are shaken, so that every term matters."""
    X, signal = mixed_table()
    y = pd.qcut(signal, classes, labels=list("uvw")[:classes]).astype(str) if classes else signal
    estimator = relate.RelateClassifier if classes else relate.RelateRegressor
    model = estimator(structure=Fixed(edges=EDGES), task=task, max_steps=2, random_state=0).fit(X, y)
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weights in model.network_.task.parameters():
            weights += 0.1 * torch.randn(weights.shape, generator=generator)
    return model, X
