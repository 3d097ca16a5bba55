"""How to get raw outputs from each kind of model."""

import copy
import json
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
from torch import nn

from relate.errors import RelateError

Call = Callable[[Any], Any]

# Trees and neighbours count votes, so their zeros mean "rare", and a tiny floor would swamp all else.
VOTE_COUNTERS = ("sklearn.tree", "sklearn.neighbors", "sklearn.ensemble._forest", "sklearn.ensemble._bagging")


@dataclass(frozen=True)
class Source:
    """A model as a function of rows, and what its numbers are.

    One column of logits or margins is the second class against the first.
    """

    call: Call
    gives: Literal["values", "logits", "probabilities", "margins"] = "values"
    classes: Sequence[Any] | None = None
    #: The model's own probabilities, where they are not the softmax of its logits.
    probabilities: Call | None = None
    #: Probabilities are raised to this before their logarithm is taken.
    floor: float = 1e-12
    notes: list[str] = field(default_factory=list)
    #: From rows to a relate model's features.
    encode: Call | None = None


@runtime_checkable
class HasConcepts(Protocol):
    """A model that is explained over its concepts, and not over the inputs that it is given."""

    def _concept_head(self) -> Any:
        """The part that follows the concepts, as a relate model of a table."""

    def _concept_table(self, inputs: Any, /) -> Any:
        """The DataFrame that the head takes for some inputs."""


def is_ours(model: Any) -> bool:
    return hasattr(model, "network_") and hasattr(model, "encoding_")


def library_of(model: Any) -> str | None:
    """ "lightgbm" or "xgboost" for their models and subclasses, found without importing either."""
    roots = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    return next((name for name in ("lightgbm", "xgboost") if name in roots), None)


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The transformers that rows pass through, and the model at the end of them."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return [], model
    *first, last = (step for _, step in model.steps)
    steps, final = unwrap(last)
    # As in a Pipeline's own predict, a resampler acts only while fitting.
    return [step for step in first if hasattr(step, "transform")] + steps, final


def check_usable(model: Any) -> None:
    if isinstance(model, type):
        raise RelateError(f"{model.__name__} is a class; pass a fitted instance of it.")
    if isinstance(model, BaseEstimator) and type(model).__module__.startswith(
        ("sklearn.", "relate.", "lightgbm.", "xgboost.")
    ):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise RelateError(f"This {type(model).__name__} is not fitted; call fit first.") from None
    if not (
        callable(model) or is_ours(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")
    ):
        raise RelateError(
            f"A {type(model).__name__} is not a model; pass a fitted estimator, an nn.Module or a function."
        )


def source_of(model: Any, probe: Any) -> Source:
    """The source for a model that is not a pipeline. ``probe`` is a few rows as the model takes them."""
    if is_ours(model):
        return network_source(model, _encoder(model.encoding_))
    if isinstance(model, nn.Module):
        return _module(model, probe)
    if library := library_of(model):
        return _booster(model, library) if type(model).__name__ == "Booster" else _boosted(model, library)
    classifies = hasattr(model, "predict_proba") or (
        isinstance(model, BaseEstimator) and is_classifier(model)
    )
    if classifies:
        return _classifier(model, probe)
    return Source(model.predict if hasattr(model, "predict") else model)


def network_source(model: Any, encode: Call) -> Source:
    network, encoding = model.network_, model.encoding_
    if network.task is None:
        raise RelateError("This model has a graph but no predictor; fit one with a target.")

    @torch.no_grad()
    def call(rows: Any) -> torch.Tensor:
        features = encode(rows).to(network.adjacency)
        # Small batches stay in the cache, and hold a wide table's hidden states within memory.
        size = max(16, 2**14 // features.shape[1])
        outputs = torch.cat([network(part) for part in features.split(size)]).double()
        if network.schema.classifies:
            return outputs
        return outputs * encoding.target_scale + encoding.target_center

    if network.schema.classifies:
        return Source(call, "logits", model.classes_, encode=encode)
    return Source(call, encode=encode)


def _encoder(encoding: Any) -> Call:
    """Encodes rows, and remembers the last few small tables: explainers ask about the same ones often."""
    recent: deque[tuple[pd.DataFrame, torch.Tensor]] = deque(maxlen=3)

    def encode(rows: Any) -> torch.Tensor:
        # Tables are told apart by their cells, since a caller may change one in place. A copy shares vectors.
        if not isinstance(rows, pd.DataFrame) or len(rows) > 256 or "vector" in encoding.kinds.values():
            return encoding.features(rows)
        features = next((known for table, known in tuple(recent) if table.equals(rows)), None)
        if features is None:
            recent.append((rows.copy(), features := encoding.features(rows)))
        return features.clone()

    return encode


def as_array(outputs: Any) -> np.ndarray:
    if isinstance(outputs, torch.Tensor):
        outputs = outputs.detach().cpu().double()
    try:
        return np.asarray(outputs, dtype=float)
    except (TypeError, ValueError, RuntimeError):
        raise RelateError(
            f"The model returned a {type(outputs).__name__} that is not an array of numbers; "
            "wrap it in a function that returns a number, or a row of numbers, for each row."
        ) from None


def two_sided(logits: np.ndarray) -> np.ndarray:
    """Logits with a column for each class."""
    logits = logits.reshape(len(logits), -1)
    return np.hstack([np.zeros_like(logits), logits]) if logits.shape[1] == 1 else logits


def are_probabilities(outputs: np.ndarray) -> bool:
    return (
        outputs.ndim == 2 and outputs.shape[1] > 1 and outputs.min() >= 0 and np.allclose(outputs.sum(1), 1)
    )


def _module(module: nn.Module, probe: np.ndarray) -> Source:
    like = next(
        (t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()), torch.zeros(0)
    )
    looks_up = any(isinstance(part, nn.Embedding | nn.EmbeddingBag) for part in module.modules())
    parts = list(module.modules())

    def through(forward: Call) -> Call:
        def call(rows: np.ndarray) -> Any:
            dtype = torch.long if looks_up and rows.dtype.kind in "iu" else like.dtype
            try:
                rows = rows.astype(float) if rows.dtype.kind not in "fiub" else rows
            except (TypeError, ValueError):
                raise RelateError(
                    "An nn.Module takes numbers, but the table holds other values; "
                    "encode them, or pass a function that encodes rows and calls the module."
                ) from None
            modes = [part.training for part in parts]
            try:
                module.eval()
                with torch.no_grad():
                    return forward(torch.as_tensor(np.array(rows), dtype=dtype, device=like.device))
            finally:
                for part, mode in zip(parts, modes, strict=True):
                    part.training = mode

        return call

    outputs = as_array(through(module)(probe))
    several = outputs.ndim == 2 and outputs.shape[1] > 1
    squash = (nn.Softmax, nn.LogSoftmax) if several else (nn.Sigmoid,)
    if type(module) is nn.Sequential and len(module) > 1 and isinstance(module[-1], squash):
        note = f"The module ends in {type(module[-1]).__name__}, so it was read as a classifier."
        return Source(through(module[:-1]), "logits", notes=[note])
    if not several:
        return Source(through(module))
    gives: Any = "probabilities" if are_probabilities(outputs) else "logits"
    note = f"The module's outputs were read as class {gives}; scale='raw' takes them as they are."
    return Source(through(module), gives, floor=1e-30, notes=[note])


def _boosted(model: Any, library: str) -> Source:
    if not hasattr(model, "predict_proba"):
        return Source(model.predict)
    raw = {"raw_score": True} if library == "lightgbm" else {"output_margin": True}
    return Source(lambda rows: model.predict(rows, **raw), "logits", model.classes_, model.predict_proba)


def _booster(booster: Any, library: str) -> Source:
    if library == "lightgbm":
        objective = booster.dump_model(num_iteration=1).get("objective", "")
        raw = objective.startswith(("binary", "multiclass", "cross_entropy"))
        return Source(lambda rows: booster.predict(rows, raw_score=raw), "logits" if raw else "values")
    import xgboost

    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    raw = objective.startswith(("binary:", "multi:"))
    return Source(
        lambda rows: booster.predict(xgboost.DMatrix(rows, enable_categorical=True), output_margin=raw),
        "logits" if raw else "values",
    )


def _classifier(model: Any, probe: Any) -> Source:
    classes, name = getattr(model, "classes_", None), type(model).__name__
    several_targets = classes is not None and len(classes) > 0 and np.ndim(classes[0]) > 0
    if several_targets or (isinstance(model, MLPClassifier) and _is_multilabel(model)):
        raise RelateError(f"This {name} predicts several targets; pass a function that returns one of them.")
    if classes is not None and len(classes) < 2:
        raise RelateError(f"This {name} knows only one class, so there is nothing to explain; refit it.")
    if not hasattr(model, "predict_proba"):
        if not hasattr(model, "decision_function"):
            raise RelateError(f"This {name} gives only labels; pass a function that returns a score.")
        if getattr(model, "decision_function_shape", None) == "ovo" and len(model.classes_) > 2:
            raise RelateError(f"This {name} scores pairs of classes; set decision_function_shape='ovr'.")
        return Source(model.decision_function, "margins", classes)
    probabilities = as_array(model.predict_proba(probe))
    # Logits do not round to 0 or 1, but a decision function is the logit only for some models.
    candidates = [getattr(model, method, None) for method in ("decision_function", "predict_joint_log_proba")]
    if isinstance(model, MLPClassifier):
        candidates.append(lambda rows: _perceptron_logits(model, rows))
    for logits in filter(None, candidates):
        implied = softmax(two_sided(as_array(logits(probe))), axis=1)
        if implied.shape == probabilities.shape and np.allclose(implied, probabilities, atol=1e-5):
            return Source(logits, "logits", classes)
    floor = 1e-3 if type(model).__module__.startswith(VOTE_COUNTERS) else 1e-12
    return Source(model.predict_proba, "probabilities", classes, floor=floor)


def _is_multilabel(model: MLPClassifier) -> bool:
    return bool(model.n_outputs_ > 1 and model.out_activation_ == "logistic")


def _perceptron_logits(model: MLPClassifier, rows: Any) -> np.ndarray:
    linear = copy.copy(model)
    linear.out_activation_ = "identity"
    outputs = linear.predict_proba(rows)
    return outputs[:, 1] if model.n_outputs_ == 1 else outputs
