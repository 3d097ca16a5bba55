"""How much the explained output varies, and how much of that is only rounding error."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from relate.explaining.predictor import Predictor

#: An interaction is a second difference of four outputs, and each brings its own rounding error.
OUTPUTS_IN_A_DIFFERENCE = 4
#: A row is extreme if it lies beyond these quantiles by so many times their distance: 8 standard deviations
#: of a normal output. A larger share of extreme rows counts, and wider fences let milder ones move the
#: spread.
FENCE_QUANTILE = 0.02
FENCE_WIDTHS = 1.5
_SINGLE_PRECISION = float(np.finfo(np.float32).eps)
_DOUBLE_PRECISION = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class OutputScale:
    """What an interaction is measured against, in the units of the explained output."""

    #: The output's standard deviation, without any extreme rows.
    spread: float
    #: An effect up to this size may be floating-point error alone.
    rounding: float

    @classmethod
    def of(cls, model: Predictor, rows: pd.DataFrame) -> Self:
        outputs = model.outputs(rows)  # [rows, outputs]
        # Where rows are explained on different outputs, each output counts as often as it is chosen.
        rounding = _rounding_error(model, outputs)
        variances = np.array([_trimmed_variance(output, rounding) for output in outputs.T])
        return cls(float(np.sqrt(variances[model.chosen(rows)].mean())), rounding)

    @property
    def is_constant(self) -> bool:
        return self.spread <= self.rounding

    def share(self, sizes: np.ndarray) -> np.ndarray:
        """Sizes as shares of the spread, with rounding error as zero. NaN stays NaN."""
        if self.is_constant:
            return np.where(np.isnan(sizes), np.nan, 0.0)
        return np.where(sizes <= self.rounding, 0, sizes / self.spread)


def _trimmed_variance(values: np.ndarray, rounding: float) -> float:
    """Of the values inside Tukey's fences; or of all, where nearly all are the same."""
    low, high = np.quantile(values, [FENCE_QUANTILE, 1 - FENCE_QUANTILE])
    reach = FENCE_WIDTHS * (high - low)
    inside = values[(values >= low - reach) & (values <= high + reach)]
    return float(inside.var() if inside.std() > rounding else values.var())


def _rounding_error(model: Predictor, outputs: np.ndarray) -> float:
    """The error of one output is the machine epsilon times the largest output."""
    is_single = model.classifies or np.array_equal(outputs, outputs.astype(np.float32))
    epsilon = max(_SINGLE_PRECISION if is_single else _DOUBLE_PRECISION, model._source.precision)
    error = epsilon * float(np.abs(outputs).max())
    if model.network is not None:  # it computes in single precision, before any scaling
        error += _SINGLE_PRECISION * model.final.encoding_.target_scale
    return OUTPUTS_IN_A_DIFFERENCE * error
