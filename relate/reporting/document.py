"""Report: one JSON-able structure, and the files that are made from it."""

import html
import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from relate.data.writing import as_csv
from relate.errors import RelateError
from relate.reporting.html.page import render
from relate.reporting.wording.segments import public_table
from relate.runtime.files import PathLike, write_atomically


class Document:
    """What a report and a contrast share: JSON content, two tables, and the files made from them."""

    #: The page's file in ``html/templates``.
    _template: str

    def __init__(self, content: Mapping[str, Any], pairs: pd.DataFrame, columns: pd.DataFrame) -> None:
        self._content = plain_content(content)
        self._pairs = pairs
        self._columns = columns

    def __repr__(self) -> str:
        return self._summary(self.findings)

    def _summary(self, sentences: list[str]) -> str:
        heading = f"{type(self).__name__}: {self._content['title']}"
        return "\n".join([heading, *(f"- {sentence}" for sentence in sentences)])

    def _repr_html_(self) -> str:
        page = html.escape(render(self._content, self._template))
        style = "width: 100%; height: 720px; border: 0"
        sandbox = "allow-scripts allow-downloads"
        return f'<iframe sandbox="{sandbox}" style="{style}" srcdoc="{page}"></iframe>'

    @property
    def columns(self) -> pd.DataFrame:
        """A row for each column."""
        return self._columns.copy()

    @property
    def pairs(self) -> pd.DataFrame:
        """A row for each pair of columns."""
        return self._pairs.copy()

    @property
    def findings(self) -> list[str]:
        """The warnings, if any, and then the findings, in plain sentences."""
        said = [*self._content.get("warnings", []), *self._content["findings"]]
        return [f"{finding['headline']} {finding['detail']}".strip() for finding in said]

    def save(self, path: PathLike) -> None:
        """Write one offline ``.html`` page, the same content as ``.json``, or ``pairs`` as ``.csv``."""
        suffix = Path(path).suffix.lower()
        if suffix in (".html", ".htm"):
            text = render(self._content, self._template)
        elif suffix == ".json":
            text = json.dumps(self._content, ensure_ascii=False, allow_nan=False)
        elif suffix == ".csv":
            text = as_csv(self._pairs)
        else:
            raise RelateError(f"Cannot write {path}: a report's name must end in .html, .json or .csv.")
        write_atomically(path, text.encode("utf-8", "replace"))


class Report(Document):
    """What `relate.report` found. In a notebook it shows as the page.

    Attributes
    ----------
    columns : DataFrame
        Every column, the most important first. ``importance`` is the mean size of its contribution,
        with its ``importance_stderr``. ``direction`` is "up", "down", "mixed", "by category", "by class"
        or "none". ``predictability``, from 0 to 1, says how well the other columns predict it, and
        redundant columns share a ``group``. What was not measured is missing.
    pairs : DataFrame
        Every pair, by verdict: source, target, verdict, its evidence, and a column for each method.
    scores : DataFrame
        A column for each metric, and the rows "model", "constant", "linear", "additive" and
        "additive with pairs". It is empty if the model was not scored. A ranker or a survival model
        has only "model" and "constant", which is a random order.
    segments : DataFrame
        Where the model is weakest, the clearest first: ``segment`` (a rule in words), its ``rows``, their
        mean ``loss``, its ``ratio`` to the other rows' loss, and whether the model is ``biased`` there.
    findings : list of str
        The warnings, and then the findings.
    """

    _template = "report.html"

    def __init__(
        self,
        content: Mapping[str, Any],
        pairs: pd.DataFrame,
        *,
        columns: pd.DataFrame | None = None,
        scores: pd.DataFrame | None = None,
        segments: pd.DataFrame | None = None,
        explain_row: Callable[[Any], pd.Series] | str = "This report was made without a model.",
    ) -> None:
        super().__init__(content, pairs, pd.DataFrame() if columns is None else columns)
        self._scores = pd.DataFrame() if scores is None else scores
        self._segments = public_table(None) if segments is None else segments
        #: A function of a row's label, or the reason why there is none.
        self._explain_row = explain_row

    def __getstate__(self) -> dict[str, Any]:
        """A report can be pickled whatever its model is, so the model stays behind."""
        if isinstance(self._explain_row, str):
            return vars(self)
        return vars(self) | {"_explain_row": "A report that was copied or pickled no longer has its model."}

    @property
    def scores(self) -> pd.DataFrame:
        return self._scores.copy()

    @property
    def segments(self) -> pd.DataFrame:
        return self._segments.copy()

    def row(self, label: Any) -> pd.Series:
        """Why one row of X gets its output: "base", and then each column's contribution. They sum to it.

        ``label`` is an index label, or for an array a position. A row that the report has not
        explained yet is explained now, with the same method and background. If a column is
        named "base", the first entry is "base (report)".
        """
        if isinstance(self._explain_row, str):
            raise RelateError(f"No row can be explained. {self._explain_row}")
        return self._explain_row(label)


def plain_content(value: Any) -> Any:
    """Only what JSON holds: a table becomes its records, and a missing number null."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(f"{value:.8g}") if math.isfinite(value) else None
    if isinstance(value, pd.DataFrame):
        return plain_content(value.to_dict("records"))
    if isinstance(value, np.ndarray | np.generic):
        return plain_content(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain_content(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_content(item) for item in value]
    return None if value is pd.NA else str(value)
