"""Reading a true graph in any of its forms, and scoring a method against it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from relate.errors import RelateError, listing
from relate.results.graph import Graph


def true_edges(truth: Any, names: list[str]) -> np.ndarray:
    """A boolean matrix over ``names``, in which ``[i, j]`` is an edge from i to j."""
    if isinstance(truth, Graph):
        truth = truth.adjacency()
    square = np.zeros((len(names), len(names)), dtype=bool)
    listed: list[Any]
    if isinstance(truth, pd.DataFrame) and set(map(str, truth.index)) == set(map(str, truth.columns)):
        rows, columns = np.nonzero(truth.fillna(0).to_numpy())
        listed = list(zip(truth.index[rows], truth.columns[columns], strict=True))
    elif isinstance(truth, pd.DataFrame) and {"source", "target"} <= set(truth.columns):
        listed = list(zip(truth["source"], truth["target"], strict=True))
    else:
        listed = (
            truth.to_numpy().tolist()
            if isinstance(truth, pd.DataFrame)
            else list(truth)
            if np.iterable(truth)
            else [""]
        )
        sizes = {len(item) if np.ndim(item) == 1 else 0 for item in listed}
        if sizes == {len(listed)} == {len(names)} and np.asarray(listed).dtype.kind in "biuf":
            square, listed = np.nan_to_num(np.asarray(listed)) != 0, []
        elif sizes - {2}:
            raise RelateError(
                f"The truth must be a list of pairs of column names, or a {len(names)} x {len(names)} matrix."
            )
    if unknown := {str(name) for pair in listed for name in pair} - set(names):
        raise RelateError(f"The truth names {listing(sorted(unknown))}; the columns are {listing(names)}.")
    position = {name: k for k, name in enumerate(names)}
    for source, target in listed:
        square[position[str(source)], position[str(target)]] = True
    return square & ~np.eye(len(names), dtype=bool)


def ranking_scores(true: np.ndarray, values: np.ndarray) -> dict[str, float]:
    """The AUC of one value for each pair, over those measured, and the share of the true ones among them."""
    marked, measured = either_way(true), np.isfinite(values)
    varied = len(set(marked[measured])) == 2
    return {
        "auc": float(roc_auc_score(marked[measured], values[measured])) if varied else np.nan,
        "truth_measured": measured[marked].mean() if marked.any() else np.nan,
    }


def graph_scores(true: np.ndarray, graph: Graph, names: list[str]) -> dict[str, float]:
    """How the kept edges match the true ones. Only the Hamming distance looks at directions."""
    kept = graph.adjacency().reindex(index=names, columns=names, fill_value=False).to_numpy(bool)
    found, marked = either_way(kept), either_way(true)
    right, count = int((found & marked).sum()), int(found.sum())
    has_directions = graph.directed and (true != true.T).any()
    return {
        "edges": count,
        "precision": right / count if count else np.nan,
        "recall": right / marked.sum() if marked.any() else np.nan,
        "f1": 2 * right / (count + marked.sum()) if count or marked.any() else np.nan,
        "shd": int((either_way(kept != true) if has_directions else found != marked).sum()),
    }


def either_way(edges: np.ndarray) -> np.ndarray:
    """For each pair, in the order of ``np.triu_indices``: whether it is marked in either direction."""
    return (edges | edges.T)[np.triu_indices(len(edges), 1)]
