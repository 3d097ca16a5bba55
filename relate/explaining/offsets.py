"""A model that was fitted with an offset: a known part of each row's margin, such as a log exposure."""

import dataclasses

import numpy as np

from relate.errors import RelateError
from relate.interfaces.model_library import ModelCalls

_NOTES = {
    "log": "The model is scored with the offset, the logarithm of each row's exposure. It is explained as a "
    "rate: its prediction for an exposure of 1.",
    "logit": "The model is scored with the offset added to its log-odds, and is explained without it.",
    "": "The model has no link that relate knows of, so it is scored with the offset added to its "
    "prediction. It is explained without it.",
}


def link_of(calls: ModelCalls) -> str:
    """The scale on which an offset is added."""
    return calls.link if calls.gives == "values" else "logit"


def at_zero_offset(calls: ModelCalls, description: str, outputs: int) -> ModelCalls:
    """The calls that give the model's outputs for an offset of 0."""
    has_two_classes = calls.gives in ("logits", "probabilities") and outputs <= 2 and not calls.separate
    has_one_value = calls.gives == "values" and outputs == 1 and calls.link in ("", "log")
    if not (has_two_classes or has_one_value):
        raise RelateError(
            f"An offset needs a model of one number, with a log link or none, or of two classes' log-odds; "
            f"{description} is neither."
        )
    calls = dataclasses.replace(calls, notes=[*calls.notes, _NOTES[link_of(calls)]])
    margin = calls.margin_without_offset
    if calls.link != "log":
        return dataclasses.replace(calls, call=margin or calls.call)
    if margin is not None:
        calls = dataclasses.replace(calls, call=lambda rows: np.exp(margin(rows)), margin=margin)
    return dataclasses.replace(
        calls, meaning="the predicted rate", margin_meaning="the logarithm of the rate"
    )
