"""Which products of two or three variables a residual follows: a sign that no sum of effects describes it."""

import math

import numpy as np
from scipy.special import ndtri


def clear_products(
    residuals: np.ndarray, factors: np.ndarray, owners: np.ndarray, *, most_in_threes: int, level: float
) -> list[tuple[float, int, tuple[int, ...]]]:
    """The products whose mean with a residual is clearly not 0, the clearest first.

    Parameters
    ----------
    residuals : ndarray
        ``[residuals, rows]``.
    factors : ndarray
        ``[factors, rows]``, centred.
    owners : ndarray
        Each factor's variable. A product has no two factors of one.
    most_in_threes : int
        Products of three are formed among so many first factors, and set against the first residual alone.
    level : float
        The chance that unrelated variables have any.

    Returns
    -------
    list
        For each product its squared z, by the sandwich's error, which a single row cannot beat; the
        residual; and the owners of its factors.
    """
    few = min(most_in_threes, len(factors))
    tried = len(residuals) * math.comb(len(factors), 2) + math.comb(few, 3)
    threshold = ndtri(level / 2 / max(tried, 1)) ** 2
    squares, distinct = np.square(factors), np.triu(owners[:, None] != owners)
    found = []
    named: tuple[int, ...]
    # A product of three is one of two, against the residual times the first.
    searches = [(number, None) for number in range(len(residuals))]
    for number, first in [*searches, *((0, first) for first in range(few - 2))]:
        if first is None:
            weights, among, named = residuals[number], np.arange(len(factors)), ()
        else:
            among = first + np.flatnonzero(distinct[first, first:few])
            weights, named = residuals[number] * factors[first], (int(owners[first]),)
        part, squared = factors[among], squares[among]
        scores = np.square((part * weights) @ part.T) / ((squared * np.square(weights)) @ squared.T + 1e-6)
        for i, j in np.argwhere((scores > threshold) & distinct[np.ix_(among, among)]):
            found.append((float(scores[i, j]), number, (*named, *owners[among[[i, j]]].tolist())))
    return sorted(found, reverse=True)
