"""Testing a column against each of its neighbours, on products of their residuals given the others.

This is the generalised covariance measure of Shah and Peters, for several functions of each column.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr

from relate.inference.dependence.columns import Columns, ridged
from relate.inference.dependence.cosine_bases import Basis
from relate.inference.dependence.proposals import normal_score, whitener

#: Past this many rows a test would find the bases' own error, so it counts no more.
MOST_EFFECTIVE_ROWS = 50_000


def tested_count(rows: int) -> int:
    """How many functions of a number are tested. More of them are allowed for."""
    return int(np.clip(round(rows**0.25), 2, 6))


def product_evidence(columns: Columns, node: int, neighbours: Sequence[int]) -> np.ndarray:
    """For each neighbour, -log of the p-value that the node is independent of it given the others."""
    most = tested_count(columns.count)
    own, others = columns.block(node, most)._replace(marked=False), columns.regressors(neighbours)
    design = columns.design([own, *others, *columns.past([node], neighbours)], columns.usable(node))
    if not own.size or not design.count or not any(block.size for block in others):
        return np.zeros(len(neighbours))
    # The neighbours are handled side by side, each padded with a last function that is always 0.
    gram, rest = np.pad(design.gram(), (0, 1)), slice(own.size, -1)
    places = _padded([range(span.start, span.stop) for span in design.spans[1 : len(others) + 1]])
    tested = _padded(
        [[*range(min(b.size, columns.bases[b.column].size(most))), *[b.size] * b.marked] for b in others]
    )
    precision = np.zeros_like(gram)
    precision[rest, rest] = np.linalg.inv(ridged(gram[rest, rest]))
    slopes = precision @ gram[:, : own.size]
    blocks = precision[places[..., None], places[:, None]] + np.eye(places.shape[1]) * (places < 0)[:, None]
    # Weights, [neighbours, residuals, functions], for each one's residual and the node's, given the others.
    theirs = np.linalg.inv(blocks) @ precision[places]
    mine = np.eye(own.size, len(gram)) - slopes.T + slopes[places].mT @ theirs
    theirs = np.take_along_axis(theirs, tested[..., None], 1) * (tested >= 0)[..., None]
    mine, theirs = (whitener(weights @ gram @ weights.mT) @ weights for weights in (mine, theirs))
    share = np.square(mine @ gram @ theirs.mT)
    real = np.pad(tested >= 0, ((0, 0), (own.size, 0)), constant_values=True)
    weights, fourth = np.hstack([mine, theirs])[real][:, :-1].astype(np.float32), np.zeros(share.shape)
    for chunk in design:
        squares = weights @ chunk
        for k, part in enumerate(np.split(np.square(squares, out=squares), real.sum(1).cumsum()[:-1])):
            fourth[k, :, : len(part) - own.size] += part[: own.size] @ part[own.size :].T
    spent = design.width - own.size - (places >= 0).sum(1)
    rows = design.count / columns.inflation(node, np.array(neighbours)) - spent
    ordered = np.array([[columns.bases[j].ordered] for j in (node, *neighbours)])
    return _combined(_statistics(share, fourth / design.count, rows), ordered[:1], ordered[1:], tested >= 0)


def residual_evidence(bases: Sequence[Basis], residuals: Sequence[np.ndarray], rows: float) -> float:
    """The same for one pair, from each one's ``[functions, rows]`` residuals, worth so many ``rows``."""
    count = residuals[0].shape[1]
    parts = (part[: basis.size(tested_count(count))] for basis, part in zip(bases, residuals, strict=True))
    a, b = (whitener(part @ part.T / count).astype(part.dtype) @ part for part in parts)
    share, fourth = np.square(a @ b.T / count), np.square(a) @ np.square(b).T / count
    mine, theirs = (np.array([[basis.ordered]]) for basis in bases)
    statistics = _statistics(share[None].astype(float), fourth[None], np.array([rows]))
    return float(_combined(statistics, mine, theirs, np.ones((1, len(b)), bool))[0])


def _statistics(share: np.ndarray, fourth: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Chi-squared, from the squared mean and the mean square of each product of two standard residuals."""
    # The products vary more where both columns are rare, or spread out, in the same rows.
    excess = np.maximum(fourth / (1 + 2 * share), 1)
    effective = (rows - 1.5).clip(0, MOST_EFFECTIVE_ROWS)[:, None, None]
    return -np.log1p(-share.clip(max=0.999)) * effective / excess


def _padded(lists: Sequence[Sequence[int]]) -> np.ndarray:
    most = max(map(len, lists))
    return np.array([[*items, *[-1] * (most - len(items))] for items in lists])


def _combined(statistics: np.ndarray, mine: np.ndarray, theirs: np.ndarray, real: np.ndarray) -> np.ndarray:
    """The weighted harmonic mean of the p-values, whose tail holds however the tests are correlated.

    ``mine`` and ``theirs`` say which columns are numbers, whose plainer functions weigh more.
    """
    first, second = (np.arange(1.0, size + 1) for size in statistics.shape[1:])
    weights = np.where(mine, first**-2, 1)[..., None] * (np.where(theirs, second**-2, 1) * real)[:, None]
    weights /= weights.sum((1, 2), keepdims=True).clip(min=1e-9)
    each = -log_ndtr(-np.sqrt(statistics)) - np.log(2) + np.log(weights + 1e-300)
    evidence = np.logaddexp.reduce(each.reshape(len(each), -1), axis=1)
    # A relation with categories may be spread thinly over them.
    pooled = (~mine | (first == 1))[..., None] & ((~theirs | (second == 1)) & real)[:, None]
    freedom = pooled.sum((1, 2))
    overall = -log_ndtr(-normal_score((statistics * pooled).sum((1, 2)), freedom))
    return np.where(freedom > 1, np.logaddexp(evidence, overall) - np.log(2), evidence).clip(min=0)
