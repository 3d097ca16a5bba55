"""Edges that a user names."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from relate import RelateError

Pairs = Sequence[Sequence[str]]


def pair_mask(pairs: Iterable[Sequence[str]], names: list[str], directed: bool, setting: str) -> Tensor:
    """A boolean ``[nodes, nodes]`` matrix that marks the named (source, target) pairs."""
    mask = torch.zeros(len(names), len(names), dtype=torch.bool)
    for pair in pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise RelateError(
                f"'{setting}' must list pairs of columns, as in [('a', 'b')], but holds {pair!r}."
            )
        source, target = map(str, pair)
        for name in (source, target):
            if name not in names:
                known = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
                raise RelateError(
                    f"'{setting}' names {name!r}, which is not one of the model's columns: {known}."
                )
        if source == target:
            raise RelateError(f"'{setting}' joins {source!r} to itself; an edge needs two columns.")
        mask[names.index(source), names.index(target)] = True
    return mask if directed else mask | mask.T


def known_edges(required: Pairs, forbidden: Pairs, names: list[str], directed: bool) -> tuple[Tensor, Tensor]:
    """The masks of the required and of the forbidden edges, which must not contradict each other."""
    always = pair_mask(required, names, directed, "required")
    never = pair_mask(forbidden, names, directed, "forbidden")
    if (always & never).any():
        i, j = (always & never).nonzero()[0]
        raise RelateError(f"The edge {names[i]!r} - {names[j]!r} is both required and forbidden.")
    return always, never
