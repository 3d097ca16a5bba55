"""Simulated directed graphs, and the distance between two graphs."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.datasets import numbered


def hamming_distance(truth: np.ndarray, kept: np.ndarray | pd.DataFrame) -> int:
    """The pairs that differ. A missing, extra, reversed or wrongly unoriented edge counts once."""
    differs = np.asarray(truth, dtype=bool) != np.asarray(kept, dtype=bool)
    return int(np.triu(differs | differs.T).sum())


def random_dag(
    rng: np.random.Generator, nodes: int, edges: int, *, linear: bool = True, rows: int = 1000
) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows from an Erdos-Renyi DAG with unit normal noise, its columns shuffled, and the DAG.

    A child is a weighted sum of its parents, or a network of them with 100 sigmoid units. Every
    weight is between 0.5 and 2 in size, with a random sign.
    """

    def weights(*shape: int) -> np.ndarray:
        return rng.uniform(0.5, 2, shape) * rng.choice([-1, 1], shape)

    truth = np.zeros((nodes, nodes), dtype=bool)
    truth[tuple(rng.permutation(np.transpose(np.triu_indices(nodes, 1)))[:edges].T)] = True
    values = rng.standard_normal((rows, nodes))
    for child in np.flatnonzero(truth.any(0)):
        parents = values[:, truth[:, child]]
        inputs = parents if linear else expit(parents @ weights(parents.shape[1], 100))
        values[:, child] += inputs @ weights(inputs.shape[1])
    order = rng.permutation(nodes)
    return numbered(values[:, order]), truth[np.ix_(order, order)]


def chain_or_fork(
    rng: np.random.Generator, shape: str, rows: int = 3000
) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
    """Rows from a -> b -> c or a <- b -> c, the column that was set in each, and the graph.

    Left alone, both give the same standard normal columns, with correlation 0.7 along each edge.
    In a sixth of the rows each, a, b or c is set to a fresh standard normal draw.
    """
    edges = {"chain": [("a", "b"), ("b", "c")], "fork": [("b", "a"), ("b", "c")]}[shape]
    table = pd.DataFrame(rng.standard_normal((rows, 3)), columns=rng.permutation(list("abc")).tolist())
    was_set = pd.Series(rng.choice(np.array(["a", "b", "c", None, None, None]), rows))
    truth = pd.DataFrame(False, table.columns, table.columns)
    for parent, child in edges:
        table[child] = table[child].where(was_set == child, 0.7 * table[parent] + 0.51**0.5 * table[child])
        truth.loc[parent, child] = True
    return table, was_set, truth.to_numpy()
