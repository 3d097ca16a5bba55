"""Setting rows aside."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit

from relate.errors import RelateError


def split_rows(
    count: int, fraction: float, *, labels: Any = None, groups: Any = None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted positions of the rows that are kept, and of those set aside. Neither is empty.

    With ``labels``, each class gives up its share and keeps at least one row, which scikit-learn's
    stratified split refuses to do for a rare class. With ``groups``, a group's rows stay together.
    """
    if groups is not None:
        codes = group_numbers(groups, count)
        if codes.max() == 0:
            raise RelateError("All rows are in one group, so none can be set aside; use finer groups.")
        size = int(np.clip(round(fraction * (codes.max() + 1)), 1, codes.max()))
        return next(GroupShuffleSplit(1, test_size=size, random_state=seed).split(codes, groups=codes))
    order = np.random.default_rng(seed).permutation(count)
    if labels is not None:
        classes = pd.Series(pd.factorize(np.asarray(labels).ravel())[0][order])
        rank, size = classes.groupby(classes).cumcount(), classes.map(classes.value_counts())
        order = order[np.argsort(((rank + 0.5) / size).where(rank < size - 1, np.inf), kind="stable")]
    aside = int(np.clip(round(fraction * count), 1, count - 1))
    return np.sort(order[aside:]), np.sort(order[:aside])


def check_groups(groups: Any, count: int) -> None:
    if len(groups) != count:
        raise RelateError(f"The table has {count:,} rows but the groups have {len(groups):,}.")


def group_numbers(groups: Any, count: int) -> np.ndarray:
    """Each row's group as a number from 0."""
    check_groups(groups, count)
    codes = pd.factorize(np.asarray(groups, dtype=object))[0]
    if (codes < 0).any():
        raise RelateError(f"{(codes < 0).sum():,} rows have no group; give each row one.")
    return codes
