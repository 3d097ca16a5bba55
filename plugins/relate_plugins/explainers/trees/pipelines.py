"""Which of the user's columns each of the trees' features is made from."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn import impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion, Pipeline

from relate_plugins.explainers.trees.ensemble import Unserved

#: The transformers that make each of their features from one column.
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


def check_steps(steps: Iterable[Any]) -> None:
    """Raise `Unserved` unless these transformers make each feature from one column."""
    if (step := _first_mixing_step(steps)) is not None:
        raise Unserved(f"the pipeline's {type(step).__name__} may make one feature from several columns")


def _first_mixing_step(steps: Iterable[Any]) -> Any:
    """The first transformer, in or under these, that may make a feature from several columns; or None.

    Trying a step on rows could not tell: it may mix two columns only where both have rare values.
    """
    for step in steps:
        inner = _inner_steps(step)
        if inner is None:
            if not _works_by_column(step):
                return step
        elif (found := _first_mixing_step(inner)) is not None:
            return found
    return None


def _inner_steps(step: Any) -> list[Any] | None:
    """The transformers inside a composite one that may see several columns. None if it is no composite."""
    if isinstance(step, ColumnTransformer):
        return [
            part
            for _, part, columns in step.transformers_
            if isinstance(columns, slice) or np.size(columns) > 1
        ]
    if isinstance(step, Pipeline):
        return [part for _, part in step.steps]
    if isinstance(step, FeatureUnion):
        return [part for _, part in step.transformer_list]
    return None


def _works_by_column(step: Any) -> bool:
    """Whether a transformer is known to make each feature from one column. A subclass may do otherwise."""
    if isinstance(step, preprocessing.FunctionTransformer):
        return step.func is None or isinstance(step.func, np.ufunc)
    only_passes_or_drops = isinstance(step, str | SelectorMixin | None)
    return only_passes_or_drops or type(step) in BY_COLUMN


def source_columns(
    table: pd.DataFrame, cells: np.ndarray, cells_of: Callable[[pd.DataFrame], np.ndarray]
) -> np.ndarray:
    """For each feature of ``cells``, which are ``cells_of(table)``, the one column that it is made from.

    The column's position is found one binary digit at a time. Take the first row, and a *donor* row in
    which the feature differs. Copy from the donor the columns whose position has a certain bit: the feature
    changes if its own column has that bit. A feature that is the same in every row gets column 0, to which
    it adds nothing.
    """
    first_row = cells[:, :1]  # [features, 1]
    donor_row = _differs(cells, first_row).argmax(1)  # [features]
    donors, donor_of_feature = np.unique(donor_row, return_inverse=True)
    digits = max(1, (table.shape[1] - 1).bit_length())
    bits = 1 << np.arange(digits)

    probes = {}  # a row for each bit and each donor
    for position, (name, column) in enumerate(table.items()):
        has_bit = (position & bits) > 0
        origin = np.where(has_bit[:, None], donors, 0)  # [bits, donors]: the donor, or the first row
        probes[name] = column.iloc[origin.ravel()].reset_index(drop=True)
    probed = cells_of(pd.DataFrame(probes)).reshape(len(cells), digits, len(donors))

    with_own_donor = probed[np.arange(len(cells)), :, donor_of_feature]  # [features, bits]
    return _differs(with_own_donor, first_row) @ bits


def _differs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Like ``!=``, but two missing cells are the same."""
    return (first != second) & ~(np.isnan(first) & np.isnan(second))
