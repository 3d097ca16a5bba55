"""Report: one JSON-able structure, and the files that are made from it."""

import functools
import html
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from relate.data.writing import as_csv
from relate.errors import RelateError, listing
from relate.inference.summaries import Summary
from relate.reporting.analysis.pipeline import DataAnalysis
from relate.reporting.html.class_views import view_of
from relate.reporting.html.page import render
from relate.reporting.html.plain import plain_content
from relate.reporting.wording.segments import public_table
from relate.runtime.files import PathLike, write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
        redundant columns share a ``group``. Those that are ``droppable`` can go together.
        What was not measured is missing.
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
        explain_row: Callable[[Any], pd.Series] | str = "This report was made without a model.",
        _scores: pd.DataFrame | None = None,
        _segments: pd.DataFrame | None = None,
        _analysis: DataAnalysis | None = None,
        _by_class: Mapping[Any, "Report"] | None = None,
        _explain_class: Callable[[Any], "Report"] | str = "This report was made without a model.",
    ) -> None:
        super().__init__(content, pairs, pd.DataFrame() if columns is None else columns)
        self._scores = pd.DataFrame() if _scores is None else _scores
        self._segments = public_table(None) if _segments is None else _segments
        #: A function of a row's label, or the reason why there is none.
        self._explain_row = explain_row
        #: What a plot that the page lacks is computed from.
        self._analysis = _analysis
        #: The reports of the page's class switch; and likewise a function that makes any other.
        self._by_class = dict(_by_class or {})
        self._explain_class = _explain_class
        if _by_class:
            views = [view_of(label, own._content, self._content) for label, own in _by_class.items()]
            self._content["by_class"] = views

    def __getstate__(self) -> dict[str, Any]:
        """A report can be pickled whatever its model is, so the model stays behind."""
        gone = "A report that was copied or pickled no longer has its model."
        functions = [key for key in ("_explain_row", "_explain_class") if callable(vars(self)[key])]
        for own in self._by_class.values():  # they are about the same rows
            own._summary_of_rows = self._summary_of_rows
        without_rows = {"_analysis": None, "_summary_of_rows": self._summary_of_rows}
        return vars(self) | dict.fromkeys(functions, gone) | without_rows

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What an earlier version's pickle lacks is left empty."""
        Report.__init__(self, {}, pd.DataFrame())
        vars(self).update(state)

    @functools.cached_property
    def _summary_of_rows(self) -> Summary | None:
        """What `contrast` needs of the rows. A pickled report keeps it, and none of them."""
        return None if self._analysis is None else Summary.of(self._analysis.inputs.reference_table)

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

    def for_class(self, label: Any) -> "Report":
        """The report on one class: what drives its score, which pairs act on it, and its steps in a row.

        It is what the page's class switch shows. The scores, the graph and the data's test of pairs
        are about all the classes, and stay the same.
        """
        if np.ndim(label) == 0 and label in self._by_class:
            return self._by_class[label]
        if callable(self._explain_class):
            return self._explain_class(label)
        if self._by_class:
            raise RelateError(f"The model has no class {label!r}; choose one of {listing(self._by_class)}.")
        raise RelateError(f"No class can be explained. {self._explain_class}")

    def plot(self, kind: str, *names: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the page's figures with matplotlib, from the same numbers.

        Parameters
        ----------
        kind, *names
            ``"drivers"``; ``"curve", column``; ``"pair", a, b``; ``"counts", a, b``; ``"row", label``;
            ``"global-local", label``; or ``"calibration"``. With no model, a pair is drawn as its counts.
            A column, pair or row that the page lacks is explained now.
        ax : Axes, optional

        Examples
        --------
        >>> report.plot("curve", "age").figure.savefig("age.pdf")  # doctest: +SKIP
        """
        from relate.reporting.plotting import Plotter  # matplotlib is slow to import, and the page needs none

        return Plotter(self._content, self._analysis).plot(kind, names, ax)
