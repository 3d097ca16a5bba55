"""CatBoost's trees, from the JSON form of its model."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from relate_plugins.explainers.trees.ensemble import Ensemble, Tree, Unserved, as_words, comes_from, numbers
from relate_plugins.models.common import as_text

#: A feature, its threshold, whether a missing number is below that, and the one category that is tested.
Split = tuple[int, float, bool, int | None]


def read(model: Any) -> Ensemble | None:
    if not comes_from(model, "catboost"):
        return None
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unserved("it splits on features that CatBoost works out from text or embeddings")
    saved = _saved(model)
    about = saved["features_info"]
    if about.get("ctrs"):
        raise Unserved(
            "it splits on CatBoost's target statistics of categories (a one_hot_max_size above their "
            "number avoids those)"
        )
    floats, categorical = about.get("float_features", []), about.get("categorical_features", [])
    tested = {feature["flat_feature_index"]: feature.get("values", []) for feature in categorical}

    def split(saved: dict[str, Any]) -> Split:
        if saved["split_type"] == "OneHotFeature":
            at = categorical[saved["cat_feature_index"]]["flat_feature_index"]
            return at, 0.0, False, tested[at].index(saved["value"])
        feature = floats[saved["float_feature_index"]]
        return (
            feature["flat_feature_index"],
            saved["border"],
            feature["nan_value_treatment"] != "AsTrue",
            None,
        )

    scale, bias = saved["scale_and_bias"]
    trees = [
        _symmetric([split(level) for level in tree["splits"] or ()], np.array(tree["leaf_values"]) * scale)
        for tree in saved.get("oblivious_trees", ())
    ] + [_nested(tree, split, scale, len(bias)) for tree in saved.get("trees", ())]

    def cells(inputs: Any, features: np.ndarray) -> np.ndarray:
        if isinstance(inputs, pd.DataFrame) and set(model.feature_names_) <= set(inputs.columns):
            inputs = inputs[model.feature_names_]
        is_category = np.isin(features, list(tested))
        values = np.empty((inputs.shape[0], len(features)), np.float32)
        values[:, ~is_category] = numbers(inputs, features[~is_category], np.float32)
        if is_category.any():
            text = pd.DataFrame(inputs).iloc[:, features[is_category]].astype(object).map(as_text)
            hashes = _hashes(pd.unique(text.to_numpy().ravel()))
            for at, (_, column) in zip(np.flatnonzero(is_category), text.items(), strict=True):
                values[:, at] = pd.Index(tested[features[at]]).get_indexer(column.map(hashes))
        return values

    return Ensemble(trees, cells)


def _saved(model: Any, pool: Any = None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _hashes(categories: np.ndarray) -> dict[str, int]:
    """A model knows a category only by its hash, which CatBoost tells when any model is saved beside rows."""
    import catboost

    stump = catboost.CatBoostRegressor(iterations=1, verbose=0, thread_count=1, allow_writing_files=False)
    stump.fit([["a"], ["b"]], [0, 1], cat_features=[0])
    pool = catboost.Pool(categories[:, None], cat_features=[0])
    listed = _saved(stump, pool)["features_info"]["cat_features_hash"]
    return {entry["value"]: int(np.uint32(entry["hash"]).view(np.int32)) for entry in listed}


def _symmetric(levels: list[Split], values: np.ndarray) -> Tree:
    """The last level's answer is the highest bit of a leaf's number, so it becomes the root."""
    splits = [split for depth, split in enumerate(reversed(levels)) for _ in range(2**depth)]
    leaves = values.reshape(len(splits) + 1, -1)
    no = 2 * np.arange(len(splits)) + 1
    return _tree(splits, no, no + 1, leaves)


def _nested(root: dict[str, Any], split: Any, scale: float, width: int) -> Tree:
    nodes = [root]
    for node in nodes:
        nodes += [node[side] for side in ("left", "right") if side in node]
    nodes.sort(key=lambda node: "split" not in node)
    inner, place = nodes[: len(nodes) // 2], {id(node): at for at, node in enumerate(nodes)}
    no, yes = (np.array([place[id(node[side])] for node in inner], int) for side in ("left", "right"))
    leaves = np.array([np.broadcast_to(node["value"], width) for node in nodes[len(inner) :]])
    return _tree([split(node["split"]) for node in inner], no, yes, leaves * scale)


def _tree(splits: list[Split], no: np.ndarray, yes: np.ndarray, leaves: np.ndarray) -> Tree:
    """The splits come before the leaves. A split says yes above its threshold, or to its category."""
    feature, threshold, missing_below = np.array([split[:3] for split in splits]).reshape(-1, 3).T
    categories = {at: as_words([code]) for at, (*_, code) in enumerate(splits) if code is not None}
    swap, at_leaves = np.isin(np.arange(len(splits)), list(categories)), np.full(len(leaves), -1)
    return Tree(
        np.concatenate([np.where(swap, yes, no), at_leaves]),
        np.concatenate([np.where(swap, no, yes), at_leaves]),
        np.concatenate([feature, at_leaves]),
        np.concatenate([threshold.astype(np.float32), at_leaves]),
        np.concatenate([missing_below, at_leaves]),
        np.vstack([np.zeros((len(splits), leaves.shape[1])), leaves]),
        categories=categories,
    )
