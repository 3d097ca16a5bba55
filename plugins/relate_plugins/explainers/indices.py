"""The indices of interaction, as weights.

Each is the mean of a pair's second difference over coalitions that hold every other player with chance t.
They differ in how t is drawn. A Shapley value is the same mean of a first difference, for a uniform t.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import beta

#: From two counts of players to the chance that the first are all in the coalition, and the second all out.
Index = Callable[[np.ndarray, np.ndarray], np.ndarray]

INDICES: dict[str, Index] = {
    "shapley": lambda inside, outside: beta(inside + 1, outside + 1),  # t is uniform
    "shapley-taylor": lambda inside, outside: 2 * beta(inside + 1, outside + 2),  # its density is 2(1 - t)
    "banzhaf": lambda inside, outside: 0.5 ** (inside + outside),  # it is 1/2
}

#: The last axis of `leaf_weights`: the value of one player, and then that of a pair.
KEPT, DROPPED, BOTH_KEPT, ONE_KEPT, BOTH_DROPPED = range(5)


def at_the_row(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Ablation's second difference, for which t is 1."""
    return (outside == 0).astype(float)


def leaf_weights(index: Index, players: int) -> np.ndarray:
    """The values of a game that pays 1 when some players are kept and some others dropped.

    They are ``[kept, dropped, 5]``, up to so many players of each kind: the Shapley value of one that is
    kept and of one that is dropped, and the index of a pair with two, one or none that is kept.
    """
    kept, dropped = np.indices((players + 1, players + 1))

    def value(chance: Index, of_kept: int, of_dropped: int) -> np.ndarray:
        """The chance that the other players are as the game needs them, negated for each dropped one."""
        other_kept = np.maximum(kept - of_kept, 0)
        other_dropped = np.maximum(dropped - of_dropped, 0)
        return (-1) ** of_dropped * chance(other_kept, other_dropped)

    weights = np.empty((players + 1, players + 1, 5))
    weights[..., KEPT] = value(INDICES["shapley"], 1, 0)
    weights[..., DROPPED] = value(INDICES["shapley"], 0, 1)
    weights[..., BOTH_KEPT] = value(index, 2, 0)
    weights[..., ONE_KEPT] = value(index, 1, 1)
    weights[..., BOTH_DROPPED] = value(index, 0, 2)
    return weights
