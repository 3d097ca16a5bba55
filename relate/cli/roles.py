"""From a file and the options that give its columns their roles to a Dataset."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

import relate
from relate.cli import split_column, table_file, target_column
from relate.cli.dataset import Dataset
from relate.cli.options import Columns, Reading, Splitting
from relate.data.frames import similar_column
from relate.data.row_arguments import read_weights
from relate.errors import RelateError, warn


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
    offset: str | None = None,
    needs_target: bool = False,
) -> Dataset:
    """``saved`` is a `SavedModel` that will be used instead of a new one."""
    fitting = saved is None
    own_model = saved.model if saved is not None and saved.is_ours else None
    as_written = table_file.untyped(columns) if own_model is None else table_file.category_names(own_model)

    def verbatim(header: list[str]) -> list[str]:
        """A model that has no names takes, in order, the columns that are left by the options."""
        named = (target, splitting.split, splitting.group, splitting.weight, offset)
        empty = pd.DataFrame(columns=header)
        others = [similar_column(empty, name) or name for name in named if name]
        others += table_file.find_several(empty, columns.drop or [], "drop")
        return [] if saved is None else saved.verbatim([name for name in header if name not in others])

    as_text = [*as_written, splitting.group, splitting.interventions]
    table = table_file.read(data, reading, as_text, own_model, verbatim)

    if target is None and own_model is not None:
        target = table_file.spelling_in(table, own_model.target_name_)
    if target is None and (needs_target or splitting.split or (splitting.weight and fitting)):
        raise RelateError(
            f"Name the column to predict with --target; the columns are {table_file.column_list(table)}."
        )
    roles = _find_roles(table, {"target": target, **asdict(splitting), "by": by, "offset": offset})
    settings = table_file.column_settings(table, columns)

    if "target" in roles:
        problem = _declared_problem(roles["target"], settings, problem)
        table = target_column.rows_with_a_value(table, roles["target"], fitting=fitting)
    if "weight" in roles:
        table = _rows_with_a_weight(table, roles["weight"])
    X, settings = _features(table, roles, settings, saved)
    special = {role: table[name] for role, name in roles.items()}

    y, class_names = special.get("target"), []
    if y is not None:
        classes = None if fitting else relate.Predictor(saved.model, X).classes
        class_names = target_column.names_of_codes(y, classes)
        y, problem = target_column.interpret(y, problem, classes)

    aside = interventions = None
    if "split" in special:
        aside = split_column.rows_set_aside(special["split"], special.get("group"))
    elif y is not None:
        split_column.warn_of_unnamed_split(X.drop(columns=settings["drop"]), fitting=fitting)
    if "interventions" in special:
        interventions = _intervened_columns(special["interventions"], X)
    return Dataset(
        X,
        y,
        problem,
        column_settings=settings,
        groups=special.get("group"),
        aside=aside,
        interventions=interventions,
        time=roles.get("time"),
        by=special.get("by"),
        weights=special.get("weight"),
        offset=special.get("offset"),
        class_names=class_names,
    )


def _rows_with_a_weight(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """They are left out before any split, as if the file had not had them."""
    weights = read_weights(table[name], len(table))
    assert weights is not None
    if weightless := int((weights == 0).sum()):
        warn(f"Left out {weightless:,} of {len(table):,} rows, whose {name!r} is 0.")
    return table[weights > 0]


def _find_roles(table: pd.DataFrame, options: dict[str, str | None]) -> dict[str, str]:
    """For each option that was given, the table's own spelling of the column that it names."""
    roles = {}
    for role, name in options.items():
        if name is not None:
            roles[role] = table_file.find_column(table, name, role)
    if len(set(roles.values())) < len(roles):
        raise RelateError(f"{', '.join(f'--{role}' for role in roles)} must name different columns.")
    return roles


def _declared_problem(target: str, settings: dict[str, list[str]], problem: str | None) -> str | None:
    """--problem, or else what follows from naming the target under --categorical or --numeric."""
    if target in settings["drop"]:
        raise RelateError(f"Column {target!r} is the target, so it cannot be dropped.")
    if problem:
        return problem
    if target in settings["categorical"]:
        return "classification"
    if target in settings["numeric"]:
        return "regression"
    return None


def _features(
    table: pd.DataFrame, roles: dict[str, str], settings: dict[str, list[str]], saved: Any
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The columns that have no other role, and the settings that concern them."""
    # The order of the rows stays a column, and a saved model may take a column that has another role.
    staying = ["time"] if saved is None else ["time", "by"]
    if saved is not None:
        known = saved.known_columns(list(table.columns))
        staying += [role for role in ("group", "weight", "offset") if roles.get(role) in known]
    X = table.drop(columns=[name for role, name in roles.items() if role not in staying])
    learned_from = set(X.columns) - {roles.get("time")}
    settings = {
        option: [name for name in names if name in learned_from] for option, names in settings.items()
    }
    if saved is not None:
        X = saved.conform(X.drop(columns=settings["drop"]))
        settings["drop"] = []
    return X, settings


def _intervened_columns(column: pd.Series, X: pd.DataFrame) -> pd.Series:
    """For each row, the list of the features that its cell names."""
    texts = column.astype(object).where(column.notna(), "").map(str)
    names: dict[str, list[str]] = {"": []}
    for text in texts[texts != ""].unique():
        names[text] = table_file.find_several(X, [text], "interventions")
    return texts.map(names.get)
