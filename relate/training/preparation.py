"""From a user's table, target and settings to what the loop takes."""

import numbers
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.exceptions import DataConversionWarning

from relate.data.encoding import Encoding, choose_columns, leak_notices
from relate.data.interventions import read_interventions
from relate.data.rows import Rows
from relate.data.splitting import split_rows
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
    #: Both parts in the table's order, each row's group as a number, and the validation rows' share.
    rows: Rows
    groups: np.ndarray | None
    fraction: float


def prepare(
    frame: pd.DataFrame,
    target: pd.Series | None,
    *,
    classifies: bool = False,
    groups: Any = None,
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
    notices = []
    marks = None if interventions is None else read_interventions(interventions, frame)
    if groups is not None and len(groups) != len(frame):
        raise RelateError(f"The table has {len(frame):,} rows but the groups have {len(groups):,}.")
    if target is not None:
        if len(target) != len(frame):
            raise RelateError(f"The table has {len(frame):,} rows but the target has {len(target):,}.")
        if not (known := target.notna().to_numpy()).all():
            notices.append(
                f"Left out {(~known).sum():,} of {len(known):,} rows, which have no {target.name!r}."
            )
            frame, target = frame[known], target[known]
            groups = None if groups is None else np.asarray(groups)[known]
            marks = None if marks is None else marks[known]
    if len(frame) < FEWEST_ROWS:
        raise RelateError(
            f"The table has too few rows to learn from: {len(frame)} sample(s), "
            f"and at least {FEWEST_ROWS} are needed."
        )
    classes = target_classes(target) if target is not None and classifies else None
    kinds, remarks = choose_columns(frame, **columns)
    notices += remarks
    if target is not None:
        notices += leak_notices(frame, kinds, target, classifies)
    fraction = min(float(validation_fraction), MOST_VALIDATION_ROWS / len(frame))
    labels = target if classifies else None
    fitting = validation = np.arange(len(frame))
    if validates:
        fitting, validation = split_rows(len(frame), fraction, labels=labels, groups=groups, seed=seed)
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
        rows = encoding.rows(frame, target, device)
    if marks is not None:
        rows = rows.with_interventions(
            torch.from_numpy(marks[rows.schema.names].to_numpy().copy()).to(device)
        )
    parts = (rows.subset(torch.from_numpy(part).to(device)) for part in (fitting, validation))
    codes = None if groups is None else pd.factorize(np.asarray(groups, dtype=object))[0]
    return Prepared(encoding, next(parts), next(parts), classes, notices, rows, codes, fraction)


def check_structure(structure: Structure, task: Task | None, interventions: Any) -> None:
    """Refuse a structure that would give a graph without doing what was asked."""
    name = name_of(structure)
    if interventions is not None and not structure.uses_interventions:
        raise RelateError(
            f"The structure {name!r} cannot use interventions as it is set; use dgap with acyclic=True, "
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


def as_target(y: Any) -> pd.Series:
    """One named column."""
    if y is None:
        raise RelateError(
            "fit requires y to be passed, but the target y is None; for a graph alone, use learn_graph."
        )
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series):
        values = np.asarray(y)
        if values.dtype.kind in "US" and isinstance(y, list | tuple):
            values = np.array(y, dtype=object)  # keeps a NaN among strings from becoming the class 'nan'
        if values.ndim == 2 and values.shape[1] == 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 3
            )
        elif values.ndim != 1:
            raise RelateError(f"The target must be one column, but y has shape {values.shape}.")
        y = pd.Series(values.ravel()).infer_objects()
    return y.rename("target" if y.name is None else str(y.name))


def target_classes(target: pd.Series) -> np.ndarray:
    values = np.asarray(pd.Series(target.unique()).astype(object).infer_objects())
    fractional = values.dtype.kind in "fc" and (values != values.round()).any() and len(values) > 2
    if fractional or (values.dtype.kind == "f" and np.isinf(values).any()):
        raise RelateError(
            f"Unknown label type: the target {target.name!r} is continuous, not classes; use regression."
        )
    if len(values) < 2:
        raise RelateError(
            f"The target {target.name!r} has only one class, {str(values[0])!r}, "
            "so there is nothing to predict."
        )
    try:
        return np.sort(values)
    except TypeError as error:
        raise RelateError(f"The target {target.name!r} mixes text and numbers; use only one.") from error
