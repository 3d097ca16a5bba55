"""Choosing where to train."""

import os
from typing import Any

import torch

from relate.errors import RelateError
from relate.runtime import ranks


def choose_device(device: Any) -> torch.device:
    device = _own_device(device)
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise RelateError(f"The device {device!r} is not available here; use 'cpu' or 'auto'.") from error


def _own_device(device: Any) -> Any:
    """Where no GPU is named, each rank of a machine takes its own."""
    if ranks.count() == 1 or device not in ("auto", "cuda") or not torch.cuda.is_available():
        return device
    index = int(os.environ.get("LOCAL_RANK", torch.cuda.current_device()))
    if index >= torch.cuda.device_count():
        raise RelateError("This machine has more ranks than GPUs; lower --nproc-per-node, or use 'cpu'.")
    torch.cuda.set_device(index)
    return f"cuda:{index}"
