"""The parts that every phase of training is made of."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from relate.data.rows import Batch, Rows
from relate.errors import RelateError
from relate.runtime import ranks
from relate.training.states import Stateful, restore

Losses = Callable[[Batch], dict[str, Tensor]]


class Lesson(NamedTuple):
    """Some rows, and the losses of a batch of them."""

    rows: Rows
    losses: Losses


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


class ShuffledBatches(Stateful):
    """Batches without end, of nearly equal sizes. Each pass has every row once."""

    state = ("_order", "_drawn")

    def __init__(self, rows: Rows, size: int) -> None:
        self._rows, self._count = rows, math.ceil(len(rows) / size)
        self._order, self._drawn = torch.zeros(0), self._count

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        rows = self._rows
        if self._drawn == self._count:
            self._order, self._drawn = torch.randperm(len(rows), device=rows.device), 0
        size, longer = divmod(len(rows), self._count)
        start, end = (k * size + min(k, longer) for k in (self._drawn, self._drawn + 1))
        self._drawn += 1
        self._order = self._order.to(rows.device)  # a checkpoint's is on the CPU
        return rows.batch(self._order[start:end])


class Descent:
    """Adam on some parameters of a network. The others' gradients are not computed.

    It calls torch's function, since the class imports torch's compiler, which outlasts a small fit.
    """

    betas = (0.9, 0.99)

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float, least_scale: float = 1e-8) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.rate, self._first_rate, self._least_scale = rate, rate, least_scale
        #: For each parameter: the running means of its gradient and of that squared, and its steps so far.
        self.moments = [
            (torch.zeros_like(values), torch.zeros_like(values), values.new_zeros((), dtype=torch.float32))
            for values in self.parameters
        ]
        #: Under torchrun, a wrapper for each set of parameters that is trained along with these.
        self.replicas: dict[tuple[int, ...], nn.Module] = {}

    def step(self) -> None:
        """Use up the gradients."""
        moved = [
            (values.data, values.grad, *moments)
            for values, moments in zip(self.parameters, self.moments, strict=True)
            if values.grad is not None
        ]
        if moved:
            weights, gradients, means, squares, steps = map(list, zip(*moved, strict=True))
            adam(
                weights, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False,
                beta1=self.betas[0], beta2=self.betas[1], lr=self.rate, weight_decay=0, eps=self._least_scale,
            )  # fmt: skip
        for values in self.parameters:
            values.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {"rate": self.rate, "moments": [list(moments) for moments in self.moments]}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.rate = saved["rate"]
        restore([list(moments) for moments in self.moments], saved["moments"])

    def slow_to(self, share: float) -> None:
        """Run at a share of the first rate."""
        self.rate = share * self._first_rate


def learn(
    module: nn.Module, compute: Callable[[], dict[str, Tensor]], *descents: Descent
) -> dict[str, Tensor]:
    """One step on the losses that ``compute`` gives and, under torchrun, on the other ranks' too."""
    parameters = [parameter for descent in descents for parameter in descent.parameters]
    if ranks.count() == 1 or not parameters:
        descend(losses := compute(), *descents)
        return losses
    replicas, key = descents[0].replicas, tuple(map(id, parameters))
    if key not in replicas:
        replicas[key] = ranks.replicated(parameters)
    descend(losses := replicas[key](compute), *descents)
    ranks.share_state(module, parameters=False)
    return losses


def own_losses(losses: Losses, batch: Batch) -> dict[str, Tensor]:
    """The losses of a batch. Under torchrun they are this rank's, and their mean is the batch's."""
    if ranks.count() == 1:
        return losses(batch)
    with ranks.own_part(len(batch.features), batch.features.device) as (part, weight):
        target, intervened = (None if t is None else t[part] for t in (batch.target, batch.intervened))
        own = Batch(batch.features[part], target, intervened, whole_target=batch.target)
        return {name: weight * loss for name, loss in losses(own).items()}


def descend(losses: Mapping[str, Tensor], *descents: Descent) -> None:
    """One step on the sum of the losses."""
    total = sum(losses.values())
    parameters = [parameter for descent in descents for parameter in descent.parameters]
    if parameters and isinstance(total, Tensor) and total.requires_grad:
        total.backward(inputs=parameters)
        for descent in descents:
            descent.step()


class Meter(Stateful):
    """Running means of named losses. Only ``read`` waits for the device, and for the other ranks."""

    state = ("_values",)

    def __init__(self) -> None:
        self._values: dict[str, list[Tensor]] = {}

    def add(self, losses: Mapping[str, Tensor]) -> None:
        for name, loss in losses.items():
            self._values.setdefault(name, []).append(loss.detach())

    def read(self) -> dict[str, float]:
        """The means since the last reading."""
        means: dict[str, float] = {}
        for own in ranks.gathered({name: _mean(values) for name, values in self._values.items()}):
            for name, mean in own.items():
                means[name] = means.get(name, 0.0) + mean / ranks.count()
        self._values = {}
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise RelateError(
                    f"Training failed: the {name} loss became {mean}. Try a lower learning_rate."
                )
        return means


def _mean(values: list[Tensor]) -> float:
    return float(torch.stack([value.to(values[-1].device) for value in values]).mean())
