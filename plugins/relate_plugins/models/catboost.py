"""CatBoost."""

import dataclasses
import json
import math
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from relate import ModelCalls, ModelFacts, ModelLibrary, RelateError, RelateWarning
from relate_plugins.models.common import as_read, as_text, not_fitted

SEVERAL_LABELS = ("MultiLogloss", "MultiCrossEntropy")
CLASSIFYING = ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll", *SEVERAL_LABELS)
LOG_LINKS = ("Poisson", "Tweedie")
#: The losses of rankers start so.
RANKING = ("YetiRank", "PairLogit", "Query", "LambdaMart", "Stochastic", "GroupQuantile")
SURVIVAL: dict[str, Any] = {"Cox": "risk", "SurvivalAft": "survival time"}
#: A category that no model has met.
UNSEEN = "\x1frelate\x1f"
#: The rows on which a column's spellings are tried. More find a rarer category, and take longer.
TRIAL_ROWS = 1000


class CatBoost(ModelLibrary):
    """CatBoost's models and model files."""

    name = package = "catboost"
    offset_argument = "baseline"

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
            calls = ModelCalls(
                margin,
                public("predict_proba", "Probability"),
                "logits",
                classes,
                separate=loss in (*SEVERAL_LABELS, "MultiClassOneVsAll"),
                # Only a threshold between two classes makes its label differ from the likeliest.
                decides=classifier and classes is not None and model.get_probability_threshold() != 0.5,
            )
            return _without_absent_classes(calls, predicting("Probability"), rows)
        if loss in LOG_LINKS:
            own = public("predict", "Exponent")
            return ModelCalls(predicting("Exponent"), own, link="log", margin=margin, inverse_link=np.exp)
        if loss == "RMSEWithUncertainty":
            note = "The model gives a mean and a variance for each row; the mean is explained."
            return ModelCalls(
                lambda rows: margin(rows)[:, 0], lambda rows: predicting(loss)(rows)[:, 0], notes=[note]
            )
        orders_by: Any = "relevance" if loss.startswith(RANKING) else SURVIVAL.get(loss, "")
        return ModelCalls(predicting(None), public("predict", None), orders_by=orders_by)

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

    def categorical(self, model: Any) -> list[int]:
        return model.get_cat_feature_indices()

    def conform(self, model: Any, table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy()
        names = table.columns[model.get_cat_feature_indices()]
        for name in names:
            if missing := int(table[name].isna().sum()):
                raise RelateError(
                    f"Column {name!r} has {missing:,} missing cells, and CatBoost takes none among "
                    "categories; fill them in as they were when the model was fitted."
                )
            table[name] = table[name].astype(object).map(category_text)
        for name in names:
            table[name] = _as_the_model_spells_it(model, table, name)
        return table.astype(dict.fromkeys(names, "category"))


def category_text(cell: Any) -> str:
    """The text that CatBoost hashes for a cell. It takes a boolean as the integer that it is."""
    return as_text(int(cell) if isinstance(cell, bool | np.bool_) else cell)


def _as_the_model_spells_it(model: Any, table: pd.DataFrame, name: str) -> pd.Series:
    """A column of text as it is written, or as a reader of files may have given it to the fit.

    The model holds only hashes of its categories. But a spelling that it knows changes its predictions
    from those for a category that it never saw, so the spelling that changes the most is taken.
    """
    column = table[name]
    distinct = column.unique()
    trial = table.iloc[:: math.ceil(len(table) / TRIAL_ROWS)]

    def scores(cells: Any) -> np.ndarray:
        return model.predict(trial.assign(**{name: cells}), prediction_type="RawFormulaVal").reshape(
            len(trial), -1
        )

    unseen = scores(UNSEEN)
    spellings = [{text: spell(text) for text in distinct} for spell in (str, str.strip, as_read)]
    changed = [(scores(trial[name].map(spelling)) != unseen).any(1).sum() for spelling in spellings]
    if not any(changed) and _splits_on(model, table.columns.get_loc(name)):
        warnings.warn(
            f"The model uses column {name!r}, but takes values such as {distinct[0]!r} as it takes "
            "categories that it never saw; check that they are spelt as they were when it was fitted.",
            RelateWarning,
            stacklevel=2,
        )
    return column.map(spellings[int(np.argmax(changed))])


def _splits_on(model: Any, position: int) -> bool:
    unscaled = model.copy()
    unscaled.set_scale_and_bias(1, model.get_scale_and_bias()[1])  # CatBoost gives no importances otherwise
    return bool(unscaled.get_feature_importance(type="PredictionValuesChange")[position] > 0)


def _without_absent_classes(calls: ModelCalls, probabilities: Any, rows: Any) -> ModelCalls:
    """A class that was declared, but was in no row of the fit, has a logit of minus infinity in every row."""
    logits = calls.call(rows)
    if calls.classes is None or logits.ndim == 1 or np.isfinite(logits).all():
        return calls
    met, classes = np.isfinite(logits).any(0), np.asarray(calls.classes)
    absent = ", ".join(map(repr, classes[~met].tolist()))
    return dataclasses.replace(
        calls,
        call=lambda rows: calls.call(rows)[:, met],
        public=lambda rows: probabilities(rows)[:, met],
        classes=classes[met].tolist(),
        notes=[f"Classes that the model never met in its fit, and never predicts, are left out: {absent}."],
    )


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
