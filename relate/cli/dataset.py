"""A table made ready for a fit or a report: its target, its features and the rows set aside."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from relate.cli import table_file
from relate.cli.options import Columns, Reading, Splitting
from relate.data import cells
from relate.data.kinds import choose_columns
from relate.data.target import guess_problem, rows_with_target
from relate.errors import RelateError, listing, warn

if TYPE_CHECKING:  # it loads scikit-learn, which a mistake in the options should not wait for
    from relate.data.row_dependence import RowDependence

_FEWEST_ROWS = 20
_SET_ASIDE_ONE_IN = 5
_PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}


@dataclass(frozen=True)
class Dataset:
    X: pd.DataFrame
    y: pd.Series
    problem: str
    column_settings: dict[str, list[str]] = field(default_factory=dict)
    groups: pd.Series | None = None
    #: True for the rows that are kept from fitting; None where there are no such rows.
    aside: pd.Series | None = None
    #: For each row, the features that an experiment set. It may hold rows that were since left out.
    interventions: pd.Series | None = None
    #: The column of X that gives the rows' order.
    time: str | None = None

    def as_given(self, wanted: list[int]) -> Self:
        """The dataset itself, once the wanted rows are known to be in it."""
        if absent := [row for row in wanted if row not in self.X.index]:
            raise RelateError(
                f"Row {absent[0]} is not in the file or has no target; rows run from 1 to {self.X.index[-1]}."
            )
        return self

    def set_aside(self, seed: int, wanted: list[int]) -> Self:
        """The dataset with rows for the report, among them the wanted ones."""
        self.as_given(wanted)
        if self.aside is not None:
            if not self.aside.any():
                raise RelateError(
                    "The --split column marks no row as test, dev or val; mark some, or leave it out."
                )
            if fitted := [row for row in wanted if not self.aside[row]]:
                raise RelateError(
                    f"Row {fitted[0]} is for fitting in the --split column, and only rows set aside are "
                    f"explained; choose one of those, such as {self.aside.idxmax()}."
                )
            return self._with_aside(self.aside)
        dependence = self._dependence()
        if dependence.order is not None and (self.groups is None or self.time is not None):
            blocks = dependence.units(_SET_ASIDE_ONE_IN)
            positions = np.flatnonzero(blocks == blocks.max())
            warn("The rows are a series, so the latest fifth of them is set aside.")
        else:
            labels = self.y if self.problem == "classification" else None
            positions = dependence.split(1 / _SET_ASIDE_ONE_IN, labels=labels, seed=seed)[1]
        aside = self.y.index.isin([*self.y.index[positions], *wanted])
        if dependence.repeats is not None:
            aside = np.isin(dependence.repeats, dependence.repeats[aside])
        return self._with_aside(pd.Series(aside, index=self.y.index))

    def _dependence(self) -> "RowDependence":
        from relate.data.row_dependence import find_row_dependence

        features, time = (
            (self.X, None) if self.time is None else (self.X.drop(columns=self.time), self.X[self.time])
        )
        used = list(choose_columns(features, **self.column_settings)[0])
        return find_row_dependence(features[used], self.y, groups=self.groups, time=time)

    def _with_aside(self, aside: pd.Series) -> Self:
        keep = pd.Series(True, index=self.y.index)
        if self.problem == "classification" and not aside.all():
            keep = self.y.isin(self.y[~aside])
            if not keep[aside].any():
                raise RelateError(
                    "The rows set aside share no class with the rest; use another split or group."
                )
            if not keep.all():
                warn(
                    f"Left out {(~keep).sum():,} rows set aside whose class is in no other row: "
                    f"{listing(self.y[~keep].unique())}."
                )
        groups = None if self.groups is None else self.groups[keep]
        return replace(self, X=self.X[keep], y=self.y[keep], groups=groups, aside=aside[keep])


def wine_dataset() -> Dataset:
    from sklearn.datasets import load_wine

    X, y = load_wine(return_X_y=True, as_frame=True)
    X.index = y.index = pd.RangeIndex(1, len(X) + 1, name="row")
    return Dataset(X, y.map(lambda k: f"cultivar {k + 1}").rename("cultivar"), "classification")


def parse_rows(text: str) -> list[int]:
    if not re.fullmatch(r"[\d,\s]*", text):
        raise RelateError(f"--rows takes row numbers with commas between them, as in 3,17, not {text!r}.")
    return list(dict.fromkeys(map(int, re.findall(r"\d+", text))))


def read_dataset(
    data: Path,
    target: str | None,
    reading: Reading,
    columns: Columns,
    splitting: Splitting,
    problem: str | None,
    saved: Any = None,
) -> Dataset:
    """``saved`` is a fitted model that will be used instead of a new one."""
    as_written = table_file.untyped(columns) if saved is None else table_file.category_names(saved)
    table = table_file.read(data, reading, [*as_written, splitting.group, splitting.interventions], saved)
    if saved is not None:
        target = target or saved.target_name_
        problem = "classification" if saved.encoding_.schema.classifies else "regression"
    if target is None:
        raise RelateError(
            f"Name the column to predict with --target; the columns are {listing(table.columns, 50)}."
        )
    given = {"target": target, "split": splitting.split, "group": splitting.group}
    given |= {"time": splitting.time, "interventions": splitting.interventions}
    roles = {
        role: table_file.find_column(table, name, role) for role, name in given.items() if name is not None
    }
    if len(set(roles.values())) < len(roles):
        raise RelateError(
            "--target, --split, --group, --time and --interventions must name different columns."
        )
    target, settings = roles["target"], table_file.column_settings(table, columns)
    if target in settings["drop"]:
        raise RelateError(f"Column {target!r} is the target, so it cannot be dropped.")
    if not problem and target in settings["categorical"] + settings["numeric"]:
        problem = "classification" if target in settings["categorical"] else "regression"
    table = _with_target(table, target, fitting=saved is None)
    if saved is not None and problem == "classification":
        table = table.assign(**{target: _as_classes(table[target], saved.classes_.tolist())})
    if not problem:
        problem, notice = guess_problem(table[target])
        if notice:
            warn(notice)
    if problem == "classification" and (
        marks := [c for c in table[target].unique() if str(c) in ("?", "NA", "N/A")]
    ):
        warn(f"The target's {listing(marks)} is taken as a class; empty those cells if it means unknown.")
    X = table.drop(columns=list(roles.values()))
    settings = {option: [name for name in names if name in X.columns] for option, names in settings.items()}
    if (time := roles.get("time")) is not None:
        X = X.assign(**{time: table[time]})
    groups = table[roles["group"]] if "group" in roles else None
    aside = _given_split(table[roles["split"]], groups) if "split" in roles else None
    if aside is None:
        _point_out_split(X.drop(columns=settings["drop"]))
    were_set = _named_columns(table[roles["interventions"]], X) if "interventions" in roles else None
    return Dataset(X, table[target], str(problem), settings, groups, aside, were_set, time)


def _named_columns(column: pd.Series, X: pd.DataFrame) -> pd.Series:
    texts = column.astype(object).where(column.notna(), "").map(str)
    names = {
        text: table_file.find_several(X, filter(None, [text]), "interventions") for text in texts.unique()
    }
    return texts.map(names.get)


def _with_target(table: pd.DataFrame, target: str, *, fitting: bool) -> pd.DataFrame:
    present, notices = rows_with_target(table[target])
    known = table[present]
    if len(known) < (_FEWEST_ROWS if fitting else 2):
        raise RelateError(
            f"The table has only {len(known)} {'row' if len(known) == 1 else 'rows'} with a value "
            f"for {target!r}; at least {_FEWEST_ROWS if fitting else 2} are needed."
        )
    values = cells.distinct(known[target])[1]
    if fitting and len(values) == 1:
        raise RelateError(
            f"The target {target!r} has only one class or value, {str(values[0])!r}, so there is nothing to "
            "predict; choose another column."
        )
    if notices:
        warn(notices[0])
        numbers = known[target]
        if numbers.dtype.kind == "f" and (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all():
            known = known.astype({target: "int64"})  # only the gaps made the classes 0 and 1 into 0.0 and 1.0
    return known


def _as_classes(target: pd.Series, classes: list[Any]) -> pd.Series:
    """The target in a saved model's own spelling: another file may have 'YES' for 'yes', or 1 for '1'."""
    loose = {cells.loose_key(label): label for label in classes}
    values = cells.distinct(target)[1]
    exact = {label: label for label in classes}
    return target.map({v: exact.get(v, loose.get(cells.loose_key(cells.as_label(v)), v)) for v in values})


def _parts(column: pd.Series) -> pd.Series:
    return column.astype(str).str.strip().str.lower().map(_PARTS)


def _given_split(column: pd.Series, groups: pd.Series | None) -> pd.Series:
    parts = _parts(column)
    if parts.isna().any():
        row = parts.isna().idxmax()
        found = "nothing" if pd.isna(column[row]) else repr(str(column[row]))
        raise RelateError(
            f"The --split column has {found} in row {row}; its values must be train, dev, val or test."
        )
    aside = parts == ("test" if (parts == "test").any() else "dev")
    if extra := int(((parts == "dev") & ~aside).sum()):
        warn(
            f"The {extra:,} dev or val rows join the training rows, "
            "from which fitting draws its own validation rows."
        )
    if groups is not None and (shared := groups[aside & groups.isin(groups[~aside])].nunique()):
        warn(f"{shared:,} groups have rows on both sides of the given split, so the score may be too high.")
    return aside


def _point_out_split(X: pd.DataFrame) -> None:
    for name, column in X.items():
        is_text = column.dtype.kind == "O" and _parts(column.head(20)).notna().all()
        if is_text and (parts := _parts(column)).notna().all() and parts.nunique() > 1:
            warn(
                f"Column {name!r} looks like a train and test split but is used as a feature; "
                f"pass --split {name}."
            )
