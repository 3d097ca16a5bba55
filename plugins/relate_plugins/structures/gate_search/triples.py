"""Three columns that depend on each other though no two do, as where one says whether two others agree."""

import math

import torch
from scipy.special import ndtri
from torch import Tensor

from relate import Rows

#: The work grows with the cube of the columns. The pairs are only proposed, so few rows do.
MOST_COLUMNS, MOST_ROWS = 100, 2048
#: The chance that a table of unrelated columns has any.
LEVEL = 0.01
#: Two columns are unrelated if their correlation is within so many errors of 0.
UNRELATED = 3.5


def pairs_in_triples(rows: Rows) -> Tensor:
    """``[nodes, nodes]``: the pairs in three uncorrelated columns whose product is clearly not 0 on average.

    A category stands for its column by the indicator of its first value, and a vector by its first entry.
    """
    size, count = len(rows.schema), min(len(rows), MOST_ROWS)
    found = torch.zeros(size, size, dtype=torch.bool, device=rows.device)
    if not 3 <= size <= MOST_COLUMNS:
        return found
    features = rows.batch(torch.arange(count, device=rows.device) * len(rows) // count).features
    values, observed = features[..., 0], 1 - features[..., -1]
    values = (values - values.sum(0) / observed.sum(0).clamp(min=1)) * observed
    values = values / values.square().mean(0).sqrt().clamp(min=1e-6)
    squares, unrelated = values.square(), (values.T @ values).abs() < UNRELATED * count**0.5
    unrelated.fill_diagonal_(False)
    threshold = ndtri(LEVEL / 2 / math.comb(size, 3)) ** 2
    for first in range(size - 2):
        rest = first + unrelated[first, first:].nonzero()[:, 0]
        # The sandwich's error, which a single row cannot beat.
        sums, variances = (
            (part[:, rest] * part[:, first, None]).T @ part[:, rest] for part in (values, squares)
        )
        clear = (sums.square() > threshold * (variances + 1e-6)) & unrelated[rest][:, rest]
        found[rest[:, None], rest] |= clear
        found[first, rest] |= clear.any(0)
    return found | found.T
