"""CatBoost's trees, from the JSON form of its model."""

import functools
import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from relate_plugins.explainers.trees.ensemble import (
    Ensemble,
    Tree,
    Unserved,
    as_words,
    comes_from,
    numbers,
    padded,
)
from relate_plugins.models.catboost import category_text


class Split(NamedTuple):
    """A question that says yes above its threshold, or to its one category."""

    feature: int
    threshold: float = 0.0
    #: Whether a missing number counts as below the threshold.
    missing_below: bool = False
    category: int | None = None


def read(model: Any) -> Ensemble | None:
    """The trees of a CatBoost model; None for any other model."""
    if not comes_from(model, "catboost"):
        return None
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unserved("it splits on features that CatBoost works out from text or embeddings")
    saved = _saved(model)
    features_info = saved["features_info"]
    if features_info.get("ctrs"):
        raise Unserved(
            "it splits on CatBoost's target statistics of categories (a one_hot_max_size above their "
            "number avoids those)"
        )
    scale, bias = saved["scale_and_bias"]
    symmetric = [_symmetric(tree, features_info, scale) for tree in saved.get("oblivious_trees", ())]
    nested = [_nested(tree, features_info, scale, len(bias)) for tree in saved.get("trees", ())]
    tested = {
        feature["flat_feature_index"]: feature.get("values", [])
        for feature in features_info.get("categorical_features", [])
    }
    return Ensemble(symmetric + nested, functools.partial(_cells, model.feature_names_, tested))


def _cells(names: list[str], tested: dict[int, list[int]], inputs: Any, features: np.ndarray) -> np.ndarray:
    """See ``Ensemble.cells``. A category's code is its place among its feature's ``tested`` hashes, or -1."""
    if isinstance(inputs, pd.DataFrame) and set(names) <= set(inputs.columns):
        inputs = inputs[names]
    is_category = np.isin(features, list(tested))
    values = np.empty((inputs.shape[0], len(features)), np.float32)
    values[:, ~is_category] = numbers(inputs, features[~is_category], np.float32)
    if is_category.any():
        text = pd.DataFrame(inputs).iloc[:, features[is_category]].astype(object).map(category_text)
        hashes = _hashes(pd.unique(text.to_numpy().ravel()))
        for at, (_, column) in zip(np.flatnonzero(is_category), text.items(), strict=True):
            values[:, at] = pd.Index(tested[features[at]]).get_indexer(column.map(hashes))
    return values


def _split(saved: dict[str, Any], features_info: dict[str, Any]) -> Split:
    """A saved split, which numbers the categorical features and the others apart, as the file lists them."""
    if saved["split_type"] == "OneHotFeature":
        feature = features_info["categorical_features"][saved["cat_feature_index"]]
        return Split(feature["flat_feature_index"], category=feature["values"].index(saved["value"]))
    feature = features_info["float_features"][saved["float_feature_index"]]
    missing_below = feature["nan_value_treatment"] != "AsTrue"
    return Split(feature["flat_feature_index"], saved["border"], missing_below)


def _saved(model: Any, pool: Any = None) -> dict[str, Any]:
    """The model's JSON form, which CatBoost writes only to a file."""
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


def _symmetric(saved: dict[str, Any], features_info: dict[str, Any], scale: float) -> Tree:
    """An oblivious tree, which asks one question at each level, written out in full.

    The last level's answer is the highest bit of a leaf's number, so it becomes the root.
    """
    levels = [_split(level, features_info) for level in saved["splits"] or ()]
    splits = []
    for depth, split in enumerate(reversed(levels)):
        splits += [split] * 2**depth
    leaves = np.reshape(saved["leaf_values"], (len(splits) + 1, -1))
    no = 2 * np.arange(len(splits)) + 1  # as in a heap, node n has the children 2n + 1 and 2n + 2
    return _tree(splits, no, no + 1, leaves * scale)


def _nested(root: dict[str, Any], features_info: dict[str, Any], scale: float, width: int) -> Tree:
    """A tree that is saved as nodes inside nodes. A leaf has ``width`` values."""
    nodes = [root]
    for node in nodes:  # breadth first: the list grows as it is read
        nodes += [node[side] for side in ("left", "right") if side in node]
    inner = [node for node in nodes if "split" in node]
    leaves = [node for node in nodes if "split" not in node]
    number = {id(node): at for at, node in enumerate(inner + leaves)}
    no = np.array([number[id(node["left"])] for node in inner], int)
    yes = np.array([number[id(node["right"])] for node in inner], int)
    values = np.array([np.broadcast_to(leaf["value"], width) for leaf in leaves])
    return _tree([_split(node["split"], features_info) for node in inner], no, yes, values * scale)


def _tree(splits: list[Split], no: np.ndarray, yes: np.ndarray, values: np.ndarray) -> Tree:
    """A tree from its splits, their children, and its leaves' values. The leaves are numbered last."""
    leaves = len(values)
    categories = {
        node: as_words([split.category]) for node, split in enumerate(splits) if split.category is not None
    }
    # In a Tree a listed category goes left, and so does a number that is not above the threshold.
    yes_is_left = np.array([split.category is not None for split in splits], bool)
    return Tree(
        left=padded(np.where(yes_is_left, yes, no), leaves),
        right=padded(np.where(yes_is_left, no, yes), leaves),
        feature=padded(np.array([split.feature for split in splits], int), leaves),
        threshold=padded(np.array([split.threshold for split in splits], np.float32), leaves),
        missing_left=padded(np.array([split.missing_below for split in splits], bool), leaves),
        values=np.vstack([np.zeros((len(splits), values.shape[1])), values]),
        categories=categories,
    )
