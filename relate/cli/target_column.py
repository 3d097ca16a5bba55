"""The column that --target names: its gaps, its kind of problem, and a saved model's classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from relate.data import cells
from relate.data.target import guess_problem, rows_with_target
from relate.errors import RelateError, listing, warn

#: A fit splits its rows twice, for the report and for validation, and each part needs a few.
_FEWEST_ROWS_TO_FIT = 20
_FEWEST_ROWS_TO_SCORE = 2
_LARGEST_EXACT_INTEGER = 2**53
_MARKS_OF_A_GAP = ("?", "*", "NA", "N/A")


def rows_with_a_value(table: pd.DataFrame, target: str, *, fitting: bool) -> pd.DataFrame:
    """The rows that have a target, if they are enough."""
    present, notices = rows_with_target(table[target])
    table = table[present]
    fewest = _FEWEST_ROWS_TO_FIT if fitting else _FEWEST_ROWS_TO_SCORE
    if len(table) < fewest:
        rows = "row" if len(table) == 1 else "rows"
        raise RelateError(
            f"The table has only {len(table)} {rows} with a value for {target!r}; "
            f"at least {fewest} are needed."
        )
    _, values = cells.distinct(table[target])
    if fitting and len(values) == 1:
        raise RelateError(
            f"The target {target!r} has only one class or value, {str(values[0])!r}, so there is nothing to "
            "predict; choose another column."
        )
    if notices:
        warn(notices[0])
        if _holds_whole_floats(table[target]):  # only the gaps made the classes 0 and 1 into 0.0 and 1.0
            table = table.astype({target: "int64"})
    return table


def interpret(y: pd.Series, problem: str | None, classes: Sequence[Any] | None) -> tuple[pd.Series, str]:
    """The target and its kind of problem. ``classes`` are a saved model's, of which a regressor has none."""
    if classes:
        y, problem = _as_classes(y, list(classes)), "classification"
    elif classes is not None:
        problem = "regression"
    elif not problem:
        problem, notice = guess_problem(y)
        if notice:
            warn(notice)

    if problem == "classification":
        marks = [label for label in y.unique() if str(label) in _MARKS_OF_A_GAP]
        if marks:
            warn(f"The target's {listing(marks)} is taken as a class; empty those cells if it means unknown.")
    return y, str(problem)


def names_of_codes(y: pd.Series, classes: Sequence[Any] | None) -> list[Any]:
    """The target's words in alphabetical order, if a saved model has only numbers for them."""
    _, values = cells.distinct(y)
    classes = list(classes or ())
    classes_are_codes = classes == list(range(len(values))) and all(type(label) is int for label in classes)
    if not classes_are_codes or cells.as_numbers(y)[1] is None:
        return []
    any_matches = {cells.loose_key(value) for value in values} & {cells.loose_key(label) for label in classes}
    return [] if any_matches else sorted(values, key=str)


def _holds_whole_floats(column: pd.Series) -> bool:
    if column.dtype.kind != "f":
        return False
    return bool((np.abs(column) < _LARGEST_EXACT_INTEGER).all() and (column % 1 == 0).all())


def _as_classes(target: pd.Series, classes: list[Any]) -> pd.Series:
    """The target in a saved model's own spelling: another file may have 'YES' for 'yes', or 1 for '1'."""
    if names := names_of_codes(target, classes):
        return _coded(target, names)

    _, values = cells.distinct(target)
    exactly = {label: label for label in classes}
    loosely = {cells.loose_key(label): label for label in classes}
    spellings = {}
    for value in values:
        loose_match = loosely.get(cells.loose_key(cells.as_label(value)), value)
        spellings[value] = exactly.get(value, loose_match)
    return target.map(spellings)


def _coded(target: pd.Series, names: list[Any]) -> pd.Series:
    codes = {name: code for code, name in enumerate(names)}
    assignments = ", ".join(f"{str(value)!r} for {code}" for value, code in codes.items())
    warn(
        f"The model's classes are numbers, so the target's are taken in alphabetical order: {assignments}. "
        "If the model had them otherwise, put its numbers in the file."
    )
    return target.map(codes)
