"""The figures of several reports on one scale, and those of them that differ."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from relate.inference import differences
from relate.inference.differences import Estimates
from relate.inference.summaries import Summary, like_for_like
from relate.reporting.analysis.verdicts import LEAST_INTERACTION, is_true
from relate.stats.partial_shares import Correlation

#: The least difference in association, from 0 to 1, that is reported. With less, large tables list
#: differences that are real but too small to act on.
LEAST_ASSOCIATION = 0.1
#: A pair is measured given so many of each end's closest neighbours. More make the errors larger.
MOST_GIVEN = 8


@dataclass(frozen=True)
class Side:
    """One of the reports that are contrasted: its JSON content, its tables, and its rows' summary."""

    content: Mapping[str, Any]
    columns: pd.DataFrame
    pairs: pd.DataFrame
    scores: pd.DataFrame
    summary: Summary | None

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
    def is_scored(self) -> bool:
        return "model" in self.scores.index

    @property
    def fitting_rows(self) -> int:
        return int(self.content["rows"]["graph"] or self.content["rows"]["given"])

    def refitting_error(self, inflation: Any, figures: int) -> Any:
        """How far the luck of the fit moves each of so many figures, in the output's units; 0 with no score.

        One part is that of a linear model's coefficient, whose variance has this ``inflation``. The other
        is overfitting: what the model loses to an additive one is noise, which the figures share.
        """
        noise = excess = 0.0
        if "rmse" in self.scores:
            noise = self.scores["rmse"]["model"]
            excess = _excess(self.scores["rmse"] ** 2)
        elif "log_loss" in self.scores and "probability" not in self.content["output"]:
            noise = differences.log_odds_noise(self.scores["log_loss"]["model"])
            excess = 2 * _excess(self.scores["log_loss"]) * noise**2
        return np.sqrt(np.nan_to_num(noise**2 * inflation / self.fitting_rows + excess / max(figures, 1)))


def _excess(losses: pd.Series) -> float:
    """The model's loss less the least among itself and the models that have no pairs."""
    return float(losses["model"] - losses.reindex(["model", "constant", "linear", "additive"]).min())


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
    #: The pairs that have an edge in some report, and could not be measured alike in all.
    incomparable: list[tuple[str, str]]

    def changed(self, quantity: str) -> pd.Index:
        """The columns or pairs that differ in a quantity. Under importance, the reversals come first."""
        if quantity == "importance":
            return pd.concat([self.reversals, self.differing[quantity]]).index
        return self.differing[quantity].index

    def was_compared(self, quantity: str) -> bool:
        """Whether any column or pair has a figure in two reports."""
        return bool((self.estimates[quantity].values.count(axis=1) > 1).any())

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
    pairs, incomparable = _with_associations(pairs, sides)
    estimates = {
        "importance": Estimates.of(columns, "share", "error"),
        "interaction": Estimates.of(pairs, "interaction", "interaction_error"),
        "dependence": Estimates.of(pairs, "association", "association_error"),
    }

    blocks = min((len(side.summary.sums) for side in sides.values() if side.summary), default=np.inf)
    differing = {
        "importance": differences.differences(estimates["importance"], LEAST_INTERACTION),
        "interaction": differences.differences(estimates["interaction"], LEAST_INTERACTION),
        "dependence": differences.differences(estimates["dependence"], LEAST_ASSOCIATION, blocks - 1),
    }
    # The directions of different outputs, such as two classes, say nothing about each other.
    reversals = differences.reversals(columns, LEAST_INTERACTION) if same_output else pd.DataFrame()
    return ContrastAnalysis(
        sides, names, outputs, columns, pairs, estimates, differing, reversals, incomparable
    )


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
    inflation = differences.variance_inflation(table["predictability"])
    error = np.hypot(sampling_error, side.refitting_error(inflation, len(table)))
    share = table["importance"].astype(float) / (spread or np.nan)
    return table.assign(share=share, error=error / (spread or 1))


def _pair_figures(side: Side, spread: float | None, names: list[str]) -> pd.DataFrame:
    """By pair: its interaction as a share of the spread, with its error."""
    table = _with_ends_in_order(side.pairs, names)
    rescaling = (side.spread or 0) / (spread or 1)  # a report gives shares of its own spread
    sampling_error = table["interaction_stderr"].fillna(0) * rescaling
    inflation = differences.variance_inflation(side.columns.set_index("column")["predictability"])
    larger_inflation = np.maximum(table["source"].map(inflation), table["target"].map(inflation))
    refitting_error = side.refitting_error(larger_inflation.astype(float), len(table))
    return table.assign(
        interaction=table["interaction"] * rescaling,
        interaction_error=np.hypot(sampling_error, refitting_error / (spread or 1)),
    ).set_index(["source", "target"])


def _with_associations(
    pairs: Mapping[str, pd.DataFrame], sides: Mapping[str, Side]
) -> tuple[dict[str, pd.DataFrame], list[tuple[str, str]]]:
    """Each report's own association, given the neighbours that it chose, gives way to one measured alike.

    A pair with an edge in any report is measured in all, given its ends' neighbours in any. A pair that was
    tested and has an edge in none has 0. Also returns the pairs for which that failed.
    """
    kept = pd.concat([table["association"][is_true(table["kept"])] for table in pairs.values()])
    edges = list(dict.fromkeys(kept.sort_values(ascending=False, kind="stable").index))
    neighbours = defaultdict(list)
    for source, target in edges:
        neighbours[source].append(target)
        neighbours[target].append(source)

    summaries = {name: side.summary for name, side in sides.items() if side.summary}
    measured: dict[str, dict[tuple[str, str], Correlation]] = {name: {} for name in sides}
    incomparable = []
    for pair in edges:
        holders = [name for name in summaries if pair in pairs[name].index]
        given = dict.fromkeys(k for end in pair for k in neighbours[end][:MOST_GIVEN] if k not in pair)
        found = like_for_like([summaries[name] for name in holders], pair, list(given)) if holders else None
        if found is not None:
            for name, correlation in zip(holders, found, strict=True):
                measured[name][pair] = correlation
        elif len(holders) > 1:
            incomparable.append(pair)

    tables = {}
    for name, table in pairs.items():
        figures = np.full((len(table), 2), np.nan)
        figures[table["kept"].notna() & ~table.index.isin(edges), 0] = 0
        if measured[name]:
            figures[table.index.get_indexer(list(measured[name]))] = list(measured[name].values())
        tables[name] = table.assign(association=figures[:, 0], association_error=figures[:, 1])
    return tables, incomparable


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
