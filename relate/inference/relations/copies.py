"""Two columns that hold the same thing under other labels, or on another scale."""

import numpy as np
import pandas as pd

from relate.stats.bases import Variable

#: Columns that differ in so many first rows are not read to the end.
FIRST_ROWS = 64
#: In fewer rows, two numbers could be in the same order by chance.
FEWEST_ROWS = 12
#: With fewer rows to a category, on average, any number could pass for its code.
ROWS_PER_LABEL = 2


def are_copies(first: Variable, second: Variable, rows_per_unit: float = 1.0) -> bool:
    """In the rows that have both: whether they match one to one and, as two numbers, in order.

    So many rows are worth one independent row.
    """
    for rows in (slice(FIRST_ROWS), slice(None)):
        heads = [Variable(values[rows], ordered) for values, ordered in (first, second)]
        both = is_present(heads[0]) & is_present(heads[1])
        a, b = (values[both] for values, _ in heads)
        if not (_in_same_order(a, b) if first.ordered and second.ordered else _one_to_one(a, b)):
            return False
    independent, distinct = len(a) / rows_per_unit, len(pd.unique(a))
    enough = FEWEST_ROWS if first.ordered and second.ordered else max(FEWEST_ROWS, ROWS_PER_LABEL * distinct)
    return distinct > 1 and independent >= enough


def is_present(variable: Variable) -> np.ndarray:
    return ~np.isnan(variable.values) if variable.ordered else variable.values >= 0


def _one_to_one(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def _in_same_order(first: np.ndarray, second: np.ndarray) -> bool:
    """Or in the opposite one."""
    order = np.argsort(first)
    steps, other_steps = np.sign(np.diff(first[order])), np.sign(np.diff(second[order]))
    return np.array_equal(steps, other_steps) or np.array_equal(steps, -other_steps)
