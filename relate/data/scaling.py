"""Bringing a column of numbers to unit scale, whatever its skew and outliers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

#: The quantiles that stand for a column. Wider ones follow its tails, and its outliers too.
_LEVELS = np.linspace(0.01, 0.99, 197)
#: A bend must raise the correlation with normal scores by this much. A linear relation between two
#: columns is easier to learn and to read than the same relation bent.
_WORTH_BENDING = 0.05
#: The units of the asinh that are tried, in spreads, from nearly straight to nearly a logarithm.
_BEND_UNITS = (3, 1, 0.3, 0.1, 0.03)
#: Of the bends whose correlation is this close to the best, the gentlest is taken.
_BEND_TOLERANCE = 0.002
#: Fewer distinct values have no shape to mend; in fewer rows, the extremes are too much of it to leave out.
_FEWEST_TO_BEND, _FEWEST_TO_TRIM = 4, 10
#: In standard deviations. Wider bounds keep more of a real tail, and let an outlier sway the training.
_LINEAR_UP_TO, _SQUASHED_TO = 5.0, 8.0


@dataclass(frozen=True)
class Scaler:
    """``u = (x - origin) / unit``, bent to ``asinh(u)`` or not, then standardised and squashed."""

    origin: float = 0.0
    unit: float = 1.0
    bent: bool = False
    mean: float = 0.0
    deviation: float = 1.0

    def __post_init__(self) -> None:
        if self.unit <= 0 or self.deviation <= 0:
            raise ValueError("a scale must be positive")

    @classmethod
    def fit(cls, numbers: np.ndarray) -> Self:
        values = np.sort(numbers[~np.isnan(numbers)])
        if not len(values) or values[0] == values[-1]:
            return cls(origin=float(values[0]) if len(values) else 0.0)
        median = float(values[len(values) // 2])
        spread = _spread(values, median)
        scaler = cls(median, spread)
        if bend := _best_bend(scaler._shape(_quantiles(values)), len(values)):
            scaler = cls(median + bend[0] * spread, bend[1] * spread, bent=True)
        shaped = scaler._shape(values)
        low, middle, high = _quantiles(shaped)[[0, len(_LEVELS) // 2, -1]]
        margin = max((high - low) / 2, 2 * _spread(shaped, middle))
        tamed = shaped.clip(low - margin, high + margin)
        return replace(scaler, mean=float(tamed.mean()), deviation=float(tamed.std()) or 1.0)

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        return squash((self._shape(numbers) - self.mean) / self.deviation)

    def _shape(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            units = ((numbers - self.origin) / self.unit).clip(-1e150, 1e150)
        return np.arcsinh(units) if self.bent else units


def squash(scores: np.ndarray) -> np.ndarray:
    """Bound standard scores in place, keeping their order and a continuous slope."""
    far = np.abs(scores) > _LINEAR_UP_TO
    if far.any():
        room = _SQUASHED_TO - _LINEAR_UP_TO
        excess = (np.abs(scores[far]) - _LINEAR_UP_TO) / room
        scores[far] = np.sign(scores[far]) * (_SQUASHED_TO - room / (1 + excess))
    return scores


def _spread(values: np.ndarray, center: float) -> float:
    """The median distance of the values that are off the centre: not 0 even where most are zeros."""
    distances = np.abs(values[values != center] - center)
    return float(np.quantile(distances, 0.5, method="lower"))


def _quantiles(ordered: np.ndarray) -> np.ndarray:
    """The 1% to 99% quantiles; the extreme values stay out of them also in a short column."""
    last, edge = len(ordered) - 1, int(len(ordered) >= _FEWEST_TO_TRIM)
    return ordered[np.round(_LEVELS * last).astype(int).clip(edge, last - edge)]


def _best_bend(quantiles: np.ndarray, count: int) -> tuple[float, float] | None:
    """The origin and unit of the asinh that makes the quantiles most normal, if it is worth using."""
    levels, group, sizes = np.unique(quantiles, return_inverse=True, return_counts=True)
    if len(levels) < _FEWEST_TO_BEND:
        return None
    normal = (np.bincount(group, ndtri(_LEVELS)) / sizes)[group]  # ties share their score
    bends = [(origin, unit) for unit in _BEND_UNITS for origin in (0, levels[0], levels[-1])]
    shapes = np.array(
        [quantiles / np.abs(quantiles).max(), *(np.arcsinh((quantiles - c) / s) for c, s in bends)]
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        fits = np.nan_to_num(np.corrcoef(normal, shapes)[0, 1:])
    if fits.max() - fits[0] < _WORTH_BENDING + 2 / count:  # a short column looks skewed by chance
        return None
    origin, unit = bends[int(np.argmax(fits[1:] >= fits.max() - _BEND_TOLERANCE))]
    return float(origin), float(unit)
