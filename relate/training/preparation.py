"""From a user's table, target and settings to what the loop takes."""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from relate.data.encoding import Encoding
from relate.data.interventions import read_interventions
from relate.data.kinds import require_usable
from relate.data.leaks import leak_notices
from relate.data.row_arguments import read_weights
from relate.data.rows import Rows
from relate.data.splitting import check_groups
from relate.data.table import Table
from relate.data.target import rows_with_target, target_classes
from relate.errors import RelateError, check_number, warn
from relate.interfaces.plugin import name_of
from relate.interfaces.structure import Structure, StructureModule
from relate.interfaces.task import Task

#: Fewer rows cannot be split into some to learn from and some to validate on.
FEWEST_ROWS = 10
#: The default share of rows that is set aside. More steadies the early stop, and leaves fewer to learn from.
VALIDATION_FRACTION = 0.15
#: More would slow every check, and hardly steady it.
MOST_VALIDATION_ROWS = 10_000


@dataclass(frozen=True)
class Prepared:
    """A table, encoded and split into fitting and validation rows."""

    encoding: Encoding
    fitting: Rows
    validation: Rows
    classes: np.ndarray | None
    notices: list[str]
    #: Both parts, in the table's order.
    rows: Rows
    #: The validation rows' share.
    fraction: float


def prepare(
    frame: pd.DataFrame,
    target: pd.Series | None,
    *,
    classifies: bool = False,
    groups: Any = None,
    time: str | None = None,
    interventions: Any = None,
    sample_weight: Any = None,
    validates: bool = True,
    validation_fraction: float,
    columns: dict[str, Sequence[str]],
    device: torch.device,
    seed: int,
) -> Prepared:
    """Leave out the rows with no target or no weight, understand the others, and then ``encode`` them."""
    check_number("validation_fraction", validation_fraction, most=1, strict=True)
    notices: list[str] = []
    marks = None if interventions is None else read_interventions(interventions, frame)
    if groups is not None:
        check_groups(groups, len(frame))
    weights = read_weights(sample_weight, len(frame))
    if target is not None:
        known, notices = rows_with_target(target)
        known = known if weights is None else known & (weights > 0)
        if not known.all():
            frame = frame[known]
            target = target[known]
            groups = None if groups is None else np.asarray(groups)[known]
            marks = None if marks is None else marks[known]
            weights = None if weights is None else weights[known]
    classes = target_classes(target) if target is not None and classifies and len(target) else None
    _check_rows(len(frame))

    table = Table.read(frame, target, groups=groups, time=time, weights=weights, columns=columns)
    return encode(
        dataclasses.replace(table, notices=(*notices, *table.notices)),
        classes=classes,
        marks=marks,
        validates=validates,
        validation_fraction=validation_fraction,
        device=device,
        seed=seed,
    )


def encode(
    table: Table,
    *,
    classes: np.ndarray | None = None,
    marks: pd.DataFrame | None = None,
    validates: bool = True,
    validation_fraction: float,
    device: torch.device,
    seed: int,
) -> Prepared:
    """Set the validation rows aside, and encode all the rows with what the others show.

    ``marks`` is true where an experiment set a cell. Without ``validates`` no row is set aside, and
    both parts hold them all.
    """
    _check_rows(len(table))
    require_usable(table.kinds, table.notices, table.frame.shape)
    notices = _table_notices(table, classifies=classes is not None)

    fraction = min(float(validation_fraction), MOST_VALIDATION_ROWS / len(table))
    fitting = validation = np.arange(len(table))
    if validates:
        strata = None if classes is None else table.target
        fitting, validation = table.dependence.split(fraction, labels=strata, seed=seed)

    encoding = _fit_encoding(table, fitting, classes)
    notices += encoding.notices
    for notice in notices:
        warn(notice)

    rows = _encoded_rows(table, encoding, marks, device)
    fitting_rows = rows.subset(torch.from_numpy(fitting).to(device))
    validation_rows = rows.subset(torch.from_numpy(validation).to(device))
    return Prepared(encoding, fitting_rows, validation_rows, classes, notices, rows, fraction)


def _table_notices(table: Table, *, classifies: bool) -> list[str]:
    """What was left out or guessed, the columns that give the target away, and how rows are related."""
    notices = list(table.notices)
    if table.target is not None:
        notices += leak_notices(table.frame, dict(table.kinds), table.target, classifies)
    notices += table.dependence.notices
    return notices


def _fit_encoding(table: Table, fitting: np.ndarray, classes: np.ndarray | None) -> Encoding:
    """Learn scales and categories from the rows at the ``fitting`` positions, and from no others."""
    target = None
    target_name = "target"
    if table.target is not None:
        target = table.target.iloc[fitting]
        target_name = str(table.target.name)
    features = table.features.iloc[fitting]
    return Encoding.fit(features, dict(table.kinds), target, classes=classes, target_name=target_name)


def _encoded_rows(table: Table, encoding: Encoding, marks: pd.DataFrame | None, device: torch.device) -> Rows:
    """All the table's rows as tensors, with their groups, order, weights and interventions."""
    with warnings.catch_warnings():  # a category that only the validation rows hold is no news to the user
        warnings.simplefilter("ignore")
        rows = encoding.rows(table.frame.set_axis(table.labels), table.target, device)
    rows = rows._with_dependence(table.dependence)
    if table.weights is not None:
        rows = rows._with_weights(torch.tensor(table.weights))
    if marks is None:
        return rows
    intervened = marks[rows.schema.names].to_numpy().copy()  # [rows, nodes]
    return rows.with_interventions(torch.from_numpy(intervened).to(device))


def _check_rows(count: int) -> None:
    if count < FEWEST_ROWS:
        raise RelateError(
            f"The table has too few rows to learn from: {count} sample(s), "
            f"and at least {FEWEST_ROWS} are needed."
        )


def check_structure(structure: Structure, task: Task | None, interventions: Any) -> None:
    """Refuse a structure that would give a graph without doing what was asked."""
    name = name_of(structure)
    if interventions is not None and not structure.uses_interventions:
        raise RelateError(
            f"The structure {name!r} cannot use interventions as it is set; use one with acyclic=True, "
            "or give only the rows in which nothing was set."
        )
    if structure.needs_task and task is None:
        raise RelateError(f"The structure {name!r} learns from a predictor's loss; name a target column.")
    if structure.needs_task and task is not None and not task.uses_graph:
        raise RelateError(
            f"The structure {name!r} learns from a predictor's loss, but the task {name_of(task)!r} ignores "
            "the graph; choose another task."
        )


def announce(structure: StructureModule) -> list[str]:
    """Warn of each of a fitted structure's notices, and return them."""
    for notice in structure.notices:
        warn(notice)
    return list(structure.notices)
