"""The model's score beside those of simpler models."""

import enum
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from relate.data.row_dependence import rows_also_in
from relate.explaining.predictor import Predictor
from relate.inference.baselines import linear_predictions
from relate.inference.leads import lead
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.predictions import Predictions, encode_target

#: A lead of fewer standard errors than this over a baseline may be luck.
CLEAR_LEAD = 2
#: With no training rows the baselines are cross-validated. More folds give more rows, for more fits.
FOLDS = 5
#: Fewer rows give no score worth reading.
FEWEST_ROWS = 10


class Unscored(enum.Enum):
    """Why the model was not scored."""

    NO_TARGET = enum.auto()
    TOO_FEW_ROWS = enum.auto()
    UNSUPERVISED = enum.auto()
    NO_ESTIMATE = enum.auto()


@dataclass(frozen=True)
class Standing:
    """How the model compares with the baselines."""

    unscored: Unscored | None = None
    #: The metrics of "model", "linear" and "constant". Empty if the model was not scored.
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    #: How far the model is ahead of each baseline, in standard errors of the paired difference.
    leads: dict[str, float] = field(default_factory=dict)
    classifies: bool = False
    #: Whether the baselines were cross-validated, for want of training rows, and the rows that a fit had.
    cross_validated: bool = False
    fitting_rows: int = 0
    #: How many rows that were said to be held out are copies of training rows, and the scores without them.
    copied: int = 0
    scores_without_copies: dict[str, float] = field(default_factory=dict)


def measure_standing(model: Predictor, inputs: Inputs) -> Standing:
    table = inputs.table
    if table.target is None:
        return Standing(Unscored.NO_TARGET)
    if len(table) < FEWEST_ROWS:
        return Standing(Unscored.TOO_FEW_ROWS)
    if not model._source.supervised:
        return Standing(Unscored.UNSUPERVISED)
    predictions = Predictions.of(model, table.frame, table.target)
    if predictions is None:
        return Standing(Unscored.NO_ESTIMATE)

    truth = encode_target(table.target, predictions.classes)
    baselines, fitting_rows = _fit_baselines(inputs, predictions, truth)
    scores = {"model": predictions.score(truth, predictions.values)}
    leads = {}
    for name, values in baselines.items():
        scores[name] = predictions.score(truth, values)
        leads[name] = lead(truth, predictions.values, values, predictions.metrics, table.dependence)
    if model._decides:  # at its own threshold, which need not be one half
        decisions = encode_target(pd.Series(model.predict(table.frame)), predictions.classes)
        scores["model"]["accuracy"] = float(np.mean(decisions == truth))

    copied = _copied_from_training(inputs)
    without_copies = {}
    if copied.any() and (~copied).sum() >= FEWEST_ROWS:
        without_copies = predictions.score(truth[~copied], predictions.values[~copied])
    return Standing(
        scores=scores,
        leads=leads,
        classifies=bool(predictions.classes),
        cross_validated=inputs.train is None or inputs.train.target is None,
        fitting_rows=fitting_rows,
        copied=int(copied.sum()),
        scores_without_copies=without_copies,
    )


def _fit_baselines(
    inputs: Inputs, predictions: Predictions, truth: np.ndarray
) -> tuple[dict[str, np.ndarray], int]:
    """Each baseline's predictions for the scored rows, and how many rows it was fitted on."""
    frame, train, classes = inputs.frame, inputs.train, len(predictions.classes)
    if train is None or train.target is None:
        linear, known = np.zeros(predictions.values.shape), truth
        for fold in inputs.dependence.folds(FOLDS, inputs.seed):
            rest = np.delete(np.arange(len(frame)), fold)
            linear[fold] = linear_predictions(
                frame.iloc[rest], truth[rest], frame.iloc[fold], classes, inputs.seed
            )
        fitting_rows = len(rest)
    else:
        known = encode_target(train.target, predictions.classes)
        linear = linear_predictions(train.frame, known, frame, classes, inputs.seed)
        fitting_rows = len(train)
    constant = np.bincount(known, minlength=classes) / len(known) if classes else known.mean()
    return {"linear": linear, "constant": np.broadcast_to(constant, linear.shape)}, fitting_rows


def _copied_from_training(inputs: Inputs) -> np.ndarray:
    """Which of the rows that are said to be held out are copies of training rows."""
    train = inputs.train
    if not inputs.held_out or train is None:
        return np.zeros(len(inputs.table), dtype=bool)
    fitted, scored = train.features, inputs.frame[list(train.kinds)]
    if train.target is not None:  # a row with another target gives nothing away
        fitted = pd.concat([fitted, train.target], axis=1, ignore_index=True)
        scored = pd.concat([scored, inputs.y], axis=1, ignore_index=True)
    return rows_also_in(scored, fitted)
