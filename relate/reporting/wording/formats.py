"""Numbers and lists as a reader sees them."""

import math
from collections.abc import Sequence


def number(value: float | None, digits: int = 3) -> str:
    """A figure for a reader: a few significant digits, and a dash where there is none."""
    if value is None or not math.isfinite(value):
        return "–"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    rounded = float(f"{value:.{digits}g}")  # 0.0999 to two digits is 0.10
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(rounded))))
    return f"{value:,.{decimals}f}".replace("-", "−")


def fixed(value: float, decimals: int = 3) -> str:
    """A figure to so many decimals, with no sign where it rounds to zero."""
    return f"{value:z.{decimals}f}".replace("-", "−")


def percent(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return "–"
    if 0.995 <= share < 1:  # nearly all is not all
        return f"{min(share, 0.999):.1%}"
    return f"{share:.1%}".replace(".0%", "%") if 0 < share < 0.0995 else f"{share:.0%}"


def in_words(names: Sequence[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b and 5 more"."""
    shown = list(names) if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
