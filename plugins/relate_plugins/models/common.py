"""What several libraries share: the check for a fit, the log link, and matching cells to categories."""

import contextlib
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from relate import ModelCalls, RelateError, RelateWarning


def not_fitted(model: Any, way_out: str = "call fit first") -> RelateError:
    return RelateError(f"This {type(model).__name__} is not fitted; {way_out}.")


def check_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise not_fitted(model) from None


def with_log_link(model: Any) -> ModelCalls:
    """The calls of a regressor whose ``predict`` is the exponential of a margin that it does not show."""
    return ModelCalls(
        model.predict,
        "predict",
        link="log",
        margin=lambda rows: np.log(model.predict(rows)),
        inverse_link=np.exp,
    )


def as_text(cell: Any) -> str:
    """A category as text. Whole numbers are floats in a column that has missing cells."""
    return str(int(cell)) if isinstance(cell, float | np.floating) and cell.is_integer() else str(cell)


def as_read(cell: Any) -> str:
    """A category once it is read as a value: no padding, 1 for "01" and for true, a date without midnight."""
    text = " ".join(as_text(cell).split()).removesuffix(" 00:00:00")
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return as_text(number(text))
    return text


def category_codes(column: pd.Series, categories: Sequence[Any]) -> np.ndarray:
    """Each cell's position among the categories, or -1: by its spelling, or else by its value."""
    by_spelling = {as_text(category): code for code, category in enumerate(categories)}
    values = pd.Series([as_read(category) for category in categories]).drop_duplicates(keep=False)
    by_value = {value: code for code, value in values.items()}
    cells, distinct = pd.factorize(column)
    codes = [by_spelling.get(as_text(cell), by_value.get(as_read(cell), -1)) for cell in distinct]
    return np.array([*codes, -1])[cells]


def with_categories(column: pd.Series, categories: Sequence[Any]) -> pd.Series:
    """The column with exactly the model's categories."""
    codes = category_codes(column, categories)
    unknown = column[(codes < 0) & column.notna()]
    if len(unknown):
        found, known = (", ".join(map(repr, list(values)[:5])) for values in (set(unknown), categories))
        if (codes < 0).all():
            raise RelateError(
                f"Column {column.name!r} holds values such as {found}, but the model knows it by "
                f"categories such as {known}; give the table as it was when the model was fitted."
            )
        warnings.warn(
            f"Column {column.name!r} has {len(unknown):,} cells with categories that the model never saw, "
            f"such as {found}; they count as missing.",
            RelateWarning,
            stacklevel=2,
        )
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(categories)), column.index, name=column.name)
