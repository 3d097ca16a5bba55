"""Report.plot: find a figure's data in the page's content, or else compute them, and draw them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from relate.errors import RelateError, listing
from relate.reporting.analysis.arguments import positions_of
from relate.reporting.analysis.global_local import compare_with_rows
from relate.reporting.analysis.pair_effects import Undrawn
from relate.reporting.analysis.picked_rows import Reason, pick_rows
from relate.reporting.analysis.pipeline import Analysis, DataAnalysis
from relate.reporting.figures.columns import plot_curve, plot_drivers
from relate.reporting.figures.pairs import plot_counts, plot_effect
from relate.reporting.figures.reliability import plot_reliability
from relate.reporting.figures.waterfall import plot_waterfall
from relate.reporting.html.plain import plain_content
from relate.reporting.html.room import WHOLE_PAGE
from relate.reporting.html.sections import counted_pairs, drivers, row_picker, top_pairs
from relate.reporting.wording.interactions import why_undrawn
from relate.reporting.wording.methods import NO_CONTRIBUTIONS
from relate.reporting.wording.units import Unit
from relate.results.row_edges import plot_row_edges

#: Each kind, and what follows it in a call.
KINDS = {
    "drivers": (),
    "curve": ("column",),
    "pair": ("column", "other_column"),
    "counts": ("column", "other_column"),
    "row": ("label",),
    "global-local": ("label",),
    "calibration": (),
}
_WITHOUT_MODEL = ("pair", "counts")


@dataclass(frozen=True)
class Plotter:
    content: Mapping[str, Any]
    #: None in a report that was copied or pickled, which has only what its page shows.
    analysis: DataAnalysis | None

    def plot(self, kind: str, names: tuple[Any, ...], ax: Axes | None) -> Axes:
        kinds = list(KINDS if self.content["unit"] else _WITHOUT_MODEL)
        if not isinstance(kind, str) or kind not in kinds:
            whose = "" if self.content["unit"] else " in a report with no model"
            raise RelateError(f"There is no plot of kind {kind!r}{whose}; the kinds are {listing(kinds)}.")
        if len(names) != len(KINDS[kind]):
            call = ", ".join([repr(kind), *KINDS[kind]])
            raise RelateError(f"That plot is drawn with plot({call}); an Axes goes in ax=.")
        draw: Callable[..., Axes] = getattr(self, "_" + kind.replace("-", "_"))
        return draw(*names, ax)

    def _drivers(self, ax: Axes | None) -> Axes:
        return plot_drivers(self._ranked_columns(), self.content["unit"]["measure"], ax)

    def _curve(self, column: Any, ax: Axes | None) -> Axes:
        name = self._column(column)
        [curve] = [row["curve"] for row in self._ranked_columns() if row["column"] == name]
        if curve is None:
            analysis = self._live(f"the curve of {name!r}")
            effects = analysis.column_effects
            curve = plain_content(drivers.curve(effects.columns[name], effects, analysis.model, WHOLE_PAGE))
        if "x" not in curve:
            raise RelateError(f"Column {name!r} has no axis to draw on: it holds vectors, or is empty.")
        return plot_curve(curve, self.content["unit"]["short"], ax)

    def _pair(self, first: Any, second: Any, ax: Axes | None) -> Axes:
        unit = self.content["unit"]
        if unit is None:
            return self._counts(first, second, ax)
        ends = self._two_columns(first, second)
        plot = _with_ends(self._section("effects")["plots"], ends)
        if plot is None:
            analysis = self._live(f"a plot of {listing(ends)}")
            surface = analysis.pair_effects.trace(*ends)
            if isinstance(surface, Undrawn):
                raise RelateError(why_undrawn(surface))
            plot = plain_content(top_pairs.plot(surface, analysis))

        output = (
            unit["subject"] if unit["plain"] and plot["output"] == self.content["output"] else plot["output"]
        )
        return plot_effect(plot, unit["chance"] or output, as_chances=bool(unit["chance"]), ax=ax)

    def _counts(self, first: Any, second: Any, ax: Axes | None) -> Axes:
        ends = self._two_columns(first, second)
        counted = self._section("graph")["counted"]
        if _with_ends(counted["pairs"], ends) is None:
            analysis = self._live(f"the counts of {listing(ends)}")
            counted = plain_content(counted_pairs.counted(analysis, [ends]))
        pair = _with_ends(counted["pairs"], ends)
        if pair is None:
            raise RelateError(why_undrawn(Undrawn(*ends, None)))
        return plot_counts(counted, pair, ax)

    def _row(self, label: Any, ax: Axes | None) -> Axes:
        row, _ = self._picked(label)
        if row["contributions"] is None:
            raise RelateError(f"No row can be explained. {NO_CONTRIBUTIONS}")
        unit = self.content["unit"]
        output = unit["subject"] if unit["plain"] else row["output_name"]
        return plot_waterfall(row, self.content["columns"], output, ax)

    def _global_local(self, label: Any, ax: Axes | None) -> Axes:
        row, section = self._picked(label)
        by_method = zip(section["methods"], row["use"], strict=True)
        edges = {method["name"]: pd.DataFrame(used) for method, used in by_method if used}
        if not edges or section["graph"] is None:
            raise RelateError(
                f"{row['label']} has no edges to set beside a graph: that takes a graph, and a method that "
                "finds a pair in single rows, such as 'shap'."
            )
        names = self.content["columns"]
        weights = pd.DataFrame(0.0, index=names, columns=names)
        for edge in section["graph"]["edges"]:
            weights.loc[edge["source"], edge["target"]] = edge["value"]
        title = "The model’s graph" if section["graph"]["own"] else "The dependence graph"
        return plot_row_edges(weights + weights.T, title, edges, label, ax)

    def _calibration(self, ax: Axes | None) -> Axes:
        if not any(section["id"] == "calibration" for section in self.content["sections"]):
            raise RelateError(
                "This report has no calibration: that takes y, and a model that is scored on its "
                "probabilities or on a number."
            )
        return plot_reliability(self._section("calibration"), ax)

    def _section(self, key: str) -> Any:
        return next(section for section in self.content["sections"] if section["id"] == key)

    def _live(self, wanted: str) -> Any:
        """The analysis, for what the page does not hold."""
        if self.analysis is None:
            raise RelateError(
                f"The page does not hold {wanted}, and a report that was copied or pickled cannot compute it."
            )
        return self.analysis

    def _ranked_columns(self) -> list[dict[str, Any]]:
        if columns := self._section("drivers")["columns"]:
            return list(columns)
        raise RelateError(f"There are no contributions to draw. {NO_CONTRIBUTIONS}")

    def _column(self, column: Any) -> str:
        names = self.content["columns"]
        if str(column) not in names:
            raise RelateError(f"The report has no column {column!r}; it has {listing(names, 100)}.")
        return str(column)

    def _two_columns(self, first: Any, second: Any) -> tuple[str, str]:
        if str(first) == str(second):
            raise RelateError(f"A pair takes two different columns, not {first!r} twice.")
        return self._column(first), self._column(second)

    def _picked(self, label: Any) -> tuple[Any, Any]:
        """One row's data, and the section on rows that holds them."""
        section, analysis = self._section("rows"), self.analysis
        if not isinstance(analysis, Analysis):
            shown = {row["label"].removeprefix("Row "): row for row in section["rows"]}
            if str(label) not in shown:
                raise RelateError(
                    f"A report that was copied or pickled has no row {label!r}; it has {listing(shown, 100)}."
                )
            return shown[str(label)], section

        [position] = positions_of([label], analysis.inputs.table.labels)
        if position not in analysis.picked.table.index:
            analysis = _with_only_row(analysis, position)
            section = plain_content(row_picker.picker(analysis, Unit(**self.content["unit"])))
        return section["rows"][analysis.picked.table.index.get_loc(position)], section


def _with_only_row(analysis: Analysis, position: int) -> Analysis:
    methods, reasons = analysis.measurements.methods, {position: Reason.ASKED_FOR}
    picked = pick_rows(
        analysis.model, analysis.inputs, analysis.drawn, methods, analysis.contributions, reasons
    )
    beside_graph = compare_with_rows(analysis.graphs, methods, picked)
    return replace(analysis, picked=picked, global_local=beside_graph, locality=None)


def _with_ends(records: list[Any], ends: tuple[str, str]) -> Any:
    return next((record for record in records if {record["source"], record["target"]} == set(ends)), None)
