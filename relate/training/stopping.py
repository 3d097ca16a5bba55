"""Stopping when the held-out loss no longer falls."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from torch import nn

from relate.training.states import Stateful
from relate.training.steps import Descent

#: An ensemble's tolerance is this share of its best loss, within these bounds in nats a row. A larger one
#: stops sooner, and gives up the last small gains.
ENSEMBLE_RELATIVE_TOLERANCE = 0.0075
ENSEMBLE_LEAST_TOLERANCE = 2e-4
ENSEMBLE_MOST_TOLERANCE = 1e-3


class Plateau(Stateful):
    """Counts the checks since any loss last fell by more than a tolerance."""

    state: ClassVar[tuple[str, ...]] = ("checks", "_best")

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self.checks = 0
        self._best: dict[str, float] = {}

    def update(self, losses: Mapping[str, float]) -> int:
        """Take one check's losses, and return the number of checks since any last fell."""
        self.checks += 1
        for name, loss in losses.items():
            best = self._best.get(name, math.inf)
            if loss < best - self.tolerance:
                self._best[name] = loss
                self.checks = 0
        return self.checks


class EarlyStopper(Plateau):
    """Early stopping, with a learning rate that is reduced on a plateau.

    It remembers a module's best weights, and halves the rate at every ``slow_every``-th check without a gain.
    """

    #: The checks without a gain after which to stop. More outlast a plateau, and take longer.
    patience: ClassVar[int] = 8
    state = (*Plateau.state, "best_loss", "best_state", "speed")

    def __init__(
        self, module: nn.Module, descents: Sequence[Descent], tolerance: float, slow_every: int
    ) -> None:
        super().__init__(tolerance)
        self._module = module
        self._descents = descents
        self._slow_every = slow_every
        #: The present rate, as a share of the first.
        self.speed = 1.0
        self.best_loss = math.inf
        self.best_state: dict[str, Any] = {}

    def keep_if_best(self, losses: Mapping[str, float]) -> None:
        """Remember the module's weights if the sum of these losses is the lowest so far."""
        total = sum(losses.values())
        if total < self.best_loss:
            self.best_loss = total
            self.best_state = copy.deepcopy(self._module.state_dict())

    def stops(self, losses: Mapping[str, float], *, too_soon: bool = False) -> bool:
        """Count one check, and say whether to stop. While it is ``too_soon``, nothing slows or stops."""
        checks_without_gain = self.update({"total": sum(losses.values())})
        if too_soon or checks_without_gain == 0:
            return False
        if checks_without_gain >= self.patience:
            return True
        if checks_without_gain % self._slow_every == 0:
            self.speed /= 2
            for descent in self._descents:
                descent.slow_to(self.speed)
        return False

    def restore_best(self) -> None:
        self._module.load_state_dict(self.best_state)


class EnsembleStopper(EarlyStopper):
    """The mean of several members cancels what a last small gain would, so it does not wait for those."""

    patience = 6

    def stops(self, losses: Mapping[str, float], *, too_soon: bool = False) -> bool:
        relative = ENSEMBLE_RELATIVE_TOLERANCE * self.best_loss
        self.tolerance = min(max(relative, ENSEMBLE_LEAST_TOLERANCE), ENSEMBLE_MOST_TOLERANCE)
        return super().stops(losses, too_soon=too_soon)
