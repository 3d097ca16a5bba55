"""A column's cells as numbers, dates, labels or vectors, whatever pandas type holds them."""

import contextlib
import datetime
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from relate.data.dates import FIRST_YEAR, as_hours, find_order, parse_dates
from relate.errors import RelateError, warn

Label = str | int | float | bool

#: What people type for a missing number or date. In a column of categories these are categories.
GAP_MARKS = frozenset(
    {"", "?", "*", "-", "--", "–", "—", ".", "..", "na", "n/a", "n.a.", "n.a", "nan", "nat", "<na>", "null"}
    | {"none", "nil", "missing", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"}
)
#: A leading zero marks a code, such as 007 or 038.9. In 08 it may only be padding.
CODE = r"0\d{2,}|0\d+\.\d+"
SERIAL_DAYS = (20_000, 60_000)  # 1954 to 2064, as spreadsheets count
_SERIAL_DAY_OF_1970 = 25_569
#: A float holds this many digits exactly. Longer numbers stay text, or two labels could become one.
_EXACT_DIGITS = 15
_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.I | re.A)


def is_gap(value: object) -> bool:
    return isinstance(value, str) and value.strip().casefold() in GAP_MARKS


def holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "biufm" and not isinstance(column.dtype, pd.CategoricalDtype)


def holds_vectors(column: pd.Series) -> bool:
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        return False
    first = next((cell for cell in column if not _is_absent(cell)), None)
    return isinstance(first, np.ndarray | list)


def are_times(values: list[Any]) -> bool:
    return all(is_gap(value) or as_hours(str(value).strip()) is not None for value in values)


def distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position (-1 where missing) in the column's values, which are in order of appearance."""
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise RelateError(
            f"Column {column.name!r} holds nested values such as lists or dicts; flatten it or drop it."
        ) from error
    return codes, values.tolist()


def coded(column: pd.Series) -> tuple[np.ndarray, bool]:
    """A whole number for each value and -1 for a gap, and whether they are in the values' order."""
    ordered = holds_numbers(column) or column.dtype.kind == "M"
    if holds_vectors(column):
        column = column.map(lambda cell: np.asarray(cell, dtype=float).tobytes(), na_action="ignore")
    codes = pd.factorize(column, sort=True)[0] if ordered else distinct(column)[0]
    return codes.astype(np.int32), ordered


def as_label(value: Any) -> Label:
    """The value in a type that JSON keeps."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    plain = type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))
    return value if plain else str(value)


def spelling_key(text: str) -> str:
    """Text without its letter case, stray spaces or final full stop."""
    key = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    if len(key) == 2 and key[0] == key[1]:
        return text  # the genotypes AA, Aa and aa
    return key.removesuffix(".") or key


def loose_key(label: Label) -> str | float:
    """What two spellings of one category share: 'Yes ' and 'yes', or 1, '1.0' and 'TRUE'."""
    if not isinstance(label, str):
        return label
    text = spelling_key(label)
    if _NUMBER.fullmatch(text) and len(text) <= _EXACT_DIGITS:
        return float(text)
    return 1.0 if text == "true" else 0.0 if text == "false" else text


def as_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray | None]:
    """float64 values with NaN where missing and, unless there is none, a mask of the cells that are words."""
    words = None
    if column.dtype.kind == "c":
        raise _complex(column)
    if column.dtype.kind == "m":
        numbers = column.astype("timedelta64[ns]").dt.total_seconds().to_numpy(np.float64)
    elif isinstance(column.dtype, np.dtype) and holds_numbers(column):
        numbers = column.to_numpy().astype(np.float64, copy=False)
    elif holds_numbers(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, values = distinct(column)
        parsed = [_number(value, column) for value in values]
        if None in parsed and are_times(values):
            parsed = [math.nan if is_gap(value) else as_hours(str(value).strip()) for value in values]
        numbers = np.array([*parsed, None], dtype=np.float64)[codes]
        if None in parsed:
            words = np.array([number is None for number in parsed] + [False])[codes]
    if np.isinf(numbers).any():
        raise RelateError(
            f"Column {column.name!r} holds infinity (inf); replace it with a number or leave the cell empty."
        )
    return numbers, words


def as_days(column: pd.Series, order: str | None = None, first_year: int = FIRST_YEAR) -> np.ndarray:
    """Days since 1970, with NaN where missing."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return _days(column.to_numpy())
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return _days(column.dt.tz_convert(None).to_numpy())
    codes, values = distinct(column)
    texts = [str(value).strip() for value in values]
    present = [text for text in texts if not is_gap(text)]
    if present and all(_NUMBER.fullmatch(t) and SERIAL_DAYS[0] < float(t) < SERIAL_DAYS[1] for t in present):
        warn(f"Column {column.name!r} should hold dates, so its numbers are read as a spreadsheet's days.")
        return as_numbers(column)[0] - _SERIAL_DAY_OF_1970
    dates = parse_dates(texts, order or find_order(texts, str(column.name), first_year), first_year)
    if wrong := [texts[i] for i in np.flatnonzero(dates.isna()) if not is_gap(texts[i])]:
        raise RelateError(
            f"Column {column.name!r} holds dates, but {wrong[0]!r} is not one; correct or empty it."
        )
    return np.append(_days(dates.to_numpy()), np.nan)[codes]


def as_vectors(column: pd.Series, length: int | None = None) -> np.ndarray:
    """``[rows, length]`` values. Padding, which is all zeros or all NaN, comes back as NaN."""
    cells = column.tolist()
    present = [i for i, cell in enumerate(cells) if not _is_absent(cell)]
    stacked: np.ndarray = np.empty((0, length or 1))
    if present:
        stacked = np.empty(0)
        with contextlib.suppress(TypeError, ValueError):
            stacked = np.array([cells[i] for i in present])
    if stacked.ndim != 2 or stacked.dtype.kind not in "biuf" or length not in (None, stacked.shape[1]):
        size = f"length {length}" if length else "one length"
        raise RelateError(f"Every cell of column {column.name!r} must be a vector of real numbers of {size}.")
    vectors = np.full((len(cells), stacked.shape[1]), np.nan)
    vectors[present] = stacked
    vectors[(vectors == 0).all(1)] = np.nan
    if not (np.isfinite(vectors).all(1) | np.isnan(vectors).all(1)).all():
        raise RelateError(
            f"Column {column.name!r} has a vector that is infinite or partly NaN; fill it or make it all NaN."
        )
    return vectors


def _days(dates: np.ndarray) -> np.ndarray:
    return (dates.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _is_absent(cell: object) -> bool:
    return cell is None or cell is pd.NA or (isinstance(cell, float) and math.isnan(cell))


def _number(value: Any, column: pd.Series) -> float | None:
    if isinstance(value, str):
        return float(value) if _NUMBER.fullmatch(value.strip()) else math.nan if is_gap(value) else None
    if isinstance(value, complex | np.complexfloating):
        raise _complex(column)
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return float(value) if isinstance(value, int | float | Decimal | np.number | np.bool_) else None


def _complex(column: pd.Series) -> RelateError:
    return RelateError(
        f"Complex data not supported: split column {column.name!r} into its real and imaginary parts."
    )
