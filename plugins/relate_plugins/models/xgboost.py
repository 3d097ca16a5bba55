"""XGBoost."""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from relate import ModelCalls, ModelFacts, ModelLibrary, RelateError
from relate_plugins.models.common import not_fitted, with_categories
from relate_plugins.models.xgboost_categories import as_arrow, categories_of, needs_arrow, stored_categories

LOG_LINKS = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
ORDERS_BY: dict[str, Any] = {
    **dict.fromkeys(("rank:ndcg", "rank:map", "rank:pairwise"), "relevance"),
    "survival:cox": "risk",
    "survival:aft": "survival time",
}


class XGBoost(ModelLibrary):
    """XGBoost's estimators, boosters and model files."""

    name = package = "xgboost"
    offset_argument = "base_margin"

    def facts(self, model: Any, offered: list[str]) -> ModelFacts:
        booster = _booster(model)
        return ModelFacts(
            names=booster.feature_names,
            count=booster.num_features(),
            form="pandas",
            description="an XGBoost booster" if booster is model else "",
        )

    def calls(self, model: Any, rows: Any) -> ModelCalls:
        import xgboost

        booster = _booster(model)
        learner = json.loads(booster.save_config())["learner"]
        objective = learner["objective"]["name"]
        several = int(learner["learner_model_param"].get("num_target", 1)) > 1

        in_arrow = needs_arrow(stored_categories(booster), rows)

        def predict(rows: Any, **settings: Any) -> np.ndarray:
            rows = as_arrow(rows) if in_arrow else rows
            if booster is model:
                rows = xgboost.DMatrix(
                    rows, enable_categorical=True, base_margin=settings.pop("base_margin", None)
                )
            return model.predict(rows, **settings)

        def margin(rows: Any) -> np.ndarray:
            return predict(rows, output_margin=True)

        def without_offset(rows: Any) -> np.ndarray:
            """A row's ``base_margin`` takes the place of the ``base_score`` that other rows start from."""
            return predict(rows, output_margin=True, base_margin=np.zeros(np.shape(rows)[0]))

        classifier = hasattr(model, "predict_proba")
        public: Any = "predict_proba" if classifier else "predict"
        if booster is model or in_arrow:
            public = (lambda rows: model.predict_proba(as_arrow(rows))) if classifier else predict
        if classifier or (booster is model and objective.startswith(("binary:", "multi:"))):
            classes = model.classes_ if classifier and not several else None
            if objective == "binary:hinge":  # it predicts 0 or 1, by the sign of the margin
                return ModelCalls(margin, margin, "scores", classes, separate=several)
            if objective == "binary:logitraw" or (objective == "multi:softmax" and not classifier):
                # These publish no probabilities, so the margin is all there is to agree with.
                squash = expit if objective == "binary:logitraw" else lambda z: softmax(z, axis=1)
                decides = classes is not None  # at a margin of one half, and not of 0
                return ModelCalls(
                    margin,
                    lambda rows: squash(margin(rows)),
                    "logits",
                    classes,
                    separate=several,
                    decides=decides,
                )
            if objective in ("binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax"):
                return ModelCalls(
                    margin, public, "logits", classes, separate=several, margin_without_offset=without_offset
                )
            # On a regressor's objective its "probabilities" may be any number.
            return ModelCalls(
                lambda rows: margin(rows) - 0.5,
                lambda rows: model.predict_proba(rows)[:, slice(None) if several else 1] - 0.5,
                "scores",
                classes,
                separate=several,
            )
        calls = ModelCalls(
            predict, public, orders_by=ORDERS_BY.get(objective, ""), margin_without_offset=without_offset
        )
        if objective in LOG_LINKS:
            return dataclasses.replace(calls, link="log", margin=margin, inverse_link=np.exp)
        if objective in ("reg:logistic", "binary:logistic"):
            return ModelCalls(predict, public, link="logit", margin=margin, inverse_link=expit)
        if objective in ("binary:hinge", "multi:softmax"):
            raise RelateError(f"With {objective} this regressor gives only labels; fit an XGBClassifier.")
        return calls

    def recognises(self, start: bytes) -> bool:
        return re.match(rb'\s*\{(\s*"learner"\s*:|L\x00{7}\x07learner)', start) is not None

    def open(self, path: Path) -> Any:
        import xgboost

        content = bytearray(path.read_bytes())  # from a path, XGBoost would go by the file's suffix
        booster = xgboost.Booster(model_file=content)
        # An estimator predicts from its best iteration, and a booster from its last.
        kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
        estimators = {
            "classifier": xgboost.XGBClassifier,
            "regressor": xgboost.XGBRegressor,
            "ranker": xgboost.XGBRanker,
        }
        if kind not in estimators:
            return booster
        model = estimators[kind](enable_categorical=True)
        try:
            model.load_model(content)
        except AttributeError:  # before 2.1.4, no estimator of XGBoost loads beside scikit-learn 1.6
            best = booster.attr("best_iteration")
            return booster if best is None else booster[: int(best) + 1]
        return model

    def categorical(self, model: Any) -> list[int]:
        return list(stored_categories(_booster(model)))

    def conform(self, model: Any, table: pd.DataFrame) -> pd.DataFrame:
        booster, table = _booster(model), table.copy()
        stored = stored_categories(booster)
        for j, (name, column) in enumerate(table.items()):
            if j in stored:
                table[name] = with_categories(column, categories_of(stored[j], column.unique(), name))
            elif column.dtype == "category" or (booster.feature_types or {j: ""})[j] == "c":
                raise RelateError(
                    f"The model's file does not list the categories of {name!r}, so their codes would be "
                    "guesses; fit the model on a DataFrame with XGBoost 3.1 or later, and save it again."
                )
        return table


def _booster(model: Any) -> Any:
    if hasattr(model, "get_booster"):
        if not model.__sklearn_is_fitted__():  # scikit-learn's own check fails on XGBoost before 2.1.4
            raise not_fitted(model)
        return model.get_booster()
    if not hasattr(model, "save_config"):
        raise RelateError(f"A {type(model).__name__} is not a model; pass a Booster or a fitted estimator.")
    return model
