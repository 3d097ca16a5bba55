"""The parts that every phase of training is made of."""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from relate.data.rows import Batch, Rows
from relate.errors import RelateError


@dataclass(frozen=True)
class Schedule:
    """The user's choices for the loop."""

    max_steps: int | None = None
    batch_size: int = 256
    learning_rate: float = 0.005

    def __post_init__(self) -> None:
        for name, count in {
            "max_steps": 1 if self.max_steps is None else self.max_steps,
            "batch_size": self.batch_size,
        }.items():
            if not isinstance(count, numbers.Integral) or count < 1:
                raise RelateError(f"{name} must be a whole number from 1 up, not {count!r}.")
        if not isinstance(self.learning_rate, numbers.Real) or not 0 < self.learning_rate < math.inf:
            raise RelateError(f"learning_rate must be a positive number, not {self.learning_rate!r}.")

    def limit(self, usual: int, share: float) -> int:
        """A phase's most steps: its usual number, or its share of ``max_steps``."""
        return usual if self.max_steps is None else int(self.max_steps * share)


def shuffled_batches(rows: Rows, size: int) -> Iterator[Batch]:
    """Batches without end, of nearly equal sizes. Each pass has every row once."""
    while True:
        for positions in torch.randperm(len(rows), device=rows.device).tensor_split(
            math.ceil(len(rows) / size)
        ):
            yield rows.batch(positions)


class Descent:
    """Adam on some parameters of a network. The others' gradients are not computed."""

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float, least_scale: float = 1e-8) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.optimizer = torch.optim.Adam(
            [{"params": self.parameters}], rate, betas=(0.9, 0.99), eps=least_scale, fused=True
        )

    def slow_to(self, share: float) -> None:
        """Run at a share of the first rate."""
        self.optimizer.param_groups[0]["lr"] = share * self.optimizer.defaults["lr"]


def descend(losses: Mapping[str, Tensor], *descents: Descent) -> None:
    """One step on the sum of the losses."""
    total = sum(losses.values())
    parameters = [parameter for descent in descents for parameter in descent.parameters]
    if parameters and isinstance(total, Tensor) and total.requires_grad:
        total.backward(inputs=parameters)
        for descent in descents:
            descent.optimizer.step()
            descent.optimizer.zero_grad()


class Meter:
    """Running means of named losses. Only ``read`` waits for the device."""

    def __init__(self) -> None:
        self._values: dict[str, list[Tensor]] = {}

    def add(self, losses: Mapping[str, Tensor]) -> None:
        for name, loss in losses.items():
            self._values.setdefault(name, []).append(loss.detach())

    def read(self) -> dict[str, float]:
        """The means since the last reading."""
        means = {name: float(torch.stack(values).mean()) for name, values in self._values.items()}
        self._values = {}
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise RelateError(
                    f"Training failed: the {name} loss became {mean}. Try a lower learning_rate."
                )
        return means


class Plateau:
    """Counts the checks since any loss last fell by more than a tolerance."""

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
