"""How much a page holds, so that its file stays small enough to send."""

from dataclasses import dataclass
from typing import Self

#: However many classes share a page, each keeps so many of each thing.
LEAST_DOTS, LEAST_CURVES, LEAST_PLOTS, LEAST_PAIRS = 150, 20, 6, 200


@dataclass(frozen=True)
class Room:
    """The defaults come to about 2.5 MB at 100 columns."""

    #: In one column's curve. More also cover each other.
    dots: int = 500
    curves: int = 100
    #: Plots of pairs, beside those that a finding names. Each also takes about a tenth of a second.
    plots: int = 48
    #: In the table of pairs. Every pair of 100 columns fits; more are also slower to sort.
    pairs: int = 5000

    @classmethod
    def for_one_of(cls, classes: int) -> Self:
        """All the classes together take about as much again as the report itself."""
        whole = cls()
        return cls(
            dots=max(LEAST_DOTS, whole.dots // classes),
            curves=max(LEAST_CURVES, 2 * whole.curves // classes),
            plots=max(LEAST_PLOTS, whole.plots // classes),
            pairs=max(LEAST_PAIRS, whole.pairs // classes),
        )


WHOLE_PAGE = Room()
