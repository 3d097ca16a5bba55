"""A category that another column fixes: films is "no line" exactly when online is false."""

from typing import NamedTuple

import numpy as np

#: -log of the chance that independent columns would show it. This allows for millions of pairs of values.
LEAST_EVIDENCE = 25


class Nesting(NamedTuple):
    #: The categories that stand in all the rows of some of the other column's values, and in no others.
    fixed: list[int]
    #: For each of those values, its category.
    category_of: np.ndarray
    #: Whether the other column fixes every category, as a city does its state.
    whole: bool


def find_nesting(inner: np.ndarray, outer: np.ndarray, rows_per_unit: float = 1.0) -> Nesting | None:
    """The categories of ``inner`` that ``outer`` fixes, in the rows that have both.

    Both are codes from 0, or -1 where missing. So many rows are worth one independent row.
    """
    both = (inner >= 0) & (outer >= 0)
    inner, outer = inner[both], outer[both]
    if not len(inner):
        return None
    # For each outer value, the category of one of its rows, and whether any other row has another.
    category_of = np.full(outer.max() + 1, -1)
    category_of[outer] = inner
    is_mixed = np.zeros(len(category_of), bool)
    is_mixed[outer[inner != category_of[outer]]] = True
    counts = np.bincount(inner)
    is_fixed = (counts > 0) & (np.bincount(inner[is_mixed[outer]], minlength=len(counts)) == 0)

    # The first row of each outer value says nothing. By chance, each further one agrees with it as often as
    # its side, in the category or out of it, is common.
    first_rows = np.bincount(category_of[category_of >= 0], minlength=len(counts))
    inside = (counts / rows_per_unit - first_rows).clip(min=0)
    shares = (counts / len(inner)).clip(1e-12, 1 - 1e-12)
    evidence = -inside * np.log(shares) - (inside.sum() - inside) * np.log1p(-shares)

    whole = not is_mixed.any() and -inside @ np.log(shares) > LEAST_EVIDENCE
    shown = np.flatnonzero(is_fixed & (whole | (evidence > LEAST_EVIDENCE))).tolist()
    if not shown:
        return None
    return Nesting(shown, category_of, bool(whole))
