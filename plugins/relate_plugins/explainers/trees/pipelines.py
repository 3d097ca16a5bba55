"""Which of the user's columns each of the trees' features is made from."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn import impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion, Pipeline

BY_COLUMN = (
    impute.MissingIndicator,
    impute.SimpleImputer,
    preprocessing.Binarizer,
    preprocessing.KBinsDiscretizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.SplineTransformer,
    preprocessing.StandardScaler,
    preprocessing.TargetEncoder,
)


def mixing_step(step: Any) -> Any:
    """The first transformer, in or under this one, that may make a feature from several columns; or None.

    Trying a step on rows could not tell: it may mix two columns only where both have rare values.
    """
    if isinstance(step, ColumnTransformer):
        inner = [part for _, part, columns in step.transformers_ if np.size(columns) > 1 or _is_span(columns)]
    elif isinstance(step, Pipeline | FeatureUnion):
        inner = [part for _, part in (step.steps if isinstance(step, Pipeline) else step.transformer_list)]
    elif isinstance(step, preprocessing.FunctionTransformer):
        return None if step.func is None or isinstance(step.func, np.ufunc) else step
    else:
        return None if isinstance(step, str | SelectorMixin | None) or type(step) in BY_COLUMN else step
    return next((found for found in map(mixing_step, inner) if found is not None), None)


def _is_span(columns: Any) -> bool:
    return isinstance(columns, slice)


def source_columns(
    table: pd.DataFrame, cells: np.ndarray, cells_of: Callable[[pd.DataFrame], np.ndarray]
) -> np.ndarray:
    """For each feature of ``cells``, which are ``cells_of(table)``, the one column that it is made from.

    Take the first row, and another in which the feature differs. Copy from the other the columns whose
    position has a certain bit: the feature changes if its column's has. A feature that is the same in
    every row gets column 0, to which it adds nothing.
    """
    others, other_of = np.unique(_differs(cells, cells[:, :1]).argmax(1), return_inverse=True)
    bits = 1 << np.arange(max(1, (table.shape[1] - 1).bit_length()))
    mixed = pd.DataFrame(
        {
            name: column.iloc[np.outer(j & bits > 0, others).ravel()].reset_index(drop=True)
            for j, (name, column) in enumerate(table.items())
        }
    )
    found = cells_of(mixed).reshape(len(cells), len(bits), len(others))[np.arange(len(cells)), :, other_of]
    return _differs(found, cells[:, :1]) @ bits


def _differs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first != second) & ~(np.isnan(first) & np.isnan(second))
