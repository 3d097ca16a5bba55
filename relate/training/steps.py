"""The parts that every phase of training is made of."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from relate.data.rows import Batch, Rows, weights_of, with_weights
from relate.errors import RelateError, check_number
from relate.runtime import ranks
from relate.training.states import Stateful, restore

#: From a batch to its mean losses, by name.
Losses = Callable[[Batch], dict[str, Tensor]]


class Objective(NamedTuple):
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
        check_number("max_steps", self.max_steps, whole=True, least=1, optional=True)
        check_number("batch_size", self.batch_size, whole=True, least=1)
        check_number("learning_rate", self.learning_rate, strict=True)

    def limit(self, usual: int, share: float) -> int:
        """A phase's most steps: its usual number, or its share of ``max_steps``."""
        return usual if self.max_steps is None else int(self.max_steps * share)


class ShuffledBatches(Stateful):
    """Batches without end, of nearly equal sizes. Each pass has every row once."""

    state = ("_order", "_drawn")

    def __init__(self, rows: Rows, size: int) -> None:
        self._rows = rows
        self._batches_per_epoch = math.ceil(len(rows) / size)
        self._order = torch.zeros(0)
        self._drawn = self._batches_per_epoch  # so that the first draw shuffles

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        rows = self._rows
        if self._drawn == self._batches_per_epoch:
            self._order = torch.randperm(len(rows), device=rows.device)
            self._drawn = 0
        self._order = self._order.to(rows.device)  # a checkpoint's is on the CPU
        positions = self._order[self._start(self._drawn) : self._start(self._drawn + 1)]
        self._drawn += 1
        return rows.batch(positions)

    def _start(self, batch: int) -> int:
        """Where a batch begins in the order. The first batches each take one of the rows left over."""
        size, left_over = divmod(len(self._rows), self._batches_per_epoch)
        return batch * size + min(batch, left_over)


class Moments(NamedTuple):
    """Adam's state for one parameter: running means of its gradient and of that squared, and its steps."""

    mean: Tensor
    mean_square: Tensor
    steps: Tensor


class Descent:
    """Adam (Kingma and Ba, 2015) on some parameters of a network. The others' gradients are not computed.

    A step is ``rate * mean / (sqrt(mean_square) + epsilon)``, with both moments corrected for bias.
    It calls torch's function, since the class imports torch's compiler, which outlasts a small fit.
    """

    #: The moments' decay. The second forgets faster than Adam's usual 0.999: noisier, but fits are short.
    betas = (0.9, 0.99)

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float, epsilon: float = 1e-8) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.rate = rate
        self._first_rate = rate
        self._epsilon = epsilon
        self.moments = [
            Moments(
                mean=torch.zeros_like(parameter),
                mean_square=torch.zeros_like(parameter),
                steps=parameter.new_zeros((), dtype=torch.float32),
            )
            for parameter in self.parameters
        ]
        #: Under torchrun, a wrapper for each set of parameters that is trained along with these.
        self.replicas: dict[tuple[int, ...], nn.Module] = {}

    def step(self) -> None:
        """Move each parameter that has a gradient, and clear the gradients."""
        weights = []
        gradients = []
        moments = []
        for parameter, its_moments in zip(self.parameters, self.moments, strict=True):
            if parameter.grad is not None:
                weights.append(parameter.data)
                gradients.append(parameter.grad)
                moments.append(its_moments)
                parameter.grad = None
        if not weights:
            return
        adam(
            params=weights,
            grads=gradients,
            exp_avgs=[moment.mean for moment in moments],
            exp_avg_sqs=[moment.mean_square for moment in moments],
            max_exp_avg_sqs=[],
            state_steps=[moment.steps for moment in moments],
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=self.rate,
            weight_decay=0,
            eps=self._epsilon,
        )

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
        losses = compute()
        descend(losses, *descents)
        return losses

    # The wrapper averages these parameters' gradients over the ranks. It is built once for each set.
    replicas = descents[0].replicas
    key = tuple(id(parameter) for parameter in parameters)
    if key not in replicas:
        replicas[key] = ranks.replicated(parameters)
    losses = replicas[key](compute)
    descend(losses, *descents)
    ranks.share_state(module, parameters=False)  # buffers, such as running means, get no gradient
    return losses


def own_losses(losses: Losses, batch: Batch) -> dict[str, Tensor]:
    """The losses of a batch. Under torchrun they are this rank's, and their mean is the batch's."""
    if ranks.count() == 1:
        return losses(batch)
    with ranks.own_part(len(batch.features), batch.features.device) as (part, weight):
        by_row = (batch.target, batch.intervened, weights_of(batch))
        target, intervened, weights = (None if values is None else values[part] for values in by_row)
        own_batch = with_weights(Batch(batch.features[part], target, intervened, batch.target), weights)
        return {name: weight * loss for name, loss in losses(own_batch).items()}


def descend(losses: Mapping[str, Tensor], *descents: Descent) -> None:
    """One step on the sum of the losses. Nothing moves if they depend on no parameter."""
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
        own_means = {name: _mean(values) for name, values in self._values.items()}
        self._values = {}

        means: dict[str, float] = {}
        for rank_means in ranks.gathered(own_means):
            for name, mean in rank_means.items():
                means[name] = means.get(name, 0.0) + mean / ranks.count()

        for name, mean in means.items():
            if not math.isfinite(mean):
                raise RelateError(
                    f"Training failed: the {name} loss became {mean}. Try a lower learning_rate."
                )
        return means


def _mean(values: list[Tensor]) -> float:
    device = values[-1].device  # those from a checkpoint are on the CPU
    return float(torch.stack([value.to(device) for value in values]).mean())
