"""One call from a table to a model, or to a graph."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from relate.data.frames import as_frame, named_column
from relate.data.table import Table
from relate.data.target import check_problem, guess_problem
from relate.errors import RelateError, warn
from relate.estimators.scikit import RelateClassifier, RelateRegressor
from relate.interfaces.registry import resolve
from relate.interfaces.structure import Structure
from relate.interfaces.task import Task
from relate.results.graph import Graph
from relate.runtime.files import PathLike
from relate.training.preparation import VALIDATION_FRACTION, check_structure, encode, prepare
from relate.training.run import Run
from relate.training.steps import Schedule

ESTIMATORS = {"classification": RelateClassifier, "regression": RelateRegressor}


def fit(
    table: Any,
    target: str,
    *,
    problem: str | None = None,
    groups: Any = None,
    interventions: Any = None,
    sample_weight: Any = None,
    **settings: Any,
) -> RelateClassifier | RelateRegressor:
    """Fit the estimator that suits a table's target column.

    Parameters
    ----------
    table : DataFrame
        The features and the target.
    target : str
        The column to predict. All others are features.
    problem : {"classification", "regression"}, optional
        By default, guessed from the target, with a notice where both would make sense.
    groups : array-like, optional
        Rows with the same value stay on one side of the validation split.
    interventions : sequence or DataFrame, optional
        Which columns an experiment set: for each row a name, a list of names or None; or booleans.
    sample_weight : array-like, optional
        How much each row counts in the predictor's loss.
    **settings
        Those of ``RelateClassifier`` and ``RelateRegressor``, such as ``time`` and ``random_state``.
    """
    frame = as_frame(table)
    name = named_column(frame, target, "to predict")
    time = settings.get("time")
    if time is not None and str(time) == name:
        raise RelateError(f"Column {name!r} is the target, so it cannot also be the time.")
    notice = None
    if problem is None:
        problem, notice = guess_problem(frame[name])
    check_problem(problem)
    if notice:
        warn(notice)
    model = ESTIMATORS[problem]().set_params(**settings)
    model.fit(
        frame.drop(columns=name),
        frame[name],
        groups,
        interventions=interventions,
        sample_weight=sample_weight,
    )
    if notice:
        model.notices_.insert(0, notice)
    return model


def learn_graph(
    X: Any,
    structure: str | Structure = "dgap",
    *,
    target: str | None = None,
    task: str | Task = "gat",
    groups: Any = None,
    time: str | None = None,
    interventions: Any = None,
    max_steps: int | None = None,
    validation_fraction: float = VALIDATION_FRACTION,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    stability: int = 0,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    device: str = "auto",
    random_state: int | None = None,
    progress: bool | str = "auto",
) -> Graph:
    """Learn which columns depend on each other, with no predictor.

    ``groups`` and ``interventions`` are as in ``fit``. ``time``, ``drop``, ``categorical``, ``numeric``,
    ``max_steps``, ``validation_fraction``, ``stability``, ``n_jobs``, ``checkpoint``, ``device``,
    ``random_state`` and ``progress`` are as in ``RelateClassifier``.

    Parameters
    ----------
    X : DataFrame or array
        The table. A structure that needs no validation rows sees all of it.
    structure : str or Structure
        The method, by a name that ``relate plugins`` lists or as an object with its settings.
    target, task : str, optional
        Give the graph of a model that predicts this column of X with that task. "lds" needs that.

    Examples
    --------
    >>> relate.learn_graph(table, random_state=0).edges()  # doctest: +SKIP
    """
    plugin = resolve("structure", structure)
    schedule = Schedule(max_steps)
    columns: dict[str, Any] = {"drop": drop, "categorical": categorical, "numeric": numeric}
    running: dict[str, Any] = {
        "stability": stability,
        "n_jobs": n_jobs,
        "checkpoint": checkpoint,
        "device": device,
        "random_state": random_state,
        "progress": progress,
    }
    if target is not None:
        model = fit(
            X,
            target,
            groups=groups,
            interventions=interventions,
            structure=plugin,
            task=task,
            max_steps=max_steps,
            validation_fraction=validation_fraction,
            time=time,
            **columns,
            **running,
        )
        return model.graph_

    check_structure(plugin, None, interventions)
    rows = functools.partial(
        prepare,
        as_frame(X),
        None,
        groups=groups,
        time=time,
        interventions=interventions,
        validates=plugin.needs_validation,
        validation_fraction=validation_fraction,
        columns=columns,
    )
    return Run(plugin, None, schedule, **running).fit(rows).graph


def graph_of(table: Table, structure: str | Structure = "dgap", *, seed: int, progress: bool | str) -> Graph:
    """``learn_graph`` with its defaults, for a table that is understood already. Its target is not used."""
    plugin = resolve("structure", structure)
    check_structure(plugin, None, None)
    rows = functools.partial(
        encode,
        dataclasses.replace(table, target=None),
        validates=plugin.needs_validation,
        validation_fraction=VALIDATION_FRACTION,
    )
    run = Run(
        plugin,
        None,
        Schedule(None),
        stability=0,
        n_jobs=None,
        checkpoint=None,
        device="auto",
        random_state=seed,
        progress=progress,
    )
    return run.fit(rows).graph
