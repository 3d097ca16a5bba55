"""The scale on which a classifier is explained."""

from typing import Any

import numpy as np


def centre_logits(logits: Any) -> Any:
    """From logits, ``[..., classes]``, to each class's log-odds or, among more than two, its centred logit.

    A softmax ignores a shift of all its logits, so the shift is removed: ``z - mean(z)``. For two classes
    that is half of the log-odds, and is doubled. An array with a single logit ``z`` holds the log-odds of
    the second of two classes, and gives ``(-z, z)``. The map is linear, and a tensor stays a tensor.
    """
    classes = logits.shape[-1]
    if classes == 1:
        return np.concatenate([-logits, logits], axis=-1)
    centred = logits - logits.mean(-1)[..., None]
    return 2 * centred if classes == 2 else centred
