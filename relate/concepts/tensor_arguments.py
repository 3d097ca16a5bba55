"""The concepts and the target, as a user's training loop passes them to a GraphHead."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relate.data.schema import Schema
from relate.errors import RelateError


def as_outputs(values: Any) -> Any:
    """An array or a list of rows as a tensor. What an encoder may give is left as it is."""
    holds_tensors = isinstance(values, list | tuple) and any(isinstance(part, Tensor) for part in values)
    if holds_tensors or isinstance(values, Mapping):
        return values
    return torch.as_tensor(values)


def as_target(y: Any, schema: Schema, beliefs: Tensor) -> Tensor:
    """``[rows]`` class positions or values, one for each row of ``beliefs`` and on their device."""
    try:
        values = y if isinstance(y, Tensor) else np.array(y)
        target = torch.as_tensor(values).detach()
    except TypeError:
        raise RelateError("A GraphHead's y holds numbers: class positions from 0, or values.") from None
    rows = len(beliefs)
    if target.shape not in ((rows,), (rows, 1)):
        raise RelateError(f"y has shape {list(target.shape)}; give one value for each of {rows:,} rows.")
    target = target.flatten()

    if not schema.classifies:
        if not target.isfinite().all():
            raise RelateError("y holds NaN or infinity; leave those rows out.")
        return target.to(beliefs)
    classes = schema.outputs
    if ((target < 0) | (target >= classes) | (target != target.long())).any():
        raise RelateError(f"y must hold whole numbers from 0 to {classes - 1}, since n_classes is {classes}.")
    return target.long().to(beliefs.device)


def standardise(y: Tensor) -> tuple[Tensor, float, float]:
    """With the centre and the scale that were taken out. Classes stay as they are."""
    if not y.is_floating_point():
        return y, 0.0, 1.0
    center = float(y.mean())
    scale = max(float(y.std()), 1e-12)
    return (y - center) / scale, center, scale
