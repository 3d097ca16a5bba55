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

#: A picture's pixels, and a text's characters. More show more, and make the page larger.
LONGEST_SIDE, LONGEST_TEXT = 192, 2000
#: An array with a shorter side is taken for features, not for a picture.
_SHORTEST_SIDE = 4
_CHANNELS = (1, 3)  # grey, or RGB


def previews(inputs: Any, position: int, key: Any = None) -> list[dict[str, str]]:
    """Each ``image`` (a data URL) and ``text`` in one row. ``key`` finds them in a loader's item."""
    if isinstance(inputs, Mapping):
        return [shown for part in inputs.values() for shown in previews(part, position)]
    if isinstance(inputs, data.DataLoader):
        return _previews_of(_loader_input(inputs, position, key))
    if isinstance(inputs, pd.DataFrame):
        return []
    if isinstance(inputs, pd.Series):
        return _previews_of(inputs.iloc[position])
    return _previews_of(inputs[position])


def _loader_input(loader: data.DataLoader, position: int, key: Any) -> Any:
    """The input of the row that a loader gives at this position; None if it cannot be looked up."""
    if isinstance(loader.dataset, data.IterableDataset) or loader.batch_sampler is None:
        return None
    order = [row for batch in loader.batch_sampler for row in batch]
    item = loader.dataset[order[position]]
    if isinstance(item, tuple | list):
        return item[key or 0]
    if isinstance(item, Mapping) and key is not None:
        return item[key]
    return item


def _previews_of(value: Any) -> list[dict[str, str]]:
    """One row's input, as texts and pictures. Anything else has no preview."""
    if isinstance(value, Mapping):
        return [shown for part in value.values() for shown in _previews_of(part)]
    if isinstance(value, str):
        ellipsis = "…" if len(value) > LONGEST_TEXT else ""
        return [{"text": value[:LONGEST_TEXT] + ellipsis}]
    pixels = _as_pixels(value)
    if pixels is None:
        return []
    return [{"image": _data_url(_shrunk(pixels))}]


def _as_pixels(value: Any) -> Tensor | None:
    """``[channels, height, width]``, if the value has the shape of a picture."""
    if isinstance(value, Tensor):
        pixels = value.detach().cpu().float()
    elif isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        pixels = torch.tensor(value.astype(np.float32))
    else:
        return None

    if pixels.ndim == 2 and pixels.shape[0] == pixels.shape[1]:  # a square, in grey
        pixels = pixels[None]
    if pixels.ndim != 3:
        return None
    if pixels.shape[0] not in _CHANNELS:  # the channels may come last
        pixels = pixels.permute(2, 0, 1)
    channels, height, width = pixels.shape
    if channels not in _CHANNELS or min(height, width) < _SHORTEST_SIDE:
        return None
    return pixels


def _shrunk(pixels: Tensor) -> Tensor:
    longest = max(pixels.shape[1:])
    if longest <= LONGEST_SIDE:
        return pixels
    size = [max(1, side * LONGEST_SIDE // longest) for side in pixels.shape[1:]]
    return torch.nn.functional.interpolate(pixels[None], size, mode="area")[0]


def _data_url(pixels: Tensor) -> str:
    """A PNG that runs from the darkest value to the lightest, since the encoder's scaling is unknown."""
    from matplotlib.image import imsave  # slow to import, and most reports have no picture

    pixels = pixels.nan_to_num()
    brightness = (pixels - pixels.min()) / (pixels.max() - pixels.min()).clamp(min=1e-12)
    rgb = brightness.expand(3, -1, -1).permute(1, 2, 0).numpy()  # [height, width, 3]
    metadata: dict[str, Any] = {"Software": None}  # or matplotlib would write its web address
    file = io.BytesIO()
    imsave(file, rgb, format="png", metadata=metadata)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
