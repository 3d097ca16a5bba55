"""How well scores put rows in order: AUC, the concordance index and NDCG.

Each is given as values whose weighted mean is the measure, and whose standard error is the measure's.
"""

import numpy as np
from sklearn.metrics import ndcg_score


def auc_by_row(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """DeLong's placement values; with several classes, their mean. ``scores`` is ``[rows, classes]``."""
    parts = []
    for label in np.unique(truth):
        inside = truth == label
        parts.append(_ordered_pairs((~inside).astype(int), scores[:, label], weights, inside))
    return np.mean(parts, axis=0)


def concordance_by_row(
    events: np.ndarray, times: np.ndarray, risks: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Harrell's C: of the pairs in which one row's event came first, the share in which its risk is higher.

    A row that was censored at the time of an event has outlived it. NaN if no pair can be compared.
    """
    places = 2 * np.unique(times, return_inverse=True)[1] + ~events
    return _ordered_pairs(places, risks, weights, events)


def ndcg_by_group(relevance: np.ndarray, scores: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """``groups`` has the positions of each one's rows. Tied scores count as in random order."""
    return np.array([ndcg_score(relevance[None, rows], scores[None, rows]) for rows in groups])


def _ordered_pairs(
    places: np.ndarray, scores: np.ndarray, weights: np.ndarray, leads: np.ndarray
) -> np.ndarray:
    """Each row's influence on the share of pairs in which the row at the earlier place has the higher score.

    Only rows that are marked in ``leads`` can be the earlier one. A tie in the scores counts half.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    as_earlier = leads * _later_and_lower(places, ranks, weights)
    as_later = _later_and_lower(places.max() - places, ranks.max() - ranks, weights * leads)
    pairs, right = as_earlier + as_later
    all_pairs = weights @ pairs
    if not all_pairs:
        return np.full(len(places), np.nan)
    share = weights @ right / all_pairs
    # Every pair is counted at both of its rows, and each of them bears all of its influence.
    return share + 2 * (right - share * pairs) * weights.sum() / all_pairs


def _later_and_lower(places: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``[2, rows]``: the weight of the rows at later places, and of those of them with a lower rank.

    Two places first differ in one binary digit, so the passes meet each pair once, as in a merge sort.
    """
    sums = np.zeros((2, len(places)))
    span = int(ranks.max()) + 1
    for digit in range(int(places.max()).bit_length()):
        is_later = (places >> digit) & 1 == 1
        starts = (places >> (digit + 1)) * span
        keys = starts + ranks
        order = np.flatnonzero(is_later)[np.argsort(keys[is_later])]
        running = np.append(0, np.cumsum(weights[order]))
        bounds = np.stack([starts, keys, keys + 1, starts + span])[:, ~is_later]
        start, below, up_to, end = running[np.searchsorted(keys[order], bounds)]
        sums[:, ~is_later] += [end - start, (below + up_to) / 2 - start]
    return sums
