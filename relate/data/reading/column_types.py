"""Giving columns of text their types."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from relate.data.cells import SERIAL_DAYS, is_gap, spelling_key
from relate.data.dates import find_order, looks_like_date, parse_dates, year_note
from relate.data.reading.numbers import Readings
from relate.errors import listing

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\ufeff]")
#: Words among numbers become gaps only beside more distinct numbers than this, and up to this share of
#: them. Looser bars forgive more typing errors, and lose more real categories.
_FEW_NUMBERS, _MOST_STRAY_WORDS = 10, 0.1
#: Up to this many distinct values may be categories, whose spellings are compared. A higher bar also
#: merges identifiers that differ only in case.
_FEW_SPELLINGS = 100


def tidy(text: str) -> str:
    """Text without stray spaces or invisible characters, and with its accents composed."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


@dataclass(frozen=True)
class Conventions:
    """How one file writes its cells."""

    #: The decimal mark, if the user gave it; and those that the file's form or its other columns imply.
    decimal: str | None
    shown: frozenset[str]
    #: Of dates such as 01/02/2024.
    order: str | None
    #: What stands for a missing cell.
    codes: list[str]
    #: Such a file spells each number in one way, so a second spelling was saved as text on purpose.
    has_types: bool

    @classmethod
    def of_file(
        cls,
        decimal: str | None,
        order: str | None,
        missing: Iterable[Any],
        delimiter: str | None,
        *,
        has_types: bool,
    ) -> Self:
        shown = frozenset("." if has_types or delimiter == "," else ())
        return cls(decimal, shown, order, [str(code).strip() for code in missing], has_types)

    def with_marks(self, needs: Iterable[frozenset[str]]) -> Self:
        """With the marks that the file's columns need."""
        return replace(self, shown=self.shown.union(*needs))


def type_columns(
    columns: dict[str, pa.ChunkedArray],
    notes: list[str],
    conventions: Conventions,
    as_written: Collection[str],
) -> dict[str, pd.Series]:
    """Each column as numbers, dates, booleans or text. All the work is done on its distinct values."""
    encoded = {name: column.combine_chunks().dictionary_encode() for name, column in columns.items()}
    readings = {name: Readings.of(c.dictionary) for name, c in encoded.items() if name not in as_written}
    conventions = conventions.with_marks(reading.needs for reading in readings.values() if reading)
    typed = {}
    for name, cells in encoded.items():
        codes, texts = cells.indices.to_numpy(), cells.dictionary
        if name in as_written:
            values = _text([tidy(text) for text in texts.to_pylist()])
        else:
            counts = np.bincount(codes, minlength=len(texts))
            values = type_texts(name, texts, counts, readings[name], conventions, notes)
        typed[name] = pd.Series(values.array.take(codes), copy=False)
    return typed


def type_texts(
    name: str,
    texts: pa.Array,
    counts: np.ndarray,
    reading: Readings | None,
    conventions: Conventions,
    notes: list[str],
) -> pd.Series:
    """The value of each of a column's distinct texts, which occur so many times."""
    if reading:
        mark = reading.mark(name, texts, conventions.decimal, set(conventions.shown), notes)
        values = _numbers(name, texts, counts, reading.by_mark[mark], reading, conventions.has_types, notes)
        if values is not None:
            return values
    return _words(name, [tidy(text) for text in texts.to_pylist()], counts, conventions.order, notes)


def blank_codes(texts: pa.ChunkedArray, codes: list[str]) -> pa.ChunkedArray:
    """Text in which the codes for a missing cell are empty."""
    if not codes:
        return texts
    spelt = pa.array([*codes, *(f"{code} 00:00:00" for code in codes)], pa.large_string())
    return pc.if_else(pc.is_in(texts, spelt), "", texts)


def without_codes(column: pd.Series, codes: list[str]) -> pd.Series:
    """The column without the codes in their other spellings, such as -200,0 or a typed date."""
    if codes and isinstance(column.dtype, pd.CategoricalDtype):
        known = column.cat.categories
        return column.cat.remove_categories(
            known[known.isin(codes) | without_codes(pd.Series(known), codes).isna()]
        )
    if codes and column.dtype.kind == "M":
        return column.mask(column.dt.strftime("%Y-%m-%d").isin(codes))
    if codes and (column.dtype.kind in "iuf" or holds_text(column)):
        numbers = pd.to_numeric(pd.Series(codes), errors="coerce").dropna().astype(float).tolist()
        if column.dtype.kind == "f":  # in single precision, -999.9 is another number
            numbers = list(pd.array(numbers, dtype=column.dtype))
        return column.mask(column.isin(numbers if column.dtype.kind in "iuf" else list(map(repr, numbers))))
    return column


def holds_text(column: pd.Series) -> bool:
    return len(column) > 0 and pd.api.types.infer_dtype(column) == "string"


def with_own_spelling(tidied: pd.Series, written: list[str]) -> pd.Series:
    """A column of text with what `tidy` took from it. A cell that is more than tidier stays as it is."""
    cells = _text(written)
    forms = {text: tidy(text) for text in set(written)}
    return cells.where(cells.map(forms) == tidied.fillna(""), tidied)


def _numbers(
    name: str,
    texts: pa.Array,
    counts: np.ndarray,
    numbers: np.ndarray,
    reading: Readings,
    has_types: bool,
    notes: list[str],
) -> pd.Series | None:
    absent = np.isnan(numbers)
    others = {int(i): tidy(texts[i].as_py()) for i in np.flatnonzero(absent)}
    words = [i for i, text in others.items() if not is_gap(text)]
    if words and (
        reading.lists
        or (~absent).sum() <= _FEW_NUMBERS
        or counts[words].sum() > _MOST_STRAY_WORDS * counts[~absent].sum()
    ):
        return None
    if (has_types or len(numbers) <= _FEW_SPELLINGS) and (
        again := pd.Index(numbers).duplicated() & ~absent
    ).any():
        twins = listing(texts.filter(pa.array(numbers == numbers[again][0])).to_pylist(), 3)
        if has_types:
            notes.append(
                f"Column {name!r} stays text, to keep {twins} apart; the option numeric merges them."
            )
            return _text([tidy(text) for text in texts.to_pylist()]).astype("category")
        notes.append(f"In column {name!r}, {twins} are one number; the option categorical keeps them apart.")
    if reading.unit:
        notes.append(f"Column {name!r} is read as numbers without their unit, {reading.unit}.")
    if (numbers < 0).any() and (signed := texts.filter(pc.match_substring_regex(texts, r"^\(.*\d|\d-$"))):
        notes.append(f"In column {name!r}, {signed[0]} is negative; the option categorical keeps it as text.")
    if words:  # the words stay for the user to see; the numbers get a spelling that anything can read
        return _text([others.get(i, repr(number)) for i, number in enumerate(numbers.tolist())])
    _note_gaps(name, list(others.values()), notes)
    if (
        re.search(r"(?:^|[\W_])date(?:$|[\W_])", name, re.I)
        and SERIAL_DAYS[0] < np.nanmin(numbers) <= np.nanmax(numbers) < SERIAL_DAYS[1]
    ):
        notes.append(f"Column {name!r} may hold a spreadsheet's day numbers; they stay numbers, not dates.")
    whole = (np.abs(numbers) < 2**53).all() and (numbers == np.round(numbers)).all()
    return pd.Series(numbers.astype(np.int64) if whole else numbers)


def _words(name: str, texts: list[str], counts: np.ndarray, order: str | None, notes: list[str]) -> pd.Series:
    present = [text for text in texts if not is_gap(text)]
    if present and all(text.lower() in ("true", "false") for text in present):
        _note_gaps(name, texts, notes)
        values = pd.Series([None if is_gap(text) else text.lower() == "true" for text in texts])
        return values.astype(bool if len(present) == len(texts) else "boolean")
    if present and all(map(looks_like_date, present)):
        dates = parse_dates(texts, order or find_order(texts, name))
        if dates.notna().sum() == len(present):
            _note_gaps(name, texts, notes)
            if note := year_note(texts):
                notes.append(f"Column {name!r} {note}.")
            return pd.Series(dates)
    if len(texts) > max(_FEW_SPELLINGS, counts.sum() / 2):
        return _text(texts)  # identifiers or sentences, in which case can matter
    spellings: dict[str, list[str]] = {}
    for i in np.argsort(-counts, kind="stable"):
        spellings.setdefault(spelling_key(texts[i]), []).append(texts[i])
    merged = [found for found in spellings.values() if len(set(found)) > 1]
    if not merged or any(_case_has_meaning(text) for found in merged for text in found):
        return _text(texts)
    notes.append(
        f"In column {name!r}, spellings such as {listing(dict.fromkeys(merged[0]), 3)} count as one "
        "category; the option categorical keeps them apart."
    )
    return _text([spellings[spelling_key(text)][0] for text in texts])


def _case_has_meaning(text: str) -> bool:
    """Single or doubled letters, as in the genotype Aabb, and case that no typist slips into, as in mW."""
    slips = (text.lower(), text.upper(), text.title(), text.capitalize())
    return (text not in slips and not is_gap(text)) or bool(
        re.fullmatch(r"[^\W\d]|(?:(\w)/?\1)+", text.lower())
    )


def _note_gaps(name: str, texts: list[str], notes: list[str]) -> None:
    if marks := [text for text in texts if text and is_gap(text)]:
        notes.append(f"In column {name!r}, {listing(marks)} counts as missing.")


def _text(texts: list[str]) -> pd.Series:
    return pd.Series([text or np.nan for text in texts])
