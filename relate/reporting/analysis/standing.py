"""The model's score beside those of simpler models."""

import enum
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from relate.data.leaks import leaking_columns, parts_of_target
from relate.data.row_dependence import rows_also_in
from relate.errors import RelateError
from relate.explaining.cross_fitting import CrossFitted, members_of
from relate.explaining.predictor import Predictor
from relate.inference.baselines import predict_baselines
from relate.inference.leads import lead
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.calibration import Calibration, check_calibration
from relate.reporting.analysis.linearity import is_linear
from relate.reporting.analysis.linked_target import response_of
from relate.reporting.analysis.orderings import Ordering, score_ranking, score_survival
from relate.reporting.analysis.predictions import Outcomes, Predictions, encode_target
from relate.reporting.analysis.weak_segments import WeakSegments, find_weak_segments
from relate.stats.families import QuasiPoisson
from relate.stats.folds import leaving_out

#: A lead of fewer standard errors than this over a baseline may be luck.
CLEAR_LEAD = 2
#: A rise in the loss is slight if it is under this share of the gain over guessing.
SLIGHT_RISE = 0.02
#: That share of a precise model's gain can be many times its error. So a slight rise also adds under this
#: share to the RMSE; unless it is under the second share of the gain, as beside a model with no error.
SLIGHT_RISE_OF_RMSE = 0.1
TRIVIAL_RISE = 1e-4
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
    NO_QUERIES = enum.auto()
    NO_EVENTS = enum.auto()


@dataclass(frozen=True)
class Standing:
    """How the model compares with the baselines."""

    unscored: Unscored | None = None
    #: The metrics of "model" and of each baseline. Empty if the model was not scored.
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    #: How far the model is ahead of each baseline, in standard errors of the paired difference.
    leads: dict[str, float] = field(default_factory=dict)
    #: The classes that were scored; empty for a number, and None if the output is no estimate of the target.
    classes: list | None = None
    #: How far the additive model with its pairs is ahead of the one without, likewise.
    lead_of_pairs: float = np.nan
    #: Whether the baselines were cross-validated, for want of training rows, and the rows that a fit had.
    cross_validated: bool = False
    fitting_rows: int = 0
    #: How many rows that were said to be held out are copies of training rows, and the scores without them.
    copied: int = 0
    scores_without_copies: dict[str, float] = field(default_factory=dict)
    #: None where the output is neither a probability nor an estimate of a number.
    calibration: Calibration | None = None
    outcomes: Outcomes | None = None
    segments: WeakSegments | None = None
    #: For a ranker or a survival model, whose only baseline is "constant": a random order.
    ordering: Ordering | None = None
    #: The columns that add up to the target, with their factors; and those that each give it away alone.
    target_parts: dict[str, float] = field(default_factory=dict)
    leaking: list[str] = field(default_factory=list)
    #: Whether the model is itself linear. Only one with no clear lead over the linear baseline is checked.
    is_linear: bool = False
    #: Whether the baselines were given an offset, and whether they have a log link.
    has_offset: bool = False
    on_log_scale: bool = False

    @property
    def lacks_lead(self) -> bool:
        """Whether it was scored, and is not clearly ahead of guessing. A lead that is NaN is not clear."""
        return bool(self.scores) and not self.leads["constant"] >= CLEAR_LEAD

    @property
    def is_calibrated(self) -> bool:
        return self.calibration is not None and self.calibration.is_calibrated

    def keeps_most_gain(self, baseline: str) -> bool:
        """Whether the model has nearly all of what that baseline gains over guessing."""
        return self._loss("model") - self._loss(baseline) < SLIGHT_RISE * self._gain(baseline)

    @property
    def slight_rise(self) -> float:
        """How much may be added to the model's loss, and be of no account."""
        gain = self._gain("model")
        if "rmse" not in self.scores["model"]:
            return SLIGHT_RISE * gain
        beside_error = ((1 + SLIGHT_RISE_OF_RMSE) ** 2 - 1) * self._loss("model")
        return min(SLIGHT_RISE * gain, max(beside_error, TRIVIAL_RISE * gain))

    def _gain(self, name: str) -> float:
        return self._loss("constant") - self._loss(name)

    def _loss(self, name: str) -> float:
        """The mean squared error or the log loss; NaN for a mere order of the rows."""
        scores = self.scores[name]
        return scores["rmse"] ** 2 if "rmse" in scores else scores.get("log_loss", np.nan)


def measure_standing(model: Predictor, inputs: Inputs) -> Standing:
    table = inputs.table
    if table.target is None:
        return Standing(Unscored.NO_TARGET)
    if table.effective_rows < FEWEST_ROWS:
        return Standing(Unscored.TOO_FEW_ROWS)
    if not model._source.supervised:
        return Standing(Unscored.UNSUPERVISED)
    if inputs.events is not None or model._source.orders_by:
        return _standing_of_ordering(model, inputs)
    predictions = Predictions.of(model, table.frame, table.target, table.offset)
    if predictions is None:
        return Standing(Unscored.NO_ESTIMATE)

    truth = encode_target(table.target, predictions.classes)
    baselines, fitting_rows = _fit_baselines(model, inputs, predictions.classes)

    def lead_over(values: np.ndarray, others: np.ndarray) -> float:
        return lead(truth, values, others, predictions.metrics, table.dependence, table.weights)

    scores = {"model": predictions.score(truth, predictions.values, table.weights)}
    leads = {}
    for name, values in baselines.items():
        scores[name] = predictions.score(truth, values, table.weights)
        leads[name] = lead_over(predictions.values, values)
    lead_of_pairs = np.nan
    if "additive" in baselines:
        lead_of_pairs = lead_over(baselines["additive with pairs"], baselines["additive"])
    if model._decides and table.offset is None:  # at its own threshold, which need not be one half
        decisions = encode_target(pd.Series(model.predict(table.frame)), predictions.classes)
        scores["model"]["accuracy"] = float(np.average(decisions == truth, weights=table.weights))

    copied = _copied_from_training(inputs)
    without_copies = {}
    if copied.any() and (~copied).sum() >= FEWEST_ROWS:
        weights = table.subset(np.flatnonzero(~copied)).weights
        without_copies = predictions.score(truth[~copied], predictions.values[~copied], weights)
    outcomes = Outcomes(predictions, truth)
    calibration = check_calibration(model, inputs, outcomes)
    return Standing(
        scores=scores,
        leads=leads,
        classes=predictions.classes,
        lead_of_pairs=lead_of_pairs,
        cross_validated=inputs.train is None or inputs.train.target is None,
        fitting_rows=fitting_rows,
        copied=int(copied.sum()),
        scores_without_copies=without_copies,
        calibration=calibration,
        outcomes=outcomes,
        is_linear=not leads["linear"] >= CLEAR_LEAD and is_linear(members_of(model)[0], table),
        has_offset=table.offset is not None,
        on_log_scale=isinstance(response_of(model, table, predictions.classes).family, QuasiPoisson),
        segments=find_weak_segments(model, inputs, outcomes, calibration),
        target_parts=parts_of_target(table.frame, table.kinds, table.target),
        leaking=leaking_columns(table.frame, table.kinds, table.target, bool(predictions.classes)),
    )


def _standing_of_ordering(model: Predictor, inputs: Inputs) -> Standing:
    if model._position is None:  # it has several outputs
        return Standing(Unscored.NO_ESTIMATE)
    if model._source.orders_by == "relevance" and inputs.events is None:
        ordering, unscored = score_ranking(model, inputs), Unscored.NO_QUERIES
    else:
        ordering, unscored = (
            None if inputs.events is None else score_survival(model, inputs),
            Unscored.NO_EVENTS,
        )
    if ordering is None:
        return Standing(unscored)
    scores = {"model": {ordering.metric: ordering.score}, "constant": {ordering.metric: ordering.by_chance}}
    table = inputs.table
    assert table.target is not None
    return Standing(
        scores=scores,
        leads={"constant": ordering.lead},
        ordering=ordering,
        target_parts=parts_of_target(table.frame, table.kinds, table.target),
        leaking=leaking_columns(table.frame, table.kinds, table.target, classifies=False),
    )


def _fit_baselines(model: Predictor, inputs: Inputs, classes: list) -> tuple[dict[str, np.ndarray], int]:
    """Each baseline's predictions for the scored rows, as `Predictions` has them, and the rows of a fit."""
    table, train = inputs.table, inputs.train
    if isinstance(model, CrossFitted):
        splits = [
            (model.folds.table.subset(fitted), np.flatnonzero(model.row_folds == fold))
            for fold, (fitted, _) in enumerate(model.folds.splits)
        ]
    elif train is None or train.target is None:
        folds = table.dependence.folds(FOLDS, inputs.seed)
        if len(folds) < 2:
            raise RelateError("All rows are in one group, so no baseline can be scored; use finer groups.")
        splits = [(table.subset(fitted), scored) for fitted, scored in leaving_out(folds)]
    else:
        splits = [(train, np.arange(len(table)))]

    baselines: dict[str, np.ndarray] = {}
    for fitted, scored in splits:
        response = response_of(model, fitted, classes)
        rows = table.subset(scored)
        for name, means in predict_baselines(fitted, response, rows.frame, inputs.seed, rows.offset).items():
            baselines.setdefault(name, np.zeros((len(table), response.outputs)))[scored] = means
    if classes and table.offset is None:
        # A fold's training rows have less of whichever class it has more of. Shares that differed by fold
        # would rank the rows worse than chance, and any model would seem ahead of them.
        baselines["constant"][:] = np.average(baselines["constant"], axis=0, weights=table.weights)
    if len(classes) == 2:
        baselines = {name: np.hstack([1 - means, means]) for name, means in baselines.items()}
    elif not classes:
        baselines = {name: means[:, 0] for name, means in baselines.items()}
    return baselines, len(fitted)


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
