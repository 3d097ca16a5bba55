"""CatBoost."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from relate import ModelCalls, ModelFacts, ModelLibrary, RelateError
from relate_plugins.models.common import as_text, not_fitted

SEVERAL_LABELS = ("MultiLogloss", "MultiCrossEntropy")
CLASSIFYING = ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll", *SEVERAL_LABELS)
LOG_LINKS = ("Poisson", "Tweedie")


class CatBoost(ModelLibrary):
    """CatBoost's models and model files."""

    name = package = "catboost"

    def facts(self, model: Any, offered: list[str]) -> ModelFacts:
        if not hasattr(model, "is_fitted"):
            raise RelateError(f"A {type(model).__name__} is not a model; pass a fitted CatBoost model.")
        if not model.is_fitted():
            raise not_fitted(model)
        names = list(model.feature_names_)  # n_features_in_ is 0 in a model that came from a file
        numbered = names == [str(j) for j in range(len(names))] and not set(names) <= set(offered)
        return ModelFacts(names=None if numbered else names, count=len(names), form="pandas")

    def calls(self, model: Any, rows: Any) -> ModelCalls:
        loss, categorical = _loss(model), model.get_cat_feature_indices()

        def predicting(kind: str | None) -> Any:
            settings = {"prediction_type": kind} if kind else {}
            return lambda rows: model.predict(_whole_categories(rows, categorical), **settings)

        def public(method: str, kind: str | None) -> Any:
            # CatBoost takes no floats for categories, and its base class has only the raw score as a default.
            floats = categorical and _whole_categories(rows, categorical) is not rows
            return predicting(kind) if floats or type(model).__name__ == "CatBoost" else method

        margin, classifier = predicting("RawFormulaVal"), hasattr(model, "predict_proba")
        if classifier or loss in CLASSIFYING:
            classes = model.classes_ if len(model.classes_) and loss not in SEVERAL_LABELS else None
            return ModelCalls(
                margin,
                public("predict_proba", "Probability"),
                "logits",
                classes,
                separate=loss in (*SEVERAL_LABELS, "MultiClassOneVsAll"),
                # Only a threshold between two classes makes its label differ from the likeliest.
                decides=classifier and classes is not None and model.get_probability_threshold() != 0.5,
            )
        if loss in LOG_LINKS:
            own = public("predict", "Exponent")
            return ModelCalls(predicting("Exponent"), own, link="log", margin=margin, inverse_link=np.exp)
        if loss == "RMSEWithUncertainty":
            note = "The model gives a mean and a variance for each row; the mean is explained."
            return ModelCalls(
                lambda rows: margin(rows)[:, 0], lambda rows: predicting(loss)(rows)[:, 0], notes=[note]
            )
        return ModelCalls(predicting(None), public("predict", None))

    def recognises(self, start: bytes) -> bool:
        return re.match(rb'CBM1|\s*\{\s*"(ctr_data|features_info)"\s*:', start) is not None

    def open(self, path: Path) -> Any:
        import catboost

        with path.open("rb") as file:
            form = "cbm" if file.read(4) == b"CBM1" else "json"
        model = catboost.CatBoost().load_model(str(path), form)
        if _loss(model) in CLASSIFYING:
            return catboost.CatBoostClassifier().load_model(str(path), form)
        return model

    def conform(self, model: Any, table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy()
        for name in table.columns[model.get_cat_feature_indices()]:
            if missing := int(table[name].isna().sum()):
                raise RelateError(
                    f"Column {name!r} has {missing:,} missing cells, and CatBoost takes none among "
                    "categories; fill them in as they were when the model was fitted."
                )
            table[name] = table[name].astype(object).map(as_text).astype("category")
        return table


def _loss(model: Any) -> str:
    """The loss function's name. A sum of models has none."""
    metadata = dict(model.get_metadata())
    return str(json.loads(metadata.get("params", "{}")).get("loss_function", {}).get("type", ""))


def _whole_categories(rows: Any, positions: list[int]) -> Any:
    """Integer categories as integers again, where an array or another table has made floats of them."""
    if not positions or not isinstance(rows, np.ndarray | pd.DataFrame):
        return rows
    frame = pd.DataFrame(rows)
    floats = [frame.columns[j] for j in positions if frame.dtypes.iloc[j].kind == "f"]
    whole = [name for name in floats if (frame[name] % 1 == 0).all()]
    return frame.astype(dict.fromkeys(whole, "int64")) if whole else rows
