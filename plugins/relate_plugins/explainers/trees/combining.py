"""New ensembles from those of a wrapper's members: weighted, behind a transformation, and added up."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from relate_plugins.explainers.trees.ensemble import Ensemble, Tree, single_precision_cells


def mapped(ensemble: Ensemble, weights: np.ndarray) -> Ensemble:
    """The ensemble whose sums are ``weights @ sums``, for ``[new sums, sums]`` weights. Its gain is in it."""
    weights = ensemble.gains[0] * weights

    def remade(tree: Tree) -> Tree:
        own_sums = slice(tree.first_sum, tree.first_sum + tree.values.shape[1])
        return replace(tree, values=tree.values @ weights[:, own_sums].T, first_sum=0)

    return replace(ensemble, trees=[remade(tree) for tree in ensemble.trees], gains=(1.0,))


def shifted(ensemble: Ensemble, first_sum: int) -> Ensemble:
    """The ensemble that adds to the sums from ``first_sum`` on."""
    trees = [replace(tree, first_sum=tree.first_sum + first_sum) for tree in ensemble.trees]
    return replace(ensemble, trees=trees)


def behind(ensemble: Ensemble, transform: Callable[[Any], Any]) -> Ensemble:
    """The ensemble whose inputs first go through a transformation."""
    return replace(ensemble, cells=lambda inputs, features: ensemble.cells(transform(inputs), features))


def on_columns(ensemble: Ensemble, columns: np.ndarray) -> Ensemble:
    """The ensemble that is shown only some columns of its inputs, as an array."""
    if ensemble.cells is single_precision_cells:
        # These read any column alike, so hundreds of members can share one set of cells.
        return replace(ensemble, trees=[_renumbered(tree, columns) for tree in ensemble.trees])

    def select(inputs: Any) -> Any:
        if sparse.issparse(inputs):
            return sparse.csr_array(inputs)[:, columns]
        if isinstance(inputs, pd.DataFrame):
            return inputs.iloc[:, columns].to_numpy()
        return np.asarray(inputs)[:, columns]

    return behind(ensemble, select)


def added(members: Sequence[Ensemble]) -> Ensemble:
    """All the members' trees as one ensemble. Their leaves must be equally wide, and their gains 1.

    Two libraries may read one column differently, so each way of reading gets features of its own:
    with w ways, feature f of way i becomes ``f * w + i``.
    """
    ways = list(dict.fromkeys(member.cells for member in members))
    trees = []
    for member in members:
        numbers = np.arange(member.features.max() + 1) * len(ways) + ways.index(member.cells)
        trees += [_renumbered(tree, numbers) for tree in member.trees]

    def cells(inputs: Any, features: np.ndarray) -> np.ndarray:
        own_features, way_of_feature = np.divmod(features, len(ways))
        values = np.empty((np.shape(inputs)[0], len(features)))
        for way in np.unique(way_of_feature):
            wanted = way_of_feature == way
            values[:, wanted] = ways[way](inputs, own_features[wanted])
        return values

    return Ensemble(
        trees,
        ways[0] if len(ways) == 1 else cells,
        precision=max((member.precision for member in members), key=lambda kind: np.finfo(kind).eps),
        probabilities=any(member.probabilities for member in members),
    )


def _renumbered(tree: Tree, numbers: np.ndarray) -> Tree:
    """The tree that splits on feature ``numbers[f]`` where this one splits on f."""
    is_split = tree.left >= 0
    feature = np.full(len(is_split), -1)
    feature[is_split] = numbers[tree.feature[is_split]]
    return replace(tree, feature=feature)
