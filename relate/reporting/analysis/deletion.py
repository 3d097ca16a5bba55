"""What the deletion test says of each method: does the output rest on the edges that it ranks first?"""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from relate.reporting.analysis.measuring import Measurement

#: The level of the test. More supports weaker methods, and more that rank the edges by chance.
LEVEL = 0.05
#: Below this p-value a method that fails is called unclear. Less calls more good ones not supported.
CHANCE_LEVEL = 0.3
#: With fewer edges, shuffles repeat a method's own choice so often that the best one could not pass.
FEWEST_EDGES = 5


class Support(enum.Enum):
    SUPPORTED = enum.auto()
    UNCLEAR = enum.auto()
    NOT_SUPPORTED = enum.auto()


@dataclass(frozen=True)
class Deletion:
    """A method's ``details["faithfulness"]``."""

    #: How many edges each row lost.
    deleted: int
    #: The mean change in output without the method's top edges, and without random ones.
    top: float
    random: float
    #: These two are None where a plugin gives only the figures above.
    p_value: float | None
    among: int | None

    @property
    def ratio(self) -> float | None:
        return self.top / self.random if self.random else None

    @property
    def too_few_edges(self) -> bool:
        return self.among is not None and self.among < FEWEST_EDGES

    @property
    def support(self) -> Support:
        if self.p_value is None:
            return Support.UNCLEAR
        if self.p_value <= LEVEL:
            return Support.SUPPORTED
        if self.p_value < CHANCE_LEVEL or self.too_few_edges:
            return Support.UNCLEAR
        return Support.NOT_SUPPORTED


def deletion_tests(methods: Mapping[str, Measurement]) -> dict[str, Deletion]:
    """By name, for the methods that took the test: the best supported first."""
    tests = {name: _read(method.scores.details.get("faithfulness")) for name, method in methods.items()}
    taken = [(name, test) for name, test in tests.items() if test is not None]
    return dict(sorted(taken, key=lambda named: (named[1].support.value, -(named[1].ratio or 0))))


def _read(figures: Any) -> Deletion | None:
    """A third party's details may hold anything under this name."""
    try:
        p_value, among = figures.get("p_value"), figures.get("among")
        return Deletion(
            deleted=int(figures["edges"]),
            top=float(figures["top"]),
            random=float(figures["random"]),
            p_value=None if p_value is None else float(p_value),
            among=None if among is None else int(among),
        )
    except (AttributeError, TypeError, KeyError, ValueError):
        return None
