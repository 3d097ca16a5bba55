"""Removing the parents that an additive model does not need, as GraN-DAG does last."""

import numpy as np
from scipy import stats
from sklearn.preprocessing import SplineTransformer

from relate_plugins.structures.common.matrix import Design

#: A spline has a knot for every so many rows, up to a limit. More follow finer curves, and weaken the test.
ROWS_PER_KNOT, KNOTS = 50, 6


def significant_parents(design: Design, weights: np.ndarray, alpha: float) -> np.ndarray:
    """The edges of positive weight that pass an F test in a spline regression of the child on its parents."""
    rows, kept = len(design.values), np.zeros(weights.shape, dtype=bool)
    columns = [design.values[:, design.owner == node] for node in range(len(weights))]
    bases = [_basis(column) for column in columns]
    for child in np.flatnonzero(weights.any(0)):
        parents = np.argsort(-weights[:, child], kind="stable")[: np.count_nonzero(weights[:, child])]
        widths = np.array([bases[parent].shape[1] for parent in parents])
        # The weakest candidates go untested where the terms would outnumber half the rows.
        count = max(1, int((widths.cumsum() <= rows / 2).sum()))
        terms, owner = np.hstack([bases[p] for p in parents[:count]]), parents[:count].repeat(widths[:count])
        inverse = np.linalg.inv(terms.T @ terms + 1e-8 * np.eye(len(owner)))
        coefficients = inverse @ terms.T @ columns[child]
        freedom = max(rows - len(owner) - 1, 1)
        residual = np.square(columns[child] - terms @ coefficients).sum(0)
        noise = np.maximum(residual, 1e-6 * np.square(columns[child]).sum(0)) / freedom
        for parent in parents[:count]:
            own = owner == parent
            gain = (coefficients[own] * np.linalg.solve(inverse[np.ix_(own, own)], coefficients[own])).sum(0)
            tested = own.sum() * len(noise)
            kept[parent, child] = stats.f.sf((gain / noise).sum() / tested, tested, freedom) <= alpha
    return kept


def _basis(column: np.ndarray) -> np.ndarray:
    """Centred, orthonormal functions of a column: cubic splines for a number."""
    if column.shape[1] == 1:
        # Values that differ only by rounding, as a category's do, would give knots that coincide.
        column = (column / np.abs(column).max()).round(10)
        knots = np.quantile(
            np.unique(column), np.linspace(0, 1, int(np.clip(len(column) // ROWS_PER_KNOT, 2, KNOTS)))
        )
        column = SplineTransformer(knots=knots[:, None]).fit_transform(column)
    directions, sizes, _ = np.linalg.svd(column - column.mean(0), full_matrices=False)
    return directions[:, sizes > 1e-6 * sizes[0]]
