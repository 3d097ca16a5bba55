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
from relate.data.rows import Rows
from relate.data.splitting import check_groups
from relate.data.table import Table
from relate.data.target import rows_with_target, target_classes
from relate.errors import RelateError, check_number, warn
from relate.interfaces.plugin import name_of
from relate.interfaces.structure import Structure, StructureModule
from relate.interfaces.task import Task

FEWEST_ROWS = 10
#: The default share of rows that is set aside. More steadies the early stop, and leaves fewer to learn from.
VALIDATION_FRACTION = 0.15
MOST_VALIDATION_ROWS = 10_000


@dataclass(frozen=True)
class Prepared:
    encoding: Encoding
    fitting: Rows
    validation: Rows
    classes: np.ndarray | None
    notices: list[str]
    #: Both parts in the table's order, and the validation rows' share.
    rows: Rows
    fraction: float


def prepare(
    frame: pd.DataFrame,
    target: pd.Series | None,
    *,
    classifies: bool = False,
    groups: Any = None,
    time: str | None = None,
    interventions: Any = None,
    validates: bool = True,
    validation_fraction: float,
    columns: dict[str, Sequence[str]],
    device: torch.device,
    seed: int,
) -> Prepared:
    """Leave out the rows that have no target, understand the others, and then ``encode`` them."""
    check_number("validation_fraction", validation_fraction, most=1, strict=True)
    notices: list[str] = []
    marks = None if interventions is None else read_interventions(interventions, frame)
    if groups is not None:
        check_groups(groups, len(frame))
    if target is not None:
        known, notices = rows_with_target(target)
        if not known.all():
            frame, target = frame[known], target[known]
            groups = None if groups is None else np.asarray(groups)[known]
            marks = None if marks is None else marks[known]
    _check_rows(len(frame))
    classes = target_classes(target) if target is not None and classifies else None
    table = Table.read(frame, target, groups=groups, time=time, columns=columns)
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
    kinds, target = dict(table.kinds), table.target
    notices = list(table.notices)
    if target is not None:
        notices += leak_notices(table.frame, kinds, target, classes is not None)
    notices += table.dependence.notices

    fraction = min(float(validation_fraction), MOST_VALIDATION_ROWS / len(table))
    fitting = validation = np.arange(len(table))
    if validates:
        labels = None if classes is None else target
        fitting, validation = table.dependence.split(fraction, labels=labels, seed=seed)

    encoding = Encoding.fit(
        table.features.iloc[fitting],
        kinds,
        None if target is None else target.iloc[fitting],
        classes=classes,
        target_name="target" if target is None else str(target.name),
    )
    notices += encoding.notices
    for notice in notices:
        warn(notice)

    with warnings.catch_warnings():  # a category that only the validation rows hold is no news to the user
        warnings.simplefilter("ignore")
        rows = encoding.rows(table.frame.set_axis(table.labels), target, device)
    rows = rows._with_dependence(table.dependence)
    if marks is not None:
        intervened = marks[rows.schema.names].to_numpy().copy()
        rows = rows.with_interventions(torch.from_numpy(intervened).to(device))
    fitting_rows = rows.subset(torch.from_numpy(fitting).to(device))
    validation_rows = rows.subset(torch.from_numpy(validation).to(device))
    return Prepared(encoding, fitting_rows, validation_rows, classes, notices, rows, fraction)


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
