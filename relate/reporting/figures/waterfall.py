"""From the average prediction to one row's own, a column at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from relate.drawing.colors import DOWN_COLOR, GREY, NODE_COLOR, UP_COLOR
from relate.drawing.lettering import as_typed, shortened
from relate.reporting.figures.frames import LABEL_EMS, NAME_EMS, framed, label_side
from relate.reporting.wording.formats import fixed

#: As on the page: so many steps, and one more for the sum of the others.
FIRST_STEPS = 10


def plot_waterfall(row: Mapping[str, Any], columns: Sequence[str], output: str, ax: Axes | None) -> Axes:
    labels, sizes = _steps(row, columns)
    totals = row["base"] + np.cumsum([0, *sizes])
    lines = np.arange(1, len(sizes) + 1)
    last = len(sizes) + 1

    ax = framed(ax, output, "", (7, 1.4 + 0.3 * last))
    ax.use_sticky_edges = False
    ax.barh(lines, sizes, 0.65, totals[:-1], color=np.where(sizes > 0, UP_COLOR, DOWN_COLOR))
    ax.vlines(totals, np.arange(last), np.arange(last) + 1, color=GREY, linewidth=0.8, zorder=0)
    ax.plot(totals[[0, -1]], [0, last], "o", color=NODE_COLOR)
    label_side(ax, ["Average", *labels, shortened(row["label"], NAME_EMS)])
    ax.set_ylim(last + 0.6, -0.6)

    beside: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center", "fontsize": 9}
    for line, figure in enumerate(_printed(totals, sizes)):
        ax.text(1.02, line, figure, fontweight="bold" if line in (0, last) else "normal", **beside)
    facts = " · ".join(shortened(f"{name} {value}", NAME_EMS) for name, value in row["facts"][:2])
    ax.set_title(facts, fontsize=9, loc="right", **as_typed())
    return ax


def _steps(row: Mapping[str, Any], columns: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The largest first."""
    contributions = np.array(row["contributions"])
    order = np.argsort(-np.abs(contributions), kind="stable")
    labels = [f"{shortened(columns[k], LABEL_EMS)} = {shortened(row['values'][k], LABEL_EMS)}" for k in order]
    sizes = contributions[order]
    if len(sizes) <= FIRST_STEPS + 1:
        return labels, sizes
    others = f"{len(sizes) - FIRST_STEPS:,} other columns"
    return [*labels[:FIRST_STEPS], others], np.append(sizes[:FIRST_STEPS], sizes[FIRST_STEPS:].sum())


def _printed(totals: np.ndarray, sizes: np.ndarray) -> list[str]:
    """The two ends, and between them each step as the difference of two rounded totals, so that they add up.

    The largest step gets three significant digits.
    """
    magnitude = int(np.floor(np.log10(abs(sizes[0]) or abs(totals[0]) or 1)))
    decimals = min(20, max(0, 2 - magnitude))
    rounded = totals.round(decimals)
    steps = [("+" if step > 0 else "") + fixed(step, decimals) for step in np.diff(rounded)]
    return [fixed(rounded[0], decimals), *steps, fixed(rounded[-1], decimals)]
