"""Giving columns of text their types."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from relate.data.cells import is_gap, spelling_key
from relate.data.dates import looks_like_date, parse_dates
from relate.data.reading.numbers import Readings
from relate.errors import listing

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\ufeff]")
_SERIAL_DAYS = (20_000, 60_000)  # 1954 to 2064, as spreadsheets count


def tidy(text: str) -> str:
    """Text without stray spaces or invisible characters, and with its accents composed."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def type_columns(
    columns: dict[str, pa.ChunkedArray],
    notes: list[str],
    *,
    decimal: str | None,
    usual_decimal: str | None,
    day_first: bool | None,
    as_written: Collection[str],
) -> dict[str, pd.Series]:
    """Each column as numbers, dates, booleans or text. All the work is done on its distinct values.

    ``usual_decimal`` is the mark to assume where no number in the file shows which is meant.
    """
    encoded = {name: column.combine_chunks().dictionary_encode() for name, column in columns.items()}
    readings = {
        name: Readings.of(cells.dictionary) for name, cells in encoded.items() if name not in as_written
    }
    needed = {
        mark for reading in readings.values() if reading and len(reading.needs) == 1 for mark in reading.needs
    }
    if needed:
        usual_decimal = needed.pop() if len(needed) == 1 else None
    typed = {}
    for name, cells in encoded.items():
        codes = cells.indices.to_numpy()
        counts = np.bincount(codes, minlength=len(cells.dictionary))
        if name in as_written:
            values = _text([tidy(text) for text in cells.dictionary.to_pylist()])
        elif reading := readings[name]:
            mark = decimal or reading.mark(name, cells.dictionary, usual_decimal)
            if mark == "," and not decimal and usual_decimal is None and reading.needs:
                notes.append(f"Column {name!r} is read with decimal commas, unlike other columns.")
            values = _numbers(name, cells.dictionary, counts, reading.by_mark[mark], reading.unit, notes)
        else:
            values = _words(
                name, [tidy(text) for text in cells.dictionary.to_pylist()], counts, day_first, notes
            )
        typed[name] = values.take(codes).reset_index(drop=True)
    return typed


def _numbers(
    name: str, texts: pa.Array, counts: np.ndarray, numbers: np.ndarray, unit: str, notes: list[str]
) -> pd.Series:
    others = {int(i): tidy(texts[i].as_py()) for i in np.flatnonzero(np.isnan(numbers))}
    words = [i for i, text in others.items() if not is_gap(text)]
    if words and (
        len(numbers) - len(others) <= 10 or counts[words].sum() > 0.1 * counts[~np.isnan(numbers)].sum()
    ):
        return _categories(name, [tidy(text) for text in texts.to_pylist()], counts, notes)
    if unit:
        notes.append(f"Column {name!r} is read as numbers without their unit, {unit}.")
    if words:  # the words stay for the user to see; the numbers get a spelling that anything can read
        return _text([others.get(i, repr(number)) for i, number in enumerate(numbers.tolist())])
    if marks := [text for text in others.values() if text]:
        notes.append(f"In column {name!r}, {listing(marks)} counts as missing.")
    named_date = re.search(r"(?:^|[\W_])date(?:$|[\W_])", name, re.I)
    if named_date and _SERIAL_DAYS[0] < np.nanmin(numbers) and np.nanmax(numbers) < _SERIAL_DAYS[1]:
        notes.append(f"Column {name!r} is read as a spreadsheet's day numbers.")
        return pd.Series(pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s").as_unit("us"))
    whole = (np.abs(numbers) < 2**53).all() and (numbers == np.round(numbers)).all()
    return pd.Series(numbers.astype(np.int64) if whole else numbers)


def _words(
    name: str, texts: list[str], counts: np.ndarray, day_first: bool | None, notes: list[str]
) -> pd.Series:
    present = [text for text in texts if not is_gap(text)]
    if present and all(text.lower() in ("true", "false") for text in present):
        values = pd.Series([None if is_gap(text) else text.lower() == "true" for text in texts])
        return values.astype(bool if len(present) == len(texts) else "boolean")
    if present and all(map(looks_like_date, present)):
        dates = parse_dates(texts, name, day_first)
        if dates.notna().sum() == len(present):
            return pd.Series(dates)
    if not any(texts):
        return pd.Series(np.full(len(texts), np.nan))
    return _categories(name, texts, counts, notes)


def _categories(name: str, texts: list[str], counts: np.ndarray, notes: list[str]) -> pd.Series:
    """The texts, with each category in its commonest spelling."""
    if len(texts) > max(100, counts.sum() / 2):
        return _text(texts)  # identifiers or sentences, in which case can matter
    keys = [spelling_key(text) for text in texts]
    spellings: dict[str, Counter[str]] = {}
    for key, text, count in zip(keys, texts, counts.tolist(), strict=True):
        spellings.setdefault(key, Counter())[text] += count
    chosen = {key: max(found, key=found.__getitem__) for key, found in spellings.items()}
    if merged := [found for found in spellings.values() if len(found) > 1]:
        notes.append(
            f"In column {name!r}, spellings such as {listing(merged[0], 3)} count as one category; "
            "the option categorical keeps them apart."
        )
    return _text([chosen[key] for key in keys])


def _text(texts: list[str]) -> pd.Series:
    return pd.Series([text or np.nan for text in texts])
