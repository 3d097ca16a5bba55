"""The one rule for all models: what is explained must agree with the model's own prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, softmax

from relate.errors import RelateError
from relate.explaining.sources import as_array, two_sided
from relate.interfaces.model_library import ModelCalls

#: The rounding of single precision, and of a long sum in double precision, as shares of a number's size.
SINGLE = float(np.finfo(np.float32).eps)
DOUBLE = 1e-13
#: How far relate's outputs may be from the model's own, as a share of their size or of their spread, and as
#: a multiple of the rounding. More would let a wrong reading of a model pass; less would refuse a right one.
SIZE_TOLERANCE, SPREAD_TOLERANCE, ROUNDING_MARGIN = 1e-3, 1e-4, 8
#: Fewer rows show no spread, so the size has to serve.
LEAST_ROWS_FOR_SPREAD = 8
#: A random model is asked so many more times, and may be off by this multiple of its largest change.
NOISE_REPEATS, NOISE_MARGIN = 8, 3


def check_agreement(
    calls: ModelCalls, raw: np.ndarray, margin: np.ndarray | None, ask: Callable[[], Any], hint: str
) -> None:
    """``raw`` and ``margin`` are what relate computed for some rows; ``ask`` gets the model's own answer."""

    def own() -> np.ndarray:
        answer = as_array(ask())
        answer = answer[:, None] if answer.ndim == 1 else answer
        one_sided = calls.gives == "logits" and answer.shape[1:] == (1,)
        return np.hstack([1 - answer, answer]) if one_sided else answer

    theirs = own()
    implied = [probabilities_of(calls, raw) if calls.gives == "logits" else raw]
    if margin is not None and calls.inverse_link is not None:
        implied.append(as_array(calls.inverse_link(margin)).reshape(len(raw), -1))
    for ours in implied:
        if ours.shape != theirs.shape:
            found = f"it gives shape {list(theirs.shape)} where relate has {list(ours.shape)}"
        else:
            gaps, allowed = np.abs(ours - theirs), _tolerance(calls, ours, theirs)
            # A model that is random cannot agree with anything more closely than with itself.
            if (gaps <= allowed).all() or (gaps <= allowed + _noise(own, theirs)).all():
                continue
            worst = np.unravel_index(np.argmax(gaps - allowed), gaps.shape)
            found = f"for one of your rows it gives {theirs[worst]:.8g} where relate has {ours[worst]:.8g}"
        raise RelateError(
            f"What relate would explain is not the model's own prediction: {found}. {hint}"
            "Pass a function that takes rows and returns the number to explain."
        )


def probabilities_of(calls: ModelCalls, logits: np.ndarray) -> np.ndarray:
    if calls.normalised:
        return softmax(log_expit(logits), axis=1)
    return expit(logits) if calls.separate else softmax(two_sided(logits), axis=1)


def _tolerance(calls: ModelCalls, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    if calls.gives in ("logits", "probabilities"):
        size = np.minimum(ours, 1 - ours).clip(0)
        return SIZE_TOLERANCE * size + ROUNDING_MARGIN * max(calls.precision, SINGLE)
    # By the spread, and not by the size: a large offset must not hide a wrong answer.
    single = any(np.array_equal(side, side.astype(np.float32)) for side in (ours, theirs))
    precision = max(calls.precision, SINGLE if single else DOUBLE)
    size, spread = np.abs(ours).max(0), np.ptp(ours, axis=0)
    unknown = (spread == 0) | (len(ours) < LEAST_ROWS_FOR_SPREAD)
    rounding = ROUNDING_MARGIN * precision * size
    return np.where(unknown, SIZE_TOLERANCE * size, SPREAD_TOLERANCE * spread) + rounding


def _noise(own: Callable[[], np.ndarray], first: np.ndarray) -> float:
    return NOISE_MARGIN * max(float(np.abs(own() - first).max()) for _ in range(NOISE_REPEATS))
