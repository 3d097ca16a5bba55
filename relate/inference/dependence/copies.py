"""Columns that hold the same thing under other labels, or on another scale."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
import torch

from relate.data.rows import Rows
from relate.stats.expansions import MOST_TESTED_LEVELS, Expansion

#: Columns that differ in so many first rows are not read to the end.
FIRST_ROWS = 512
#: In fewer rows, two numbers could be in the same order by chance.
FEWEST_ROWS = 12
#: With fewer rows to a category, on average, any number could pass for its code.
ROWS_PER_LABEL = 2


def copied_columns(
    rows: Rows, bases: Sequence[Expansion], drifts: np.ndarray, independent: float
) -> list[list[int]]:
    """The sets of columns that have the same gaps, and the same categories or the same order of rows.

    A set's categories come before its numbers. The rows are worth so many ``independent`` ones.
    """
    nodes = rows.schema.nodes
    numbers = [j for j, node in enumerate(nodes) if node.kind == "numeric" and len(bases[j])]
    labels = [j for j, node in enumerate(nodes) if node.kind == "categorical" and bases[j].discrete]
    labels = [j for j in labels if len(bases[j])]
    if independent < FEWEST_ROWS:
        return []
    head = rows.subset(torch.arange(min(len(rows), FIRST_ROWS), device=rows.device)).frame()
    whole = functools.cache(rows.frame)
    found: list[list[int]] = []
    for likely in _alike(head, [*labels, *numbers] if labels else [], _labelling):
        if likely[0] in labels:
            frame = whole()
            for same in _alike(frame, likely, _labelling):
                first = frame.iloc[:, same[0]]
                if (
                    same[0] in labels
                    and ROWS_PER_LABEL * first.nunique() <= independent * first.notna().mean()
                ):
                    found.append(same)
    # Two series that only ever rise are in the same order, whatever they measure.
    left = [j for j in numbers if not drifts[j] and not any(j in same for same in found)]
    for likely in _alike(head, left, _ordering):
        frame = whole()
        found += [s for s in _alike(frame, likely, _ordering) if frame.iloc[:, s[0]].count() >= FEWEST_ROWS]
    return found


def originals_of(copies: Sequence[Sequence[int]], bases: Sequence[Expansion]) -> np.ndarray:
    """For each column, the one that stands for it in every test: the first of its copies, or itself."""
    originals = np.arange(len(bases))
    for first, *others in copies:
        # Too many categories are taken together, and their codes then tell more than they do.
        whole = len(bases[first]) < MOST_TESTED_LEVELS or not bases[first].discrete
        originals[[j for j in others if whole or bases[j].discrete]] = first
    return originals


def _alike(
    frame: pd.DataFrame, among: Sequence[int], key: Callable[[pd.Series], bytes]
) -> Iterator[list[int]]:
    sets = defaultdict(list)
    for j in among:
        sets[key(frame.iloc[:, j])].append(j)
    return (same for same in sets.values() if len(same) > 1)


def _labelling(column: pd.Series) -> bytes:
    return pd.factorize(column)[0].tobytes()


def _ordering(column: pd.Series) -> bytes:
    """The same for a number and its negative."""
    ranks = pd.factorize(column.to_numpy(float, na_value=np.nan), sort=True)[0]
    return min(ranks.tobytes(), np.where(ranks < 0, ranks, ranks.max() - ranks).tobytes())
