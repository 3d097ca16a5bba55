"""Whether a model is itself linear, judged by its outputs, whatever library made it."""

import numpy as np
import pandas as pd

from relate.data.table import Table
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.grids import axis_kind, axis_positions
from relate.stats.sampling import draw_rows

#: The rows of the regression, and the terms past which it is not tried. More take longer.
MOST_ROWS, MOST_TERMS = 2000, 500
#: With fewer rows beyond its terms, a regression could fit any model exactly.
SPARE_ROWS = 10
#: A residual up to this share of the output's standard deviation is only rounding.
TOLERANCE = 1e-3


def is_linear(model: Predictor, table: Table) -> bool:
    """Whether a regression on the numbers and the categories' dummies gives its outputs, before any link."""
    rows = table.frame.iloc[draw_rows(len(table), MOST_ROWS, seed=0)]
    terms = [np.ones(len(rows))]
    for name, column in rows.items():
        kind = axis_kind(table, str(name))
        if kind == "vector":
            return False
        if kind == "categorical":
            terms += list(pd.get_dummies(column, dtype=float).to_numpy().T)
        else:
            numbers = pd.Series(axis_positions(column, kind))
            terms.append(((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy())
            terms += [numbers.isna().to_numpy(float)] * numbers.hasnans
    if len(terms) > min(MOST_TERMS, len(rows) - SPARE_ROWS):
        return False

    design, outputs = np.column_stack(terms), model.replace(scale="margin").outputs(rows)
    residuals = outputs - design @ np.linalg.lstsq(design, outputs, rcond=None)[0]
    return bool((residuals.std(axis=0) <= TOLERANCE * outputs.std(axis=0)).all())
