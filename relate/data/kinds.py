"""Which columns become nodes, and of what kind."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from relate.data import cells
from relate.data.dates import looks_like_date, year_note
from relate.data.limits import MOST_NODES, SAMPLED_VALUES
from relate.errors import RelateError, listing

#: With fewer rows, values that are all different say nothing about a column.
_ENOUGH_ROWS = 20
#: Text is read as numbers, or as dates, if this share of it is. A lower one forgives more typing errors,
#: and turns more real words into gaps.
_LEAST_PARSED = 0.9
#: From this share of numbers, a column that stays text gets a notice. A lower one gives more notices.
_DOUBTFUL_PARSED = 0.7
#: Up to this many distinct numbers among words are categories, as in "1", "2", "3 or more".
_FEW_NUMBERS = 10
#: Text with more distinct values than this share of its rows is an identifier, whatever its name. A lower
#: share also leaves out real categories that are merely many.
_IDENTIFIER_SHARE = 0.9
#: The mean number of words of free text, and the least letters of a sequence. Lower ones take long names
#: of categories, or short codes, for them.
_FREE_TEXT_WORDS, _SEQUENCE_LETTERS = 4, 8
#: A tick box must be ticked, and empty, in one of this many rows. A rarer mark is too little to learn from.
_ROWS_PER_TICK = 100
#: A code for a gap, such as 9, 99 or -1, is no smaller digit, and comes at least this often. Lower bars
#: take counts and single outliers for codes.
_LEAST_GAP_CODE, _FEWEST_GAP_CODES = 9, 3
_INDEX_NAME = re.compile(r"|index|level_\d|unnamed:? ?\d+|__index_level_\d+__|rownames?", re.I)
_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid", "rownumber", "mrn"}


class Guess(NamedTuple):
    kind: str | None  # None for a column that is left out
    remark: str = ""  # why it is left out, or what is doubtful about it
    far_values: tuple[float, ...] = ()  # those that repeat far from the rest, as a code for a gap does


def choose_columns(
    frame: pd.DataFrame, *, drop: Any = (), categorical: Any = (), numeric: Any = ()
) -> tuple[dict[str, str], list[str]]:
    """The kind of each column that is kept, and notices about those that are left out or doubtful."""
    guesses = guess_kinds(frame, drop=drop, categorical=categorical, numeric=numeric)
    kinds = {name: guess.kind for name, guess in guesses.items() if guess.kind}
    notices = guess_notices(guesses)
    require_usable(kinds, notices, frame.shape)
    return kinds, notices


def require_usable(kinds: Mapping[str, str], notices: Sequence[str], shape: tuple[int, int]) -> None:
    """Refuse a table with no column to learn from, or with too many."""
    if not kinds:
        reasons = (
            " ".join(notices) or f"It has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
        raise RelateError(f"The table has no column to learn from. {reasons}")
    if len(kinds) > MOST_NODES:
        raise RelateError(
            f"The table has {len(kinds):,} usable columns and the limit is {MOST_NODES:,}; select some first."
        )


def guess_kinds(
    frame: pd.DataFrame, *, drop: Any = (), categorical: Any = (), numeric: Any = (), lenient: bool = False
) -> dict[str, Guess]:
    """A guess for each column that is not dropped. If ``lenient``, one that cannot be read is left out."""
    told: dict[str, str] = {}
    for option, names in {"drop": drop, "categorical": categorical, "numeric": numeric}.items():
        for name in _named(frame, names, option):
            if told.setdefault(name, option) != option:
                raise RelateError(
                    f"Column {name!r} is named under both {told[name]} and {option}; choose one."
                )
    guesses = {}
    for name in frame.columns:
        if told.get(name) == "drop":
            continue
        try:
            guesses[name] = _guess(frame[name], told.get(name))
        except RelateError as error:
            if not lenient:
                raise
            guesses[name] = Guess(None, f"it cannot be read ({error})")
    return guesses


def guess_notices(guesses: dict[str, Guess]) -> list[str]:
    left_out: dict[str, list[str]] = {}
    for name, guess in guesses.items():
        if guess.kind is None:
            left_out.setdefault(guess.remark, []).append(name)
    notices = [f"Left out {listing(names)}: {reason}." for reason, names in left_out.items()]
    for value in dict.fromkeys(value for guess in guesses.values() for value in guess.far_values):
        if len(names := [name for name, guess in guesses.items() if value in guess.far_values]) > 1:
            notices.append(
                f"The value {value:.10g} repeats far from all others in {listing(names, 5)}. If it marks "
                f"a gap, read the file with the option missing=[{value:.10g}], or replace it with NaN."
            )
    return notices + [f"Column {name!r} {g.remark}." for name, g in guesses.items() if g.kind and g.remark]


def _named(frame: pd.DataFrame, names: Any, option: str) -> list[str]:
    """Column names, from one name or several. An integer that is not a name is a position."""
    found = []
    for name in names if isinstance(names, Iterable) and not isinstance(names, str) else [names]:
        if str(name) in frame.columns:
            found.append(str(name))
        elif isinstance(name, int | np.integer) and 0 <= name < frame.shape[1]:
            found.append(frame.columns[name])
        elif name is not None:
            raise RelateError(
                f"The option {option} names {str(name)!r}, "
                f"which is not among the columns {listing(frame.columns)}."
            )
    return found


def _guess(column: pd.Series, told: str | None) -> Guess:
    if cells.holds_vectors(column):
        if told:
            raise RelateError(f"Column {column.name!r} holds vectors, so it cannot be {told}.")
        return Guess(None, "empty") if np.isnan(cells.as_vectors(column)).all() else Guess("vector")
    if cells.holds_numbers(column) or column.dtype.kind == "c":
        return _from_numbers(column, cells.as_numbers(column)[0], told)
    codes, values = cells.distinct(column)
    if plain := _without_variety(len(values), int((codes >= 0).sum()), len(column)):
        return plain
    if told == "categorical" or (told is None and isinstance(column.dtype, pd.CategoricalDtype)):
        return Guess("categorical")
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype) or _are_dates(values):
        cells.as_days(column)  # a wrong or ambiguous date is reported now
        return Guess("date", year_note([str(value).strip() for value in values[:SAMPLED_VALUES]]))
    return _from_text(column, codes, values, told)


def _without_variety(different: int, present: int, rows: int) -> Guess | None:
    if different == 0:
        return Guess(None, "empty")
    if different > 1:
        return None
    # A mark that is either there or not, as in a tick box, does vary.
    return (
        Guess("categorical")
        if min(present, rows - present) >= max(2, rows / _ROWS_PER_TICK)
        else Guess(None, "constant")
    )


def _from_numbers(column: pd.Series, numbers: np.ndarray, told: str | None) -> Guess:
    present = numbers[~np.isnan(numbers)]
    different = 0 if not len(present) else 1 if present.min() == present.max() else 2
    if plain := _without_variety(different, len(present), len(numbers)):
        return plain
    if told:
        return Guess(told, far_values=_far_values(present) if told == "numeric" else ())
    if ((present == 0) | (present == 1)).all():
        return Guess("boolean")
    if (present == np.round(present)).all():
        name, many = str(column.name), len(present) >= _ENOUGH_ROWS
        if _INDEX_NAME.fullmatch(name) and len(np.unique(present)) == len(numbers):
            return Guess(None, "a saved row index (the option numeric keeps it)")
        if many and _named_like_identifier(name) and column.nunique() > len(present) / 2:
            return Guess(None, "an identifier (the option numeric keeps it)")
        if many and present[0] in (0, 1) and (np.diff(present) == 1).all():
            return Guess("numeric", "counts the rows; drop it unless it is a measurement")
    return Guess("numeric", far_values=_far_values(present))


def _far_values(numbers: np.ndarray) -> tuple[float, ...]:
    """The ends that repeat, further from the other numbers than those are from each other."""
    found = []
    for end in (numbers.min(), numbers.max()):
        if 0 <= end < _LEAST_GAP_CODE:
            continue
        rest = numbers[numbers != end]
        if len(numbers) - len(rest) >= _FEWEST_GAP_CODES:
            near, far = sorted((abs(rest.min() - end), abs(rest.max() - end)))
            found += [float(end)] if near > far - near > 0 else []
    return tuple(found)


def _from_text(column: pd.Series, codes: np.ndarray, values: list[Any], told: str | None) -> Guess:
    numbers, words = cells.as_numbers(column)
    count = int((~np.isnan(numbers)).sum())
    coded = told is None and any(isinstance(v, str) and re.fullmatch(cells.CODE, v) for v in values)
    remark = ""
    if words is None and count:
        spellings = {value.strip() for value in values if isinstance(value, str) and not cells.is_gap(value)}
        if cells.are_times(values):
            return Guess("numeric", "is read as hours since midnight; the option categorical changes that")
        if not coded and (told or len(spellings) <= pd.Series(numbers).nunique()):
            return _from_numbers(column, numbers, told)
        cause = "its numbers start with zeros" if coded else "different texts in it spell one number"
        remark = f"is read as categories because {cause}; the option numeric changes that"
    if words is not None and not coded:
        share = count / (count + words.sum())
        odd = f"{words.sum():,} of its cells, such as {str(column[words].iloc[0])!r}, are not numbers"
        if count and (told or (share >= _LEAST_PARSED and pd.Series(numbers).nunique() > _FEW_NUMBERS)):
            guess = _from_numbers(column, numbers, told)
            if guess.kind:
                return guess._replace(remark=f"is read as numbers; {odd} and count as missing")
        elif share >= _DOUBTFUL_PARSED:
            remark = f"is read as categories because {odd}; the option numeric makes those missing instead"
    if told:
        raise RelateError(f"Column {column.name!r} holds no numbers, so it cannot be numeric.")
    present = int((codes >= 0).sum())
    if present >= _ENOUGH_ROWS and len(values) > present / 2:
        if np.mean([len(str(value).split()) for value in values[:SAMPLED_VALUES]]) >= _FREE_TEXT_WORDS:
            return Guess(None, "free text (relate.embed_text turns text into columns)")
        if _are_sequences(values[:SAMPLED_VALUES]):
            return Guess(None, "sequences (relate.split_sequences makes a column of each position)")
        if len(values) > _IDENTIFIER_SHARE * present or _named_like_identifier(str(column.name)):
            return Guess(None, "an identifier, as its values hardly repeat (the option categorical keeps it)")
    return Guess("categorical", remark)


def _are_dates(values: list[Any]) -> bool:
    texts = [str(value).strip() for value in values[:SAMPLED_VALUES] if not cells.is_gap(value)]
    return bool(texts) and np.mean([looks_like_date(text) for text in texts]).item() >= _LEAST_PARSED


def _are_sequences(values: list[Any]) -> bool:
    texts = [str(value) for value in values]
    return len(texts[0]) >= _SEQUENCE_LETTERS and all(
        len(text) == len(texts[0]) and text.isalpha() for text in texts
    )


def _named_like_identifier(name: str) -> bool:
    words = re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).strip().lower())
    return words[0] in _ID_WORDS or words[-1] in _ID_WORDS or "".join(words) in _ID_WORDS
