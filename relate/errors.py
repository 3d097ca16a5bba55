"""The error and the warning that relate gives for a user's input, and the check of a numeric argument."""

import math
import numbers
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


def check_number(
    name: str,
    value: object,
    *,
    whole: bool = False,
    least: float = 0,
    most: float = math.inf,
    strict: bool = False,
    optional: bool = False,
) -> None:
    """Raise a RelateError, which calls it ``name``, unless the value is a finite number in a range.

    The range includes ``least`` and ``most``, unless it is ``strict``. With ``optional``, None passes.
    """
    if value is None and optional:
        return
    if isinstance(value, numbers.Integral if whole else numbers.Real):
        number = float(value)
        inside = least < number < most if strict else least <= number <= most
        if inside and math.isfinite(number):
            return

    kind = "a whole number" if whole else "a number"
    if strict and most < math.inf:
        allowed = f"between {least:,} and {most:,}"
    elif strict:
        allowed = "a positive number" if least == 0 else f"{kind} above {least:,}"
    elif most < math.inf:
        allowed = f"{kind} from {least:,} to {most:,}"
    else:
        allowed = f"{kind} from {least:,} up"
    raise RelateError(f"{name} must be {allowed}, not {value!r}.")
