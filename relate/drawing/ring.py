"""Where the nodes of a drawn graph go: on a ring, so that names never collide, with neighbours close."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.sparse import csgraph
from scipy.spatial.distance import squareform

#: More names than this do not fit around a ring.
MOST_NODES = 120


def ring_order(weights: np.ndarray) -> list[int]:
    """The nodes in drawing order, from ``[nodes, nodes]`` edge weights that are 0 for no edge.

    Past ``MOST_NODES``, only the nodes with the heaviest edges are listed.
    """
    weights = np.maximum(weights, weights.T)
    heaviest = weights.max(1, initial=0)
    shown = np.sort(np.argsort(-heaviest, kind="stable")[:MOST_NODES])
    linked, alone = shown[heaviest[shown] > 0], shown[heaviest[shown] == 0]
    if len(linked) > 3:
        among = weights[np.ix_(linked, linked)]
        lengths = np.where(among > 0, 2 - np.sqrt(among / among.max()), 0)
        distances = np.minimum(csgraph.shortest_path(lengths, directed=False), 2 * len(linked))
        tree = hierarchy.linkage(squareform(distances, checks=False), "average", optimal_ordering=True)
        linked = linked[hierarchy.leaves_list(tree)]
    return [int(node) for node in (*linked, *alone)]
