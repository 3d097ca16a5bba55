"""A table made ready for a fit or a report: its target, its features and the rows set aside."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

import relate
from relate.cli import table_file
from relate.cli.options import Columns, Reading, Splitting
from relate.data import cells
from relate.data.frames import similar_column
from relate.data.kinds import choose_columns
from relate.data.target import guess_problem, rows_with_target
from relate.errors import RelateError, listing, warn

if TYPE_CHECKING:  # it loads scikit-learn, which a mistake in the options should not wait for
    from relate.data.row_dependence import RowDependence

_FEWEST_ROWS = 20
_SET_ASIDE_ONE_IN = 5
_MOST_COHORTS = 12
_FEWEST_COHORT_ROWS = 50
_PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}


@dataclass(frozen=True)
class Dataset:
    X: pd.DataFrame
    #: A Series; or None, and then there is no problem and no row is set aside.
    y: Any
    problem: str | None
    column_settings: dict[str, list[str]] = field(default_factory=dict)
    groups: pd.Series | None = None
    #: True for the rows that are kept from fitting; None where there are no such rows.
    aside: pd.Series | None = None
    #: For each row, the features that an experiment set. It may hold rows that were since left out.
    interventions: pd.Series | None = None
    #: The column of X that gives the rows' order.
    time: str | None = None
    #: Each row's cohort or period, from --by.
    by: pd.Series | None = None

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
            warn("The rows are a series, so the last fifth in its order is set aside.")
        else:
            labels = self.y if self.problem == "classification" else None
            positions = dependence.split(1 / _SET_ASIDE_ONE_IN, labels=labels, seed=seed)[1]
        aside = self.y.index.isin([*self.y.index[positions], *wanted])
        if dependence.repeats is not None:
            aside = np.isin(dependence.repeats, dependence.repeats[aside])
        return self._with_aside(pd.Series(aside, index=self.y.index))

    def cohorts(self) -> dict[str, Self]:
        """The rows of each value of ``by``, in the values' order."""
        assert self.by is not None
        name, counts = self.by.name, self.by.groupby(self.by, observed=True).size()
        if not 2 <= len(counts) <= _MOST_COHORTS:
            raise RelateError(
                f"--by needs a column with 2 to {_MOST_COHORTS} values, and {name!r} has {len(counts):,}; "
                "put its values into groups first."
            )
        if counts.min() < _FEWEST_COHORT_ROWS:
            raise RelateError(
                f"Only {counts.min()} rows have {_cohort_name(counts.idxmin())!r} for {name!r}, and --by "
                f"needs {_FEWEST_COHORT_ROWS} of each value; join it to another, or remove its rows."
            )
        if gaps := int(self.by.isna().sum()):
            warn(f"Left out {gaps:,} of {len(self.by):,} rows, which have no {name!r}.")
        parts = {part: getattr(self, part) for part in ("X", "y", "groups", "aside")}
        return {
            _cohort_name(value): replace(self, **{k: v.loc[rows] for k, v in parts.items() if v is not None})
            for value, rows in self.by.groupby(self.by, observed=True).groups.items()
        }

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


def _cohort_name(value: Any) -> str:
    return value if isinstance(value, str) else str(value).removesuffix(".0").removesuffix(" 00:00:00")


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
    *,
    by: str | None = None,
    needs_target: bool = False,
) -> Dataset:
    """``saved`` is a `SavedModel` that will be used instead of a new one."""
    ours = saved.model if saved is not None and saved.is_ours else None
    as_written = table_file.untyped(columns) if ours is None else table_file.category_names(ours)

    def verbatim(header: list[str]) -> list[str]:
        """A model that has no names takes, in order, the columns that are left by the options."""
        empty = pd.DataFrame(columns=header)
        others = [similar_column(empty, name) or name for name in (target, splitting.split) if name]
        others += table_file.find_several(empty, columns.drop or [], "drop")
        return [] if saved is None else saved.verbatim([name for name in header if name not in others])

    table = table_file.read(
        data, reading, [*as_written, splitting.group, splitting.interventions], ours, verbatim
    )
    if ours is not None and target is None:
        target = ours.target_name_ if ours.target_name_ in table else similar_column(table, ours.target_name_)
    if target is None and (needs_target or splitting.split):
        raise RelateError(
            f"Name the column to predict with --target; the columns are {listing(table.columns, 50)}."
        )
    given = {"target": target, **asdict(splitting), "by": by}
    roles = {
        role: table_file.find_column(table, name, role) for role, name in given.items() if name is not None
    }
    if len(set(roles.values())) < len(roles):
        raise RelateError(f"{', '.join(f'--{role}' for role in roles)} must name different columns.")
    target, settings = roles.get("target"), table_file.column_settings(table, columns)
    if target in settings["drop"]:
        raise RelateError(f"Column {target!r} is the target, so it cannot be dropped.")
    if not problem and target in settings["categorical"] + settings["numeric"]:
        problem = "classification" if target in settings["categorical"] else "regression"
    if target is not None:
        table = _with_target(table, target, fitting=saved is None)
    # The order of the rows stays a column, and a saved model may take the column that parts the cohorts.
    staying = ("time", "by") if saved is not None else ("time",)
    X = table.drop(columns=[name for role, name in roles.items() if role not in staying])
    settings = {
        option: [n for n in names if n in X and n != roles.get("time")] for option, names in settings.items()
    }
    if saved is not None:
        X, settings["drop"] = saved.conform(X.drop(columns=settings["drop"])), []
    y = None if target is None else table[target]
    if y is not None:
        y, problem = _read_target(
            y, problem, None if saved is None else relate.Predictor(saved.model, X).classes
        )
    groups = table[roles["group"]] if "group" in roles else None
    aside = _given_split(table[roles["split"]], groups) if "split" in roles else None
    if aside is None and y is not None:
        _point_out_split(X.drop(columns=settings["drop"]), fitting=saved is None)
    were_set = _named_columns(table[roles["interventions"]], X) if "interventions" in roles else None
    cohorts = table[roles["by"]] if "by" in roles else None
    return Dataset(X, y, problem, settings, groups, aside, were_set, roles.get("time"), cohorts)


def _read_target(y: pd.Series, problem: str | None, classes: Sequence[Any] | None) -> tuple[pd.Series, str]:
    """``classes`` are a saved model's, of which a regressor has none."""
    if classes is not None:
        y, problem = (_as_classes(y, list(classes)), "classification") if classes else (y, "regression")
    if not problem:
        problem, notice = guess_problem(y)
        if notice:
            warn(notice)
    if problem == "classification" and (marks := [c for c in y.unique() if str(c) in ("?", "NA", "N/A")]):
        warn(f"The target's {listing(marks)} is taken as a class; empty those cells if it means unknown.")
    return y, str(problem)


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
    if (
        classes == list(range(len(values)))
        and cells.as_numbers(target)[1] is not None
        and set(map(type, classes)) == {int}
    ):
        numbers = {value: number for number, value in enumerate(sorted(values, key=str))}
        if not set(map(cells.loose_key, numbers)) & set(loose):
            said = ", ".join(f"{str(value)!r} for {number}" for value, number in numbers.items())
            warn(
                f"The model's classes are numbers, so the target's are taken in alphabetical order: {said}. "
                "If the model had them otherwise, put its numbers in the file."
            )
            return target.map(numbers)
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


def _point_out_split(X: pd.DataFrame, *, fitting: bool) -> None:
    for name, column in X.items():
        is_text = column.dtype.kind == "O" and _parts(column.head(20)).notna().all()
        if is_text and (parts := _parts(column)).notna().all() and parts.nunique() > 1:
            harm = "is used as a feature" if fitting else "the model is scored on all rows"
            warn(f"Column {name!r} looks like a train and test split but {harm}; pass --split {name}.")
