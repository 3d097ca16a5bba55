"""LightGBM's trees, from the text form of its model."""

from typing import Any

import numpy as np

from relate_plugins.explainers.trees.ensemble import (
    Ensemble,
    Tree,
    Unserved,
    comes_from,
    numbers,
    padded,
    with_codes,
)

ZERO = float(np.float32(1e-35))  # LightGBM reads a number up to this size as 0
# The bits of a node's `decision_type`.
CATEGORICAL, DEFAULT_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8


#: The lines ``key=value`` of the model's header, or of one tree.
Block = dict[str, str]


def read(model: Any) -> Ensemble | None:
    """The trees of a Booster or of its scikit-learn wrapper; None for any other model."""
    if not comes_from(model, "lightgbm"):
        return None
    booster = getattr(model, "booster_", model)
    header, *blocks = _blocks(booster)
    if any(block.get("is_linear") == "1" for block in blocks):
        raise Unserved("its leaves hold linear models")
    sums = int(header["num_tree_per_iteration"])  # the classes take turns
    trees = [_tree(block, at % sums) for at, block in enumerate(blocks)]
    zero_is_missing = np.concatenate([_features_with_missing_zero(block) for block in blocks])

    def cells(inputs: Any, features: np.ndarray) -> np.ndarray:
        single = isinstance(inputs, np.ndarray) and inputs.dtype != np.float64
        coded = with_codes(inputs, booster.pandas_categorical or ())
        values = numbers(coded, features, np.float32 if single else np.float64)
        zero_reads_as = np.where(np.isin(features, zero_is_missing), np.nan, 0)  # [features]
        return np.where(np.abs(values) <= ZERO, zero_reads_as, values)

    return Ensemble(trees, cells, gains=_gains(header, sums, len(trees)))


def _blocks(booster: Any) -> list[Block]:
    """The header, and then each tree. Like ``predict``, the text stops at the best iteration."""
    text = booster.model_to_string().partition("\nend of trees")[0]
    blocks = []
    for block in text.split("\nTree="):
        lines = (line.partition("=") for line in block.split("\n"))
        blocks.append({key: value for key, _, value in lines})
    return blocks


def _gains(header: Block, sums: int, trees: int) -> tuple[float, ...]:
    """What may multiply the sums: the slope in an objective like "binary sigmoid:2", and a forest's mean."""
    after_sigmoid = header.get("objective", "").partition("sigmoid:")[2]
    sigmoid = float(after_sigmoid.partition(" ")[0] or 1)
    mean = sums / trees if "average_output" in header else 1.0
    return tuple(dict.fromkeys((sigmoid * mean, mean, 1.0)))


def _array(block: Block, key: str, dtype: type = np.int64) -> np.ndarray:
    """The numbers on one line; none if the tree has no such line."""
    return np.array(block.get(key, "").split(), dtype)


def _features_with_missing_zero(block: Block) -> np.ndarray:
    """The features for which a tree takes 0 to be a missing cell."""
    zero_is_missing = (_array(block, "decision_type") & ZERO_IS_MISSING) > 0
    return _array(block, "split_feature")[zero_is_missing]


def _tree(block: Block, first_sum: int) -> Tree:
    """LightGBM numbers splits and leaves apart; here the leaves follow the splits."""
    kind, threshold = _array(block, "decision_type"), _array(block, "threshold", float)
    splits = len(kind)
    leaves = splits + 1
    is_categorical = (kind & CATEGORICAL) > 0

    def children(key: str) -> np.ndarray:
        child = _array(block, key)  # leaf k is written as ~k, which is negative
        return padded(np.where(child < 0, splits + ~child, child), leaves)

    # Where nothing was missing in training, a missing number is read as 0. A missing category goes right.
    has_default_side = (kind & (ZERO_IS_MISSING | NAN_IS_MISSING)) > 0
    missing_left = np.where(has_default_side, (kind & DEFAULT_LEFT) > 0, threshold >= 0) & ~is_categorical

    # The "threshold" of a split on categories is the number of its set.
    bounds, words = _array(block, "cat_boundaries"), _array(block, "cat_threshold")
    categories = {}
    for node in np.flatnonzero(is_categorical).tolist():
        number = int(threshold[node])
        categories[node] = words[bounds[number] : bounds[number + 1]]

    return Tree(
        left=children("left_child"),
        right=children("right_child"),
        feature=padded(_array(block, "split_feature"), leaves),
        threshold=padded(threshold, leaves),
        missing_left=padded(missing_left, leaves),
        values=np.concatenate([np.zeros(splits), _array(block, "leaf_value", float)])[:, None],
        first_sum=first_sum,
        categories=categories,
    )
