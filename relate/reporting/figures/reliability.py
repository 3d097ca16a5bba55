"""The reliability plot: what happened, against what was predicted."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from relate.drawing.colors import COLORS, GREY
from relate.reporting.figures.frames import framed


def plot_reliability(section: Mapping[str, Any], ax: Axes | None) -> Axes:
    """Each dot's line spans two standard errors each way."""
    ax = framed(ax, section["titles"]["predicted"], section["titles"]["actual"], (5, 4.6))
    points = pd.DataFrame(section["points"]).astype(float)
    low, high = (points["actual"] + errors * points["stderr"] for errors in (-2, 2))
    if section["shares"]:
        low, high = low.clip(lower=0), high.clip(upper=1)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(PercentFormatter(1))

    everything = pd.concat([points["predicted"], low, high])
    ends = [everything.min(), everything.max()]
    ax.plot(ends, ends, "--", color=GREY, linewidth=1)
    ax.plot(points["predicted"], points["actual"], "-o", color=COLORS[0], markersize=4)
    ax.vlines(points["predicted"], low, high, color=COLORS[0], linewidth=1)
    return ax
