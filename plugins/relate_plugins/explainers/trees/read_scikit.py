"""scikit-learn's trees, forests, isolation forests and both kinds of gradient boosting."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.tree import BaseDecisionTree

from relate_plugins.explainers.trees.combining import added, on_columns
from relate_plugins.explainers.trees.ensemble import Ensemble, Tree, numbers, single_precision_cells
from relate_plugins.models.scikit_learn import average_path_length

FORESTS = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)
BOOSTERS = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
HISTOGRAM_BOOSTERS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
MODELS = (BaseDecisionTree, *FORESTS, *BOOSTERS, *HISTOGRAM_BOOSTERS, ensemble.IsolationForest)


def read(model: Any) -> Ensemble | None:
    """The trees of one of scikit-learn's tree models; None for any other model."""
    if isinstance(model, BaseDecisionTree):
        trees = [_tree(model, 1)]
    elif isinstance(model, FORESTS):
        trees = [_tree(tree, 1 / len(model.estimators_)) for tree in model.estimators_]
    elif isinstance(model, BOOSTERS):
        stages = np.ndenumerate(model.estimators_)  # [iterations, classes]
        trees = [_tree(tree, model.learning_rate, of_class) for (_, of_class), tree in stages]
    elif isinstance(model, HISTOGRAM_BOOSTERS):
        # These models have no public view of their trees, nor of the codes that they give categories.
        return Ensemble(
            [_histogram_tree(tree, k) for stage in model._predictors for k, tree in enumerate(stage)],
            lambda inputs, features: numbers(model._preprocess_X(inputs, reset=False), features, np.float64),
        )
    elif isinstance(model, ensemble.IsolationForest):
        return _path_lengths(model)
    else:
        return None
    # The exponential loss fits half of the logit.
    gains = (2.0, 1.0) if getattr(model, "loss", None) == "exponential" else (1.0,)
    votes = is_classifier(model) and not isinstance(model, ensemble.GradientBoostingClassifier)
    return Ensemble(trees, single_precision_cells, gains, probabilities=votes)


def _path_lengths(model: ensemble.IsolationForest) -> Ensemble:
    """Trees that add up to the mean path length: a leaf's depth, and what its rows would still have taken."""
    members = []
    for estimator, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        depths = estimator.tree_.compute_node_depths() - 1  # it counts the root as 1
        lengths = depths + average_path_length(estimator.tree_.n_node_samples)
        tree = replace(_tree(estimator, 1), values=lengths[:, None] / len(model.estimators_))
        member = Ensemble([tree], single_precision_cells)
        # A tree that has all the columns gets them in their own order, whatever order was drawn.
        members.append(member if len(columns) == model.n_features_in_ else on_columns(member, columns))
    return added(members)


def _tree(estimator: Any, weight: float, first_sum: int = 0) -> Tree:
    """One fitted decision tree, whose leaves count ``weight`` times."""
    tree = estimator.tree_
    values = tree.value  # [nodes, targets, classes]
    if is_classifier(estimator) and estimator.n_outputs_ > 1:  # several labels: each one's second class
        values = values[..., -1]
    return Tree(
        left=tree.children_left,
        right=tree.children_right,
        feature=tree.feature,
        threshold=tree.threshold,
        missing_left=tree.missing_go_to_left,
        values=values.reshape(tree.node_count, -1) * weight,
        first_sum=first_sum,
    )


def _histogram_tree(tree: Any, first_sum: int) -> Tree:
    """One tree of histogram gradient boosting, whose nodes are the records of one array."""
    nodes = tree.nodes
    return Tree(
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
        right=nodes["right"],
        feature=nodes["feature_idx"],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        values=nodes["value"][:, None],
        first_sum=first_sum,
        categories={
            node: tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
            for node in np.flatnonzero(nodes["is_categorical"]).tolist()
        },
    )
