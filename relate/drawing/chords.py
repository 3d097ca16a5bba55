"""One ring of named nodes on an Axes, and the chords between them."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from relate.drawing.colors import GREY, NODE_COLOR, TARGET_COLOR
from relate.drawing.lettering import as_typed, legible, shortened, width_in_ems

#: With more names than this on a ring, they point outward like spokes: harder to read, but they fit.
MOST_LEVEL_NAMES = 20
#: The height of a ring with level names, in diameters. It leaves room for those at the top and bottom.
_LEVEL_HEIGHT = 1.2


def ring_inches(names: Sequence[str]) -> float:
    """The side of a square that holds a ring of these names."""
    return 4 + 0.06 * len(names) + 0.2 * min(_longest(names), 25)


class Ring:
    """The unit circle, with ``names`` clockwise from the top. The same names get the same places."""

    def __init__(self, ax: Axes, names: Sequence[str], most_ems: float | None = None) -> None:
        self._ax = ax
        self._labels = {name: shortened(name, most_ems) if most_ems else legible(name) for name in names}
        self._spokes = len(names) > MOST_LEVEL_NAMES
        self._angles = {name: math.pi / 2 - math.tau * (k + 0.5) / len(names) for k, name in enumerate(names)}

        # All lengths here are in points. Level names need room only to the left and right.
        half_width, half_height = np.array(ax.bbox.size) * 72 / ax.figure.dpi / 2
        if self._spokes:
            half_width = half_height = min(half_width, half_height)
        longest = _longest(list(self._labels.values()))
        self._font = min(10, 3.2 * min(half_width, half_height) / len(names), 0.6 * half_width / longest)
        beside_names = max(half_width - longest * self._font - 10, 0.3 * half_width)
        self._radius = min(beside_names, half_height / _LEVEL_HEIGHT)

        reach = half_width / self._radius
        tall = reach if self._spokes else max(_LEVEL_HEIGHT, 1 + 2 * self._font / self._radius)
        ax.set(xlim=(-reach, reach), ylim=(-tall, tall), aspect="equal")
        ax.set_axis_off()

    def add_chord(self, source: str, target: str, *, arrow: bool = False, **style: Any) -> None:
        """A quadratic Bézier curve, which stops just short of both nodes."""
        start, end = self._place(source), self._place(target)
        # Near neighbours bow only a little, and far ones pass close to the centre.
        bend = (start + end) / 2 * max(0.2, 0.85 - np.linalg.norm(start - end) / 2)
        gap = 4 / self._radius
        start, end = (place + gap * (bend - place) / np.linalg.norm(bend - place) for place in (start, end))

        path = Path([start, bend, end], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        head = "-|>" if arrow else "-"
        self._ax.add_patch(
            FancyArrowPatch(path=path, arrowstyle=head, mutation_scale=1.3 * self._font, **style)
        )

    def add_nodes(self, linked: Collection[str], target: str | None = None) -> None:
        """A dot and a name for each node. One that is not ``linked`` is grey, and the target is a square."""
        for name, angle in self._angles.items():
            place = self._place(name)
            color, marker, weight = NODE_COLOR if name in linked else GREY, "o", "normal"
            if name == target:
                color, marker, weight = TARGET_COLOR, "s", "bold"
            self._ax.plot(*place, marker=marker, markersize=0.7 * self._font, color=color)

            left = place[0] < 0
            x, y = place * (1 + 0.9 * self._font / self._radius)
            self._ax.text(
                x,
                y,
                self._labels[name],
                rotation=math.degrees(angle) + 180 * left if self._spokes else 0,
                rotation_mode="anchor",
                horizontalalignment="right" if left else "left",
                verticalalignment="center",
                fontsize=self._font,
                fontweight=weight,
                **as_typed(),
            )

    def _place(self, name: str) -> np.ndarray:
        return np.array([math.cos(self._angles[name]), math.sin(self._angles[name])])


def _longest(names: Sequence[str]) -> float:
    return max(width_in_ems(legible(name)) for name in names)
