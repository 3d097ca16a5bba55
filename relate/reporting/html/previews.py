"""A concept model's inputs as a reader can see them: pictures and text."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils import data

LONGEST_SIDE, LONGEST_TEXT = 192, 2000


def previews(inputs: Any, position: int, key: Any = None) -> list[dict[str, str]]:
    """Each ``image`` (a data address) and ``text`` in one row. ``key`` finds them in a loader's item."""
    if isinstance(inputs, Mapping):
        return [shown for part in inputs.values() for shown in previews(part, position)]
    if isinstance(inputs, data.DataLoader):
        if isinstance(inputs.dataset, data.IterableDataset) or inputs.batch_sampler is None:
            return []
        item = inputs.dataset[[row for batch in inputs.batch_sampler for row in batch][position]]
        keyed = isinstance(item, tuple | list) or (isinstance(item, Mapping) and key is not None)
        return _shown(item[0 if key is None else key] if keyed else item)
    if isinstance(inputs, pd.DataFrame):
        return []
    return _shown(inputs.iloc[position] if isinstance(inputs, pd.Series) else inputs[position])


def _shown(value: Any) -> list[dict[str, str]]:
    if isinstance(value, Mapping):
        return [shown for part in value.values() for shown in _shown(part)]
    if isinstance(value, str):
        return [{"text": value[:LONGEST_TEXT] + "…" * (len(value) > LONGEST_TEXT)}]
    if not isinstance(value, Tensor) and not (isinstance(value, np.ndarray) and value.dtype.kind in "fiub"):
        return []
    pixels = (
        value.detach().cpu().float() if isinstance(value, Tensor) else torch.tensor(value.astype(np.float32))
    )
    if pixels.ndim == 2 and pixels.shape[0] == pixels.shape[1]:
        pixels = pixels[None]
    if pixels.ndim == 3 and pixels.shape[0] not in (1, 3):
        pixels = pixels.permute(2, 0, 1)
    is_image = pixels.ndim == 3 and pixels.shape[0] in (1, 3) and min(pixels.shape[1:]) > 3
    return [{"image": _address(pixels)}] if is_image else []


def _address(pixels: Tensor) -> str:
    """A PNG that runs from the darkest value to the lightest, since the encoder's scaling is unknown."""
    from matplotlib.image import imsave  # slow to import, and most reports have no picture

    if (longest := max(pixels.shape[1:])) > LONGEST_SIDE:
        size = [max(1, side * LONGEST_SIDE // longest) for side in pixels.shape[1:]]
        pixels = torch.nn.functional.interpolate(pixels[None], size, mode="area")[0]
    pixels = pixels.nan_to_num()
    pixels = (pixels - pixels.min()) / (pixels.max() - pixels.min()).clamp(min=1e-12)
    unsigned: dict[str, Any] = {"Software": None}  # or matplotlib would write its address
    imsave(
        file := io.BytesIO(),
        pixels.expand(3, -1, -1).permute(1, 2, 0).numpy(),
        format="png",
        metadata=unsigned,
    )
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
