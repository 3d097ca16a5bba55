"""Correcting concepts: by name, or in some order while the score is watched."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.concepts.spec import Concepts
from relate.errors import RelateError, listing
from relate.results.graph import Graph

ORDERS = ("random", "uncertain", "graph")
CURVE_POINTS = 9


def read_corrections(concepts: Concepts, corrections: Any, rows: Any, count: int) -> Tensor:
    """Labels ``[count, concepts]``, which are NaN wherever nothing is to be set."""
    if not isinstance(corrections, Mapping | pd.DataFrame):
        raise RelateError("corrections must map concept names to values, as in {'wings': 1}.")
    try:
        positions = np.atleast_1d(np.arange(count)[slice(None) if rows is None else np.asarray(rows)])
    except IndexError:
        raise RelateError(f"rows must be positions below {count:,}, or a mask of that length.") from None
    labels = torch.full((count, len(concepts)), torch.nan)
    for name, values in corrections.items():
        j = concepts.position(name)
        values = values.tolist() if hasattr(values, "tolist") else values
        values = list(values) if pd.api.types.is_list_like(values) else [values] * len(positions)
        if len(values) != len(positions):
            raise RelateError(
                f"The correction of {name!r} has {len(values):,} values for {len(positions):,} rows; "
                "give one value, or one for each row."
            )
        labels[positions, j] = concepts.read_column(concepts.names[j], pd.Series(values, dtype=object))
    return labels


def uncertainty(concepts: Concepts, beliefs: Tensor, unexplained: Tensor) -> Tensor:
    """From 0 to 1 for each cell: its entropy over the most that it could be.

    An encoder says nothing of its doubt in a continuous concept, so that is the share of the
    variance that it left ``unexplained`` on the validation rows.
    """
    widths = torch.tensor([node.width for node in concepts.nodes])
    entropy = torch.special.entr(beliefs[..., :-1].clamp(0, 1)).sum(2)
    return (entropy / widths.log()).where(widths > 1, unexplained)


def priorities(order: str, doubt: Tensor, graph: Graph, seed: int) -> Tensor:
    """``[rows, concepts]``, where the largest is corrected first."""
    if order == "random":
        return torch.rand(doubt.shape, generator=torch.Generator().manual_seed(seed))
    if order == "uncertain":
        return doubt
    if order != "graph":
        raise RelateError(f"There is no order {order!r}; the orders are {listing(ORDERS)}.")
    # A doubtful concept is worth more if it is tied to neighbours that are in doubt too.
    strength = torch.tensor(graph._weights()[: len(graph.names), : len(graph.names)], dtype=doubt.dtype)
    return doubt * (1 + doubt @ (strength / strength.sum(1).mean().clamp(min=1e-6)).T)


def correction_steps(
    concepts: Concepts, priority: Tensor, known: Tensor, counts: Sequence[int] | None, *, random: bool
) -> Iterator[tuple[int, Tensor]]:
    """Each count of groups, with the cells that are corrected by then. Groups with no label come last."""
    groups = list(concepts.groups.values())
    if counts is None:
        counts = np.unique(np.linspace(0, len(groups), CURVE_POINTS).round().astype(int)).tolist()
    elif not pd.api.types.is_list_like(counts) or any(
        count not in range(len(groups) + 1) for count in counts
    ):
        raise RelateError(f"counts must list whole numbers from 0 to {len(groups)}, not {counts!r}.")
    member = torch.zeros(len(concepts), len(groups))
    for g, group in enumerate(groups):
        member[group, g] = 1
    # A sum of random draws would put the large groups first.
    worth = priority[:, [group[0] for group in groups]] if random else (priority * known) @ member
    worth = worth.masked_fill(known.float() @ member == 0, -torch.inf)
    rank = worth.argsort(dim=1, descending=True, stable=True).argsort(1)[:, member.argmax(1)]
    for count in counts:
        yield count, (rank < count) & known
