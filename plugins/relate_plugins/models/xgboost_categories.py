"""The categories that an XGBoost model stores, which it garbles if they are not ASCII.

From pandas, XGBoost 3.1 and 3.2 join the categories and encode them as UTF-8, but measure them in characters.
"Köln" and "Wien" are stored as "Köl" and "nWie": the cuts are in the wrong places, and the end is lost.
"""

import codecs
import warnings
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import pandas as pd
import pyarrow as pa

from relate import RelateError, RelateWarning


def stored_categories(booster: Any) -> dict[int, pa.Array]:
    """By the feature's position. Before XGBoost 3.1 none are stored, and a table's own codes are used."""
    if not hasattr(booster, "get_categories"):
        return {}
    stored = booster.get_categories(export_to_arrow=True)
    listed = [] if stored.empty() else stored.to_arrow()
    return {position: values for position, (_, values) in enumerate(listed) if values is not None}


def is_ascii(stored: pa.Array) -> bool:
    """Whether the categories are numbers or plain ASCII, which are stored as they were."""
    return not pa.types.is_string(stored.type) or b"".join(_pieces(stored)).isascii()


def categories_of(stored: pa.Array, cells: Iterable[Any], column: str) -> list[Any]:
    """The categories of the fit, in order. A column's distinct ``cells`` supply what the model has lost."""
    if is_ascii(stored):
        return stored.to_pylist()
    pieces = _pieces(stored)
    as_stored = [piece.decode(errors="replace") for piece in pieces]
    texts = [cell for cell in cells if isinstance(cell, str)]
    joined = codecs.getincrementaldecoder("utf-8")().decode(
        b"".join(pieces)
    )  # up to the last whole character
    lengths = [len(piece) for piece in pieces]
    starts = [joined[end - length : end] for end, length in zip(accumulate(lengths), lengths, strict=True)]
    whole = [start for start, length in zip(starts, lengths, strict=True) if len(start) == length]

    # From Arrow or polars they are stored rightly, and then the cells agree with them as they are.
    if _is_text(pieces) and len(set(texts) & set(as_stored)) > len(set(texts) & set(whole)):
        return as_stored
    lost = list(zip(starts, lengths, strict=True))[len(whole) :]
    return whole + _completed(lost, sorted(set(texts) - set(whole)), whole == sorted(whole), column)


def needs_arrow(stored: dict[int, pa.Array], rows: Any) -> bool:
    """Whether the model has these rows' categories as they are, and would garble them from pandas."""
    risky = {position: values for position, values in stored.items() if not is_ascii(values)}
    if not risky or not isinstance(rows, pd.DataFrame):
        return False
    for position, values in risky.items():
        offered = rows.iloc[:, position].astype("category").cat.categories
        if not {str(category).encode() for category in offered} <= set(_pieces(values)):
            return False
    return True


def as_arrow(rows: Any) -> Any:
    return pa.Table.from_pandas(rows, preserve_index=False) if isinstance(rows, pd.DataFrame) else rows


def _pieces(stored: pa.Array) -> list[bytes]:
    return stored.view(pa.binary()).to_pylist()


def _is_text(pieces: list[bytes]) -> bool:
    return all(piece.decode(errors="ignore").encode() == piece for piece in pieces)


def _completed(lost: list[tuple[str, int]], others: list[str], in_order: bool, column: str) -> list[str]:
    """The last categories, of which only the lengths and perhaps a start are known, from the other cells."""
    fitting = [
        [text for text in others if len(text) == length and text.startswith(start)] for start, length in lost
    ]
    certain = [texts[0] for texts in fitting if len(texts) == 1]
    if len(set(certain)) == len(lost):
        return certain
    if in_order and len(others) == len(lost) and all(map(list.__contains__, fitting, others)):
        warnings.warn(
            f"XGBoost has lost the last {len(lost)} categories of {column!r}, as it does with text that is "
            "not ASCII. They are taken to be the table's other values in sorted order, as pandas has them.",
            RelateWarning,
            stacklevel=2,
        )
        return others
    raise RelateError(
        f"XGBoost has lost the last {len(lost)} categories of {column!r}, as it does with text that is not "
        "ASCII, and the table does not show which they were; fit the model on ASCII names or on numbers, or "
        "call relate from Python with the dtypes of the fit."
    )
