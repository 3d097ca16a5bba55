"""Fitting clones of a user's estimator on some of a table's rows."""

import dataclasses
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

from relate.data.given import GivenTable
from relate.errors import RelateError, listing
from relate.explaining import containers
from relate.explaining.libraries import first_line, library_for
from relate.explaining.predictor import Predictor
from relate.explaining.signature import to_array


@dataclass(frozen=True, eq=False)
class Refitter:
    estimator: Any
    given: GivenTable
    #: The columns that the estimator is fitted on, and the target as it came.
    frame: pd.DataFrame
    y: np.ndarray | pd.Series
    #: The arguments of ``fit`` that have a value for each row.
    row_arguments: dict[str, np.ndarray]

    @classmethod
    def of(cls, model: Any, given: GivenTable, y: Any, roles: Sequence[str]) -> Self:
        """``roles`` names the columns of groups, times, weights and offsets."""
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
            what = getattr(model, "__name__", f"a {type(model).__name__}")
            raise RelateError(
                f"cv= refits the model, and {what} cannot be refitted: that takes an estimator with fit and "
                "get_params, as in scikit-learn. Leave cv out, and give rows that the model has not seen."
            )
        if _last_step(clone(model))[1] is _last_step(model)[1]:
            raise RelateError("cv= refits the model, and this one is frozen; pass the estimator inside it.")
        frame = given.frame[_columns(model, given, roles)]
        y = y if isinstance(y, pd.Series) else np.asarray(y).reshape(len(frame))
        classifies = hasattr(model, "predict_proba")
        if given.offset is not None and classifies and pd.Series(y).nunique() > 2:
            raise RelateError("An offset is added to the log-odds of two classes, and the target has more.")
        return cls(model, given, frame, y, _row_arguments(model, given))

    def without(self, columns: Sequence[str]) -> Self:
        return dataclasses.replace(self, frame=held_constant(self.frame, columns))

    def fit(self, positions: np.ndarray) -> Predictor:
        rows = self._as_given(self.frame.iloc[positions])
        y = self.y.iloc[positions] if isinstance(self.y, pd.Series) else self.y[positions]
        arguments = {name: values[positions] for name, values in self.row_arguments.items()}
        fitted = clone(self.estimator)
        try:
            fitted.fit(rows, y, **arguments)
        except Exception as error:  # the libraries share no class of error
            said = f"cv= could not refit the model on a fold ({first_line(error)})."
            if withheld := [name for name in self.given.frame if name not in self.frame]:
                said += f" It was not given {listing(withheld, 5)}; if it needs that, pass a fitted model."
            raise RelateError(said) from error
        predictor = Predictor(fitted, rows)
        return predictor if self.given.offset is None else predictor._at_zero_offset()

    def _as_given(self, rows: pd.DataFrame) -> Any:
        original = self.given.original
        if isinstance(original, pd.DataFrame):
            return rows.set_axis(original.columns[self.given.frame.columns.get_indexer(rows.columns)], axis=1)
        if containers.is_named(original):
            return rows
        return sparse.csr_matrix(to_array(rows)) if sparse.issparse(original) else to_array(rows)


def held_constant(frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The table with one value in each of these columns. A pipeline that names a column still finds it."""
    frame = frame.copy()
    for name in columns:
        first_present = np.full(len(frame), frame[name].notna().to_numpy().argmax())
        frame[name] = frame[name].iloc[first_present].set_axis(frame.index)
    return frame


def _columns(model: Any, given: GivenTable, roles: Sequence[str]) -> list[str]:
    """Those that a fitted model took; for an unfitted one, all that have no other role."""
    try:
        names = Predictor(model, given)._layout.inputs
    except RelateError:
        own_time = getattr(model, "time", None)
        return [name for name in given.frame if name not in roles or name == own_time]
    return names if set(names) <= set(given.frame) else list(given.frame)


def _last_step(model: Any) -> tuple[str, Any]:
    """The prefix with which a pipeline passes an argument to its last step, and that step."""
    if isinstance(model, GridSearchCV | RandomizedSearchCV):  # which pass arguments on as they are
        return _last_step(model.estimator)
    if not hasattr(model, "named_steps"):
        return "", model
    name, step = model.steps[-1]
    prefix, last = _last_step(step)
    return f"{name}__{prefix}", last


def _row_arguments(model: Any, given: GivenTable) -> dict[str, np.ndarray]:
    prefix, last = _last_step(model)
    parameters = inspect.signature(last.fit).parameters
    arguments = {}
    if given.weights is not None:
        passes_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        if "sample_weight" not in parameters and not passes_on:
            raise RelateError(f"cv= cannot refit a {type(last).__name__} with weights: its fit takes none.")
        arguments["sample_weight"] = given.weights
    if given.offset is not None:
        if not (name := getattr(library_for(last), "offset_argument", "")):
            raise RelateError(f"cv= cannot refit a {type(last).__name__} with an offset: its fit takes none.")
        arguments[name] = given.offset
    if given.groups is not None and "groups" in parameters:
        arguments["groups"] = np.asarray(given.groups)
    arguments = {prefix + name: values for name, values in arguments.items()}
    if given.groups is not None and _splits_by_groups(getattr(model, "cv", None)):
        arguments["groups"] = np.asarray(given.groups)
    return arguments


def _splits_by_groups(cv: Any) -> bool:
    """Whether the folds of an estimator's own search need the groups."""
    return hasattr(cv, "get_metadata_routing") and bool(
        cv.get_metadata_routing().consumes("split", ["groups"])
    )
