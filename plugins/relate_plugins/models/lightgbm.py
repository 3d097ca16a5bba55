"""LightGBM."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from relate import ModelCalls, ModelFacts, ModelLibrary, RelateError
from relate_plugins.models.common import category_codes, check_fitted, with_categories

LINKS: dict[str, tuple[str, Any]] = {
    **dict.fromkeys(("poisson", "gamma", "tweedie"), ("log", np.exp)),
    **dict.fromkeys(("binary", "cross_entropy"), ("logit", expit)),
    "cross_entropy_lambda": ("softplus", lambda margin: np.logaddexp(0, margin)),
    "sqrt": ("square-root", lambda margin: margin * np.abs(margin)),
}
RANKING = ("lambdarank", "rank_xendcg")


class LightGBM(ModelLibrary):
    """LightGBM's estimators, boosters and model files."""

    name = package = "lightgbm"
    offset_argument = "init_score"

    def facts(self, model: Any, offered: list[str]) -> ModelFacts:
        booster = _booster(model)
        stored = booster.feature_name()
        # LightGBM stores a name with its spaces replaced.
        typed = {name.replace(" ", "_"): name for name in offered}
        names = [name if name in offered else typed.get(name, name) for name in stored]
        return ModelFacts(
            names=None if stored == [f"Column_{j}" for j in range(len(stored))] else names,
            count=len(stored),
            # In an array, LightGBM reads a category's column as its codes.
            form="array" if booster.pandas_categorical and not offered else "pandas",
            description="a LightGBM booster" if booster is model else "",
        )

    def calls(self, model: Any, rows: Any) -> ModelCalls:
        booster = _booster(model)
        header = _header(booster)
        objective, *words = header.get("objective", "custom").split()
        factor = float(dict(word.partition(":")[::2] for word in words).get("sigmoid", 1))
        if "average_output" in header:  # a forest's raw score is the sum of its trees, and not their mean
            factor /= booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()

        def margin(rows: Any) -> np.ndarray:
            return factor * model.predict(rows, raw_score=True)

        classifier = hasattr(model, "predict_proba")
        method, classes = ("predict_proba", model.classes_) if classifier else ("predict", None)

        def on_pandas(rows: Any) -> np.ndarray:
            return getattr(model, method)(rows.to_pandas() if hasattr(rows, "to_pandas") else rows)

        # LightGBM takes categories from pandas alone, and those of another library can end the process.
        public: Any = on_pandas if booster.pandas_categorical else method
        if objective == "custom":
            note = "The model has a custom objective, whose link is unknown, so its raw score is explained."
            if classifier:
                return ModelCalls(margin, margin, "scores", classes, meaning="raw score", notes=[note])
            return ModelCalls(model.predict, public, notes=[note] if booster is model else [])
        if objective == "multiclassova":
            classes = range(int(header["num_class"])) if classes is None else classes
            return ModelCalls(margin, public, "logits", classes, separate=True)
        if objective == "multiclass" or (
            objective in ("binary", "cross_entropy") and (classifier or booster is model)
        ):
            return ModelCalls(margin, public, "logits", classes)
        if classifier:  # on a regressor's objective its "probabilities" may be any number
            return ModelCalls(
                lambda rows: model.predict_proba(rows)[:, 1] - 0.5,
                lambda rows: booster.predict(rows) - 0.5,
                "scores",
                classes,
            )
        if link := LINKS.get("sqrt" if "sqrt" in words else objective):
            return ModelCalls(model.predict, public, link=link[0], margin=margin, inverse_link=link[1])
        return ModelCalls(model.predict, public, orders_by="relevance" if objective in RANKING else "")

    def recognises(self, start: bytes) -> bool:
        return start.split()[:1] == [b"tree"] and b"\nnum_tree_per_iteration=" in start

    def open(self, path: Path) -> Any:
        import lightgbm

        text = path.read_text(encoding="utf-8")
        if "\nend of trees" not in text:  # LightGBM would end the process
            raise ValueError("the file is cut short")
        return lightgbm.Booster(model_str=text)

    def categorical(self, model: Any) -> list[int]:
        booster = _booster(model)
        return _declared(booster) if booster.pandas_categorical else []

    def conform(self, model: Any, table: pd.DataFrame) -> pd.DataFrame:
        booster = _booster(model)
        # LightGBM counts the columns that have categories, so no other may have any.
        table = table.apply(lambda column: np.asarray(column) if column.dtype == "category" else column)
        # A column of numbers may be split on as categories without having had any in pandas.
        conformed = table.apply(_numbers_if_possible)
        lists = booster.pandas_categorical or []
        for position, categories in zip(_owners(booster, conformed, lists), lists, strict=True):
            conformed.isetitem(position, with_categories(table.iloc[:, position], categories))
        return conformed


def _booster(model: Any) -> Any:
    if hasattr(type(model), "fit"):
        check_fitted(model)
        return model.booster_
    if not hasattr(type(model), "dump_model"):
        raise RelateError(f"A {type(model).__name__} is not a model; pass one Booster or a fitted estimator.")
    return model


def _header(booster: Any) -> dict[str, str]:
    """The lines ``key=value`` before the trees. ``dump_model`` has them too, but fails on some names."""
    text = booster.model_to_string(num_iteration=1).partition("\n\n")[0]
    return dict(line.partition("=")[::2] for line in text.split("\n"))


def _declared(booster: Any) -> list[int]:
    """The features that it splits on as categories. A model from a file has the setting by its other name."""
    return sorted(booster.params.get("categorical_feature") or booster.params.get("categorical_column") or ())


def _numbers_if_possible(column: pd.Series) -> pd.Series:
    if pd.api.types.infer_dtype(column) != "string":
        return column
    try:
        return pd.to_numeric(column)
    except ValueError:
        return column


def _ranges(booster: Any) -> list[list[float]]:
    """Each feature's ends in the fit, as in "[0:2.5]", or its codes; nothing if it had only one value."""
    infos = _header(booster)["feature_infos"].split()
    return [[] if info == "none" else [float(end) for end in info.strip("[]").split(":")] for info in infos]


def _owners(booster: Any, table: pd.DataFrame, lists: list[list[Any]]) -> tuple[int, ...]:
    """The column of each list of categories. LightGBM keeps the lists in order, but not whose they are.

    It splits on an ordered category as on a number, and may split on integers as on categories.
    """
    seen = _ranges(booster)
    columns = [column for _, column in table.items()]
    text = {j for j, column in enumerate(columns) if not pd.api.types.is_numeric_dtype(column)}
    declared = tuple(_declared(booster))
    if not lists or (len(declared) == len(lists) and text <= set(declared)):
        return declared if lists else ()

    def fits(j: int, categories: list[Any]) -> bool:
        if not all(-1 <= value < len(categories) for value in seen[j]):
            return False
        return bool(2 * (category_codes(columns[j], categories) >= 0).sum() >= columns[j].count())

    @functools.cache
    def ways(j: int, k: int) -> list[tuple[int, ...]]:
        """Up to two ways to give the lists from k on to the columns from j on."""
        if k == len(lists):
            return [] if any(other >= j for other in text) else [()]
        found: list[tuple[int, ...]] = []
        for owner in range(j, len(columns)):
            if fits(owner, lists[k]):
                found += [(owner, *rest) for rest in ways(owner + 1, k + 1)]
            if owner in text:
                break
        return found[:2]

    if not ways(0, 0) and len(declared) == len(lists):
        column = columns[min(text - set(declared))]
        words = column[pd.to_numeric(column, errors="coerce").isna()].dropna()
        raise RelateError(
            f"Column {column.name!r} holds {[*words, *column][0]!r}, where the model takes numbers; "
            "correct the cell, or name it as a code for a gap."
        )
    if len(found := ways(0, 0)) != 1:
        raise RelateError(
            f"The model has categories for {len(lists)} columns, and neither its file nor the table shows "
            "which those are; call relate.report from Python, on a table with the dtypes of the fit."
        )
    return found[0]
