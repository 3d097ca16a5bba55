"""The share of each variable's variance that each other one explains alone.

For two numbers it is the squared correlation or, where a curve does clearly better, the squared correlation
ratio. A category counts as its indicators, which gives Goodman and Kruskal's τ. It is 1 only where one
variable fixes the other. Each pair is measured on the rows that have both.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from relate.stats.bases import Variable, quantile_starts

#: A curve is a step function on at most so many bins. More follow it closer, and find less beyond chance.
MOST_BINS = 64
#: A bin of fewer rows would fit them by itself, and two sparse columns would seem to fix each other.
FEWEST_IN_BIN = 8
#: Where a category is what is explained, the values after its commonest are taken as one.
MOST_INDICATORS = 256
#: Bins or categories count if they explain more than chance would, by so many standard deviations.
CLEAR_EXCESS = 3
#: A pair with fewer rows than this, beyond one for each bin or category, is not measured.
SPARE_ROWS = 8
#: With less variance than this in a pair's rows, a standardised variable is constant there.
LEAST_VARIANCE = 1e-5


def variance_shares(variables: Sequence[Variable]) -> np.ndarray:
    """``[i, j]``: the share of i's variance that j explains, or NaN. Numbers must be on a unit scale."""
    is_number = np.array([ordered or values.max() <= 1 for values, ordered in variables], bool)
    bins = [_bins(variable) for variable in variables]
    shares = np.full((len(variables), len(variables)), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        if is_number.any():
            shares[is_number] = _of_numbers(variables, bins, np.flatnonzero(is_number))
        if not is_number.all():
            shares[~is_number] = _of_categories(
                [variables[j] for j in np.flatnonzero(~is_number).tolist()], bins
            )
    return shares.clip(0, 1)


def _of_numbers(variables: Sequence[Variable], bins: Sequence[np.ndarray], numbers: np.ndarray) -> np.ndarray:
    """``[numbers, variables]``. Two categories are the numbers 0 and 1."""
    values = np.column_stack([_as_number(variables[j]) for j in numbers])  # [rows, numbers]
    present = (~np.isnan(values)).astype(np.float32)
    values = np.nan_to_num(values)

    # Entry [i, j] is a sum for number i, over the rows that have variable j too.
    has_variable = np.column_stack([own >= 0 for own in bins]).astype(np.float32)
    counts, sums, squares = ((part.T @ has_variable).astype(float) for part in (present, values, values**2))
    totals = squares - sums**2 / counts
    totals[~(totals > LEAST_VARIANCE * counts)] = np.nan

    lines = np.zeros(totals.shape)
    products = values.T @ values - sums[:, numbers] * sums[:, numbers].T / counts[:, numbers]
    lines[:, numbers] = products**2 / (totals[:, numbers] * totals[:, numbers].T)

    explained, used = np.zeros((2, *totals.shape))
    for j, own in enumerate(bins):
        membership = _indicators(own).T
        sizes = membership @ present  # [bins, numbers]
        explained[:, j] = np.nansum(np.square(membership @ values, dtype=float) / sizes, axis=0)
        used[:, j] = np.count_nonzero(sizes, axis=0)
    return _beyond_chance((explained - sums**2 / counts) / totals, lines, used, counts)


def _of_categories(categories: Sequence[Variable], bins: Sequence[np.ndarray]) -> np.ndarray:
    """``[categories, variables]``."""
    blocks = [_indicators(_commonest_first(values).clip(max=MOST_INDICATORS)) for values, _ in categories]
    owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    indicators, by_owner = sparse.hstack(blocks, format="csr"), _indicators(owners)

    shares = np.empty((len(categories), len(bins)))
    for j, own in enumerate(bins):
        table = (_indicators(own).T.tocsr() @ indicators).toarray().astype(float)  # [bins, indicators]
        sizes = table @ by_owner  # [bins, categories]
        counts = sizes.sum(axis=0)
        by_constant = np.square(table.sum(axis=0)) @ by_owner / counts
        by_bins = np.nansum(np.square(table) @ by_owner / sizes, axis=0)
        tau = (by_bins - by_constant) / (counts - by_constant)
        shares[:, j] = _beyond_chance(tau, np.zeros(len(tau)), np.count_nonzero(sizes, axis=0), counts)
    return shares


def _beyond_chance(by_bins: np.ndarray, lines: np.ndarray, used: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The adjusted R² of so many used bins, where it is clearly above that of the line; elsewhere that."""
    spare = rows - used
    adjusted = 1 - (1 - by_bins) * (rows - 1) / spare
    deviation = (1 - lines) * np.sqrt(2 * (used - 1) / (spare * rows))
    shares = np.where(adjusted > lines + CLEAR_EXCESS * deviation, adjusted, lines)
    return np.where((spare < SPARE_ROWS) | np.isnan(by_bins), np.nan, shares)


def _bins(variable: Variable) -> np.ndarray:
    """Each row's category, or its bin along a number; -1 where it is missing."""
    values, ordered = variable
    if not ordered:
        return values
    distinct, repeats = np.unique(values[~np.isnan(values)], return_counts=True)
    before, rows = np.cumsum(repeats) - repeats, int(repeats.sum())
    starts = [0]
    for start in quantile_starts(repeats, min(round(rows**0.5), MOST_BINS)).tolist():
        if min(before[start] - before[starts[-1]], rows - before[start]) >= FEWEST_IN_BIN:
            starts.append(start)
    return np.where(np.isnan(values), -1, np.searchsorted(distinct[starts[1:]], values, side="right"))


def _as_number(variable: Variable) -> np.ndarray:
    """Standardised, with NaN where it is missing."""
    values, ordered = variable
    numbers = (values if ordered else np.where(values < 0, np.nan, values)).astype(np.float32)
    present = numbers[~np.isnan(numbers)]
    return (numbers - present.mean()) / (present.std() or 1) if len(present) else numbers


def _commonest_first(codes: np.ndarray) -> np.ndarray:
    places = np.argsort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"))
    return np.append(places, -1)[codes]


def _indicators(codes: np.ndarray) -> sparse.csr_array:
    """``[rows, codes]``, with no 1 in the row of a missing cell."""
    present = codes >= 0
    layout = (np.ones(present.sum(), np.float32), codes[present], np.append(0, np.cumsum(present)))
    return sparse.csr_array(layout, shape=(len(codes), max(int(codes.max()) + 1, 1)))
