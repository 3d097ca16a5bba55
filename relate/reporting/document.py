"""Report: one JSON-able structure, and the files that are made from it."""

import html
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from relate.errors import RelateError
from relate.reporting.page import render
from relate.runtime.files import PathLike, write_atomically


class Report:
    """What `relate.report` found. In a notebook it shows as the page."""

    def __init__(self, content: Mapping[str, Any], pairs: pd.DataFrame) -> None:
        self._content, self._pairs = _plain(content), pairs

    def __repr__(self) -> str:
        return "\n".join(
            [f"Report: {self._content['title']}", *(f"- {finding}" for finding in self.findings)]
        )

    def _repr_html_(self) -> str:
        page = html.escape(render(self._content))
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    @property
    def pairs(self) -> pd.DataFrame:
        """Every pair, by verdict: source, target, verdict, its evidence, and a column for each method."""
        return self._pairs.copy()

    @property
    def findings(self) -> list[str]:
        """The warnings, and then the findings, in plain sentences."""
        said = [*self._content["warnings"], *self._content["findings"]]
        return [f"{finding['headline']} {finding['detail']}".strip() for finding in said]

    def save(self, path: PathLike) -> None:
        """Write one offline ``.html`` page, or the same content as ``.json``."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".html", ".htm", ".json"):
            raise RelateError(f"Cannot write {path}: a report's name must end in .html or .json.")
        text = (
            json.dumps(self._content, ensure_ascii=False, allow_nan=False)
            if suffix == ".json"
            else render(self._content)
        )
        write_atomically(path, text.encode("utf-8", "replace"))


def _plain(value: Any) -> Any:
    """Only what JSON holds: a table becomes its records, and a missing number null."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(f"{value:.8g}") if math.isfinite(value) else None
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if value is pd.NA else str(value)
