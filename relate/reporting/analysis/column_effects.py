"""How each column acts: its importance, its direction, and its contributions over its values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.isotonic import isotonic_regression

from relate.data import cells
from relate.data.table import Table
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.contributions import Contributions
from relate.reporting.analysis.grids import Grid, axis_kind, cell_text, grid_of, output_name

MOST_CURVES = 100
MOST_DOTS = 500
MOST_BINS = 25
#: A column whose own value accounts for less of its contributions' variance has no direction of its own.
LEAST_OWN_SHARE = 1 / 3
#: A curve goes one way if a monotone one misses less than this share of its variance.
MOST_MISFIT = 0.05


@dataclass(frozen=True)
class ColumnEffects:
    #: The columns, ranked: importance and its error, direction, and a ``summary`` of that in words.
    table: pd.DataFrame
    #: What is drawn of the first hundred.
    curves: Mapping[str, dict[str, Any]]
    #: The redundant groups, ranked: their columns, and the importance of those together.
    groups: pd.DataFrame


@dataclass(frozen=True)
class _Bins:
    """Rows grouped by a column's value. Missing cells and rare categories have the last bin to themselves."""

    grid: Grid
    #: For each row.
    codes: np.ndarray
    labels: list[str]

    @classmethod
    def of(cls, column: pd.Series, kind: str) -> "_Bins":
        grid = grid_of(column, kind, points=MOST_BINS, categories=12, tail=0)
        coarse = kind != "categorical" and column.nunique() > MOST_BINS
        if coarse:
            grid = _by_rank(column, grid)
        rest = "missing" if not grid.left_out else "other or missing" if column.isna().any() else "other"
        labels = ["near " * coarse + label for label in grid.labels]
        return cls(grid, np.where(grid.nearest < 0, len(grid), grid.nearest), [*labels, rest])


def _by_rank(column: pd.Series, grid: Grid) -> Grid:
    """Bins of about equally many rows. A common value, such as zero, is a bin that counts as one."""
    numbers, present = _numbers(column, grid.kind), np.flatnonzero(grid.nearest >= 0)
    distinct, first, inverse, counts = np.unique(numbers[present], True, True, True)
    size = max(min(10, len(present) / 3), (len(present) - counts.max()) / MOST_BINS)
    common, weights = counts >= size, np.minimum(counts, size)
    starts = common | np.roll(common, 1) | (np.diff((weights.cumsum() - weights) // size, prepend=-1) > 0)
    nearest, edges = grid.nearest.copy(), np.append(np.flatnonzero(starts), len(distinct))
    nearest[present] = (starts.cumsum() - 1)[inverse]
    middles = (edges[:-1] + edges[1:] - 1) // 2
    return replace(
        grid, values=column.iloc[present[first[middles]]], positions=distinct[middles], nearest=nearest
    )


def _numbers(column: pd.Series, kind: str) -> np.ndarray:
    return np.array(cells.as_days(column) if kind == "date" else cells.as_numbers(column)[0], float)


def describe_columns(
    contributions: Contributions,
    given: Table,
    pairs: pd.DataFrame,
    groups: Sequence[list[str]],
    rounding: float,
) -> ColumnEffects:
    model, values = contributions.model, contributions.values
    rows = contributions.frame.iloc[values.index]
    table = contributions.scores.importance().rename(columns={"stderr": "importance_stderr"})
    table.loc[table["importance"] <= rounding, ["importance", "importance_stderr"]] = 0.0
    classes = _explained_outputs(model, rows)
    partners = _strongest_partners(pairs)
    kinds = {name: _kind(given, name) for name in model.names}
    said = []
    curves: dict[str, dict[str, Any]] = {}
    for name, importance in zip(table["column"], table["importance"], strict=True):
        sizes, partner = values[name].to_numpy(), partners.get(name)
        bins = None if kinds[name] == "vector" else _Bins.of(rows[name], kinds[name])
        if not importance:
            said.append(("none", "Not used by the model"))
        elif classes is not None:
            said.append(("by class", "Depends on the class"))
        else:
            said.append(("mixed", "") if bins is None else _direction(bins, sizes, partner))
        if len(curves) < MOST_CURVES:
            curves[name] = {"y": sizes[:MOST_DOTS], "level": np.full(len(sizes[:MOST_DOTS]), -1)}
            if bins is not None and len(bins.grid):
                colours = classes if classes is not None or partner is None else rows[partner]
                kind = "categorical" if classes is not None else kinds.get(partner or "")
                curves[name] = _curve(rows[name], bins, sizes, *_shades(colours, kind, len(rows)))
    table[["direction", "summary"]] = said
    return ColumnEffects(table, curves, _by_group(values, table.set_index("column")["importance"], groups))


def _by_group(values: pd.DataFrame, importance: pd.Series, groups: Sequence[list[str]]) -> pd.DataFrame:
    together = np.array([values[group].sum(axis=1).abs().mean() for group in groups])
    players = np.append(together, importance.drop([name for group in groups for name in group]))
    table = pd.DataFrame(
        {
            "columns": [list(importance.index[importance.index.isin(group)]) for group in groups],
            "importance": together,
            "rank": [1 + int((players > size).sum()) for size in together],
            "best_alone": [importance[group].max() for group in groups],
        }
    )
    return table.sort_values("rank", kind="stable", ignore_index=True)


def _kind(table: Table, name: str) -> str:
    """A column of 0 and 1 has a direction, though a model may take it for two categories."""
    column = table.frame[name]
    return "numeric" if column.dtype.kind in "fiu" and column.nunique() <= 2 else axis_kind(table, name)


def _explained_outputs(model: Predictor, rows: pd.DataFrame) -> pd.Series | None:
    """Each row's class or output, where they are not all explained on the same one."""
    chosen = model.chosen(rows)
    if model.output == output_name(model, int(chosen[0])):
        return None
    if model.classifies:
        return pd.Series([str(model.classes[k]) for k in chosen], name="the predicted class")
    return pd.Series(chosen, name="the largest output")


def _strongest_partners(pairs: pd.DataFrame) -> dict[str, str]:
    partners: dict[str, str] = {}
    acting = pairs[pairs["interaction"] > 0].sort_values("interaction", ascending=False, kind="stable")
    for source, target in zip(acting["source"], acting["target"], strict=True):
        partners.setdefault(source, target)
        partners.setdefault(target, source)
    return partners


def _direction(bins: _Bins, sizes: np.ndarray, partner: str | None) -> tuple[str, str]:
    by_bin = pd.Series(sizes).groupby(bins.codes)
    means, counts = by_bin.mean(), by_bin.size()
    # What each bin's mean takes up by chance is the variance of its rows.
    chance = by_bin.var().fillna(by_bin.var().mean()).fillna(0)

    def by_chance(means: pd.Series) -> float:
        return float(chance[means.index] @ (1 - counts[means.index] / counts[means.index].sum()))

    def explained(means: pd.Series) -> float:
        weights = counts[means.index]
        return float(weights @ (means - np.average(means, weights=weights)) ** 2) - by_chance(means)

    least = LEAST_OWN_SHARE * np.square(sizes - sizes.mean()).sum()
    if len(means) < 2 or explained(means) <= least:
        for verb, share in (("Raises", np.mean(sizes > 0)), ("Lowers", np.mean(sizes < 0))):
            if share >= 0.95:  # these rows differ from the background in it
                return "mixed", f"{verb} it in nearly all of these rows"
        return "mixed", f"Either way, depending on {partner or 'other columns'}"
    known = means.drop(len(bins.grid), errors="ignore")
    if bins.grid.positions is not None and len(known) > 1 and explained(known) > least:
        weights = counts[known.index].to_numpy(dtype=float)
        for direction, verb in (("up", "raise"), ("down", "lower")):
            fitted = isotonic_regression(known.to_numpy(), sample_weight=weights, increasing=verb == "raise")
            misfit = weights @ (known.to_numpy() - fitted) ** 2 - by_chance(known) * (len(known) > 2)
            if np.ptp(fitted) > 0 and misfit <= MOST_MISFIT * explained(known):
                verb = f"mostly {verb}" if misfit > MOST_MISFIT / 10 * explained(known) else verb
                return (
                    direction,
                    f"{'Later dates' if bins.grid.kind == 'date' else 'Higher values'} {verb} it",
                )
    # A bin of a row or two is often an extreme by chance, so it must lie well beyond the others.
    large = counts >= min(3, counts.nlargest(2).min())
    scatter = np.sqrt(chance @ (counts - 1) / max(1, (counts - 1).sum()))
    common = means[large | ~means.between(means[large].min() - 3 * scatter, means[large].max() + 3 * scatter)]
    ordered = bins.grid.positions is not None
    highest, lowest = (
        (("at " if ordered and k < len(bins.grid) else "for ") + bins.labels[k]).replace("at near", "near", 1)
        for k in (common.idxmax(), common.idxmin())
    )
    return "mixed" if ordered else "by category", f"Highest {highest}, lowest {lowest}"


def _curve(
    column: pd.Series, bins: _Bins, sizes: np.ndarray, shade: np.ndarray, partner: dict[str, Any] | None
) -> dict[str, Any]:
    grid, title, missing = bins.grid, bins.grid.name, None
    means = pd.Series(sizes).groupby(bins.codes).agg(y="mean", rows="size")
    if grid.positions is None:
        # Categories have no order of their own, so they stand in that of their mean contribution.
        place = pd.Series(np.arange(len(means)), means["y"].sort_values(kind="stable").index)
        x, level = place[bins.codes].to_numpy(dtype=float), np.full(len(sizes), -1)
        marks: list[Any] | None = [(at, bins.labels[code]) for code, at in place.items()]
    else:
        x = _numbers(column, grid.kind)
        present = np.isfinite(x)
        distinct, first, rank = np.unique(x[present], return_index=True, return_inverse=True)
        order = rankdata(x[present]) if len(distinct) > 8 else rank
        level = np.full(len(sizes), -1)
        level[present] = np.minimum(4 * (order - order.min()) / (np.ptp(order) or 1), 3)
        skewed = len(distinct) > 8 and np.ptp(np.quantile(x[present], [0.05, 0.95])) < 0.2 * np.ptp(distinct)
        marks = None
        if skewed or grid.kind == "date" or len(distinct) <= 4:
            if skewed:
                x[present], title = rank, f"{title} (spaced by rank)"
            at = first[
                np.unique(
                    np.linspace(0, len(distinct) - 1, 3 if grid.kind == "date" else 5).round().astype(int)
                )
            ]
            marks = [(x[present][k], cell_text(column[present].iloc[k], 4)) for k in at]
        if not present.all():
            x[~present] = missing = x[present].max() + 0.25 * (np.ptp(x[present]) or 4)
            marks = marks and [*marks, (missing, "missing")]
    means["x"] = pd.Series(x).groupby(bins.codes).median()
    means["label"] = [bins.labels[code] for code in means.index]
    # Each column's dots are in an order of their own, so that the file does not hold whole rows.
    shown = np.lexsort((sizes[:MOST_DOTS], x[:MOST_DOTS]))
    return {
        "title": title,
        "ordered": grid.positions is not None,
        "marks": marks,
        "missing": missing,
        "x": x[shown],
        "y": [float(f"{size:.4g}") for size in sizes[shown]],
        "level": level[shown],
        "shade": shade[shown],
        "partner": partner,
        "means": means,
    }


def _shades(
    column: pd.Series | None, kind: str | None, count: int
) -> tuple[np.ndarray, dict[str, Any] | None]:
    """For each row, one of a few classes of the column's value, or -1; and what the classes are."""
    if column is None or kind is None or kind == "vector":
        return np.full(count, -1), None
    grid = grid_of(column, kind, points=4, categories=5, tail=0.125)
    labels = grid.labels
    if grid.positions is not None:
        numbers = pd.Series(_numbers(column, kind))
        by_class = numbers[grid.nearest >= 0].groupby(grid.nearest[grid.nearest >= 0])
        ends = zip(by_class.idxmin(), by_class.idxmax(), strict=True)
        labels = [" to ".join(dict.fromkeys(cell_text(column.iloc[k], 3) for k in two)) for two in ends]
    return grid.nearest, {"name": grid.name, "labels": labels, "ordered": grid.positions is not None}
