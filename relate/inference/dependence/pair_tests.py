"""Testing a column against each of its neighbours, given the others: by counts, or else by regression."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from relate.inference.dependence.columns import Block, Columns, ridged
from relate.stats.contingency import Counts
from relate.stats.covariance_measure import combined_evidence, product_statistics, tested_count, whitener

#: A neighbour is taken as fixed by the others if they leave no more than this share of it.
FIXED_SHARE = 0.02
#: No model is exact. So of the evidence that one explains away, this share again is put down to its error.
MODEL_ERROR = 0.1


class NeighbourTests:
    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._regressed = functools.cache(functools.partial(_regressed, columns))

    def __call__(self, node: int, neighbours: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """For each neighbour: -log p of its test given the others, and whether they fix it."""
        columns = self.columns
        evidence, left = np.zeros((2, len(neighbours)))
        by_summaries = defaultdict(list)
        for place, other in enumerate(neighbours):
            given = [j for j in neighbours if j != other]
            if counts := counts_of(columns, node, other, given):
                evidence[place] = counts.evidence()
                left[place] = counts.entropies()[1] / max(columns.bases[other].entropy, 1e-12)
            else:
                by_summaries[columns.summaries_for(node, other, given)].append(place)
        if not by_summaries:
            return evidence, left < FIXED_SHARE

        regressed = functools.partial(self._regressed, node, tuple(neighbours))
        uncounted = sorted(itertools.chain(*by_summaries.values()))
        evidence[uncounted], left[uncounted] = regressed((), tuple(uncounted))
        for summaries, places in by_summaries.items():
            if summaries:
                joint = regressed(summaries, tuple(places))[0]
                evidence[places] = (joint - MODEL_ERROR * (evidence[places] - joint).clip(min=0)).clip(min=0)
        return evidence, left < FIXED_SHARE


def counts_of(columns: Columns, first: int, second: int, given: Sequence[int]) -> Counts | None:
    """None unless all are categorical, the rows are no series, and there are enough of them."""
    if columns.series or not all(columns.bases[column].discrete for column in (first, second, *given)):
        return None
    usable = columns.usable(first, second)
    rows = slice(None) if usable is None else usable
    codes = [columns.bases[column].codes[rows] for column in (first, second, *given)]
    return Counts.of(codes[0], codes[1], codes[2:], float(columns.inflation(first, second)))


def _regressed(
    columns: Columns, node: int, neighbours: Sequence[int], summaries: Sequence[int], wanted: Sequence[int]
) -> np.ndarray:
    """``[2, wanted]``: for the neighbours at these places, the evidence and the share that the others leave.

    One regression of the node on all serves every neighbour, since its inverse holds their residuals.
    """
    most = tested_count(columns.count)
    own = Block(node, columns.bases[node].tested(most))
    others = columns.regressors(neighbours)
    allowed_for = [*columns.regressors(summaries), *columns.past([node], neighbours)]
    design = columns.design([own, *others, *allowed_for], columns.usable(node, *summaries))
    spans = [design.spans[1 + place] for place in wanted]
    others, neighbours = [others[place] for place in wanted], [neighbours[place] for place in wanted]
    if not own.size or not design.count or not any(block.size for block in others):
        return np.zeros((2, len(wanted)))

    # The neighbours are handled side by side, each padded with a last function that is always 0.
    places = _padded([range(span.start, span.stop) for span in spans])
    tested = _padded(
        [[*range(min(b.size, columns.bases[b.column].tested(most))), *[b.size] * b.marked] for b in others]
    )
    gram = np.pad(design.gram(), (0, 1))
    mine, theirs = _residual_weights(gram, own.size, places, tested)
    left = np.einsum("nrf,nrf->nr", theirs @ gram, theirs).max(1)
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
    statistics = product_statistics(share, fourth / design.count, rows)
    return np.array([combined_evidence(statistics, ordered[:1], ordered[1:], tested >= 0), left])


def _residual_weights(
    gram: np.ndarray, own: int, places: np.ndarray, tested: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """``[neighbours, residuals, functions]``, for the node's residuals and for each neighbour's.

    The node has the first ``own`` functions. Both are residuals given all but that neighbour.
    """
    rest, precision = slice(own, -1), np.zeros_like(gram)
    precision[rest, rest] = np.linalg.inv(ridged(gram[rest, rest]))
    slopes = precision @ gram[:, :own]
    blocks = precision[places[..., None], places[:, None]] + np.eye(places.shape[1]) * (places < 0)[:, None]
    theirs = np.linalg.inv(blocks) @ precision[places]
    mine = np.eye(own, len(gram)) - slopes.T + slopes[places].mT @ theirs
    theirs = np.take_along_axis(theirs, tested[..., None], 1) * (tested >= 0)[..., None]
    return mine, theirs


def _padded(lists: Sequence[Sequence[int]]) -> np.ndarray:
    most = max(map(len, lists))
    return np.array([[*items, *[-1] * (most - len(items))] for items in lists])
