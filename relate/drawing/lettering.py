"""Putting users' names on a matplotlib Axes exactly as they were typed."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes

# matplotlib's own font has no Chinese, Japanese or Korean, and it falls back only to fonts that are named.
_FALLBACKS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "PingFang SC",
    "Hiragino Sans",
    "Apple SD Gothic Neo",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "WenQuanYi Micro Hei",
    "Droid Sans Fallback",
    "Arial Unicode MS",
)


@functools.cache
def _installed_fallbacks() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in _FALLBACKS if name in installed]


def as_typed() -> dict[str, Any]:
    """Text properties that switch off mathtext and TeX, and add the installed fallback fonts."""
    families = [*mpl.rcParams["font.family"], *_installed_fallbacks()]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def legible(text: str) -> str:
    """The text with an escape such as \\x01 for each character that XML, and so SVG, cannot hold."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", lambda match: ascii(match[0])[1:-1], text)


def width_in_ems(text: str) -> float:
    """About how wide a text is, without a renderer."""
    return sum(1.0 if unicodedata.east_asian_width(letter) in "WF" else 0.6 for letter in text)


def shortened(text: str, ems: float) -> str:
    """On one line, and without its middle if it is wider than so many ems."""
    text = legible(text.replace("\n", " "))
    if width_in_ems(text) <= ems:
        return text
    half = max(1, int(len(text) * (ems - 1) / width_in_ems(text) / 2))
    return f"{text[:half]}…{text[-half:]}"


def add_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str], **options: Any) -> None:
    # matplotlib drops an entry whose label starts with an underscore, so the words go in afterwards.
    legend = ax.legend(handles, ["entry"] * len(labels), frameon=False, fontsize=8, **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=legible(label), **as_typed())
    legend.get_title().set(**as_typed())


def size_in_points(ax: Axes) -> float:
    """The shorter side of the Axes."""
    return float(min(ax.bbox.width, ax.bbox.height) * 72 / ax.figure.dpi)
