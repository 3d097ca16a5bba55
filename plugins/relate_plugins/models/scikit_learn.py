"""scikit-learn, and any model that follows its conventions."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn import impute, preprocessing
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from relate import ModelCalls, ModelFacts, ModelLibrary, RelateError
from relate_plugins.models.common import check_fitted

COLUMNWISE = (
    impute.SimpleImputer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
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
            note = f"The model chooses its class at a threshold of {threshold:.3}, and is scored that way."
            inner = getattr(model, "estimator_", model.estimator)
            return ModelFacts(inner=inner, decides=True, notes=[] if threshold == "auto" else [note])
        names = getattr(model, "feature_names_in_", None)
        return ModelFacts(
            names=None if names is None else [str(name) for name in names],
            count=getattr(model, "n_features_in_", None) or None,
            columnwise=_is_columnwise(model),
        )

    def calls(self, model: Any, rows: Any) -> ModelCalls:
        name = type(model).__name__
        role = get_tags(model).estimator_type if isinstance(model, BaseEstimator) else None
        if role == "outlier_detector":
            if not hasattr(model, "decision_function"):
                raise RelateError(f"This {name} cannot score new rows; refit it with novelty=True.")
            meaning = "the normality score (below 0 is an outlier)"
            return ModelCalls(model.decision_function, "decision_function", supervised=False, meaning=meaning)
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


def _regressor(model: Any) -> ModelCalls:
    if isinstance(model, TransformedTargetRegressor):
        transformer = model.transformer_
        if _is_columnwise(transformer) and type(transformer).__name__.endswith("Scaler"):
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
        return ModelCalls(
            model.predict,
            "predict",
            link="log",
            margin=lambda rows: np.log(model.predict(rows)),
            inverse_link=np.exp,
        )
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
        raise RelateError(f"This {name} predicts several targets; pass a function that returns one of them.")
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
    for logits in filter(None, candidates):
        scores = np.asarray(logits(rows), dtype=float).reshape(len(probabilities), -1)
        scores = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
        implied = expit(scores) if several else softmax(scores, axis=1)
        allowed = LOGIT_TOLERANCE * np.minimum(implied, 1 - implied) + ROUNDING
        if implied.shape == probabilities.shape and (np.abs(implied - probabilities) <= allowed).all():
            return ModelCalls(logits, "predict_proba", "logits", **shared)
    floor = VOTE_FLOOR if _counts_votes(model) else PROBABILITY_FLOOR
    return ModelCalls(model.predict_proba, "predict_proba", "probabilities", floor=floor, **shared)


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
