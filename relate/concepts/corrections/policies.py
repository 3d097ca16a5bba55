"""Policies: which of a row's concepts to check next."""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from relate.errors import RelateError, listing


class Policy(ABC):
    """An order of corrections, for ``suggest`` and ``intervention_curves``.

    Examples
    --------
    >>> class LikeliestFirst(Policy):
    ...     def priorities(self, state):
    ...         return state.table()[state.names]
    """

    #: Whether it is asked again after each correction, or only before the first.
    adaptive: ClassVar[bool] = True

    @property
    def name(self) -> str:
        """What tables call it."""
        return type(self).__name__

    @abstractmethod
    def priorities(self, state: Any) -> Any:
        """``[rows, concepts]``, where the largest is checked first. A group has the sum of its concepts'.

        ``state`` describes the rows after the corrections so far:

        - ``names``, ``groups`` (from each group's name to its concepts' positions) and ``graph``;
        - ``corrected``: boolean, ``[rows, concepts]``. Those are never chosen again;
        - ``table()``: the concepts, as ``predict_concepts`` gives them;
        - ``uncertainty()``: ``[rows, concepts]``, from 0 to 1;
        - ``gain()``: ``[rows, concepts]``, what each is expected to tell about the target, in nats;
        - ``rng``: a seeded NumPy generator.
        """


@dataclass(frozen=True)
class ExpectedGain(Policy):
    """First the concept that is expected to tell most about the target, chosen anew after each correction.

    Parameters
    ----------
    costs : mapping, optional
        From a concept's name, or a group's, to what checking it costs; 1 for a concept that is left out.
        The order is then by gain for each unit of cost.
    """

    costs: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.costs, Mapping | None):
            raise RelateError(f"costs must map concepts' names to numbers, not {self.costs!r}.")
        for name, cost in (self.costs or {}).items():
            if not isinstance(cost, numbers.Real) or not 0 < float(cost) < math.inf:
                raise RelateError(f"The cost of {name!r} must be a positive number, not {cost!r}.")

    @property
    def name(self) -> str:
        return "gain" if self.costs is None else "gain per cost"

    def priorities(self, state: Any) -> np.ndarray:
        if self.costs is None:
            return state.gain()
        given, costs = {str(name): cost for name, cost in self.costs.items()}, np.ones(len(state.names))
        if unknown := [name for name in given if name not in state.names and name not in state.groups]:
            raise RelateError(
                f"There is no concept {listing(unknown)}; the concepts are {listing(state.names)}."
            )
        for group, members in state.groups.items():
            costs[members] = given.get(group, sum(given.get(state.names[j], 1) for j in members))
        return state.gain() / costs


class _AtRandom(Policy):
    name, adaptive = "random", False

    def priorities(self, state: Any) -> np.ndarray:
        # One draw for each group, since a sum of draws would put the large ones first.
        draws = state.rng.random(state.corrected.shape)
        for members in state.groups.values():
            draws[:, members] = draws[:, members[:1]] / len(members)
        return draws


class _MostUncertain(Policy):
    name, adaptive = "uncertain", False

    def priorities(self, state: Any) -> np.ndarray:
        return state.uncertainty()


class _UncertainNeighbours(Policy):
    """A doubtful concept is worth more if it is tied to neighbours that are in doubt too."""

    name, adaptive = "graph", False

    def priorities(self, state: Any) -> np.ndarray:
        doubt, count = state.uncertainty(), len(state.names)
        strength = state.graph._weights()[:count, :count]
        return doubt * (1 + doubt @ (strength / max(strength.sum(1).mean(), 1e-6)).T)


_NAMED = {p.name: p for p in (_AtRandom(), _MostUncertain(), _UncertainNeighbours(), ExpectedGain())}


def find_policy(order: Any) -> Policy:
    if isinstance(order, Policy):
        return order
    if not isinstance(order, str) or order not in _NAMED:
        raise RelateError(
            f"There is no order {order!r}; give one of {listing(_NAMED)}, or a relate.Policy object."
        )
    return _NAMED[order]
