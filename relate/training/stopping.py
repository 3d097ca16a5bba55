"""Stopping when the held-out loss no longer falls."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from torch import nn

from relate.training.states import Stateful
from relate.training.steps import Descent


class Plateau(Stateful):
    """Counts the checks since any loss last fell by more than a tolerance."""

    state: ClassVar[tuple[str, ...]] = ("checks", "_best")

    def __init__(self, tolerance: float) -> None:
        self.tolerance, self.checks = tolerance, 0
        self._best: dict[str, float] = {}

    def update(self, losses: Mapping[str, float]) -> int:
        fallen = {
            n: loss for n, loss in losses.items() if loss < self._best.get(n, math.inf) - self.tolerance
        }
        self._best |= fallen
        self.checks = 0 if fallen else self.checks + 1
        return self.checks


class EarlyStopper(Plateau):
    """Remembers a module's best weights, and halves the rate at every ``slow_every``-th idle check."""

    patience: ClassVar[int] = 8  # checks without a gain
    state = (*Plateau.state, "best_loss", "best_state", "speed")

    def __init__(
        self, module: nn.Module, descents: Sequence[Descent], tolerance: float, slow_every: int
    ) -> None:
        super().__init__(tolerance)
        self._module, self._descents, self._slow_every = module, descents, slow_every
        self.best_loss, self.speed = math.inf, 1.0
        self.best_state: dict[str, Any] = {}

    def keep_if_best(self, losses: Mapping[str, float]) -> None:
        if (total := sum(losses.values())) < self.best_loss:
            self.best_loss, self.best_state = total, copy.deepcopy(self._module.state_dict())

    def stops(self, losses: Mapping[str, float], *, too_soon: bool = False) -> bool:
        idle = self.update({"total": sum(losses.values())})
        if 0 < idle < self.patience and idle % self._slow_every == 0 and not too_soon:
            self.speed /= 2
            for descent in self._descents:
                descent.slow_to(self.speed)
        return idle >= self.patience and not too_soon

    def restore_best(self) -> None:
        self._module.load_state_dict(self.best_state)


class MembersStopper(EarlyStopper):
    """The mean of several members cancels what a last small gain would, so it does not wait for those."""

    patience = 6

    def stops(self, losses: Mapping[str, float], *, too_soon: bool = False) -> bool:
        self.tolerance = min(max(0.0075 * self.best_loss, 2e-4), 1e-3)
        return super().stops(losses, too_soon=too_soon)
