"""Results as the plain data that JSON holds."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def plain_content(value: Any) -> Any:
    """Only what JSON holds: a table becomes its records, and a missing number null."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(f"{value:.8g}") if math.isfinite(value) else None
    if isinstance(value, pd.DataFrame):
        names = [str(name) for name in value.columns]
        return [dict(zip(names, map(plain_content, row), strict=True)) for row in value.to_numpy(object)]
    if isinstance(value, np.ndarray | np.generic):
        return plain_content(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain_content(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_content(item) for item in value]
    return None if value is pd.NA else str(value)
