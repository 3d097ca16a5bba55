"""An ARFF file, as Weka, OpenML and scikit-survival have them."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from relate.data.reading.source import check_size, check_width
from relate.errors import RelateError

_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s++|%[^\r\n]*+)*+@relation\s", re.I)
#: The library knows no dates, so they are read as text, and typed as in any other file. It also rounds
#: the values of an "integer" attribute down, where Weka takes that for one more name of "numeric".
_ATTRIBUTE = r"""^([ \t]*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)"""
_DATE = re.compile(_ATTRIBUTE + r"date\b.*", re.I | re.M)
_INTEGER = re.compile(_ATTRIBUTE + r"integer\b.*", re.I | re.M)
#: Weka takes a tab after a keyword, and the library only a space.
_KEYWORD = re.compile(r"^[ \t]*(@relation|@attribute)[ \t]+", re.I | re.M)


def is_arff(start: bytes, path: Path) -> bool:
    return bool(_START.match(start)) or path.suffix.lower() == ".arff"


def read_arff(text: str, path: Path, max_megabytes: float) -> pd.DataFrame:
    """A nominal attribute is a column of categories, also where those are numbers."""
    import arff

    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    text = _KEYWORD.sub(r"\1 ", text)
    text = _INTEGER.sub(r"\1numeric", _DATE.sub(r"\1string", text))
    width = len(re.findall(r"^[ \t]*@attribute\s", text, re.I | re.M))
    check_width(width, path)
    check_size(8 * width * (text.count("\n") - width), path, max_megabytes)  # a sparse file leaves zeros out
    try:
        content = arff.loads(text)
    except (arff.ArffException, ValueError) as error:
        raise RelateError(f"{path} cannot be read as ARFF. {_message(error)}") from error
    if not content["data"]:
        raise RelateError(f"{path} has no rows of data.")
    columns = zip(content["attributes"], zip(*content["data"], strict=True), strict=True)
    return pd.DataFrame({name: _column(values, kind) for (name, kind), values in columns})


def _column(values: tuple[Any, ...], kind: str | list[str]) -> pd.Series:
    if isinstance(kind, list):
        return pd.Series(pd.Categorical(values, list(dict.fromkeys(kind))))
    if kind == "STRING":
        return pd.Series(values)
    numbers = pd.Series(values, dtype=float)
    return numbers.astype("int64") if (numbers.abs() < 2**53).all() and (numbers % 1 == 0).all() else numbers


def _message(error: Exception) -> str:
    """The library fills its line number in with %, which fails on a row that holds that sign."""
    try:
        return str(error)[:300]
    except (TypeError, ValueError):
        return f"Line {getattr(error, 'line', '?')} cannot be read."
