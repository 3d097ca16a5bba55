"""The trees of any model: a library's own, or those inside scikit-learn's wrappers that only add them up."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, VotingClassifier, VotingRegressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

from relate_plugins.explainers.trees import read_catboost, read_lightgbm, read_scikit, read_xgboost
from relate_plugins.explainers.trees.combining import added, behind, mapped, on_columns, shifted
from relate_plugins.explainers.trees.ensemble import Ensemble, Unserved, comes_from
from relate_plugins.explainers.trees.pipelines import check_steps
from relate_plugins.models.scikit_learn import MOST_WRAPPERS, ScikitLearn, target_scales

READERS = (read_lightgbm.read, read_xgboost.read, read_catboost.read, read_scikit.read)


def read(model: Any) -> Ensemble | None:
    """None if the model has no trees. Raises `Unserved` if it has some, but is not their sum."""
    for reader in READERS:
        if (ensemble := reader(model)) is not None:
            return ensemble
    if not isinstance(model, BaseEstimator) or not _holds_trees(model):
        return None
    if (facts := ScikitLearn().facts(model, [])).inner is not None:  # a pipeline, a search, RFE and the like
        return _behind_steps(facts.inner, list(facts.steps))
    if isinstance(model, TransformedTargetRegressor):
        return _transformed_target(model)
    if isinstance(model, MultiOutputRegressor | MultiOutputClassifier | OneVsRestClassifier):
        return _side_by_side(model)
    if isinstance(model, BaggingRegressor | BaggingClassifier):
        return _bagged(model)
    if isinstance(model, VotingRegressor | VotingClassifier):
        return _voted(model)
    raise Unserved(f"its {type(model).__name__} is not known to be a sum of the trees inside it")


def _holds_trees(part: Any, depth: int = 0) -> bool:
    """Whether a model is one of trees, or has one among its attributes, however deep."""
    if isinstance(part, list | tuple):
        return any(_holds_trees(item, depth) for item in part)
    if isinstance(part, read_scikit.MODELS):
        return True
    if any(comes_from(part, library) for library in ("lightgbm", "xgboost", "catboost")):
        return getattr(part, "booster", None) != "gblinear"
    if depth > MOST_WRAPPERS or not isinstance(part, BaseEstimator):
        return False
    return _holds_trees(list(vars(part).values()), depth + 1)


def _member(model: Any) -> Ensemble:
    """The trees of a part that has to be a sum of them, if the whole is to be."""
    if (ensemble := read(model)) is None:
        raise Unserved(f"its {type(model).__name__} is not made of trees")
    return ensemble


def _behind_steps(inner: Any, steps: list[Any]) -> Ensemble:
    ensemble = _member(inner)
    check_steps(steps)

    def transform(inputs: Any) -> Any:
        for step in steps:
            inputs = step.transform(inputs)
        return inputs

    return behind(ensemble, transform) if steps else ensemble


def _transformed_target(model: TransformedTargetRegressor) -> Ensemble:
    """The trees give the margin, and also the prediction if the target was only scaled."""
    ensemble = _member(model.regressor_)
    scales = target_scales(model)
    return ensemble if scales is None else mapped(ensemble, np.diag(scales))


def _side_by_side(model: Any) -> Ensemble:
    """One member for each target, label or class."""
    members = [_member(estimator) for estimator in model.estimators_]
    if isinstance(model, OneVsRestClassifier) and len(members) == 1:  # two classes need only one
        return members[0]
    # A member has one sum, unless it has the probabilities of no and yes.
    last_sums = [mapped(member, np.eye(member.sums)[-1:]) for member in members]
    return added([shifted(member, position) for position, member in enumerate(last_sums)])


def _bagged(model: BaggingRegressor | BaggingClassifier) -> Ensemble:
    """The mean of members, each of which has its own columns, and may have met only some classes."""
    members = []
    for estimator, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        member = on_columns(_averaged_member(model, estimator), columns)
        places = np.eye(model.n_classes_)[:, estimator.classes_] if is_classifier(model) else np.eye(1)
        members.append(mapped(member, places / len(model.estimators_)))
    return added(members)


def _voted(model: VotingRegressor | VotingClassifier) -> Ensemble:
    """The weighted mean of the members that were not dropped."""
    weights = np.ones(len(model.estimators)) if model.weights is None else np.asarray(model.weights, float)
    weights = weights[[estimator != "drop" for _, estimator in model.estimators]]
    members = []
    for estimator, share in zip(model.estimators_, weights / weights.sum(), strict=True):
        member = _averaged_member(model, estimator)
        members.append(mapped(member, share * np.eye(member.sums)))
    return added(members)


def _averaged_member(model: Any, estimator: Any) -> Ensemble:
    member = _member(estimator)
    if is_classifier(model) and not member.probabilities:
        raise Unserved(
            f"its {type(model).__name__} averages probabilities, and the trees of its "
            f"{type(estimator).__name__} add up to logits"
        )
    return member
