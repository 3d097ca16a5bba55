"""The one rule for all models: what is explained must agree with the model's own prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from relate.errors import RelateError
from relate.explaining.sources import as_array, two_sided
from relate.interfaces.model_library import ModelCalls

SINGLE = float(np.finfo(np.float32).eps)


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
    return expit(logits) if calls.separate else softmax(two_sided(logits), axis=1)


def _tolerance(calls: ModelCalls, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    if calls.gives in ("logits", "probabilities"):
        return 1e-3 * np.minimum(ours, 1 - ours).clip(0) + 8 * max(calls.precision, SINGLE)
    # By the spread, and not by the size: a large offset must not hide a wrong answer.
    single = any(np.array_equal(side, side.astype(np.float32)) for side in (ours, theirs))
    precision = max(calls.precision, SINGLE if single else 1e-13)
    size, spread = np.abs(ours).max(0), np.ptp(ours, axis=0)
    unknown = (spread == 0) | (len(ours) < 8)  # a few rows show no spread, so the size has to serve
    return np.where(unknown, 1e-3 * size, 1e-4 * spread) + 8 * precision * size


def _noise(own: Callable[[], np.ndarray], first: np.ndarray) -> float:
    return 3 * max(float(np.abs(own() - first).max()) for _ in range(8))
