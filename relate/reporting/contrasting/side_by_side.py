"""contrast: several reports in one table of columns, one of pairs, and a page."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from relate.errors import RelateError, listing
from relate.reporting.contrasting import significance
from relate.reporting.document import Report, as_frame_in_notebook, plain_content, write_result
from relate.reporting.html.page import render
from relate.reporting.wording.findings import Finding
from relate.reporting.wording.formats import in_words, percent
from relate.runtime.files import PathLike

MOST_REPORTS = 12
MOST_FINDINGS = 5  # of each kind
MOST_DRAWN = 20


class Contrast:
    """What `relate.contrast` found. In a notebook it shows as the page."""

    def __init__(self, content: Mapping[str, Any], columns: pd.DataFrame, pairs: pd.DataFrame) -> None:
        self._content, self._columns, self._pairs = plain_content(content), columns, pairs

    def __repr__(self) -> str:
        found = self.findings or [self._content["nothing"]]
        return "\n".join([f"Contrast: {self._content['title']}", *(f"- {finding}" for finding in found)])

    def _repr_html_(self) -> str:
        return as_frame_in_notebook(render(self._content, "contrast.html"))

    @property
    def columns(self) -> pd.DataFrame:
        """Every column, with each report's figures, as in "importance (2025)", and whether it ``differs``."""
        return self._columns.copy()

    @property
    def pairs(self) -> pd.DataFrame:
        """Every pair, with each report's figures, ``interaction_differs`` and ``dependence_differs``."""
        return self._pairs.copy()

    @property
    def findings(self) -> list[str]:
        """The differences that are beyond their errors, in plain sentences; none if there are none."""
        return [f"{finding['headline']} {finding['detail']}" for finding in self._content["findings"]]

    def save(self, path: PathLike) -> None:
        """Write one offline ``.html`` page, the same content as ``.json``, or ``pairs`` as ``.csv``."""
        write_result(path, self._content, self._pairs, "contrast.html")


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
    named = _checked(reports)
    order = list(dict.fromkeys(name for report in named.values() for name in report._content["columns"]))
    places, spreads = {name: j for j, name in enumerate(order)}, significance.on_one_scale(named)
    columns = {name: significance.column_figures(report, spreads.get(name)) for name, report in named.items()}
    pairs = {name: significance.pair_figures(r, spreads.get(name), places) for name, r in named.items()}
    found = {
        "importance": significance.importance_differences(columns),
        "interaction": significance.interaction_differences(pairs),
        "dependence": significance.association_differences(pairs),
    }
    # The directions of different outputs, such as two classes, say nothing about each other.
    turned = significance.reversals(columns) if len(significance.explained(named)) == 1 else pd.DataFrame()
    changed = pd.concat([turned, found["importance"]])
    by_column = _joined(columns, ["importance", "direction", "predictability"], {"differs": changed})
    flags = {f"{kind}_differs": found[kind] for kind in ("interaction", "dependence")}
    by_pair = _joined(pairs, ["interaction", "backed", "association", "verdict"], flags)
    content = {
        "format": "relate-contrast",
        "version": 1,
        "title": str(title or in_words(list(named)) + ", side by side"),
        "reports": [
            {"name": name, **{key: report._content[key] for key in ("facts", "warnings", "notices")}}
            for name, report in named.items()
        ],
        "findings": [
            *(finding._asdict() for finding in _reversals(turned)),
            *(finding._asdict() for kind, table in found.items() for finding in _findings(kind, table)),
        ],
        "nothing": "No column and no pair differs by more than its error.",
        "notices": list(_notices(named, order)),
        "figures": {
            "importance": _drawn(columns, "share", "error", changed),
            "interaction": _drawn(pairs, "interaction", "interaction_error", found["interaction"]),
            "dependence": _drawn(pairs, "association", "association_error", found["dependence"]),
        },
    }
    return Contrast(content, by_column, by_pair)


def _checked(reports: Any) -> dict[str, Report]:
    if not isinstance(reports, Mapping) or not all(isinstance(one, Report) for one in reports.values()):
        raise RelateError("contrast takes reports by name, as in {'2025': report_a, '2026': report_b}.")
    named = {str(name): report for name, report in reports.items()}
    if not 2 <= len(named) == len(reports) <= MOST_REPORTS:
        raise RelateError(
            f"contrast takes from 2 to {MOST_REPORTS} reports with different names, not {listing(reports)}."
        )
    if not set.intersection(*(set(report._content["columns"]) for report in named.values())):
        raise RelateError("The reports have no column in common; give the same columns the same names.")
    return named


def _joined(
    tables: Mapping[str, pd.DataFrame], figures: list[str], flags: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """The rows that differ come first, and the others in the first report's order."""
    parts = {f"{figure} ({name})": table[figure] for figure in figures for name, table in tables.items()}
    joined = pd.concat(parts, axis=1, sort=False)
    joined = joined.assign(**{flag: joined.index.isin(found.index) for flag, found in flags.items()})
    return joined.sort_values(list(flags), ascending=False, kind="stable").reset_index()


def _reversals(turned: pd.DataFrame) -> Iterator[Finding]:
    for column, row in turned.iterrows():
        detail = f"Higher values raise the prediction in {row.up}, and lower it in {row.down}."
        yield Finding("importance", "importance", f"The effect of {column} turns round.", detail)


def _findings(kind: str, found: pd.DataFrame) -> Iterator[Finding]:
    for place, (key, row) in enumerate(found.head(MOST_FINDINGS).iterrows(), 1):
        who, where = in_words([key] if kind == "importance" else key), f"in {row.higher} than in {row.lower}"
        sizes = f"{percent(row.high)} of the spread of the output, against {percent(row.low)}."
        headline, detail = {
            "importance": (f"{who} counts for more {where}.", f"It moves a prediction by {sizes}"),
            "interaction": (f"{who} act together more {where}.", f"Their joint effect is {sizes}"),
            "dependence": (
                f"{who} are more closely related {where}.",
                f"On a scale from 0 to 1, and with the other columns known, {row.high:.2f} against "
                + (f"{row.low:.2f}." if row.low else "no link found."),
            ),
        }[kind]
        if place == MOST_FINDINGS < len(found):
            detail += f" {len(found) - place:,} more differ in this way."
        yield Finding(kind, kind, headline, detail)


def _notices(reports: Mapping[str, Report], columns: Iterable[str]) -> Iterator[str]:
    for name, report in reports.items():
        if absent := [column for column in columns if column not in report._content["columns"]]:
            yield f"{name} lacks {in_words(absent)}, so nothing is compared for it there."
        if report._content["output"] and not significance.model_scores(report._content):
            yield f"The model of {name} was not scored, so its errors leave out the luck of its fit."
    if len(outputs := significance.explained(reports)) > 1:
        yield (
            f"The reports explain different outputs ({in_words(outputs)}), so each figure is a share "
            "of the spread of its own."
        )


def _drawn(
    tables: Mapping[str, pd.DataFrame], figure: str, error: str, found: pd.DataFrame
) -> dict[str, Any]:
    """The rows that differ, and then the largest others."""
    values, errors = (pd.DataFrame({n: t[key] for n, t in tables.items()}) for key in (figure, error))
    largest = values.max(axis=1)
    ranked = list(dict.fromkeys([*found.index, *largest[largest > 0].sort_values(ascending=False).index]))
    rows = [
        {
            "name": key if isinstance(key, str) else " · ".join(key),
            "differs": key in found.index,
            "values": values.loc[key].tolist(),
            "errors": errors.loc[key].tolist(),
        }
        for key in ranked[:MOST_DRAWN]
    ]
    return {"rows": rows, "count": len(ranked), "largest": largest.max()}
