"""The target on the scale on which the model is explained, so that the two can be set side by side."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from relate.data.table import Table
from relate.errors import RelateError
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.predictions import encode_target
from relate.stats.families import Gaussian, QuasiPoisson, Response


@dataclass(frozen=True)
class LinkedTarget:
    response: Response
    #: ``[rows, outputs]``: the model's outputs for the same rows, like the response's linear predictor.
    outputs: np.ndarray
    #: Whether they are in its units too. A decision function orders the rows as log-odds do, and no more.
    same_units: bool

    @classmethod
    def of(cls, model: Predictor, table: Table, classes: list) -> Self | None:
        """``classes`` are those of the model's `Predictions`. None if relate has no family for this scale."""
        assert table.target is not None
        outputs = model.outputs(table.frame)
        if len(classes) == 2:
            outputs = outputs[:, -1:]
        response = response_of(model, table, classes)
        if model.scale == "margin" and not classes and not isinstance(response.family, QuasiPoisson):
            return None
        if table.offset is not None and model.scale == "raw" and isinstance(response.family, QuasiPoisson):
            return cls(_as_rates(response), outputs, same_units=True)
        if table.offset is not None and classes and model.scale != "log-odds":
            return None
        is_probability = (
            model.scale != "log-odds" and model._looks_like_probabilities and not model.classifies
        )
        if classes and (model.scale == "probability" or is_probability):
            return cls(Response.of(Gaussian(), response.values, table.weights), outputs, same_units=True)
        return cls(
            response, outputs, same_units=not classes or (model.has_probabilities and model.scale != "raw")
        )


def response_of(model: Predictor, table: Table, classes: list) -> Response:
    """Classes on their log-odds; a number as it is, or with a log link if it is explained or offset so."""
    assert table.target is not None
    values = encode_target(table.target, classes)
    if classes:
        return Response.of_classes(values, len(classes), table.weights, table.offset)
    has_log_link = model._source.link == "log"
    if has_log_link and table.offset is not None and values.min() < 0:
        raise RelateError("The target has negative values, so it is no amount that an exposure can scale.")
    on_log_scale = (
        has_log_link and (model.scale == "margin" or table.offset is not None) and values.min() >= 0
    )
    return Response.of(QuasiPoisson() if on_log_scale else Gaussian(), values, table.weights, table.offset)


def _as_rates(amounts: Response) -> Response:
    """Each amount over its exposure, which is also how much the row counts."""
    exposures = np.exp(amounts.offset)
    return Response.of(Gaussian(), amounts.values / exposures, amounts.weights * np.ravel(exposures))
