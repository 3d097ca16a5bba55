"""Which products of two or three variables a residual follows: a sign that no sum of effects describes it."""

import math

import numpy as np
from scipy.special import ndtri


def clear_products(
    residuals: np.ndarray,
    factors: np.ndarray,
    owners: np.ndarray,
    *,
    most_in_threes: int,
    level: float,
    variances: np.ndarray | None = None,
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
    variances : ndarray, optional
        The residuals' by a model. The error that they give counts where it is the larger. Where classes are
        all but separable, residuals are only a penalty's shrinkage: tiny, and far from random.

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
    lead: np.ndarray | int
    # A product of three is one of two, against the residual times the first.
    searches = [(number, None) for number in range(len(residuals))]
    for number, first in [*searches, *((0, first) for first in range(few - 2))]:
        if first is None:
            lead, among, named = 1, np.arange(len(factors)), ()
        else:
            among = first + np.flatnonzero(distinct[first, first:few])
            lead, named = factors[first], (int(owners[first]),)
        part, squared = factors[among], squares[among]
        weights = residuals[number] * lead
        noise = (squared * np.square(weights)) @ squared.T
        if variances is not None:
            noise = np.maximum(noise, (squared * (variances[number] * np.square(lead))) @ squared.T)
        scores = np.square((part * weights) @ part.T) / (noise + 1e-6)
        for i, j in np.argwhere((scores > threshold) & distinct[np.ix_(among, among)]):
            found.append((float(scores[i, j]), number, (*named, *owners[among[[i, j]]].tolist())))
    return sorted(found, reverse=True)
