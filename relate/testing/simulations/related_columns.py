"""Cases whose truth is a graph among the columns."""

import numpy as np
import pandas as pd
from scipy.special import expit

from relate.errors import RelateError
from relate.testing.simulations.simulation import (
    Simulation,
    classes_and_noise,
    numbered,
    on_rows,
    square,
    within,
)


def gaussian(seed: int, rows: int = 48_000, *, columns: int = 10) -> Simulation:
    """Section 4.1 of the dGAP paper: class 1 has precision D + R + dI, and class 0 has R + dI."""
    if columns < 3:
        raise RelateError(f"The Gaussian classes need at least 3 columns, not {columns}.")
    rng = np.random.default_rng([seed, columns])
    while True:
        difference, shared = (
            0.5 * _random_graph(rng, columns, density) for density in (0.3, 0.1 if columns >= 20 else 0.2)
        )
        counts = [np.count_nonzero(graph) for graph in (difference, shared, difference + shared)]
        if min(counts) > 0 and max(counts) < columns * (columns - 1):
            break
    lowest = min(np.linalg.eigvalsh(difference + shared)[0], np.linalg.eigvalsh(shared)[0])
    precisions = [label * difference + shared + (0.5 - lowest) * np.eye(columns) for label in (0, 1)]
    y, values = classes_and_noise(rng, 2, rows, columns, breaks=[40_000])
    for label, precision in enumerate(precisions):
        values[y == label] = _with_precision(values[y == label], precision)
    X = numbered(values)
    offset = np.linalg.slogdet(precisions[1])[1] - np.linalg.slogdet(precisions[0])[1]

    def log_odds(table: pd.DataFrame) -> np.ndarray:
        x = table[X.columns].to_numpy()
        return 0.5 * (offset - np.einsum("ri,ij,rj->r", x, difference, x))

    return Simulation(
        X,
        pd.Series(y, name="y"),
        dependence=square(X, difference + shared),
        interaction=square(X, difference),
        function=on_rows(log_odds),
        class_dependence={label: square(X, precision) for label, precision in enumerate(precisions)},
    )


def blocks(seed: int, rows: int = 500, *, columns: int = 100) -> Simulation:
    """Gaussian rows on a graph of five blocks: 30% of the pairs inside a block are edges, and 1% between."""
    rng = np.random.default_rng(seed)
    block = np.arange(columns) * 5 // columns
    edges = _random_graph(rng, columns, np.where(block[:, None] == block, 0.3, 0.01))
    precision = np.diag(edges.sum(1) + 1.0) - edges
    X = numbered(_with_precision(rng.standard_normal((rows, columns)), precision))
    return Simulation(X, dependence=square(X, edges))


def chains(seed: int, rows: int = 3000) -> Simulation:
    """Four chains a -> b -> c whose first link has no correlation."""
    rng = np.random.default_rng(seed)
    columns = []
    for link in (np.square, np.abs, lambda a: np.cos(2 * a), np.square):
        a = rng.standard_normal(rows)
        b = link(a) + rng.standard_normal(rows) / 2
        columns += [a, b, np.sin(2 * b) + rng.standard_normal(rows) / 2]
    return _from_dag(numbered(np.column_stack(columns)), np.kron(np.eye(4), np.eye(3, k=1)))


def spread(seed: int, rows: int = 3000) -> Simulation:
    """x1 sets the spread of x2, and not its mean."""
    X = numbered(np.random.default_rng(seed).standard_normal((rows, 10)))
    X["x2"] *= np.exp(X["x1"] / 2)
    return Simulation(X, dependence=within(X, [(1, 2)]))


def random_dag(
    linear: bool, seed: int, rows: int = 1000, *, columns: int = 10, edges: int | None = None
) -> Simulation:
    """An Erdos-Renyi DAG with unit normal noise, by default of two edges a column, its columns shuffled.

    A child is a weighted sum of its parents, or a network of them with 100 sigmoid units. Every
    weight is between 0.5 and 2 in size, with a random sign.
    """
    rng = np.random.default_rng(seed)

    def weights(*shape: int) -> np.ndarray:
        return rng.uniform(0.5, 2, shape) * rng.choice([-1, 1], shape)

    count = min(2 * columns, columns * (columns - 1) // 2) if edges is None else edges
    if count not in range(columns * (columns - 1) // 2 + 1):
        raise RelateError(f"A DAG of {columns} columns cannot have {edges!r} edges.")
    graph = np.zeros((columns, columns), dtype=bool)
    graph[tuple(rng.permutation(np.transpose(np.triu_indices(columns, 1)))[: int(count)].T)] = True
    values = rng.standard_normal((rows, columns))
    for child in np.flatnonzero(graph.any(0)):
        parents = values[:, graph[:, child]]
        inputs = parents if linear else expit(parents @ weights(parents.shape[1], 100))
        values[:, child] += inputs @ weights(inputs.shape[1])
    order = rng.permutation(columns)
    return _from_dag(numbered(values[:, order]), graph[np.ix_(order, order)])


def intervened(edges: list[tuple[str, str]], seed: int, rows: int = 3000) -> Simulation:
    """Standard normal a, b and c, with correlation 0.7 along each edge, whichever way it points.

    In a sixth of the rows each, a, b or c is set to a fresh standard normal draw.
    """
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((rows, 3)), columns=rng.permutation(list("abc")).tolist())
    was_set = pd.Series(rng.choice(np.array(["a", "b", "c", None, None, None]), rows))
    directed = within(X)
    for parent, child in edges:
        X[child] = X[child].where(was_set == child, 0.7 * X[parent] + 0.51**0.5 * X[child])
        directed.loc[parent, child] = True
    return _from_dag(X, directed.to_numpy(), was_set)


def moral(directed: np.ndarray) -> np.ndarray:
    """Each edge, and each pair of parents of one child."""
    parents = (directed != 0).astype(int)
    return (parents + parents.T + parents @ parents.T > 0) & ~np.eye(len(parents), dtype=bool)


def _from_dag(X: pd.DataFrame, edges: np.ndarray, was_set: pd.Series | None = None) -> Simulation:
    return Simulation(X, dependence=square(X, moral(edges)), directed=square(X, edges), interventions=was_set)


def _random_graph(rng: np.random.Generator, columns: int, density: float | np.ndarray) -> np.ndarray:
    edges = np.triu(rng.random((columns, columns)) < density, 1)
    return edges | edges.T


def _with_precision(noise: np.ndarray, precision: np.ndarray) -> np.ndarray:
    return noise @ np.linalg.inv(np.linalg.cholesky(precision))
