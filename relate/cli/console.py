"""Plain lines on stderr."""

import contextlib
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len, set_cell_size

from relate.errors import RelateWarning


def printable(text: str) -> str:
    """One line, in which a file's control characters cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextlib.contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, without the file and line that raised it."""
    seen: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            say(f"{'Note' if issubclass(category, RelateWarning) else 'Warning'}: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", RelateWarning)
        warnings.showwarning = show
        yield


@contextlib.contextmanager
def collecting(notices: list[str]) -> Iterator[None]:
    """Keep relate's warnings, for the report, as well as showing them."""
    shown = warnings.showwarning

    def keep(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, RelateWarning):
            notices.append(str(message))
        shown(message, category, *place, **more)

    with warnings.catch_warnings():
        warnings.showwarning = keep
        yield


def aligned(rows: list[list[str]]) -> str:
    """Rows as a plain table, which is never wrapped or cut."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [set_cell_size(cell, width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)
