"""Dates and times of day in their usual spellings."""

import re
import warnings
from collections.abc import Sequence

import pandas as pd

from relate.data.limits import SAMPLED_VALUES
from relate.errors import RelateError

ORDERS = ("day-first", "month-first", "year-first")
#: A year of two digits falls in the century that starts here, as in Excel; in format 1, as in POSIX.
FIRST_YEAR, FORMER_FIRST_YEAR = 1930, 1969

_CLOCK = re.compile(r"(\d\d?(?=:)|\d\d(?=\.\d\d\.))[:.]([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.I)
_TIME = r"(?:(?:T|,? +)\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR_FIRST = re.compile(
    rf"(?:[12]\d{{3}}|9999)([-/.])\d{{1,2}}\1\d{{1,2}}{_TIME}|(?:19|20)\d\d-(?:0\d|1[012])", re.I
)
_NAMED = re.compile(
    rf"{_WEEKDAY}(?:(?:{_DAY}[ -]?{_MONTH}|{_MONTH}[ -]{_DAY})"
    rf",?[ -]?(?P<year>\d\d|\d{{4}})|{_MONTH}[ -]\d{{4}}){_TIME}",
    re.I,
)
# The lookahead keeps version numbers such as 1.2.10 out.
_YEAR_LAST = re.compile(
    rf"(?!(?:\d\.\d\d?|\d\d\.\d)\.\d\d$)(\d{{1,2}})([-/.])(\d{{1,2}})\2(?P<year>\d{{4}}|\d\d)({_TIME})", re.I
)


def looks_like_date(text: str) -> bool:
    if match := _YEAR_LAST.fullmatch(text):
        low, high = sorted((int(match[1]), int(match[3])))
        return (1 <= low <= 12 and high <= 31) or _may_start_with_year(match)
    return bool(_YEAR_FIRST.fullmatch(text) or _NAMED.fullmatch(text))


def as_hours(text: str) -> float | None:
    """The hours since midnight of a time such as 18:30, 6:30 pm or 18.30.00."""
    match = _CLOCK.fullmatch(text)
    if not match or int(match[1]) > (12 if match[4] else 24):
        return None
    hour = int(match[1]) % 12 + 12 * (match[4].lower() == "pm") if match[4] else int(match[1])
    return hour + int(match[2]) / 60 + float(match[3] or 0) / 3600


def find_order(texts: Sequence[str], name: str, first_year: int = FIRST_YEAR) -> str | None:
    """The order of dates such as 01/02/2024, which the column must show; None where it does not matter."""
    found = [match for match in map(_YEAR_LAST.fullmatch, texts) if match]
    if found and first_year != FORMER_FIRST_YEAR and all(map(_may_start_with_year, found)):
        firsts, lasts = ({int(match[k]) for match in found} for k in (1, 4))
        # Days vary more than years do.
        if found[0][2] == "-" or len(lasts) > len(firsts) or max(firsts) > 31:
            raise RelateError(
                f"{found[0][0]} in column {name!r} could start with the year; read the file with the option "
                "dates set to year-first, day-first or month-first, or name the column under categorical."
            )
    if not (found := [match for match in found if int(match[1]) != int(match[3])]):
        return None
    day_first = next((m[0] for m in found if int(m[1]) > 12), None)
    month_first = next((m[0] for m in found if int(m[3]) > 12), None)
    if day_first and month_first:
        raise RelateError(
            f"Column {name!r} mixes day-first dates ({day_first}) with month-first dates ({month_first}); "
            "write them one way, or name the column under categorical."
        )
    if day_first or month_first or all(m[2] == "." for m in found):  # no country has month.day.year
        return "month-first" if month_first else "day-first"
    raise RelateError(
        f"The date {found[0][0]} in column {name!r} could start with the day or the month; "
        "read the file with the option dates set to day-first or month-first."
    )


def parse_dates(texts: Sequence[str], order: str | None, first_year: int = FIRST_YEAR) -> pd.DatetimeIndex:
    """The texts as dates, with NaT for any that is not one. Times with a zone are given in UTC."""
    plain = pd.Index([_spelt_out(text, order, first_year) for text in texts], dtype=object)
    dates = pd.to_datetime(plain, format="ISO8601", errors="coerce", utc=True)
    if (dates.isna() & plain.notna()).any():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)
    return dates.tz_localize(None).as_unit("us")


def year_note(texts: Sequence[str]) -> str:
    """What to tell the user if the column's years have two digits."""
    for text in texts[:SAMPLED_VALUES]:
        match = _YEAR_LAST.fullmatch(text) or _NAMED.fullmatch(text)
        if match and len(match["year"] or "") == 2:
            return (
                f"is read as dates whose two-digit years, as in {text}, fall in {FIRST_YEAR} to "
                f"{FIRST_YEAR + 99}; the option dates sets their order, and categorical keeps them as text"
            )
    return ""


def _may_start_with_year(match: re.Match[str]) -> bool:
    return (
        len(match[1] + match[3]) == 4
        and len(match[4]) == 2
        and "01" <= match[3] <= "12"
        and "01" <= match[4] <= "31"
    )


def _spelt_out(text: str, order: str | None, first_year: int) -> str | None:
    """The date with all of its year, and in an order that cannot be mistaken."""

    def full(year: str) -> int:
        return int(year) if len(year) == 4 else first_year + (int(year) - first_year) % 100

    if match := _YEAR_LAST.fullmatch(text):
        a, _, b, c, time = match.groups()
        year, month, day = {"day-first": (c, b, a), "year-first": (a, b, c)}.get(order or "", (c, a, b))
        return f"{full(year):04}-{month:0>2}-{day:0>2}{time}" if int(month) <= 12 and len(day) < 3 else None
    if (match := _NAMED.fullmatch(text)) and match["year"] and first_year != FORMER_FIRST_YEAR:
        return f"{text[: match.start('year')]}{full(match['year'])}{text[match.end('year') :]}"
    return text if match or _YEAR_FIRST.fullmatch(text) else None
