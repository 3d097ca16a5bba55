"""The model's pairs beside the data's: backed, ruled out, undecided or missed.

The data's pairs are found with no model, so the rows that the model was fitted on count too. The model is
then measured against them: by its outputs, for a pair that the data have, and by its explained size for any
other.
"""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from relate.explaining.predictor import Predictor
from relate.inference.interactions.log_scale import count_vanishing
from relate.inference.interactions.results import Interactions, Limits, Untestable, why_untestable
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.linked_target import LinkedTarget
from relate.reporting.analysis.measuring import Measurement
from relate.reporting.analysis.output_scale import OutputScale
from relate.reporting.analysis.standing import Standing
from relate.reporting.analysis.verdicts import BACKING, MARGIN_IN_STDERRS, is_true, largest_interactions

#: A model with less than this share of a pair that the data have has missed it. Any fit shrinks a weak pair,
#: so with a larger share a model that has found it would be told otherwise.
LEAST_SHARE = 0.15
#: The model's largest pairs get a test even where the table is so wide that most are only screened.
WANTED_PAIRS = 50


class NotTested(enum.Enum):
    NO_TARGET = enum.auto()
    NO_ESTIMATE = enum.auto()


@dataclass(frozen=True)
class Backing:
    """What was tested, beside the marks in the table of pairs."""

    untested: NotTested | Untestable | None = None
    rows: int = 0
    limits: Limits = field(default_factory=Limits)
    #: The pairs that the data have, as (source, target), the first found first.
    confirmed: list[tuple[str, str]] = field(default_factory=list)
    #: How many of them vanish in the logarithm of the target.
    vanishing: int = 0


def back_pairs(
    pairs: pd.DataFrame,
    model: Predictor,
    inputs: Inputs,
    standing: Standing,
    explained: np.ndarray,
    methods: Mapping[str, Measurement],
    scale: OutputScale,
) -> tuple[pd.DataFrame, Backing]:
    """Fill in the `BACKING` columns. ``pairs`` is in ``np.triu_indices`` order.

    ``explained`` has the positions of the rows that label the methods' local values.
    """
    table = inputs.labelled
    if table is None:
        return pairs, Backing(NotTested.NO_TARGET)
    target = None if standing.classes is None else LinkedTarget.of(model, table, standing.classes)
    if target is None:
        return pairs, Backing(NotTested.NO_ESTIMATE)
    if cause := why_untestable(table, target.response):
        return pairs, Backing(cause, len(table))

    ends = np.transpose(np.triu_indices(len(model.names), 1))
    wanted = ends[largest_interactions(pairs).index[:WANTED_PAIRS]]
    found = Interactions.find(table, target.response, map(tuple, wanted))
    unit = 1.0 if target.same_units else _slope(found.model.fit.linear, target.outputs)
    shares = found.shares_in(unit * target.outputs)

    least_size = (
        pairs["interaction"] - MARGIN_IN_STDERRS * pairs["interaction_stderr"].fillna(0)
    ) * scale.spread
    # Of closely related columns' product, the data can only speak to the part that no sum of effects gives.
    too_large = abs(unit) * least_size * found.pairs["distinct_share"] > found.pairs["size_limit"]
    favoured = _favoured_by_rows(pairs, model, found, inputs.frame, explained, methods, unit)

    stood_in_for = _has_stand_in(is_true(pairs["strong"]), is_true(found.pairs["confirmed"]))
    ruled_out = too_large & ~favoured & ~stood_in_for

    marks = _marks(pairs["interaction"], found.pairs["confirmed"], shares, ruled_out)
    in_order = found.pairs[is_true(found.pairs["confirmed"])].sort_values("place")
    confirmed = list(zip(in_order["source"], in_order["target"], strict=True))
    return pairs.assign(**marks), Backing(None, len(table), found.limits, confirmed, count_vanishing(found))


def _marks(
    interaction: pd.Series, confirmed: pd.Series, shares: np.ndarray, ruled_out: pd.Series
) -> dict[str, pd.Series]:
    """At most one mark is true. Only ``missed`` applies to a pair that neither model nor data have."""
    in_data, in_model = is_true(confirmed), interaction > 0
    missed = in_data & (shares < LEAST_SHARE)
    marks = {
        "backed": in_data & ~missed,
        "too_few_rows": ~in_data & ~ruled_out,
        "ruled_out": ~in_data & ruled_out,
        "missed": missed,
    }
    tested = confirmed.notna()
    applies = dict.fromkeys(BACKING, tested & (in_model | missed)) | {"missed": tested}
    return {name: marks[name].astype("boolean").where(applies[name]) for name in BACKING}


def _has_stand_in(strong: pd.Series, confirmed: pd.Series) -> np.ndarray:
    """Whether each pair becomes a confirmed one once a column is exchanged for one that it closely follows.

    The search confirms only one of two such pairs, and measures the other with that one allowed for.
    """
    alike = squareform(strong.to_numpy(float))
    np.fill_diagonal(alike, 1)
    reached = alike @ squareform(confirmed.to_numpy(float)) @ alike
    return squareform(reached, checks=False) > 0


def _favoured_by_rows(
    pairs: pd.DataFrame,
    model: Predictor,
    found: Interactions,
    frame: pd.DataFrame,
    explained: np.ndarray,
    methods: Mapping[str, Measurement],
    unit: float,
) -> np.ndarray:
    """Whether the explained rows are likelier with each pair, as the model has it, than without.

    The test sees smooth pairs. This keeps it from ruling out a fine pattern, or a part of a triple, that the
    model has rightly found. For local values v the log-likelihood gains Σ (r v - ½ w v²).
    """
    favoured = np.zeros((len(model.names),) * 2, bool)
    fit, position = found.model.fit, pd.Index(model.names).get_indexer
    for name in pairs["measured_by"].dropna().unique():
        local = methods[name].scores.local_pairs()  # [rows, pairs]
        if local is None:
            continue
        rows = explained[local.index]
        chosen = model.chosen(frame.iloc[rows])
        values = unit * local.to_numpy()
        if fit.response.outputs == 1:
            # The first of two classes has the negative of the second's log-odds.
            signs = np.where(model.classifies & (chosen == 0), -1, 1)
            values, chosen = values * signs[:, None], np.zeros_like(chosen)
        gains = fit.residuals[rows, chosen] @ values - fit.variances[rows, chosen] @ np.square(values) / 2
        ends = tuple(position(local.columns.get_level_values(end)) for end in ("source", "target"))
        favoured[ends] |= gains > 0
    return (favoured | favoured.T)[np.triu_indices(len(favoured), 1)]


def _slope(fitted: np.ndarray, outputs: np.ndarray) -> float:
    """How far the data's linear predictor moves for one unit of the model's output, by least squares."""
    centred = outputs - outputs.mean(axis=0)
    return float((centred * fitted).sum() / (np.square(centred).sum() or 1))
