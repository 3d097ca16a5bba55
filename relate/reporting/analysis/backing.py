"""Do held-out rows confirm a pair's interaction, or is it the model's accident?

The target is fitted by a sum of one function of each column. A pair is backed if its local values
explain what that sum leaves over. Testing against the model's own output would not do: its accidents
cancel each other, so that each one looks needed beside the rest.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator, is_regressor

from relate.data import cells
from relate.data.row_dependence import find_row_dependence
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.grids import kind_of
from relate.reporting.analysis.predictions import encode_target
from relate.results.edge_scores import EdgeScores
from relate.stats.score_tests import LinkedTarget, score_tests

#: The chance that any accident of a report is backed.
LEVEL = 0.025
MOST_PAIRS = 50
MOST_ROWS = 5000
FEWEST_ROWS = 40
FEWEST_UNITS = 10  # sets of repeated rows, or blocks of a series
MOST_FUNCTIONS = 8  # of one numeric column
ROWS_PER_TERM = 5
MOST_TERMS = 400


@dataclass(frozen=True)
class Backing:
    note: str
    #: The pairs that were tested. ``too_few_rows`` marks those that the rows neither back nor rule out.
    pairs: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["source", "target", "backed", "too_few_rows"])
    )


def back_pairs(model: Predictor, frame: pd.DataFrame, y: pd.Series, scores: EdgeScores) -> Backing:
    """Test the largest pairs. The rows of ``scores`` are positions in ``frame``, which is held out."""
    local = scores.local_pairs()
    if local is None:
        return Backing(f"No pair was tested on the held-out rows: {scores.method} has no values for rows.")
    sizes = local.abs().mean(skipna=False)
    real = sizes[sizes > scores._rounding()]
    local = local[real.nlargest(MOST_PAIRS).index].iloc[:MOST_ROWS]
    if local.empty:
        return Backing("No pair was tested on the held-out rows: the model combines none.")
    rows = frame.iloc[local.index]
    if (target := _linked_target(model, rows, y.iloc[local.index])) is None:
        return Backing(
            "No pair was tested on the held-out rows: the output is not an estimate of the target."
        )
    groups = find_row_dependence(frame, y).units()[local.index]
    units = len(np.unique(groups))
    mains = scores.main_effects()
    terms = _additive_terms(model, rows, None if mains is None else mains.loc[local.index], target)
    if terms is None or len(rows) < FEWEST_ROWS or units < FEWEST_UNITS:
        return Backing(
            f"{len(rows):,} held-out rows are too few to test any pair of {frame.shape[1]} columns."
        )

    values, backed = target.on_chosen(local.to_numpy()), np.zeros(local.shape[1], dtype=bool)
    bar, weights = stats.t.isf(LEVEL / len(backed), units - 1), np.zeros(terms.shape[2])
    while True:
        weights = target.fit(terms, weights)
        found, expected, gain = score_tests(target, terms, weights, values, groups)
        passing = ~backed & (found >= bar)
        if not passing.any():
            break
        # The highest score can be a small look-alike's, which the fit would stretch to replace the real pair.
        best = int(np.where(passing, gain, -np.inf).argmax())
        # A real pair that is left out is noise for the others, and can pass for those that resemble it.
        backed[best], terms = True, np.concatenate([terms, _standardised(values[..., [best]])], 2)
        weights = np.append(weights, 0)
    table = local.columns.to_frame(index=False)
    table = table.assign(backed=backed, too_few_rows=~backed & (expected - found < 2))
    which = "All" if len(backed) == len(real) else "The largest"
    return Backing(
        f"{which} {len(backed):,} pairs of the model were tested on {len(rows):,} held-out rows.", table
    )


def _linked_target(model: Predictor, rows: pd.DataFrame, y: pd.Series) -> LinkedTarget | None:
    first = np.zeros(len(y), dtype=int)
    if model.classifies:
        codes, chosen, count = (
            encode_target(y, list(model.classes)),
            model.chosen(rows),
            len(model.classes),
        )
        if model.scale == "probability":
            return LinkedTarget((codes == chosen)[:, None].astype(float), first, "identity")
        return LinkedTarget(np.eye(count)[codes], chosen, "logit", 1 if count == 2 else count / (count - 1))
    numbers, words = cells.as_numbers(y)
    if words is not None or np.ptp(numbers) == 0 or model.outputs(rows[:1]).shape[1] > 1:
        return None
    if model.scale == "margin":
        return LinkedTarget(numbers[:, None] / numbers.mean(), first, "log") if numbers.min() >= 0 else None
    if y.nunique() == 2 and not (
        isinstance(model.final, BaseEstimator) and is_regressor(model.final)
    ):  # a function that scores two classes
        return LinkedTarget(np.eye(2)[(numbers == numbers.max()).astype(int)], first + 1, "logit")
    return LinkedTarget(
        (numbers[:, None] - numbers.mean()) / numbers.std(), first, "identity", 1 / numbers.std()
    )


def _additive_terms(
    model: Predictor, rows: pd.DataFrame, mains: pd.DataFrame | None, target: LinkedTarget
) -> np.ndarray | None:
    """``[rows, outputs, terms]``, as many as the rows can carry; None if that is not one for each column."""
    outputs = np.eye(target.values.shape[1])[:, -max(target.values.shape[1] - 1, 1) :]
    allowed = min(len(rows) // ROWS_PER_TERM, MOST_TERMS) - outputs.shape[1]
    # The model's own main effects have the steps and spikes that a few smooth functions miss.
    known = np.zeros((len(rows), 0)) if mains is None else mains.loc[:, mains.std() > 0].to_numpy()
    kinds = {name: kind_of(model, rows[name]) for name in rows}
    for count in range(MOST_FUNCTIONS, -1 if known.size else 0, -1):
        bases = np.hstack([_basis(rows[name], kind, count) for name, kind in kinds.items()])
        bases = bases[:, bases.std(0) > 1e-9]
        if known.shape[1] + bases.shape[1] * outputs.shape[1] <= allowed:
            shared = np.column_stack([np.full(len(rows), 10.0), (bases - bases.mean(0)) / bases.std(0)])
            each = np.einsum("rb,oc->robc", shared, outputs).reshape(len(rows), len(outputs), -1)
            return np.concatenate([each, _standardised(target.on_chosen(known))], 2)
    return None


def _basis(column: pd.Series, kind: str, count: int) -> np.ndarray:
    """``[rows, functions]``: the commonest categories; or the value, and cosines of its rank."""
    if kind == "vector" or not count:
        return np.zeros((len(column), 0))
    if kind == "categorical" or column.nunique(dropna=False) <= count + 1:
        codes = cells.distinct(column)[0] + 1
        return codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[1 : 1 + 3 * count]
    numbers = pd.Series(cells.as_days(column) if kind == "date" else cells.as_numbers(column)[0])
    numbers = numbers.where(np.isfinite(numbers))
    value, rank = (numbers - numbers.mean()) / numbers.std(), numbers.rank(pct=True)
    functions = [value, value**2, *(np.cos(np.pi * k * rank) for k in range(1, count - 1))]
    return np.column_stack([*(function.fillna(0) for function in functions[:count]), numbers.isna()])


def _standardised(terms: np.ndarray) -> np.ndarray:
    return terms / np.sqrt(np.square(terms).sum(1).mean(0))
