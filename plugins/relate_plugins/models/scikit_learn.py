"""scikit-learn, and any model that follows its conventions."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, softmax
from sklearn import impute, preprocessing
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
)
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

from relate import ModelCalls, ModelFacts, ModelLibrary, Predictor, RelateError
from relate_plugins.models.common import check_fitted, with_log_link

COLUMNWISE = (
    impute.SimpleImputer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
VECTORIZERS = (CountVectorizer, HashingVectorizer, DictVectorizer, FeatureHasher)
#: The least probability, of a model that counts votes and of any other. A higher floor hides real
#: differences among rare cases, and a lower one lets a zero swamp the log-odds.
VOTE_FLOOR, PROBABILITY_FLOOR = 1e-3, 1e-12
#: Scores are the model's logits if they give its probabilities within this share, and this much rounding.
LOGIT_TOLERANCE, ROUNDING = 1e-4, 5e-7
#: How deep to look in wrappers. It also ends the search where models refer to each other.
MOST_WRAPPERS = 8
# Trees and neighbours count votes, so their zeros mean "rare", and a tiny floor would swamp all else.
VOTE_COUNTERS = ("sklearn.tree", "sklearn.neighbors", "sklearn.ensemble._forest", "sklearn.ensemble._bagging")


class ScikitLearn(ModelLibrary):
    """scikit-learn's estimators, pipelines and searches, and any other object with a predict method."""

    name = "scikit-learn"
    package = "sklearn"

    def adopts(self, model: Any) -> bool:
        return any(hasattr(model, method) for method in ("predict", "predict_proba", "transform"))

    def facts(self, model: Any, offered: list[str]) -> ModelFacts:
        # Other people's estimators need not show that they are fitted, and nor need a transformer.
        own = type(model).__module__.startswith(("sklearn.", "relate.")) and isinstance(model, BaseEstimator)
        if isinstance(model, FrozenEstimator) and not hasattr(model, "transform"):
            return ModelFacts(inner=model.estimator)
        if isinstance(model, Pipeline):
            *first, last = (step for _, step in model.steps)
            if hasattr(last, "predict") or not hasattr(model, "transform"):
                # As in a Pipeline's own predict, a resampler acts only while fitting.
                return ModelFacts(inner=last, steps=[step for step in first if hasattr(step, "transform")])
        if own and (hasattr(model, "predict") or not hasattr(model, "transform")):
            check_fitted(model)
        if hasattr(model, "best_estimator_"):
            return ModelFacts(inner=model.best_estimator_)
        if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
            threshold = getattr(model, "best_threshold_", getattr(model, "threshold", "auto"))
            facts = ModelFacts(inner=getattr(model, "estimator_", model.estimator), decides=True)
            if threshold == "auto":
                return facts
            note = f"The model chooses its class at a threshold of {threshold:.3g}, and is scored that way."
            return dataclasses.replace(facts, notes=[note])
        names = getattr(model, "feature_names_in_", None)
        facts = ModelFacts(
            names=None if names is None else [str(name) for name in names],
            count=getattr(model, "n_features_in_", None) or None,
            columnwise=_is_columnwise(model),
            refusal=_refusal(model),
        )
        if isinstance(model, RFE):  # a selector and a model in one
            return dataclasses.replace(facts, inner=model.estimator_, steps=[model])
        return facts

    def calls(self, model: Any, rows: Any) -> ModelCalls:
        name = type(model).__name__
        role = get_tags(model).estimator_type if isinstance(model, BaseEstimator) else None
        if role == "outlier_detector":
            return _outlier_detector(model)
        if role == "classifier" or hasattr(model, "predict_proba"):
            return _classifier(model, rows, supervised=role not in ("clusterer", "density_estimator"))
        if role == "clusterer":
            return _clusterer(model)
        if hasattr(model, "predict"):
            return _regressor(model)
        if callable(model):
            return ModelCalls(model, model)
        raise RelateError(f"A {name} is not a model; pass a fitted estimator, a module or a function.")


def _is_columnwise(step: Any) -> bool:
    if type(step) not in COLUMNWISE or getattr(step, "add_indicator", False):
        return False
    check_fitted(step)
    return bool(len(step.get_feature_names_out()) == step.n_features_in_)


def _refusal(step: Any) -> str:
    """Why a step takes no table: it is a vectorizer of texts or of dictionaries, or starts with one."""
    if isinstance(step, Pipeline):
        return _refusal(step.steps[0][1])
    if isinstance(step, FeatureUnion):
        return next(filter(None, (_refusal(part) for _, part in step.transformer_list)), "")
    if not isinstance(step, VECTORIZERS):
        return ""
    return (
        f"The model starts with a {type(step).__name__}, which takes texts or records and not the columns of "
        "a table. To explain it word by word, pass the model that follows the vectorizer, with the "
        "vectorizer's output as the table. To have a text as one column among others, put the vectorizer "
        "in a ColumnTransformer."
    )


def average_path_length(rows: Any) -> np.ndarray:
    """The mean depth at which random splits isolate one of n rows (Liu, Ting and Zhou, 2008).

    c(n) = 2 H(n - 1) - 2 (n - 1) / n, with ln(i) + Euler's constant for the harmonic number H(i) past i = 1.
    """
    others = np.asarray(rows) - 1
    harmonic = np.where(others > 1, np.log(np.maximum(others, 1)) + np.euler_gamma, others)
    return 2 * harmonic - 2 * others / (others + 1)


def _outlier_detector(model: Any) -> ModelCalls:
    if not hasattr(model, "decision_function"):
        raise RelateError(f"This {type(model).__name__} cannot score new rows; refit it with novelty=True.")
    meaning = "the normality score (below 0 is an outlier)"
    calls = ModelCalls(model.decision_function, "decision_function", supervised=False, meaning=meaning)
    if not isinstance(model, IsolationForest) or model.max_samples_ < 2:
        return calls
    # score_samples = -2 ** (-mean path length / c(rows of a tree)), and the decision is that less an offset.
    usual_length = average_path_length(model.max_samples_)
    return dataclasses.replace(
        calls,
        link="exponential",
        margin=lambda rows: -usual_length * np.log2(-model.score_samples(rows)),
        inverse_link=lambda lengths: -(2 ** (-lengths / usual_length)) - model.offset_,
        margin_meaning="the mean path length (a short one is an outlier's)",
    )


def target_scales(model: TransformedTargetRegressor) -> np.ndarray | None:
    """How far each prediction moves for one unit of the inner model's, if the targets were only scaled."""
    transformer = model.transformer_
    if not (_is_columnwise(transformer) and type(transformer).__name__.endswith("Scaler")):
        return None
    zero_and_one = np.repeat([[0.0], [1.0]], transformer.n_features_in_, axis=1)
    at_zero, at_one = transformer.inverse_transform(zero_and_one)
    return at_one - at_zero


def _regressor(model: Any) -> ModelCalls:
    if type(model).__module__.startswith("sksurv."):  # its own score tells risks from times in this way
        predicts_risk = getattr(model, "_predict_risk_score", True)
        return ModelCalls(model.predict, "predict", orders_by="risk" if predicts_risk else "survival time")
    if isinstance(model, TransformedTargetRegressor):
        transformer = model.transformer_
        if target_scales(model) is not None:
            return ModelCalls(model.predict, "predict")  # a straight line bends nothing
        if model.func is not None or model.transformer is not None:
            link = getattr(getattr(transformer, "func", None), "__name__", type(transformer).__name__)
            return ModelCalls(
                model.predict,
                "predict",
                link=link if link.isidentifier() else "custom",
                margin=model.regressor_.predict,
                inverse_link=transformer.inverse_transform,
            )
    tweedie = isinstance(model, TweedieRegressor) and (
        model.link == "log" or (model.link == "auto" and model.power > 0)
    )
    by_loss = isinstance(model, HistGradientBoostingRegressor | MLPRegressor) and (
        getattr(model, "loss", None) in ("poisson", "gamma")
    )
    if tweedie or by_loss or isinstance(model, PoissonRegressor | GammaRegressor):
        return with_log_link(model)
    return ModelCalls(model.predict, "predict")


def _clusterer(model: Any) -> ModelCalls:
    if not isinstance(model, KMeans | MiniBatchKMeans) or model.n_clusters < 2:
        raise RelateError(
            f"This {type(model).__name__} gives only cluster numbers, which are no quantities; "
            "pass a function that returns a score, or fit a classifier to the clusters and explain that."
        )

    def closeness(rows: Any) -> np.ndarray:
        # Squared distances add up over the columns. The root would make every pair seem to interact.
        return -(np.asarray(model.transform(rows), dtype=float) ** 2)

    meaning = "closeness to the centre"
    return ModelCalls(closeness, closeness, "scores", supervised=False, meaning=meaning)


def _classifier(model: Any, rows: Any, *, supervised: bool) -> ModelCalls:
    classes, name = getattr(model, "classes_", None), type(model).__name__
    if classes is not None and len(classes) > 0 and np.ndim(classes[0]) > 0:
        return _several_targets(model, rows)
    if classes is not None and len(classes) < 2:
        raise RelateError(f"This {name} knows only one class, so there is nothing to explain; refit it.")
    labels = np.asarray(model.predict(rows) if hasattr(model, "predict") else [None])
    several = labels.ndim == 2 and labels.shape[1] > 1
    shared: dict[str, Any] = {
        "classes": None if several else classes,
        "separate": several,
        "decides": not several and classes is not None and set(labels.ravel()) <= set(classes),
        "supervised": supervised,
    }
    if not hasattr(model, "predict_proba"):
        if not hasattr(model, "decision_function"):
            raise RelateError(f"This {name} gives only labels; pass a function that returns a score.")
        if getattr(model, "decision_function_shape", None) == "ovo" and len(model.classes_) > 2:
            raise RelateError(f"This {name} scores pairs of classes; set decision_function_shape='ovr'.")
        return ModelCalls(model.decision_function, "decision_function", "scores", **shared)
    probabilities = np.asarray(model.predict_proba(rows), dtype=float)
    # Logits do not round to 0 or 1, but a decision function is the logit only for some models.
    candidates = [getattr(model, method, None) for method in ("decision_function", "predict_joint_log_proba")]
    if isinstance(model, MLPClassifier):
        candidates.append(_perceptron_logits(model))
    if isinstance(model, OneVsRestClassifier):
        candidates.append(_members_logits(model, rows))
    for logits in filter(None, candidates):
        scores = np.asarray(logits(rows), dtype=float).reshape(len(probabilities), -1)
        scores = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
        calls = ModelCalls(logits, "predict_proba", "logits", **shared)
        if _agree(expit(scores) if several else softmax(scores, axis=1), probabilities):
            return calls
        # Each class against the rest, with the probabilities then divided by their sum.
        if not several and scores.shape[1] > 2 and _agree(softmax(log_expit(scores), axis=1), probabilities):
            return dataclasses.replace(calls, separate=True, normalised=True)
    return ModelCalls(model.predict_proba, "predict_proba", "probabilities", floor=_floor(model), **shared)


def _agree(implied: np.ndarray, probabilities: np.ndarray) -> bool:
    allowed = LOGIT_TOLERANCE * np.minimum(implied, 1 - implied) + ROUNDING
    return implied.shape == probabilities.shape and bool((np.abs(implied - probabilities) <= allowed).all())


def _several_targets(model: Any, rows: Any) -> ModelCalls:
    """Targets of two classes each are labels, which a row has if it is of the second class."""
    if len(model.classes_) < 2 or any(len(classes) != 2 for classes in model.classes_):
        raise RelateError(
            f"This {type(model).__name__} predicts several targets, and not all have two classes; pass the "
            "model of one target, or a function that returns the number to explain."
        )
    if not hasattr(model, "predict_proba"):
        raise RelateError(f"This {type(model).__name__} gives only labels; pass the model of one target.")

    def probabilities(rows: Any) -> np.ndarray:
        return np.column_stack([of_target[:, 1] for of_target in model.predict_proba(rows)])

    if isinstance(model, MultiOutputClassifier) and (logits := _members_logits(model, rows)):
        return ModelCalls(logits, probabilities, "logits", separate=True)
    return ModelCalls(probabilities, probabilities, "probabilities", separate=True, floor=_floor(model))


def _members_logits(model: Any, rows: Any) -> Callable[[Any], np.ndarray] | None:
    """The log-odds of a wrapper's members, each by its own library's plugin. None if they count votes."""
    if _counts_votes(model):
        return None
    try:
        members = [Predictor(estimator, rows) for estimator in model.estimators_]
    except RelateError:  # the wrapper's own probabilities will still do
        return None
    return lambda rows: np.column_stack([member.explained(rows) for member in members])


def _floor(model: Any) -> float:
    return VOTE_FLOOR if _counts_votes(model) else PROBABILITY_FLOOR


def _counts_votes(model: Any, depth: int = 0) -> bool:
    """Whether its probabilities are shares of votes or of rows, however deep in wrappers those are."""
    if isinstance(model, list | tuple):
        return any(_counts_votes(part, depth) for part in model)
    if depth > MOST_WRAPPERS or not hasattr(model, "predict_proba"):
        return False
    if isinstance(model, AdaBoostClassifier | GradientBoostingClassifier):
        return False
    if isinstance(model, CalibratedClassifierCV) and model.method in ("isotonic", "sigmoid"):
        return bool(model.method == "isotonic")  # steps that start at 0, or a curve that never reaches it
    if any(cls.__module__.startswith(VOTE_COUNTERS) for cls in type(model).__mro__):
        return True
    held = getattr(model, "__dict__", {})
    return _counts_votes(held.get("final_estimator_", list(held.values())), depth + 1)


def _perceptron_logits(model: MLPClassifier) -> Callable[[Any], np.ndarray]:
    def logits(rows: Any) -> np.ndarray:
        linear = copy.copy(model)
        linear.out_activation_ = "identity"
        outputs = linear.predict_proba(rows)
        return outputs[:, 1] if model.n_outputs_ == 1 else outputs

    return logits
