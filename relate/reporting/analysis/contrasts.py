"""The figures of several reports on one scale, and those of them that differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from relate.inference import differences
from relate.inference.differences import Estimates
from relate.reporting.analysis.verdicts import LEAST_INTERACTION

#: The least difference in association, from 0 to 1, that is reported. With less, large tables list
#: differences that are real but too small to act on.
LEAST_ASSOCIATION = 0.1


@dataclass(frozen=True)
class Side:
    """One of the reports that are contrasted: its JSON content, and its two tables."""

    content: Mapping[str, Any]
    columns: pd.DataFrame
    pairs: pd.DataFrame

    @property
    def names(self) -> list[str]:
        return list(self.content["columns"])

    @property
    def output(self) -> str | None:
        """What the model's explained output is called; None without a model."""
        return self.content["output"] or None

    @property
    def spread(self) -> float | None:
        """The standard deviation of that output."""
        spread: float | None = self.content["rule"]["spread"]
        return spread

    @property
    def scores(self) -> dict[str, float]:
        """The model's own scores, by metric; empty if it was not scored."""
        for section in self.content["sections"]:
            if section["id"] == "model" and section["scores"]:
                return dict(section["scores"][0]["scores"])
        return {}

    @property
    def fitting_rows(self) -> int:
        return int(self.content["rows"]["graph"] or self.content["rows"]["given"])

    @property
    def refitting_error(self) -> float:
        """How far the luck of the fit moves a figure, in the output's units. It is 0 without a score."""
        noise = self.scores.get("rmse") or 0.0
        if self.scores.get("log_loss") and "probability" not in self.content["output"]:
            noise = differences.log_odds_noise(self.scores["log_loss"])
        return differences.refitting_error(noise, self.fitting_rows)


class Output(NamedTuple):
    """What a report explains. The ``target`` is given only where it tells reports apart."""

    name: str
    target: str | None


@dataclass(frozen=True)
class ContrastAnalysis:
    sides: Mapping[str, Side]
    #: Every column of any report, in order of appearance.
    names: list[str]
    outputs: set[Output]
    #: For each report, its figures by column, and by pair.
    columns: dict[str, pd.DataFrame]
    pairs: dict[str, pd.DataFrame]
    #: For "importance", "interaction" and "dependence": all the figures, and the rows that differ.
    estimates: dict[str, Estimates]
    differing: dict[str, pd.DataFrame]
    #: The columns that raise the prediction in one report, and lower it in another.
    reversals: pd.DataFrame

    def changed(self, quantity: str) -> pd.Index:
        """The columns or pairs that differ in a quantity. Under importance, the reversals come first."""
        if quantity == "importance":
            return pd.concat([self.reversals, self.differing[quantity]]).index
        return self.differing[quantity].index

    def column_table(self) -> pd.DataFrame:
        flags = {"differs": self.changed("importance")}
        return _side_by_side(self.columns, ["importance", "direction", "predictability"], flags)

    def pair_table(self) -> pd.DataFrame:
        flags = {f"{quantity}_differs": self.changed(quantity) for quantity in ("interaction", "dependence")}
        return _side_by_side(self.pairs, ["interaction", "backed", "association", "verdict"], flags)


def analyse_contrast(sides: Mapping[str, Side]) -> ContrastAnalysis:
    """Bring the reports to one scale, and test each column and pair for a difference."""
    names = list(dict.fromkeys(name for side in sides.values() for name in side.names))
    outputs = _outputs(sides)
    same_output = len(outputs) == 1

    spreads = _spreads(sides, same_output)
    columns = {name: _column_figures(side, spreads.get(name)) for name, side in sides.items()}
    pairs = {name: _pair_figures(side, spreads.get(name), names) for name, side in sides.items()}
    estimates = {
        "importance": Estimates.of(columns, "share", "error"),
        "interaction": Estimates.of(pairs, "interaction", "interaction_error"),
        "dependence": Estimates.of(pairs, "association", "association_error"),
    }

    associations = differences.differences(estimates["dependence"], LEAST_ASSOCIATION)
    differing = {
        "importance": differences.differences(estimates["importance"], LEAST_INTERACTION),
        "interaction": differences.differences(estimates["interaction"], LEAST_INTERACTION),
        "dependence": differences.without_moved_edges(associations, pairs),
    }
    # The directions of different outputs, such as two classes, say nothing about each other.
    reversals = differences.reversals(columns, LEAST_INTERACTION) if same_output else pd.DataFrame()
    return ContrastAnalysis(sides, names, outputs, columns, pairs, estimates, differing, reversals)


def _outputs(sides: Mapping[str, Side]) -> set[Output]:
    """The different things that the reports explain. Any regressor's output has the same name."""
    outputs = {Output(side.output, side.content["unit"]["target"]) for side in sides.values() if side.output}
    targets = {output.target for output in outputs} - {None}
    if len(targets) > 1:
        return outputs
    return {Output(output.name, None) for output in outputs}


def _spreads(sides: Mapping[str, Side], same_output: bool) -> dict[str, float]:
    """For each report with a model, the size that counts as 100% of its output's spread.

    Reports on the same output share their mean spread, so that one change moves no other share.
    """
    spreads = {name: side.spread for name, side in sides.items() if side.spread is not None}
    if same_output:
        spreads = dict.fromkeys(spreads, float(np.mean(list(spreads.values()))))
    return {name: spread or 1.0 for name, spread in spreads.items()}


def _column_figures(side: Side, spread: float | None) -> pd.DataFrame:
    """By column: its importance as a ``share`` of the spread, with an ``error`` for sampling and fit."""
    table = side.columns.set_index("column")
    sampling_error = table["importance_stderr"].astype(float).fillna(0)
    error = np.hypot(sampling_error, side.refitting_error)
    share = table["importance"].astype(float) / (spread or np.nan)
    return table.assign(share=share, error=error / (spread or 1))


def _pair_figures(side: Side, spread: float | None, names: list[str]) -> pd.DataFrame:
    """By pair: its interaction as a share of the spread, and its association, each with its error."""
    table = _with_ends_in_order(side.pairs, names)
    rescaling = (side.spread or 0) / (spread or 1)  # a report gives shares of its own spread
    sampling_error = table["interaction_stderr"].fillna(0) * rescaling
    no_edge = table["kept"].eq(False).fillna(False).to_numpy(bool)
    return table.assign(
        interaction=table["interaction"] * rescaling,
        interaction_error=np.hypot(sampling_error, side.refitting_error / (spread or 1)),
        association=table["association"].mask(no_edge, 0),
        association_error=differences.association_error(
            table["association"], table["dependence_stderr"], no_edge, side.fitting_rows
        ),
        correlation_error=differences.correlation_error(side.fitting_rows),
    ).set_index(["source", "target"])


def _with_ends_in_order(pairs: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Each pair's source is its earlier column in ``names``, so that the reports' pairs can be matched."""
    position = {name: j for j, name in enumerate(names)}
    source, target = pairs["source"], pairs["target"]
    backward = source.map(position) > target.map(position)
    return pairs.assign(source=source.mask(backward, target), target=target.mask(backward, source))


def _side_by_side(
    tables: Mapping[str, pd.DataFrame], figures: list[str], flags: Mapping[str, pd.Index]
) -> pd.DataFrame:
    """A column for each figure of each report, and one for each flag, which is true for its rows.

    The flagged rows come first, and the others in the first report's order.
    """
    parts = {f"{figure} ({name})": table[figure] for figure in figures for name, table in tables.items()}
    joined = pd.concat(parts, axis=1, sort=False)
    joined = joined.assign(**{flag: joined.index.isin(rows) for flag, rows in flags.items()})
    return joined.sort_values(list(flags), ascending=False, kind="stable").reset_index()
