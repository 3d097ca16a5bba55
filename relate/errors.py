"""The error and the warning that relate gives for a user's input."""

import warnings
from collections.abc import Iterable


class RelateError(ValueError):
    """Input that relate cannot use. The message names the cause and the way out."""


class RelateWarning(UserWarning):
    """Something was left out, guessed or changed, and the user should know."""


def warn(message: str) -> None:
    warnings.warn(message, RelateWarning, stacklevel=3)


def listing(names: Iterable[object], most: int = 20) -> str:
    """Quote names for a message, counting those past the first few."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
