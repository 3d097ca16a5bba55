"""Which figures differ between reports by more than their errors, and by enough to matter."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from relate.reporting.analysis.verdicts import LEAST_INTERACTION
from relate.reporting.document import Report

#: The chance that noise alone passes the bar anywhere among the figures of one kind.
LEVEL = 0.01
#: A difference must be this share of the larger figure, and at least the size named for its kind.
LEAST_SHARE = 0.25
LEAST_ASSOCIATION = 0.1
PAIR = ["source", "target"]


def explained(reports: Mapping[str, Report]) -> list[str]:
    """The different things that the reports explain. Any regressor's output has the same name."""
    contents = [report._content for report in reports.values() if report._content["output"]]
    if len({content["unit"]["target"] for content in contents} - {None}) < 2:
        return sorted({content["output"] for content in contents})
    return sorted({" for ".join(filter(None, [one["output"], one["unit"]["target"]])) for one in contents})


def on_one_scale(reports: Mapping[str, Report]) -> dict[str, float]:
    """For each report with a model, the size that counts as 100% of its output's spread.

    Outputs of one name and target share their mean spread, so that one change moves no other share.
    """
    spreads = {name: report._content["rule"]["spread"] for name, report in reports.items()}
    spreads = {name: spread for name, spread in spreads.items() if spread is not None}
    if len(explained(reports)) == 1:
        spreads = dict.fromkeys(spreads, float(np.mean(list(spreads.values()))))
    return {name: spread or 1.0 for name, spread in spreads.items()}


def column_figures(report: Report, spread: float | None) -> pd.DataFrame:
    """By column: its importance as a share of the ``spread``, with an ``error``."""
    table = report.columns.set_index("column")
    error = np.hypot(table["importance_stderr"].astype(float).fillna(0), _fitting_error(report._content))
    return table.assign(
        share=table["importance"].astype(float) / (spread or np.nan), error=error / (spread or 1)
    )


def pair_figures(report: Report, spread: float | None, order: Mapping[str, int]) -> pd.DataFrame:
    """By pair, with its ends in one ``order``: both figures, each with its error."""
    table, content = report.pairs, report._content
    turned = (table["source"].map(order) > table["target"].map(order)).to_numpy()
    table.loc[turned, PAIR] = table.loc[turned, PAIR[::-1]].to_numpy()
    own = (content["rule"]["spread"] or 0) / (spread or 1)
    fitting = _fitting_error(content) / (spread or 1)
    least = 1 / np.sqrt(_fitting_rows(content))
    absent = table["kept"].eq(False).fillna(False).to_numpy(bool)
    # association is about the root of 1 - exp(-dependence), which gives its error from that of dependence.
    slope = (1 - table["association"] ** 2) / (2 * table["association"].clip(lower=least))
    return table.assign(
        interaction=table["interaction"] * own,
        interaction_error=np.hypot(table["interaction_stderr"].fillna(0) * own, fitting),
        association=table["association"].mask(absent, 0),
        # An edge that was not kept may lie anywhere below the bar for keeping it.
        association_error=np.where(absent, 2 * least, np.fmax(slope * table["dependence_stderr"], least)),
        correlation_error=least,
    ).set_index(PAIR)


def importance_differences(columns: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return _differences(columns, "share", "error", LEAST_INTERACTION)


def reversals(columns: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """For each column that clearly goes "up" in one report and "down" in another: those two reports."""
    bar = stats.norm.isf(LEVEL / sum(map(len, columns.values())))
    found: dict[str, dict[str, str]] = {"up": {}, "down": {}}
    for name, table in columns.items():
        clear = table["direction"][table["share"] > (bar * table["error"]).clip(lower=LEAST_INTERACTION)]
        for column, direction in clear[clear.isin(found)].items():
            found[direction].setdefault(str(column), name)
    return pd.DataFrame(found).dropna()


def interaction_differences(pairs: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return _differences(pairs, "interaction", "interaction_error", LEAST_INTERACTION)


def association_differences(pairs: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Among close relatives, chance decides which pair gets an edge. That alone is no difference."""
    found = _differences(pairs, "association", "association_error", LEAST_ASSOCIATION)

    def moved(pair: Any, higher: str, lower: str) -> bool:
        with_edge, without = pairs[higher].loc[pair], pairs[lower].loc[pair]
        error = 3 * np.hypot(with_edge["correlation_error"], without["correlation_error"])
        alike = abs(with_edge["correlation"] - without["correlation"]) < error < abs(without["correlation"])
        return bool(without["association"] == 0 and alike)

    return found.loc[[not moved(pair, row["higher"], row["lower"]) for pair, row in found.iterrows()]]


def _differences(tables: Mapping[str, pd.DataFrame], figure: str, error: str, least: float) -> pd.DataFrame:
    """For each row that differs: the two reports furthest apart, and their figures. The largest first."""
    values, errors = (pd.DataFrame({n: t[key] for n, t in tables.items()}) for key in (figure, error))
    couples = list(itertools.permutations(tables, 2))
    bar, found = stats.norm.isf(LEVEL / (len(couples) * len(values))), []
    for higher, lower in couples:
        high, low = values[higher], values[lower]
        needed = np.maximum(
            bar * np.hypot(errors[higher], errors[lower]), (LEAST_SHARE * high).clip(lower=least)
        )
        table = pd.DataFrame({"higher": higher, "lower": lower, "high": high, "low": low, "gap": high - low})
        found.append(table[table["gap"] > needed])
    largest = pd.concat(found).sort_values("gap", ascending=False, kind="stable")
    return largest[~largest.index.duplicated()]


def model_scores(content: Mapping[str, Any]) -> dict[str, float]:
    tables = [section["scores"] for section in content["sections"] if section["id"] == "model"]
    return tables[0][0]["scores"] if tables and tables[0] else {}


def _fitting_rows(content: Mapping[str, Any]) -> int:
    return int(content["rows"]["graph"] or content["rows"]["given"])


def _fitting_error(content: Mapping[str, Any]) -> float:
    """About how far a figure moves, in the output's units, when the model is fitted to other rows.

    That is the error of one coefficient of a linear model with as much noise left over. On
    log-odds, a row's information p(1 - p) is taken as a third of the log loss. It is 0 without a score.
    """
    scores = model_scores(content)
    noise = scores.get("rmse") or 0.0
    if scores.get("log_loss") and "probability" not in content["output"]:
        noise = (3 / min(scores["log_loss"], 0.75)) ** 0.5
    return float(noise / _fitting_rows(content) ** 0.5)
