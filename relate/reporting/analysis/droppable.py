"""The columns that can go together: the unused ones, and those that follow from the rest.

The model without some columns is its mean prediction when their cells come from other rows. Columns are taken
away from the least important up, while that costs next to nothing. With ``cv`` a refit has the last word.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from relate.explaining.cross_fitting import CrossFitted
from relate.explaining.predictor import Predictor
from relate.explaining.refitting import held_constant
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.orderings import concordance_on
from relate.reporting.analysis.predictions import Predictions, encode_target
from relate.reporting.analysis.standing import CLEAR_LEAD, SLIGHT_RISE, Standing
from relate.results.metrics import log_losses
from relate.stats.orderings import auc_by_row
from relate.stats.standard_errors import mean_and_error

#: A column follows from others if they predict this much of it.
LEAST_PREDICTABILITY = 0.99
#: A trial predicts so many rows, each with the cells of so many others. More of either is surer, and slower.
MOST_ROWS = 3000
DONORS = 4
#: The search ends after so many trials, or once so many single columns have proved needed.
MOST_TRIALS = 14
MOST_NEEDED = 3
#: On fewer rows, a column can seem to cost nothing by luck.
FEWEST_ROWS = 50
_LOSSES = {"rmse", "log_loss"}


@dataclass(frozen=True)
class Droppable:
    unused: list[str]
    #: Each redundant column, with those that it follows from. They all stay.
    redundant: dict[str, list[str]]
    #: Whether the model's loss was the measure, and not the change in its output.
    by_loss: bool
    #: With a refit: the scores without the columns; and those that seemed droppable, but that it needed.
    scores: dict[str, float] = field(default_factory=dict)
    refuted: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return [*self.unused, *self.redundant]


def find_droppable(
    model: Predictor,
    inputs: Inputs,
    standing: Standing,
    order: np.ndarray,
    ranked: Sequence[str],
    redundancy: pd.DataFrame,
) -> Droppable | None:
    """``order`` has the drawn rows, and ``ranked`` the most important column first.

    None for concepts, which are no columns of the user's; and where nothing shows what is needed: on few
    rows, beside a leak, or for a model that is no better than guessing.
    """
    if model._over_concepts or len(order) < FEWEST_ROWS or standing.target_parts or standing.leaking:
        return None
    if standing.lacks_lead:
        return None
    trials = _Trials(model, inputs, standing, order[:MOST_ROWS])
    unused = _unused(trials, list(ranked[:0:-1]))
    found = Droppable(unused, _redundant(redundancy, ranked, unused), by_loss=trials.outcomes is not None)
    if isinstance(model, CrossFitted) and standing.scores and "ndcg" not in standing.scores["model"]:
        return _after_refits(found, model, inputs, trials.allowance if found.by_loss else 0)
    return found


class _Trials:
    """The loss of each of some rows, without some columns.

    Where the model has no loss, or ranks well but has a guess's loss, its own output stands for the truth.
    """

    def __init__(self, model: Predictor, inputs: Inputs, standing: Standing, rows: np.ndarray) -> None:
        self._model, self._table, self._rows = model, inputs.table, rows
        #: The rise in the mean loss that is too small to matter.
        self.allowance = standing.slight_rise if standing.scores else np.nan
        self.outcomes = standing.outcomes if self.allowance > 0 else None
        self.units = inputs.dependence.subset(rows).error_units()
        rng = np.random.default_rng(inputs.seed)
        self._donors = np.concatenate([rng.permutation(rows) for _ in range(DONORS)])
        own = self._predict(rows, inputs.frame.iloc[rows])
        self._truth = own if self.outcomes is None else self.outcomes.truth[rows]
        self.with_all = self._losses(own)
        if self.outcomes is None:
            self.allowance = SLIGHT_RISE * float(own.var(axis=0).sum())

    def without(self, columns: list[str]) -> np.ndarray:
        rows = np.tile(self._rows, DONORS)
        mixed = self._table.frame.iloc[rows].copy()
        for name in columns:
            mixed[name] = self._table.frame[name].iloc[self._donors].set_axis(mixed.index)
        values = self._predict(rows, mixed)
        return self._losses(values.reshape(DONORS, -1, *values.shape[1:]).mean(axis=0))

    def _predict(self, rows: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
        if self.outcomes is None:
            return self._model.outputs(frame)
        target, offset = self._table.target, self._table.offset
        assert target is not None
        predictions = Predictions.of(self._model, frame, target, None if offset is None else offset[rows])
        assert predictions is not None
        return predictions.values

    def _losses(self, values: np.ndarray) -> np.ndarray:
        return _losses(self._truth, values)


def _losses(truth: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Squared errors; or log losses, where each row has a class and probabilities."""
    if truth.ndim < values.ndim:
        return log_losses(truth, values)
    return np.square(values - truth).reshape(len(truth), -1).sum(axis=1)


def _unused(trials: _Trials, waiting: list[str]) -> list[str]:
    """``waiting`` has the least important first. A wide table's columns are tried in blocks.

    Columns are taken away while they seem to cost nothing; the answer is the last set that was shown to.
    """
    unused: list[str] = []
    taken: list[str] = []
    losses, needed, largest_block = trials.with_all, 0, len(waiting)
    for trials_left in range(MOST_TRIALS, 0, -1):
        if not waiting or needed == MOST_NEEDED:
            break
        size = min(max(len(waiting) // trials_left, 1), largest_block)
        tried = trials.without(taken + waiting[:size])
        rise, error = mean_and_error(tried - trials.with_all, trials.units)
        if rise <= trials.allowance and not _counts(trials, tried - losses):
            taken, waiting, losses = taken + waiting[:size], waiting[size:], tried
            if rise + CLEAR_LEAD * error <= trials.allowance:
                unused = taken
        elif size > 1:
            largest_block = size // 2
        else:
            waiting, needed = waiting[1:], needed + 1
    return unused


def _counts(trials: _Trials, rises: np.ndarray) -> bool:
    """Whether one step is costly by itself. Noise that goes leaves a gain, which must not pay for it."""
    if trials.outcomes is None:
        return False
    step, error = mean_and_error(rises, trials.units)
    return step > trials.allowance or step - CLEAR_LEAD * error > trials.allowance / MOST_TRIALS


def _redundant(redundancy: pd.DataFrame, ranked: Sequence[str], unused: list[str]) -> dict[str, list[str]]:
    """From the least important up, each column whose predictors all stay. They are then bound to."""
    redundant: dict[str, list[str]] = {}
    by_column = redundancy.set_index("column")
    for name in reversed(ranked):
        is_needed = any(name in predictors for predictors in redundant.values())
        if name in unused or is_needed or not by_column.at[name, "predictability"] >= LEAST_PREDICTABILITY:
            continue
        predictors = list(by_column.at[name, "predicted_by"])
        if predictors and set(predictors) <= set(ranked) - {*unused, *redundant}:
            redundant[name] = predictors
    return redundant


def _after_refits(found: Droppable, model: CrossFitted, inputs: Inputs, allowance: float) -> Droppable:
    """All the columns, the unused ones alone, or none: the first whose refit is not clearly worse."""
    table = inputs.table
    _, with_all = _judged(model, inputs, table.frame)
    for redundant in (found.redundant, {}) if found.redundant else ({},):
        if not (columns := [*found.unused, *redundant]):
            break
        with warnings.catch_warnings(action="ignore"):  # that the columns are constant
            refitted = CrossFitted.fit(model.refitter.without(columns), model.folds)
        refitted = refitted.replace(output=model._asked)
        scores, without = _judged(refitted, inputs, held_constant(table.frame, columns))
        rise, error = mean_and_error(without - with_all, table.dependence.error_units(), table.weights)
        if rise <= max(allowance, error):
            refuted = [name for name in found.columns if name not in columns]
            return Droppable(found.unused, redundant, found.by_loss, scores, refuted)
    return Droppable([], {}, found.by_loss, refuted=found.columns)


def _judged(model: Predictor, inputs: Inputs, frame: pd.DataFrame) -> tuple[dict[str, float], np.ndarray]:
    """The scores, and each row's loss. Where rows are only put in order, that is the share of wrong pairs."""
    table = inputs.table
    weights = np.ones(len(table)) if table.weights is None else table.weights
    if inputs.events is not None:
        by_row = concordance_on(model, inputs, frame)
        return {"concordance": float(np.average(by_row, weights=weights))}, 1 - by_row

    assert table.target is not None
    predictions = Predictions.of(model, frame, table.target, table.offset)
    assert predictions is not None
    truth, values = encode_target(table.target, predictions.classes), predictions.values
    scores = predictions.score(truth, values, table.weights)
    if _LOSSES & set(scores):
        return scores, _losses(truth, values)
    return scores, 1 - auc_by_row(truth, values, weights)
