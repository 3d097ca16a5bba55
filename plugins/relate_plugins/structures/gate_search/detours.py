"""Closing the edges that the task leans on but does not need.

A graph network can spread the product of two columns over every neighbour that they share. Deleting
any one of those edges then hurts, so its gate stays open, though the direct edge alone would do.
Only a refit shows that. Edges that help to reconstruct the data are never in question here.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relate import Closes, Edges, Rows, Search

# A refit's steps. More let the task find the direct edge more surely, and take longer.
REFIT_STEPS = 100
# All refits together have this share of ``max_steps``. If that leaves each fewer steps than these, a refit
# would show too little, and none is made.
REFITS_SHARE, FEWEST_REFIT_STEPS = 0.1, 25
# A refit's rate rises over this many steps, which are lost to it, so that Adam's first do no harm.
RAMP_STEPS = 10
# Weights in a search are thrown away, so they learn faster than the user's rate, and less exactly.
SEARCH_LEARNING_RATE_FACTOR = 2
# The rows that put the edges in order, and those that judge a refit. More are surer, and slower.
RANKING_ROWS = 512
JUDGING_ROWS = 8192
# Rows at a time, which bounds the memory.
BATCH = 512

RowLosses = Callable[[Tensor, Tensor | None], Tensor]


def close_detours(search: Search, halves: tuple[Rows, Rows], row_losses: RowLosses) -> None:
    """Keep the fewest of the task's own edges, most used first, with which a short refit does as well.

    The network's weights have been fitted on the first half of the rows, and have not seen the second.
    """
    network = search.network
    structure, (seen, unseen) = network.structure, halves
    if not isinstance(structure, Closes):
        return
    price = structure.price()
    unseen = unseen.draw(JUDGING_ROWS)
    ranked = search.agreed(lambda: _task_edges(search, unseen, price))
    counts = [0, *(2**k for k in range(len(ranked)) if 2**k < len(ranked))]
    steps = search.limit(REFIT_STEPS, REFITS_SHARE / (len(counts) + 1))
    if not ranked or steps < FEWEST_REFIT_STEPS:
        return

    losses_without = functools.partial(refitted_losses, search, (seen, unseen), row_losses, steps)
    with_all = losses_without(_marked([], network))
    for count in counts:
        closed = _marked(ranked[count:], network)
        lost = losses_without(closed) - with_all
        affordable = lost.mean() <= price * (len(ranked) - count) + lost.std() / len(lost) ** 0.5
        if search.agreed(affordable.item):
            structure.close(closed)
            network.freeze()
            return


def refitted_losses(
    search: Search, halves: tuple[Rows, Rows], row_losses: RowLosses, steps: int, closed: Tensor
) -> Tensor:
    """Each row's loss in the second half, after a short refit on the first without the ``closed`` edges."""
    trial = copy.deepcopy(search.network)
    trial.freeze(Edges(trial.adjacency * ~closed, trial.target_edges))
    _refit(search, trial, halves[0], steps)
    with torch.no_grad():
        return torch.cat(
            [row_losses(trial(batch.features), batch.target) for batch in halves[1].batches(BATCH)]
        )


def _task_edges(search: Search, rows: Rows, price: float) -> list[tuple[int, int]]:
    """The kept edges that are neither required nor worth their price in dependence, most used first."""
    network, nodes = search.network, len(rows.schema)

    def summed(effect: np.ndarray) -> np.ndarray:
        return np.nansum(effect, 0)[:nodes, :nodes]

    free = network.structure.probabilities().amax(0) < 1
    doubtful = ((network.adjacency > 0).any(0) & free).cpu().numpy()
    if effects := search.effects(rows, task_use=False):
        doubtful &= summed(effects["dependence"] + effects["dependence_stderr"]) < price
    pairs = np.argwhere(doubtful if network.structure.directed else np.triu(doubtful))
    if len(pairs) < 3:  # a detour is two edges, beside the one that would do
        return []
    some = rows.subset(torch.arange(min(len(rows), RANKING_ROWS), device=rows.device))
    effects = search.effects(some, only=torch.from_numpy(doubtful).to(rows.device))
    if "task_use" not in effects:  # too many to rank
        return []
    use = summed(effects["task_use"])
    return sorted(((i, j) for i, j in pairs.tolist()), key=lambda pair: -use[pair])


def _marked(pairs: list[tuple[int, int]], network: Any) -> Tensor:
    mask = torch.zeros_like(network.adjacency[0], dtype=torch.bool)
    for pair in pairs:
        mask[pair] = True
    return mask if network.structure.directed else mask | mask.T


def _refit(search: Search, network: Any, rows: Rows, steps: int) -> None:
    optimizer = search.optimizer(
        network.task.parameters(), SEARCH_LEARNING_RATE_FACTOR * search.learning_rate
    )
    batches = search.batches(rows)
    for step in search.steps("detours", steps):
        optimizer.slow_to(min(step / RAMP_STEPS, 1 - (step - 1) / steps))
        search.descend(
            network.train(), lambda: search.on_batch(network.frozen_losses, next(batches)), optimizer
        )
    network.eval()
