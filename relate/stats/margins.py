"""The functions of two variables that an interaction is made of: products of a function of each.

Each variable's functions are the principal components (the Karhunen-Loève expansion) of a prior on what it
may do in a pair: follow its rank, its value, any curve or category, or its own fitted effect. That last is
Tukey's (1949) test for non-additivity, and finds effects that multiply. The likeliest products come first.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from relate.stats.bases import INDICATORS, LINE, RAMPS, STEPS, Basis, quantile_starts
from relate.stats.designs import ProductDesign

#: In a pair, a number has about so many bins. More follow finer detail, and cost their square in time.
NUMBER_BINS = 64
#: The commonest categories have a bin each, and the others share one. A pair's cells must fit two bytes.
CATEGORY_BINS = 250
#: The prior variance of each component of a variable's basis. Its normal score and its own effect have 1.
PRIOR_VARIANCES = {LINE: 0.5, RAMPS: 1.0, INDICATORS: 0.25, STEPS: 0.25}
#: A function with less than this share of the first one's variance is rounding error.
LEAST_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Margin:
    """One variable, as a side of a pair."""

    bins: np.ndarray  # [levels]: the bin of each of the basis's levels
    #: ``[bins, functions]``: centred, uncorrelated, and of variance 1.
    functions: np.ndarray
    #: ``[functions]``: their prior variances, from the largest down.
    variances: np.ndarray

    @property
    def varies(self) -> bool:
        return len(self.variances) > 0

    @classmethod
    def of(cls, basis: Basis, effect: np.ndarray) -> Self:
        """``effect`` is ``[levels, outputs]``: the variable's fitted term, with a variance of at most 1."""
        deviations = np.sqrt([PRIOR_VARIANCES[component] for component in basis.components])
        prior = [basis.table * deviations, effect]
        if basis.ordered:
            prior.append(np.append(ndtri(basis.ranks.clip(1e-9, 1 - 1e-9)), 0)[:, None])

        bins = _bins(basis)
        level_shares = basis.counts / basis.counts.sum()
        shares = np.bincount(bins, level_shares)
        averaging = (
            (np.arange(len(shares))[:, None] == bins) * level_shares / shares.clip(min=1e-300)[:, None]
        )
        binned = averaging @ np.hstack(prior)
        centred = (binned - shares @ binned) * (shares > 0)[:, None]

        # The eigenvectors of the prior's covariance, under the rows' distribution.
        _, singular_values, directions = np.linalg.svd(
            np.sqrt(shares)[:, None] * centred, full_matrices=False
        )
        variances = np.square(singular_values)
        kept = variances > LEAST_VARIANCE * variances.max(initial=LEAST_VARIANCE)
        return cls(bins, centred @ directions[kept].T / singular_values[kept], variances[kept])


def cells_of(
    first: Margin, second: Margin, first_levels: np.ndarray, second_levels: np.ndarray
) -> np.ndarray:
    """Each row's place on the grid of two variables' bins."""
    width = np.uint16(len(second.functions))
    return first.bins.take(first_levels) * width + second.bins.take(second_levels)


def product_design(
    first: Margin, second: Margin, cells: np.ndarray, most: int, *, scaled: bool
) -> ProductDesign:
    """The likeliest products. If ``scaled``, each has its prior variance; otherwise each has about 1.

    The first product is a variance component by itself, since many interactions are little more.
    """
    variances = np.outer(first.variances, second.variances)
    order = np.argsort(-variances, axis=None, kind="stable")[:most]
    chosen = np.column_stack(np.unravel_index(order, variances.shape))

    tables = []
    for margin, used in zip((first, second), chosen.max(axis=0) + 1, strict=True):
        deviations = np.sqrt(margin.variances[:used] / margin.variances[0]) if scaled else 1
        tables.append(margin.functions[:, :used] * deviations)
    components = np.arange(len(chosen)).clip(max=1)
    return ProductDesign(cells, tables[0], tables[1], chosen, components)


def _bins(basis: Basis) -> np.ndarray:
    """A missing cell has the last bin. Categories' levels come commonest first."""
    levels = np.arange(len(basis.counts) - 1)
    if basis.ordered:
        bins = np.searchsorted(quantile_starts(basis.counts[:-1], NUMBER_BINS), levels, side="right") - 1
    else:
        bins = levels.clip(max=CATEGORY_BINS)
    return np.append(bins, bins[-1] + 1).astype(np.uint16)
