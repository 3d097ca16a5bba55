"""How much the explained output varies, and how much of that is only rounding error."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from relate.explaining.predictor import Predictor

#: An interaction is a second difference of four outputs, and each brings its own rounding error.
OUTPUTS_IN_A_DIFFERENCE = 4
_SINGLE_PRECISION = float(np.finfo(np.float32).eps)
_DOUBLE_PRECISION = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class OutputScale:
    """What an interaction is measured against, in the units of the explained output."""

    #: The output's standard deviation.
    spread: float
    #: An effect up to this size may be floating-point error alone.
    rounding: float

    @classmethod
    def of(cls, model: Predictor, rows: pd.DataFrame) -> Self:
        outputs = model.outputs(rows)  # [rows, outputs]
        # Where rows are explained on different outputs, each output counts as often as it is chosen.
        variance = outputs.var(axis=0)[model.chosen(rows)].mean()
        return cls(float(np.sqrt(variance)), _rounding_error(model, outputs))

    @property
    def is_constant(self) -> bool:
        return self.spread <= self.rounding

    def share(self, sizes: np.ndarray) -> np.ndarray:
        """Sizes as shares of the spread, with rounding error as zero. NaN stays NaN."""
        if self.is_constant:
            return np.where(np.isnan(sizes), np.nan, 0.0)
        return np.where(sizes <= self.rounding, 0, sizes / self.spread)


def _rounding_error(model: Predictor, outputs: np.ndarray) -> float:
    """The error of one output is the machine epsilon times the largest output."""
    is_single = model.classifies or np.array_equal(outputs, outputs.astype(np.float32))
    epsilon = max(_SINGLE_PRECISION if is_single else _DOUBLE_PRECISION, model._source.precision)
    error = epsilon * float(np.abs(outputs).max())
    if model.network is not None:  # it computes in single precision, before any scaling
        error += _SINGLE_PRECISION * model.final.encoding_.target_scale
    return OUTPUTS_IN_A_DIFFERENCE * error
