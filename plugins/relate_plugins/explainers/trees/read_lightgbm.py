"""LightGBM's trees, from the text form of its model."""

from typing import Any

import numpy as np

from relate_plugins.explainers.trees.ensemble import Ensemble, Tree, Unserved, comes_from, numbers, with_codes

ZERO = float(np.float32(1e-35))  # LightGBM reads a number up to this size as 0
# The bits of a node's `decision_type`.
CATEGORICAL, DEFAULT_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8


def read(model: Any) -> Ensemble | None:
    if not comes_from(model, "lightgbm"):
        return None
    booster = getattr(model, "booster_", model)
    # Like predict, this stops at the best iteration.
    text = booster.model_to_string().partition("\nend of trees")[0]
    header, *blocks = (
        dict(line.partition("=")[::2] for line in block.split("\n")) for block in text.split("\nTree=")
    )
    if any(block.get("is_linear") == "1" for block in blocks):
        raise Unserved("its leaves hold linear models")
    sums = int(header["num_tree_per_iteration"])
    trees = [_tree(block, at % sums) for at, block in enumerate(blocks)]
    zero_is_missing = np.concatenate(
        [
            _array(block, "split_feature")[_array(block, "decision_type") & ZERO_IS_MISSING > 0]
            for block in blocks
        ]
    )

    def cells(inputs: Any, features: np.ndarray) -> np.ndarray:
        single = isinstance(inputs, np.ndarray) and inputs.dtype != np.float64
        coded = with_codes(inputs, booster.pandas_categorical or ())
        values = numbers(coded, features, np.float32 if single else np.float64)
        return np.where(
            np.abs(values) <= ZERO, np.where(np.isin(features, zero_is_missing), np.nan, 0), values
        )

    sigmoid = float(header.get("objective", "").partition("sigmoid:")[2].partition(" ")[0] or 1)
    mean = sums / len(trees) if "average_output" in header else 1.0
    return Ensemble(trees, cells, gains=tuple(dict.fromkeys((sigmoid * mean, mean, 1.0))))


def _array(block: dict[str, str], key: str, dtype: type = np.int64) -> np.ndarray:
    return np.array(block.get(key, "").split(), dtype)


def _tree(block: dict[str, str], first_sum: int) -> Tree:
    """LightGBM numbers splits and leaves apart; here the leaves follow the splits."""
    kind, threshold = _array(block, "decision_type"), _array(block, "threshold", float)
    splits = len(kind)
    left, right = (_array(block, key) for key in ("left_child", "right_child"))
    # Where nothing was missing in training, a missing number is read as 0. A missing category goes right.
    missing_left = np.where(
        kind & (ZERO_IS_MISSING | NAN_IS_MISSING), kind & DEFAULT_LEFT > 0, threshold >= 0
    )
    bounds, words = _array(block, "cat_boundaries"), _array(block, "cat_threshold")
    at_leaves = np.full(splits + 1, -1)
    return Tree(
        np.concatenate([np.where(left < 0, splits + ~left, left), at_leaves]),
        np.concatenate([np.where(right < 0, splits + ~right, right), at_leaves]),
        np.concatenate([_array(block, "split_feature"), at_leaves]),
        np.concatenate([threshold, at_leaves]),
        np.concatenate([missing_left & (kind & CATEGORICAL == 0), at_leaves]),
        np.concatenate([np.zeros(splits), _array(block, "leaf_value", float)])[:, None],
        first_sum,
        {
            node: words[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]]
            for node in np.flatnonzero(kind & CATEGORICAL).tolist()
        },
    )
