"""Dates in their usual spellings."""

import re
import warnings
from collections.abc import Sequence

import pandas as pd

from relate.errors import RelateError

_TIME = r"(?:(?:T|,? +)\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR_FIRST = re.compile(rf"[12]\d{{3}}([-/.])\d{{1,2}}\1\d{{1,2}}{_TIME}|(?:19|20)\d\d-(?:0\d|1[012])", re.I)
_NAMED = re.compile(
    rf"{_WEEKDAY}(?:(?:{_DAY}[ -]?{_MONTH}|{_MONTH}[ -]{_DAY})"
    rf",?[ -]?(?:\d\d|\d{{4}})|{_MONTH}[ -]\d{{4}}){_TIME}",
    re.I,
)
# The lookahead keeps version numbers such as 1.2.10 out.
_YEAR_LAST = re.compile(
    rf"(?!(?:\d\.\d\d?|\d\d\.\d)\.\d\d$)(\d{{1,2}})([-/.])(\d{{1,2}})\2(\d{{4}}|\d\d)({_TIME})", re.I
)


def looks_like_date(text: str) -> bool:
    return bool(_YEAR_FIRST.fullmatch(text) or _YEAR_LAST.fullmatch(text) or _NAMED.fullmatch(text))


def is_day_first(texts: Sequence[str], name: str) -> bool | None:
    """Whether dates such as 01/02/2024 start with the day; None where the order does not matter."""
    found = [m for m in map(_YEAR_LAST.fullmatch, texts) if m and int(m[1]) != int(m[3])]
    if not found:
        return None
    day_first = next((m[0] for m in found if int(m[1]) > 12), None)
    month_first = next((m[0] for m in found if int(m[3]) > 12), None)
    if day_first and month_first:
        raise RelateError(
            f"Column {name!r} mixes day-first dates ({day_first}) with month-first dates ({month_first}); "
            "write them one way."
        )
    if day_first or month_first:
        return bool(day_first)
    if all(m[2] == "." for m in found):  # no country writes the month first with dots
        return True
    raise RelateError(
        f"The date {found[0][0]} in column {name!r} could start with the day or the month; "
        "read the file with the option dates set to day-first or month-first."
    )


def parse_dates(texts: Sequence[str], name: str, day_first: bool | None = None) -> pd.DatetimeIndex:
    """The texts as dates, with NaT for any that is not one. Times with a zone are given in UTC."""
    if day_first is None:
        day_first = is_day_first(texts, name)
    plain = pd.Index([_year_first(text, bool(day_first)) for text in texts], dtype=object)
    dates = pd.to_datetime(plain, format="ISO8601", errors="coerce", utc=True)
    if (dates.isna() & plain.notna()).any():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)
    return dates.tz_localize(None).as_unit("us")


def _year_first(text: str, day_first: bool) -> str | None:
    if match := _YEAR_LAST.fullmatch(text):
        first, _, second, digits, time = match.groups()
        day, month = (int(first), int(second)) if day_first else (int(second), int(first))
        year = int(digits) if len(digits) == 4 else 1969 + (int(digits) - 69) % 100  # as POSIX reads it
        return f"{year:04}-{month:02}-{day:02}{time}" if month <= 12 else None
    return text if looks_like_date(text) else None
