"""The model's score beside those of a linear model and of a constant guess."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, is_regressor

from relate.data import cells
from relate.data.row_dependence import RowDependence, rows_also_in
from relate.errors import RelateError, listing
from relate.explaining.predictor import Predictor
from relate.inference.baselines import MOST_FITTING_ROWS, linear_predictions
from relate.inference.leads import lead
from relate.reporting.analysis.arguments import Inputs
from relate.results.metrics import prediction_scores

#: A lead of fewer standard errors than this over a baseline may be luck. More warns of more good models.
CLEAR_LEAD = 2
FOLDS = 5
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Standing:
    """How the model compares with the baselines.

    ``scores`` has the model first, then the linear model and the guess, or is empty if the model
    cannot be scored. A lead is in standard errors of the paired difference between rows.
    """

    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    lead_over_linear: float = np.nan
    lead_over_guess: float = np.nan
    notes: list[str] = field(default_factory=list)
    #: How many rows that were said to be held out are copies of training rows, and the scores without them.
    copied: int = 0
    scores_without_copies: dict[str, float] = field(default_factory=dict)


def measure_standing(model: Predictor, inputs: Inputs) -> Standing:
    frame, y, dependence, seed = inputs.frame, inputs.y, inputs.dependence, inputs.seed
    assert y is not None
    train = None if inputs.train is None or inputs.train.target is None else inputs.train
    if len(frame) < _FEWEST_ROWS:
        return Standing(notes=[f"The model was not scored, because that takes at least {_FEWEST_ROWS} rows."])
    if not model._source.supervised:
        return Standing(notes=["The model was not scored, because it was fitted without a target."])
    classes, metrics, predicted = _predictions(model, frame, y)
    if predicted is None:
        return Standing(
            notes=[
                "The model was not scored: it is not a classifier, and its output is not an estimate of y."
            ]
        )
    truth, notes = encode_target(y, classes), []
    if train is None:
        linear, known = np.zeros(predicted.shape), truth
        for rest in dependence.folds(FOLDS, seed):
            fitting = np.delete(np.arange(len(frame)), rest)
            linear[rest] = linear_predictions(
                frame.iloc[fitting], truth[fitting], frame.iloc[rest], len(classes), seed
            )
        notes.append(
            f"With no training rows given, the linear model is cross-validated on these, in {FOLDS} folds."
        )
    else:
        known = encode_target(train.target, classes)
        linear = linear_predictions(train.frame, known, frame, len(classes), seed)
        notes.append(f"The baselines are fitted on the {len(known):,} training rows.")
    if len(fitting if train is None else known) > MOST_FITTING_ROWS:
        notes.append(f"Each fit of the linear model uses {MOST_FITTING_ROWS:,} of them, drawn at random.")
    constant = np.bincount(known, minlength=len(classes)) / len(known) if classes else known.mean()
    guess = np.broadcast_to(constant, predicted.shape)

    names = [
        "This model",
        *(
            ("Logistic regression", "Guessing the class shares")
            if classes
            else ("Linear regression", "Guessing the mean")
        ),
    ]

    def scored(values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> dict[str, float]:
        every = (
            prediction_scores(truth[rows], probabilities=values[rows], classes=range(len(classes)))
            if classes
            else prediction_scores(truth[rows], values=values[rows])
        )
        return {metric: every[metric] for metric in metrics}

    scores = {name: scored(values) for name, values in zip(names, (predicted, linear, guess), strict=True)}
    if model._decides:  # at its own threshold, which need not be one half
        scores[names[0]]["accuracy"] = float(
            np.mean(encode_target(pd.Series(model.predict(frame)), classes) == truth)
        )
    copied = _copied_from_training(inputs)
    return Standing(
        scores,
        lead(truth, predicted, linear, metrics, dependence),
        lead(truth, predicted, guess, metrics, dependence),
        [*notes, *_allowances(dependence)],
        int(copied.sum()),
        scored(predicted, ~copied) if copied.any() and (~copied).sum() >= _FEWEST_ROWS else {},
    )


def _copied_from_training(inputs: Inputs) -> np.ndarray:
    if not inputs.held_out or inputs.train is None:
        return np.zeros(len(inputs.frame), dtype=bool)
    fitted, fitted_y = inputs.train.features, inputs.train.target
    scored = inputs.frame[fitted.columns]
    if fitted_y is not None and inputs.y is not None:  # a row with another target gives nothing away
        scored, fitted = (
            pd.concat(parts, axis=1, ignore_index=True) for parts in ([scored, inputs.y], [fitted, fitted_y])
        )
    return rows_also_in(scored, fitted)


def _allowances(dependence: RowDependence) -> list[str]:
    notes = []
    if dependence.repeats is not None:
        notes.append("In comparing the model with the baselines, repeats of a row count once.")
    if dependence.order is not None:
        notes.append(
            "These rows are a series, so a lead over a baseline counts only if the model also follows the "
            "changes from one row to the next."
        )
    return notes


def _predictions(
    model: Predictor, frame: pd.DataFrame, y: pd.Series
) -> tuple[list, list[str], np.ndarray | None]:
    """The classes, the scores that make sense for this model, and what to compute them from."""
    if model.has_probabilities:
        chances = model.predict_proba(frame)
        # Those of each class against the rest do not add up to 1.
        return list(model.classes), ["auc", "accuracy", "log_loss"], chances / chances.sum(1, keepdims=True)
    outputs = model.replace(scale="raw" if model.scale == "margin" else None).outputs(frame)
    # A score that is no probability still orders the rows; AUC and accuracy need no more than that.
    if model.classifies:
        order = rankdata(outputs).reshape(outputs.shape) / outputs.size
        return list(model.classes), ["auc", "accuracy"], order
    regresses = isinstance(model.final, BaseEstimator) and is_regressor(model.final)
    if outputs.shape[1] == 1 and y.nunique() == 2 and not regresses:
        order = rankdata(outputs[:, 0]) / len(frame)
        return y.drop_duplicates().sort_values().tolist(), ["auc"], np.column_stack([1 - order, order])
    if outputs.shape[1] == 1 and cells.as_numbers(y)[1] is None:
        return [], ["r2", "rmse", "mae"], outputs[:, 0]
    return [], [], None


def encode_target(y: pd.Series, classes: list) -> np.ndarray:
    if not classes:
        numbers = cells.as_numbers(y)[0]
        if not np.isfinite(numbers).all():
            raise RelateError("The target holds values that are not finite numbers; leave those rows out.")
        return numbers
    codes = pd.Index(classes, dtype=object).get_indexer(y.to_numpy(dtype=object))
    if (codes < 0).any():
        unknown = listing(y[codes < 0].unique(), 5)
        raise RelateError(f"The target holds {unknown}, but the model's classes are {listing(classes)}.")
    return codes
