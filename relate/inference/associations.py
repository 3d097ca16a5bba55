"""How closely two columns are related by themselves, with no other column allowed for."""

import numpy as np

from relate.data.scaling import Scaler
from relate.data.table import Table
from relate.inference.variables import Variables
from relate.stats.bases import Variable
from relate.stats.sampling import draw_rows
from relate.stats.variance_shares import variance_shares

#: Shares of variance are measured on so many rows, which give them to about 0.01.
MOST_ROWS = 10_000
#: A number is wild if it is this many times as far from the median as nine in ten of those that are off it.
WILD_DISTANCE = 100


def plain_associations(table: Table) -> np.ndarray:
    """``[columns, columns]``: the root of the larger share that either explains of the other, or NaN."""
    variables = standardised(Variables.of_frame(table.frame, table.kinds), measured_rows(len(table)))
    shares = column_shares(variables, table.frame.shape[1])
    return np.sqrt(np.fmax(shares, shares.T))


def measured_rows(count: int) -> np.ndarray:
    """In the table's order. No seed decides them."""
    return np.sort(draw_rows(count, MOST_ROWS, seed=0))


def standardised(variables: Variables, rows: np.ndarray) -> Variables:
    """Those rows, with each number on a unit scale that bounds its outliers, and missing where it is wild."""
    each = []
    for values, ordered in variables.at(rows):
        if ordered:
            values = without_wild_cells(values)
            values = Scaler.fit(values)(values)
        each.append(Variable(values, ordered))
    return Variables(each, variables.owners)


def without_wild_cells(numbers: np.ndarray) -> np.ndarray:
    """With NaN for a cell such as 999999999 among ages, which would outweigh all the other rows."""
    present = numbers[~np.isnan(numbers)]
    if not len(present):
        return numbers
    distances = np.abs(numbers / 2 - np.quantile(present, 0.5, method="lower") / 2)  # halves cannot overflow
    if not (distances > 0).any():
        return numbers
    usual = np.quantile(distances[distances > 0], 0.9, method="lower")
    return np.where(distances / WILD_DISTANCE > usual, np.nan, numbers)


def column_shares(variables: Variables, columns: int) -> np.ndarray:
    """``[i, j]``: the share of column i's variance that j explains, from `standardised` variables.

    Of a vector it is the mean over its components, each from the other column's best.
    """
    shares = np.full((columns, columns), np.nan)
    if variables.each:
        owners, starts, sizes = np.unique(variables.owners, return_index=True, return_counts=True)
        best = np.fmax.reduceat(variance_shares(variables.each), starts, axis=1)
        shares[np.ix_(owners, owners)] = np.add.reduceat(best, starts, axis=0) / sizes[:, None]
    return shares
