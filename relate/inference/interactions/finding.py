"""find_interactions: from a user's table to a row for each pair of its columns."""

from typing import Any

import numpy as np
import pandas as pd

from relate.data.frames import as_frame
from relate.data.leaks import leak_notices
from relate.data.row_arguments import read_groups, read_times, read_weights
from relate.data.table import Table
from relate.data.target import (
    ClassTarget,
    check_problem,
    guess_problem,
    numbers_of,
    read_target,
    rows_with_target,
    target_classes,
)
from relate.errors import RelateError, listing, warn
from relate.inference.interactions.results import Interactions, why_untestable
from relate.stats.families import Gaussian, Response

_COLUMNS = ["source", "target", "confirmed", "size", "size_limit", "p_value"]


def find_interactions(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    problem: str | None = None,
) -> pd.DataFrame:
    """Which pairs of columns act together on the target? It needs no model, and uses all the rows.

    A pair is confirmed if its products explain what a sum of one function of each column, and of the
    pairs confirmed before it, leaves over. Classes are taken on their log-odds. On a table with no
    interaction, the chance that any pair is confirmed is at most 5%.

    Parameters
    ----------
    X : DataFrame or array
    y : array
        The target. Rows that have none are left out.
    groups : array or column name, optional
        Rows with the same value, such as one customer's, may depend on each other.
    time : array or column name, optional
        Each row's date or number in a series. A column that is named here, or as ``groups``, is in no pair.
    sample_weight : array, optional
        How much each row counts. Only their ratios matter.
    problem : {"classification", "regression"}, optional
        By default, guessed from the target.

    Returns
    -------
    DataFrame
        A row for each pair: first the confirmed ones, in the order found, and then the others by p-value.

        - ``confirmed`` is missing for a pair that was not tested. A `RelateWarning` says why.
        - ``size`` is the root mean square of the pair's joint effect, beyond all that the other terms can
          express, in the target's units or in log-odds. ``size_limit`` is its upper limit, at 95%.
        - ``p_value`` is the pair's own, before the allowance for the number of pairs.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.standard_normal((500, 3)), columns=["a", "b", "c"])
    >>> found = find_interactions(X, X.a * X.b + X.c + rng.standard_normal(500))
    >>> found[found.confirmed][["source", "target"]].values.tolist()
    [['a', 'b']]
    """
    if problem is not None:
        check_problem(problem)
    table, notices = _read(as_frame(X), y, groups, time, sample_weight)
    response, remarks = _response(table, problem)
    if cause := why_untestable(table, response):
        raise RelateError(f"No pair can be tested, because {cause.value}.")
    classifies = not isinstance(response.family, Gaussian)
    remarks += leak_notices(table.frame, dict(table.kinds), table.target, classifies)
    found = Interactions.find(table, response)
    for notice in [*notices, *table.notices, *table.dependence.notices, *remarks, *found.limits.notices()]:
        warn(notice)
    return found.pairs.sort_values(["place", "p_value"], kind="stable", ignore_index=True)[_COLUMNS]


def _read(frame: pd.DataFrame, y: Any, groups: Any, time: Any, sample_weight: Any) -> tuple[Table, list[str]]:
    """The rows that have a target and a weight, and a notice if some have no target."""
    if y is None or isinstance(y, str):
        raise RelateError(f"y must hold the target's value for each row, not {y!r}.")
    target = read_target(y, len(frame), gaps=True)
    weights = read_weights(sample_weight, len(frame))
    group_values, times = read_groups(groups, frame), read_times(time, frame)
    named = []
    for column, given in ((group_values, groups), (times, time)):
        if column is not None and isinstance(given, str):
            named.append(column.name)
    frame = frame.drop(columns=named)

    kept, notices = rows_with_target(target)
    if weights is not None:
        kept = kept & (weights > 0)
    if not kept.any():
        raise RelateError("No row has both a target and a weight above 0.")
    if not kept.all():
        frame, target = frame[kept], target[kept]
        group_values, times, weights = (
            None if own is None else own[kept] for own in (group_values, times, weights)
        )
    return Table.read(frame, target, groups=group_values, time=times, weights=weights), notices


def _response(table: Table, problem: str | None) -> tuple[Response, list[str]]:
    target, notices = table.target, []
    assert target is not None
    if problem is None:
        problem, doubt = guess_problem(target)
        notices = [doubt] if doubt else []
    if problem == "regression":
        return Response.of(Gaussian(), numbers_of(target, str(target.name)), table.weights), notices
    classes = target_classes(target)
    codes = ClassTarget.fit(str(target.name), classes).encode(target)
    if lone := classes[np.bincount(codes) == 1].tolist():
        notices.append(f"The class {listing(lone, 5)} has one row, so no pair can be confirmed for it.")
    return Response.of_classes(codes, len(classes), table.weights), notices
