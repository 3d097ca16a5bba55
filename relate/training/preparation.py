"""From a user's table, target and settings to what the loop takes."""

import numbers
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from relate.data.encoding import Encoding, choose_columns, leak_notices
from relate.data.frames import named_column
from relate.data.interventions import read_interventions
from relate.data.row_dependence import find_row_dependence
from relate.data.rows import Rows
from relate.data.target import rows_with_target, target_classes
from relate.errors import RelateError, warn
from relate.interfaces.plugin import name_of
from relate.interfaces.structure import Structure, StructureModule
from relate.interfaces.task import Task

FEWEST_ROWS = 10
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
    """Choose the columns, set the validation rows aside, and encode with what the others show.

    Without ``validates`` no row is set aside, and both parts hold them all.
    """
    if not isinstance(validation_fraction, numbers.Real) or not 0 < validation_fraction < 1:
        raise RelateError(f"validation_fraction must be between 0 and 1, not {validation_fraction!r}.")
    notices: list[str] = []
    marks = None if interventions is None else read_interventions(interventions, frame)
    if groups is not None and len(groups) != len(frame):
        raise RelateError(f"The table has {len(frame):,} rows but the groups have {len(groups):,}.")
    if target is not None:
        known, notices = rows_with_target(target)
        if not known.all():
            frame, target = frame[known], target[known]
            groups = None if groups is None else np.asarray(groups)[known]
            marks = None if marks is None else marks[known]
    if len(frame) < FEWEST_ROWS:
        raise RelateError(
            f"The table has too few rows to learn from: {len(frame)} sample(s), "
            f"and at least {FEWEST_ROWS} are needed."
        )
    classes = target_classes(target) if target is not None and classifies else None
    times = None if time is None else frame[named_column(frame, time, "to order the rows by")]
    if times is not None:
        drop: Any = columns.get("drop")
        columns = {**columns, "drop": [*(drop if pd.api.types.is_list_like(drop) else [drop]), times.name]}
    kinds, remarks = choose_columns(frame, **columns)
    notices += remarks
    if target is not None:
        notices += leak_notices(frame, kinds, target, classifies)
    dependence = find_row_dependence(frame[list(kinds)], target, groups=groups, time=times)
    notices += dependence.notices
    fraction = min(float(validation_fraction), MOST_VALIDATION_ROWS / len(frame))
    labels = target if classifies else None
    fitting = validation = np.arange(len(frame))
    if validates:
        fitting, validation = dependence.split(fraction, labels=labels, seed=seed)
    encoding = Encoding.fit(
        frame[list(kinds)].iloc[fitting],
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
        rows = encoding.rows(frame, target, device)._with_dependence(dependence)
    if marks is not None:
        rows = rows.with_interventions(
            torch.from_numpy(marks[rows.schema.names].to_numpy().copy()).to(device)
        )
    parts = (rows.subset(torch.from_numpy(part).to(device)) for part in (fitting, validation))
    return Prepared(encoding, next(parts), next(parts), classes, notices, rows, fraction)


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
