"""Following a policy: from its priorities to an order of the groups of concepts."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from relate.concepts.corrections.policies import Policy
from relate.concepts.corrections.row_state import CorrectionState
from relate.errors import RelateError

#: The default points on an intervention curve. Each costs a prediction of every row.
CURVE_POINTS = 9


def ranked_groups(policy: Policy, state: CorrectionState, open_cells: Tensor) -> tuple[Tensor, Tensor]:
    """The rank, from 0, and the priority of each cell's group, both ``[rows, concepts]``.

    A group's priority is the sum of its open cells'. Groups with no open cell come last.
    """
    priority = _checked_priorities(policy, state, open_cells.shape)
    group_of = torch.zeros(len(state.names), dtype=torch.long)
    for group, members in enumerate(state.groups.values()):
        group_of[members] = group
    membership = functional.one_hot(group_of).double()  # [concepts, groups]

    closed = open_cells.double() @ membership == 0
    group_priority = ((priority * open_cells) @ membership).masked_fill(closed, -torch.inf)
    group_rank = group_priority.argsort(dim=1, descending=True, stable=True).argsort(1)
    return group_rank[:, group_of], group_priority[:, group_of]


def correction_steps(
    policy: Policy, state: CorrectionState, known: Tensor, counts: Sequence[int] | None
) -> Iterator[tuple[int, CorrectionState]]:
    """Each count of groups, with the state once so many are corrected. Only ``known`` cells can be."""
    groups = len(state.groups)
    if counts is None:
        counts = np.unique(np.linspace(0, groups, CURVE_POINTS).round().astype(int)).tolist()
    elif not pd.api.types.is_list_like(counts) or any(count not in range(groups + 1) for count in counts):
        raise RelateError(f"counts must list whole numbers from 0 to {groups}, not {counts!r}.")

    if policy.adaptive:
        # Correcting every group needs no order.
        turns = max((int(count) for count in counts if count < groups), default=0)
        rank = _greedy_ranks(policy, state, known, turns)
    else:
        rank, _ = ranked_groups(policy, state, known)
    for count in counts:
        yield count, state._with((rank < count) & known)


def _greedy_ranks(policy: Policy, state: CorrectionState, known: Tensor, turns: int) -> Tensor:
    """Correct each row's best group and ask again, so many times. The groups that are left rank last."""
    rank = torch.full(known.shape, len(state.groups) - 1)
    for turn in range(turns):
        open_cells = known & ~state._chosen
        rank_now, _ = ranked_groups(policy, state, open_cells)
        picked = (rank_now == 0) & open_cells
        rank[picked] = turn
        state = state._with(state._chosen | picked)
    return rank


def _checked_priorities(policy: Policy, state: CorrectionState, shape: torch.Size) -> Tensor:
    given = policy.priorities(state)
    if isinstance(given, Tensor):
        given = given.detach()
    priority = torch.tensor(np.asarray(given, dtype=float))
    if priority.shape not in (shape, shape[1:]) or not priority.isfinite().all():
        raise RelateError(
            f"The policy {policy.name!r} must give a finite number for each row and concept, "
            f"{list(shape)}; its priorities have shape {list(priority.shape)}."
        )
    return priority
