"""Which of a model's predictions are checked for calibration, and which of the checks the report shows."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from relate.explaining.predictor import Predictor
from relate.inference.calibration import LEVEL, Reliability, Verdict, check_reliability
from relate.inference.interactions.results import MOST_CLASSES
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.predictions import Outcomes
from relate.stats.families import Binomial, Gaussian, Response

#: A flexible model looks like this on the rows that it was fitted on, whatever it does on others.
_SIGNS_OF_TRAINING_ROWS = (Verdict.TOO_CAUTIOUS, Verdict.BENT)


@dataclass(frozen=True)
class Calibration:
    reliability: Reliability
    #: Whether probabilities were checked, and not numbers.
    of_classes: bool
    #: The class whose probability was checked. None for a number, and for each row's likeliest class.
    label: Any = None
    #: Whether a fault was withheld, since the model may have been fitted on these rows.
    may_be_training_rows: bool = False

    @property
    def is_calibrated(self) -> bool:
        return self.reliability.verdict is Verdict.CALIBRATED


def check_calibration(
    model: Predictor, inputs: Inputs, outcomes: Outcomes, rows: np.ndarray | None = None
) -> Calibration | None:
    """The check with the largest fault, or else the first that is unsettled. None for a mere ranking.

    ``rows`` has the positions of the rows to check; by default, all.
    """
    if outcomes.are_exact or not {"log_loss", "rmse"} & set(outcomes.predictions.metrics):
        return None
    table, of_classes = inputs.table, bool(outcomes.predictions.classes)
    family = Binomial() if of_classes else Gaussian()
    views = _views(model, outcomes)
    rows = np.arange(len(table)) if rows is None else rows
    units = table.dependence.subset(rows).error_units()

    checks = []
    for label, actual, predicted in views:
        response = Response.of(family, actual, table.weights).subset(rows)
        reliability = check_reliability(response, predicted[rows], units, LEVEL / len(views))
        withheld = not inputs.held_out and reliability.verdict in _SIGNS_OF_TRAINING_ROWS
        if withheld:
            reliability = dataclasses.replace(reliability, verdict=Verdict.UNCLEAR, size=0.0)
        checks.append(Calibration(reliability, of_classes, label, withheld))
    return max(checks, key=lambda check: (check.reliability.size, not check.is_calibrated))


def _views(model: Predictor, outcomes: Outcomes) -> list[tuple[Any, np.ndarray, np.ndarray]]:
    """Each check's class, its outcomes and their predictions."""
    truth, values, classes = outcomes.truth, outcomes.predictions.values, outcomes.predictions.classes
    if not classes:
        return [(None, truth, values)]

    def against_the_rest(position: int) -> tuple[Any, np.ndarray, np.ndarray]:
        return classes[position], truth == position, values[:, position]

    if model._position is not None:
        return [against_the_rest(model._position)]
    commonest = np.argsort(-values.sum(axis=0), kind="stable")[:MOST_CLASSES]
    return [(None, values.argmax(axis=1) == truth, values.max(axis=1)), *map(against_the_rest, commonest)]
