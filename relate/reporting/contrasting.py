"""contrast: several reports in one table of columns, one of pairs, and a page."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from relate.errors import RelateError, listing
from relate.inference.differences import Estimates
from relate.reporting.analysis.contrasts import ContrastAnalysis, Side, analyse_contrast
from relate.reporting.document import Document, Report
from relate.reporting.html import contrast_figures
from relate.reporting.html.room import WHOLE_PAGE
from relate.reporting.wording import contrast as wording

#: Each report is a column of the page's tables, and more would not fit.
MOST_REPORTS = 12
#: Rows of each of those tables. `Contrast.columns` and `Contrast.pairs` hold them all.
MOST_DRAWN = 20


class Contrast(Document):
    """What `relate.contrast` found. In a notebook it shows as the page.

    Attributes
    ----------
    columns : DataFrame
        Every column, with each report's figures, as in "importance (2025)", and whether it ``differs``.
    pairs : DataFrame
        Every pair, with each report's figures, ``interaction_differs`` and ``dependence_differs``.
    findings : list of str
        The differences that are beyond their errors; none if there are none.
    """

    _template = "contrast.html"

    def __repr__(self) -> str:
        return self._summary([*(self.findings or [self._content["nothing"]]), *self._content["notices"]])


def contrast(reports: Mapping[Any, Report], *, title: str | None = None) -> Contrast:
    """Set the reports of several models, cohorts or periods side by side, by column and by pair.

    Parameters
    ----------
    reports : mapping
        From a name to a `Report`; from 2 to 12 of them. Columns are matched by name.
    title : str, optional

    Returns
    -------
    Contrast
        With ``columns``, ``pairs``, ``findings`` and ``save(path)``.

    Examples
    --------
    >>> relate.contrast({"2025": before, "2026": after}).save("contrast.html")  # doctest: +SKIP
    """
    analysis = analyse_contrast(_sides(reports))
    return Contrast(_content(analysis, title), analysis.pair_table(), analysis.column_table())


def _sides(reports: Any) -> dict[str, Side]:
    """The reports by name, once they are known to be comparable."""
    if not isinstance(reports, Mapping) or not all(isinstance(one, Report) for one in reports.values()):
        raise RelateError("contrast takes reports by name, as in {'2025': report_a, '2026': report_b}.")
    sides = {
        str(name): Side(one._content, one.columns, one.pairs, one.scores, one._summary_of_rows)
        for name, one in reports.items()
    }
    names_clash = len(sides) < len(reports)
    if names_clash or not 2 <= len(sides) <= MOST_REPORTS:
        raise RelateError(
            f"contrast takes from 2 to {MOST_REPORTS} reports with different names, not {listing(reports)}."
        )
    if not set.intersection(*(set(side.names) for side in sides.values())):
        raise RelateError("The reports have no column in common; give the same columns the same names.")
    return sides


def _content(analysis: ContrastAnalysis, title: str | None) -> dict[str, Any]:
    """What the JSON file holds, and what ``html/templates/contrast.html`` lays out."""
    figures = {
        quantity: _bar_table(estimates, analysis.changed(quantity))
        for quantity, estimates in analysis.estimates.items()
    }
    drivers = figures["importance"]["rows"]
    for row in drivers:
        row["directions"] = contrast_figures.directions(analysis.sides, row["name"])
    return {
        "format": "relate-contrast",
        "version": 1,
        "title": str(title or wording.contrast_title(analysis)),
        "reports": [
            {"name": name, **{key: side.content[key] for key in ("facts", "warnings", "notices")}}
            for name, side in analysis.sides.items()
        ],
        "findings": [finding._asdict() for finding in wording.contrast_findings(analysis)],
        "nothing": wording.no_difference(analysis),
        "notices": list(wording.contrast_notices(analysis)),
        "overview": contrast_figures.overview(analysis.sides),
        "figures": figures,
        "curves": contrast_figures.curves(analysis, [row["name"] for row in drivers]),
        "tables": {"columns": _download(analysis.column_table()), "pairs": _download(analysis.pair_table())},
    }


def _download(table: pd.DataFrame) -> dict[str, Any]:
    shown = table.head(WHOLE_PAGE.pairs)
    return {"columns": list(table.columns), "data": shown.to_numpy(dtype=object), "count": len(table)}


def _bar_table(estimates: Estimates, changed: pd.Index) -> dict[str, Any]:
    """One of the page's tables of bars: the rows that differ, and then the largest others."""
    largest = estimates.values.max(axis=1)
    by_size = largest[largest > 0].sort_values(ascending=False).index
    ranked = list(dict.fromkeys([*changed, *by_size]))
    rows = [
        {
            "name": label if isinstance(label, str) else " · ".join(label),
            "differs": label in changed,
            "values": estimates.values.loc[label].tolist(),
            "errors": estimates.errors.loc[label].tolist(),
        }
        for label in ranked[:MOST_DRAWN]
    ]
    return {"rows": rows, "count": len(ranked), "largest": largest.max()}
