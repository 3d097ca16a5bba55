"""How each column acts: its importance, its direction, and its contributions over its values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from relate.data.cells import as_days
from relate.data.table import Table
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.bins import Bins
from relate.reporting.analysis.contributions import Contributions
from relate.reporting.analysis.directions import Direction, find_direction
from relate.reporting.analysis.grids import axis_kind, output_name
from relate.reporting.analysis.verdicts import is_true, largest_interactions


@dataclass(frozen=True)
class ColumnEffect:
    """One column, on the explained rows."""

    cells: pd.Series
    kind: str
    contributions: np.ndarray
    #: None for a column of vectors.
    bins: Bins | None
    direction: Direction
    #: The column with which it interacts most, among the pairs that are interacting or backed.
    partner: str | None
    #: For a timestamp that acts through a cycle, such as "hour of the day". The cells are then that.
    cycle: str | None = None

    @property
    def public_direction(self) -> str:
        """As `Report.columns` has it."""
        shape = self.direction.shape
        if shape in ("up", "down", "by class") and self.cycle is None:
            return shape
        if shape == "unused":
            return "none"
        if shape == "peaked" and self.kind == "categorical":
            return "by category"
        return "mixed"


@dataclass(frozen=True)
class ColumnEffects:
    #: The columns, ranked: importance and its error, and direction.
    table: pd.DataFrame
    #: In the same order.
    columns: Mapping[str, ColumnEffect]
    #: The redundant groups, ranked: their columns, and the importance of those together.
    groups: pd.DataFrame
    #: The position of each row's explained output, where that is not the same for all rows.
    row_outputs: np.ndarray | None


def describe_columns(
    contributions: Contributions,
    table: Table,
    drawn: Table,
    pairs: pd.DataFrame,
    groups: Sequence[list[str]],
    rounding: float,
) -> ColumnEffects:
    """A column's importance is its mean absolute contribution. Up to ``rounding`` it counts as zero.

    ``table`` has the rows as the model takes them, and ``drawn`` has them as they go on an axis.
    """
    values = contributions.values  # [explained rows, columns]
    rows = drawn.frame.iloc[values.index]
    ranking = contributions.scores.importance().rename(columns={"stderr": "importance_stderr"})
    ranking.loc[ranking["importance"] <= rounding, ["importance", "importance_stderr"]] = 0.0
    importance = ranking.set_index("column")["importance"]
    row_outputs = _row_outputs(contributions.model, table.frame.iloc[values.index])
    partners = _strongest_partners(pairs)

    columns = {}
    for name in importance.index:
        kind = _kind(drawn, name)
        bins = None if kind == "vector" else Bins.of(rows[name], kind)
        own_values = values[name].to_numpy()
        if importance[name] == 0:
            direction = Direction("unused")
        elif row_outputs is not None:
            direction = Direction("by class")
        elif bins is None:
            direction = Direction("no axis")
        else:
            direction = find_direction(own_values, bins)
        columns[name] = ColumnEffect(rows[name], kind, own_values, bins, direction, partners.get(name))
        if kind == "date" and direction.shape in ("either way", "raises", "lowers"):
            columns[name] = _through_a_cycle(columns[name])

    ranking["direction"] = [effect.public_direction for effect in columns.values()]
    return ColumnEffects(ranking, columns, _rank_groups(values, importance, groups), row_outputs)


def _through_a_cycle(effect: ColumnEffect) -> ColumnEffect:
    """Where a timestamp's place in time does not decide its contribution, its place in a cycle may."""
    for cycle, places in _cycles_of(effect.cells).items():
        cells = places.rename(f"{effect.cells.name} ({cycle})")
        kind = "numeric" if cells.dtype.kind in "fi" else "categorical"
        bins = Bins.of(cells, kind)
        direction = find_direction(effect.contributions, bins)
        if direction.shape in ("up", "down", "peaked"):
            return replace(effect, cells=cells, kind=kind, bins=bins, direction=direction, cycle=cycle)
    return effect


def _cycles_of(column: pd.Series) -> dict[str, pd.Series]:
    """By the column's own clock, if it has a time zone."""
    times = (
        column
        if column.dtype.kind == "M"
        else pd.to_datetime(pd.Series(as_days(column), column.index), unit="D")
    )
    return {
        "hour of the day": times.dt.hour,
        "day of the week": times.dt.day_name(),
        "month of the year": times.dt.month,
    }


def _rank_groups(values: pd.DataFrame, importance: pd.Series, groups: Sequence[list[str]]) -> pd.DataFrame:
    """A group's contribution is the sum of its columns'. It is ranked among groups and ungrouped columns."""
    group_importance = np.array([values[group].sum(axis=1).abs().mean() for group in groups])
    ungrouped = importance.drop([name for group in groups for name in group])
    all_importances = np.append(group_importance, ungrouped)
    table = pd.DataFrame(
        {
            "columns": [[name for name in importance.index if name in group] for group in groups],
            "importance": group_importance,
            "rank": [1 + int((all_importances > size).sum()) for size in group_importance],
            "best_alone": [importance[group].max() for group in groups],
        }
    )
    return table.sort_values("rank", kind="stable", ignore_index=True)


def _kind(table: Table, name: str) -> str:
    """A column of 0 and 1 has a direction, though a model may take it for two categories."""
    column = table.frame[name]
    if column.dtype.kind in "fiu" and column.nunique() <= 2:
        return "numeric"
    return axis_kind(table, name)


def _row_outputs(model: Predictor, rows: pd.DataFrame) -> np.ndarray | None:
    chosen = model.chosen(rows)
    one_for_all_rows = model.output == output_name(model, int(chosen[0]))
    return None if one_for_all_rows else chosen


def _strongest_partners(pairs: pd.DataFrame) -> dict[str, str]:
    partners: dict[str, str] = {}
    acting = largest_interactions(pairs[is_true(pairs["interacting"]) | is_true(pairs["backed"])])
    for source, target in zip(acting["source"], acting["target"], strict=True):
        partners.setdefault(source, target)
        partners.setdefault(target, source)
    return partners
