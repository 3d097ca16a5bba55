"""Rows that come after a model was checked, held to the columns of its background."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from relate.data import cells
from relate.errors import RelateError

#: Many models compute in single precision, and refuse a number that is infinite there.
_LARGEST = float(np.finfo(np.float32).max)
#: What a column holds, in words, by pandas' name for its cells. Any other column is left to the model.
_CONTENTS = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "boolean"], "numbers"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "dates"),
    **dict.fromkeys(["timedelta64", "timedelta"], "durations"),
    "string": "text",
}


class KnownColumns:
    """The types of a background's columns, and the sorts of cell on which the model was checked."""

    def __init__(self, background: pd.DataFrame) -> None:
        columns = [column for _, column in background.items()]
        self._dtypes = [column.dtype for column in columns]
        self._contents = [_content(column) for column in columns]
        self._has_gaps = background.isna().any().to_numpy()
        self._labels = {at: _labels(column) for at, column in enumerate(columns) if _is_labelled(column)}
        self._numeric = np.flatnonzero([is_numeric_dtype(dtype) for dtype in self._dtypes])
        self._is_whole = np.array([self._dtypes[at].kind in "biu" for at in self._numeric], bool)

    def conform(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows in the background's types, or an error for a column that holds something else.

        One row seldom has them: its categories are its own, and pandas makes an object of a lone None.
        """
        conformed = rows
        for at, (dtype, known) in enumerate(zip(rows.dtypes.tolist(), self._dtypes, strict=True)):
            if _is_plain_number(dtype) and _is_plain_number(known):
                continue
            if conformed is rows:
                conformed = rows.copy(deep=False)
            conformed.isetitem(at, self._conform_column(rows.iloc[:, at], at))
        return conformed

    def unfamiliar(self, rows: pd.DataFrame) -> np.ndarray:
        """``[rows, columns]``: the gaps, labels, fractions and infinities of columns that had none such."""
        if len(self._numeric) == rows.shape[1]:
            return self._unfamiliar_numbers(rows)
        found = rows.isna().to_numpy() & ~self._has_gaps
        found[:, self._numeric] = self._unfamiliar_numbers(rows.iloc[:, self._numeric])
        for at, labels in self._labels.items():
            column = rows.iloc[:, at]
            found[:, at] |= (labels.get_indexer(column) < 0) & column.notna().to_numpy()
        return found

    def _unfamiliar_numbers(self, columns: pd.DataFrame) -> np.ndarray:
        numbers = columns.to_numpy(float)
        is_new_gap = np.isnan(numbers) & ~self._has_gaps[self._numeric]
        is_new_fraction = (numbers > np.floor(numbers)) & self._is_whole
        return is_new_gap | is_new_fraction | (np.abs(numbers) > _LARGEST)

    def _conform_column(self, column: pd.Series, at: int) -> pd.Series:
        known, wanted = self._dtypes[at], self._contents[at]
        is_categorical = isinstance(known, pd.CategoricalDtype)
        if is_categorical and column.dtype == known and column.cat.categories.equals(known.categories):
            return column
        if wanted is not None and _content(column) != wanted:
            _refuse_other_content(column, wanted)
        if is_categorical:
            # New categories go last, since some models read the codes.
            labels = column.astype(object)
            new = pd.Index(labels.dropna().unique().tolist()).difference(known.categories, sort=False)
            categories = known.categories.append(new) if len(new) else known.categories
            return pd.Series(pd.Categorical(labels, categories, known.ordered), column.index)
        if column.dtype == known or wanted is None:
            return column
        if is_numeric_dtype(known):
            return _as_numbers(column)
        return column.astype(object).astype(known)


def _content(column: pd.Series) -> str | None:
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    return _CONTENTS.get(infer_dtype(column.cat.categories if is_categorical else column))


def _refuse_other_content(column: pd.Series, wanted: str) -> None:
    """Raise for the first cell that is neither missing nor what the background holds."""
    wrong = [cell for cell in column.dropna().tolist() if _CONTENTS.get(infer_dtype([cell])) != wanted]
    if wrong:
        # One word makes text of a file's whole column, and that word is the cell to show.
        words = (cell for cell in wrong if isinstance(cells.loose_key(cells.as_label(cell)), str))
        shown = next(words, wrong[0])
        raise RelateError(
            f"Column {column.name!r} holds {shown!r} ({type(shown).__name__}), where the background holds "
            f"{wanted}; correct the cell, or convert the column."
        )


def _as_numbers(column: pd.Series) -> pd.Series:
    """NumPy's numbers, from objects, categories or pandas' own types."""
    if column.hasnans:
        return pd.Series(column.astype(object).to_numpy(float, na_value=np.nan), column.index)
    return pd.to_numeric(column.astype(object))


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _is_labelled(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) or _content(column) == "text"


def _labels(column: pd.Series) -> pd.Index:
    return pd.Index(column.dropna().unique().tolist())
