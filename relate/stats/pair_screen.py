"""A rough score of every pair at once, as in FAST (Lou, Caruana, Gehrke and Hooker, 2013).

It says which pairs to test first. Its products are not cleared of the fit, and it takes the rows as
independent, so its figures are no p-values.
"""

import numpy as np
from scipy.special import log_ndtr

from relate.stats.additive import AdditiveModel
from relate.stats.designs import CHUNK_NUMBERS, chunks

#: A variable lends the screen at most so many of its functions, and all the variables together at most so
#: many, as far as each keeps the fewest. More see more intricate pairs, and cost their square in time.
MOST_FUNCTIONS = 6
ALL_FUNCTIONS = 800
FEWEST_FUNCTIONS = 2
#: Of the residuals of many classes, so many principal components are screened. Each costs a pass.
MOST_DIRECTIONS = 4


def screen_pairs(model: AdditiveModel, residuals: np.ndarray) -> np.ndarray:
    """``[variables, variables]``: about -log p of each pair's best product, allowing for their number."""
    count = len(model.margins)
    each = int(np.clip(ALL_FUNCTIONS // count, FEWEST_FUNCTIONS, MOST_FUNCTIONS))
    tables = [_first_functions(margin.functions, each)[margin.bins] for margin in model.margins]

    squared_scores = np.zeros((count * each, count * each))
    for direction in _principal_components(residuals).T:
        squared_scores = np.maximum(squared_scores, _squared_scores(tables, model.levels, direction))

    # The k-th function of a variable has a share of the level that falls as 1 / k.
    shares = 1 / np.arange(1, each + 1)
    log_shares = np.tile(np.log(shares / shares.sum()), count)
    rough = squared_scores / 2 + log_shares + log_shares[:, None]
    best = rough.reshape(count, each, count, each).max(axis=(1, 3))
    return -np.log(2) - log_ndtr(-np.sqrt(2 * best.clip(min=0)))


def _squared_scores(tables: list[np.ndarray], levels: list[np.ndarray], residuals: np.ndarray) -> np.ndarray:
    """(Σ r a b)² / Σ (r a b)² for every two functions a and b. No single row can take that above 1."""
    size = sum(table.shape[1] for table in tables)
    scores, variances = np.zeros((2, size, size))
    for rows in chunks(len(residuals), max(CHUNK_NUMBERS // size, 1)):
        functions = np.hstack(
            [table.take(own[rows], axis=0) for table, own in zip(tables, levels, strict=True)]
        )
        weighted = functions * residuals[rows, None]
        scores += functions.T @ weighted
        squares = np.abs(functions * weighted)
        variances += squares.T @ squares
    return np.divide(np.square(scores), variances, out=np.zeros(scores.shape), where=variances > 0)


def _first_functions(functions: np.ndarray, count: int) -> np.ndarray:
    """With zeros in place of those that a variable lacks."""
    first = functions[:, :count].astype(np.float32)
    return np.pad(first, ((0, 0), (0, count - first.shape[1])))


def _principal_components(residuals: np.ndarray) -> np.ndarray:
    scaled = residuals / (np.abs(residuals).max() or 1)
    _, directions = np.linalg.eigh(scaled.T @ scaled)
    return (scaled @ directions[:, ::-1][:, :MOST_DIRECTIONS]).astype(np.float32)
