"""XGBoost's trees, from the JSON form of its model."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from relate_plugins.explainers.trees.ensemble import (
    Ensemble,
    Tree,
    Unserved,
    as_words,
    comes_from,
    numbers,
    with_codes,
)
from relate_plugins.models.xgboost_categories import is_ascii, stored_categories


def read(model: Any) -> Ensemble | None:
    """The trees of a Booster or of its scikit-learn wrapper; None for any other model."""
    if not comes_from(model, "xgboost"):
        return None
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    saved = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    if saved["name"] == "gblinear":
        return None
    # DART keeps its trees one level down, with a weight for each.
    forest = saved.get("gbtree", saved)["model"]
    count = len(forest["trees"])
    # The scikit-learn wrapper predicts up to the best iteration, and a Booster with every tree.
    if booster is not model and (best := booster.attr("best_iteration")) is not None:
        count = forest["iteration_indptr"][int(best) + 1]
    weights = saved.get("weight_drop", [1.0] * count)
    trees = [_tree(forest["trees"][at], weights[at], forest["tree_info"][at]) for at in range(count)]
    stored = stored_categories(booster)
    missing = np.float32(getattr(model, "missing", np.nan))

    def cells(inputs: Any, features: np.ndarray) -> np.ndarray:
        coded = with_codes(inputs, _known_categories(stored, inputs))
        # XGBoost refuses some new categories, and reads others as the next that it knows.
        if coded is not inputs and (coded.isna().to_numpy() != inputs.isna().to_numpy()).any():
            raise Unserved("the rows have categories that XGBoost never saw")
        values = numbers(coded, features, np.float32, absent=np.nan)
        return np.where(values == missing, np.nan, values)

    return Ensemble(trees, cells, precision=np.float32)


def _known_categories(stored: dict[int, Any], inputs: Any) -> Iterator[Sequence[Any]]:
    """The categories of the fit, for each categorical column of a table in turn."""
    for position, categories in stored.items():
        offered = inputs.iloc[:, position].cat.categories
        # XGBoost garbles some text, and then reads rightly only a table with the categories of the fit.
        yield categories.to_pylist() if is_ascii(categories) else offered


def _tree(saved: dict[str, Any], weight: float, first_sum: int) -> Tree:
    """One saved tree, whose leaves count ``weight`` times."""
    left, right = np.array(saved["left_children"]), np.array(saved["right_children"])
    conditions = np.array(saved["split_conditions"], np.float32)
    # XGBoost sends the listed categories right, so those nodes' sides are swapped.
    swap = np.array(saved["split_type"], bool) & (left >= 0)
    listed = zip(
        saved["categories_nodes"], saved["categories_segments"], saved["categories_sizes"], strict=True
    )
    return Tree(
        left=np.where(swap, right, left),
        right=np.where(swap, left, right),
        feature=np.array(saved["split_indices"]),
        threshold=np.nextafter(conditions, np.float32(-np.inf)),  # its test is "less than"
        missing_left=np.array(saved["default_left"], bool) ^ swap,
        values=_leaf_values(saved, left, right, conditions).astype(float) * weight,
        first_sum=first_sum,
        categories={
            node: as_words(saved["categories"][start : start + size]) for node, start, size in listed
        },
    )


def _leaf_values(
    saved: dict[str, Any], left: np.ndarray, right: np.ndarray, conditions: np.ndarray
) -> np.ndarray:
    """``[nodes, width]``, of which only the leaves' rows mean anything."""
    width = int(saved["tree_param"]["size_leaf_vector"])
    if width <= 1:  # a leaf keeps its one value where a split keeps its threshold
        return conditions[:, None]
    if "leaf_weights" not in saved:
        return np.reshape(saved["base_weights"], (-1, width))[: len(left)]
    # The leaves' vectors are stored apart, and a leaf's right child is its place among them.
    places = np.where(left < 0, right, 0)
    return np.reshape(saved["leaf_weights"], (-1, width))[places]
