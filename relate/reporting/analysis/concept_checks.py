"""How well a model's concepts are predicted, whether they leak, and what correcting them does."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from relate.concepts.corrections.corrector import Spread
from relate.concepts.encoder.beliefs import is_known
from relate.concepts.heads.linear_start import is_linear
from relate.concepts.leakage import Leakage, measure_leakage
from relate.concepts.model import ConceptModel
from relate.errors import RelateError, RelateWarning
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.concept_readings import ConceptReadings
from relate.stats.sampling import draw_rows
from relate.stats.standard_errors import mean_in_errors

#: The rows of the curves, as the budget allows within this range: time against noise.
FEWEST_CURVE_ROWS, MOST_CURVE_ROWS = 300, 2000
#: The gain is worked out anew after each correction, so its curve stops here.
MOST_GAIN_STEPS = 10
#: A curve's points over all the concepts, and over the first few, where it rises fastest.
WHOLE_CURVE_POINTS, EARLY_CURVE_POINTS = 9, 6
#: The concepts that each picked row is told to check. More would crowd its panel.
SUGGESTIONS = 3


class Curve(NamedTuple):
    order: str
    spread: Spread
    corrected: list[int]
    scores: list[float]


class CorrectionEffect(NamedTuple):
    """Accuracies or root mean squared errors, with no correction and with every labelled concept set."""

    before: float
    #: The head's, on the corrected concepts.
    only_set: float
    #: Where corrections are also evidence, if the model allows that.
    after: float
    #: By how many standard errors ``after`` is better than ``before``, over the rows.
    lead: float


@dataclass(frozen=True)
class ConceptChecks:
    """A part that needs the target or the concept labels is empty, or None, without them."""

    readings: ConceptReadings
    head_is_linear: bool
    has_embeddings: bool
    spread: Spread
    #: "accuracy" or "rmse"
    measure: str
    #: ``ConceptModel.suggest`` for the picked rows.
    suggestions: pd.DataFrame
    #: ``ConceptModel.concept_scores``, the lowest AUC first.
    scores: pd.DataFrame | None
    #: The measure with "soft", "hard" and "true" concepts.
    rounding: dict[str, float]
    #: Or why it could not be measured.
    leakage: Leakage | RelateError | None
    effect: CorrectionEffect | None
    curves: list[Curve]
    curve_rows: int


def check_concepts(
    predictor: Predictor, inputs: Inputs, readings: ConceptReadings, picked: Sequence[int]
) -> ConceptChecks:
    model: ConceptModel = predictor.model
    labels, y = inputs.concept_labels, inputs.y
    spread: Spread = False if model._fitted.spreading is None else "target"
    measure = "accuracy" if predictor.classifies else "rmse"

    scores = leakage = effect = None
    rounding, curves, curve_rows = {}, [], np.arange(0)
    if labels is not None:
        scores = model.concept_scores(inputs.frame, labels).sort_values("auc", kind="stable")
    if y is not None:
        with warnings.catch_warnings(action="ignore", category=RelateWarning):  # the section says it
            rounding = model.leakage(inputs.frame, y, labels)[measure].dropna().to_dict()
    if labels is not None and y is not None:
        leakage = _leakage(model, inputs)
        effect = _correction_effect(model, inputs, spread)
        curve_rows = _curve_rows(predictor, inputs, readings)
        curves = _curves(model, inputs, curve_rows, spread, measure)

    return ConceptChecks(
        readings=readings,
        head_is_linear=is_linear(model._concept_head().network_),
        has_embeddings=model._encoding().embedded,
        spread=spread,
        measure=measure,
        suggestions=model.suggest(inputs.frame.iloc[list(picked)], count=SUGGESTIONS, spread=spread),
        scores=scores,
        rounding=rounding,
        leakage=leakage,
        effect=effect,
        curves=curves,
        curve_rows=len(curve_rows),
    )


def _leakage(model: ConceptModel, inputs: Inputs) -> Leakage | RelateError:
    encoding, reading = model._encoding(), model._reading(inputs.frame)
    truth = model._truth(inputs.concept_labels, reading)
    units = inputs.dependence.units()
    rows_are_independent = len(np.unique(units)) == len(units)
    try:
        target = encoding.target.encode(inputs.y)
        return measure_leakage(
            encoding.reader, reading, truth, target, None if rows_are_independent else units
        )
    except RelateError as error:
        return error


def _correction_effect(model: ConceptModel, inputs: Inputs, spread: Spread) -> CorrectionEffect:
    corrector, reading = model._corrector(), model._reading(inputs.frame)
    truth = model._truth(inputs.concept_labels, reading)
    labelled = is_known(truth)
    classifies = corrector.encoding.schema.classifies
    assert inputs.y is not None

    def row_losses(chosen: torch.Tensor, spread: Spread) -> np.ndarray:
        """1 for a missed class, or the squared error."""
        _, outputs = corrector.corrected(reading, truth, chosen, spread)
        predicted = corrector.predictions(outputs)
        if classifies:
            return (predicted.argmax(1) != corrector.encoding.target.encode(inputs.y)).astype(float)
        return np.square(predicted - np.asarray(inputs.y, dtype=float))

    def score(losses: np.ndarray) -> float:
        return float(1 - losses.mean() if classifies else np.sqrt(losses.mean()))

    before = row_losses(torch.zeros_like(labelled), False)
    only_set = row_losses(labelled, False)
    after = row_losses(labelled, spread)
    lead = mean_in_errors(before - after, inputs.dependence.units())
    return CorrectionEffect(score(before), score(only_set), score(after), lead)


def _curve_rows(predictor: Predictor, inputs: Inputs, readings: ConceptReadings) -> np.ndarray:
    """Each step of the gain's curve runs the head for both values of every concept."""
    concepts = readings.concepts
    calls_per_row = min(len(concepts.groups), MOST_GAIN_STEPS) * 2 * len(concepts.columns)
    count = int(np.clip(predictor.budget() / calls_per_row, FEWEST_CURVE_ROWS, MOST_CURVE_ROWS))
    return draw_rows(len(inputs.table), count, inputs.seed)


def _curves(
    model: ConceptModel, inputs: Inputs, rows: np.ndarray, spread: Spread, measure: str
) -> list[Curve]:
    assert inputs.concept_labels is not None and inputs.y is not None
    groups = len(model._encoding().concepts.groups)
    gain_steps = min(groups, MOST_GAIN_STEPS)
    points = [*np.linspace(0, groups, WHOLE_CURVE_POINTS), *np.linspace(0, gain_steps, EARLY_CURVE_POINTS)]
    counts = sorted({round(point) for point in points})

    lines: list[tuple[str, Spread]] = [("random", False), ("uncertain", False)]
    if spread:
        lines.append(("uncertain", spread))
    lines.append(("gain", spread))

    curves = []
    for order, line_spread in lines:
        table = model.intervention_curves(
            inputs.frame.iloc[rows],
            inputs.concept_labels[rows],
            inputs.y.iloc[rows],
            orders=order,
            counts=[count for count in counts if order != "gain" or count <= gain_steps],
            spread=line_spread,
            random_state=inputs.seed,
        )
        curves.append(Curve(order, line_spread, table["corrected"].tolist(), table[measure].tolist()))
    return curves
