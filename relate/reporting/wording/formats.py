"""Numbers and lists as a reader sees them.

The page also writes numbers in the browser, with ``html/assets/formats.js``. A test holds the two equal.
"""

import math
from collections.abc import Sequence

MISSING = "–"


def number(value: float | None, digits: int = 3) -> str:
    """A figure to so many significant digits, but with its whole part in full: 0.120, 12,345, 1.20e−05."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    if not 1e-4 <= abs(value) < 1e9:
        return scientific.replace("-", "−")
    exponent = int(scientific.partition("e")[2])  # after rounding: 0.0999 to two digits is 0.10
    return fixed(value, max(0, digits - 1 - exponent))


def fixed(value: float | None, decimals: int = 3) -> str:
    """A figure to so many decimals, with no sign where it rounds to zero."""
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{value:z,.{decimals}f}".replace("-", "−")


def percent(share: float | None) -> str:
    """A whole percentage, with one decimal where that would say too little: 42%, 4.2%, 4%, 99.7%."""
    if share is None or not math.isfinite(share):
        return MISSING
    if 0.995 <= share < 1:  # nearly all is not all
        return fixed(100 * min(share, 0.999), 1) + "%"
    if 0 < share < 0.0995:
        return fixed(100 * share, 1).removesuffix(".0") + "%"
    return fixed(100 * share, 0) + "%"


def in_words(names: Sequence[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b and 5 more"."""
    shown = list(names)
    if len(shown) > most + 1:  # "1 more" would be no shorter than the name
        shown[most:] = [f"{len(shown) - most:,} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"
