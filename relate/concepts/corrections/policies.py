"""Policies: which of a row's concepts to check next."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from relate.errors import RelateError, check_number, listing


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
            check_number(f"The cost of {name!r}", cost, strict=True)

    @property
    def name(self) -> str:
        return "gain" if self.costs is None else "gain per cost"

    def priorities(self, state: Any) -> np.ndarray:
        if self.costs is None:
            return state.gain()
        given = {str(name): cost for name, cost in self.costs.items()}
        if unknown := [name for name in given if name not in state.names and name not in state.groups]:
            raise RelateError(
                f"There is no concept {listing(unknown)}; the concepts are {listing(state.names)}."
            )
        costs = np.ones(len(state.names))
        for group, members in state.groups.items():
            cost_of_members = sum(given.get(state.names[j], 1) for j in members)
            costs[members] = given.get(group, cost_of_members)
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
    """An uncertain concept is worth more if it is tied to neighbours that are uncertain too.

    priority = uncertainty * (1 + the neighbours' uncertainties, summed by the edges' relative weights)
    """

    name, adaptive = "graph", False

    def priorities(self, state: Any) -> np.ndarray:
        uncertainty = state.uncertainty()
        count = len(state.names)
        weights = state.graph._weights()[:count, :count]
        mean_degree = max(weights.sum(1).mean(), 1e-6)
        return uncertainty * (1 + uncertainty @ (weights / mean_degree).T)


_NAMED = {p.name: p for p in (_AtRandom(), _MostUncertain(), _UncertainNeighbours(), ExpectedGain())}


def find_policy(order: Any) -> Policy:
    if isinstance(order, Policy):
        return order
    if not isinstance(order, str) or order not in _NAMED:
        raise RelateError(
            f"There is no order {order!r}; give one of {listing(_NAMED)}, or a relate.Policy object."
        )
    return _NAMED[order]
