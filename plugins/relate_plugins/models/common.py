"""What several libraries share: the check for a fit, and matching cells to a model's categories."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from relate import RelateError, RelateWarning


def not_fitted(model: Any) -> RelateError:
    return RelateError(f"This {type(model).__name__} is not fitted; call fit first.")


def check_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise not_fitted(model) from None


def as_text(cell: Any) -> str:
    """A category as text. Whole numbers are floats in a column that has missing cells."""
    return str(int(cell)) if isinstance(cell, float | np.floating) and cell.is_integer() else str(cell)


def category_codes(column: pd.Series, categories: Sequence[Any]) -> np.ndarray:
    """Each cell's position among the categories, or -1. A file's reader may have made numbers of text."""
    known = {as_text(category): code for code, category in enumerate(categories)}
    numbers = pd.to_numeric(pd.Series(list(known), dtype=object), errors="coerce").dropna()
    by_value = {as_text(value): code for code, value in numbers.drop_duplicates(keep=False).items()}
    cells, distinct = pd.factorize(column)
    codes = [known.get(text, by_value.get(text, -1)) for text in map(as_text, distinct)]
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
