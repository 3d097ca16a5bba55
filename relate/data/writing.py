"""CSV that a spreadsheet can open safely."""

import re
from typing import Any

import pandas as pd

# Also after a semicolon, tab or line break, where a spreadsheet with other settings starts a new cell.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠].)""", re.S)
_SIGNED_NUMBER = re.compile(r"[+-]\d+(?:\.\d+)?")


def as_csv(table: pd.DataFrame) -> str:
    """The table without its index. Text that could run as a formula gets a leading apostrophe."""
    columns = [column.map(_defused) if column.dtype.kind == "O" else column for _, column in table.items()]
    safe = pd.concat(columns, axis=1)
    return safe.rename(columns=_defused).to_csv(index=False, lineterminator="\n")


def _defused(cell: Any) -> Any:
    if not isinstance(cell, str) or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    return _FORMULA.sub(r"\1'", cell)
