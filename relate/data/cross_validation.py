"""From the argument ``cv`` to a table's splits."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, check_cv

from relate.data.table import Table
from relate.errors import RelateError, check_number, warn
from relate.stats.folds import Split, leaving_out, shuffled_splits, straddles

#: Each fold costs two fits of the model, those of the baselines, and a run of each explainer.
MOST_FOLDS = 20


def choose_splits(
    cv: Any, table: Table, kept: np.ndarray, *, classifies: bool, grouped: bool, seed: int
) -> list[Split]:
    """No row is tested twice.

    ``kept`` marks those of the user's rows that ``table`` has. ``grouped`` says that the user gave groups.
    """
    if isinstance(cv, Integral | float | str):
        check_number("cv", cv, whole=True, least=2, most=MOST_FOLDS)
        return _own_splits(int(cv), table, classifies, seed)

    splits = _splits_of(cv, table, kept, grouped)
    if np.bincount(np.concatenate([test for _, test in splits])).max() > 1:
        raise RelateError(
            "cv tests some rows in several folds, and each row is explained by one model; "
            "use a splitter that neither repeats nor draws its folds, such as KFold."
        )
    if straddles(np.arange(len(table)), splits):
        raise RelateError("cv has a row on both sides of a split, so that row is not held out.")
    if table.dependence.repeats is not None and straddles(table.dependence.repeats, splits):
        if grouped:
            raise RelateError(
                "cv puts rows of one group on both sides of a split; use GroupKFold, or a number."
            )
        warn("cv parts rows that repeat each other, so the score is too good. A number keeps them together.")
    return splits


def _own_splits(folds: int, table: Table, classifies: bool, seed: int) -> list[Split]:
    dependence = table.dependence
    if (units := dependence.units(folds).max() + 1) < folds:
        what = "rows" if dependence.error_units() is None else "groups"
        raise RelateError(f"cv={folds} needs as many {what}, and the table has {units}.")
    if dependence.error_units() is not None:
        return leaving_out(dependence.folds(folds, seed))
    return shuffled_splits(len(table), folds, seed, pd.factorize(table.target)[0] if classifies else None)


def _splits_of(cv: Any, table: Table, kept: np.ndarray, grouped: bool) -> list[Split]:
    """A splitter sees a series in its order. Splits that are fixed have positions among the user's rows."""
    if isinstance(cv, type):
        raise RelateError(f"cv takes a splitter, and not its class; pass {cv.__name__}().")
    order, repeats = table.dependence.order, table.dependence.repeats
    is_fixed = isinstance(cv, PredefinedSplit) or not hasattr(cv, "split")
    rows = np.arange(len(table)) if order is None or is_fixed else np.argsort(order)
    places = np.where(kept, np.cumsum(kept) - 1, -1) if is_fixed else rows

    def in_table(positions: Any) -> np.ndarray:
        return (own := places[positions])[own >= 0]

    assert table.target is not None
    groups = repeats[rows] if grouped and repeats is not None else None
    try:
        splitter = check_cv(cv)
        folds = splitter.get_n_splits(table.frame, table.target, groups)
        given = splitter.split(table.frame.iloc[rows], table.target.iloc[rows], groups)
        splits = [(in_table(train), in_table(test)) for train, test in given] if folds <= MOST_FOLDS else []
    except (TypeError, ValueError, IndexError) as error:
        raise RelateError(f"cv cannot split these rows: {error}") from error
    if not 2 <= folds <= MOST_FOLDS:
        raise RelateError(f"cv must make from 2 to {MOST_FOLDS} folds, not {folds:,}.")
    if not all(len(train) and len(test) for train, test in splits):
        raise RelateError("cv makes a fold with no rows to fit or none to test.")
    return splits
