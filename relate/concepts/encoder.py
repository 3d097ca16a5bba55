"""Running a user's encoder, and training it."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from relate.concepts.examples import Example, Examples
from relate.errors import RelateError, listing
from relate.runtime import ranks
from relate.training.history import History
from relate.training.steps import Descent, Meter, learn
from relate.training.stopping import EarlyStopper

#: The losses of some rows of a batch.
Losses = Callable[[Example, slice], dict[str, Tensor]]


class _Reached(Exception):
    """Stops a model at its concept layer, since what follows is the head that is being replaced."""


class Encoder:
    """A user's module, up to one of its layers or as a whole, on the device where it already is."""

    def __init__(self, module: nn.Module, layer: str | None) -> None:
        if not isinstance(module, nn.Module):
            raise RelateError(f"The encoder must be an nn.Module, not a {type(module).__name__}.")
        layers = dict(module.named_modules(remove_duplicate=False))
        if layer is not None and layer not in layers:
            raise RelateError(
                f"The model has no layer {layer!r}; its layers are {listing(filter(None, layers))}."
            )
        self.module, self._name, self._layer = module, layer, None if layer is None else layers[layer]
        tensors = (*module.parameters(), *module.buffers())
        self._like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(0))
        self.device = self._like.device

    def __call__(self, inputs: Any) -> Any:
        inputs = self._moved(inputs)
        if self._layer is None:
            return self.module(inputs)
        reached = []

        def stop(_layer: nn.Module, _inputs: Any, outputs: Any) -> None:
            reached.append(outputs)
            raise _Reached

        with self._layer.register_forward_hook(stop), contextlib.suppress(_Reached):
            self.module(inputs)
        if not reached:
            raise RelateError(f"The model never calls its layer {self._name!r}; name one that it does.")
        return reached[0]

    @contextlib.contextmanager
    def evaluating(self) -> Iterator[None]:
        """Evaluation mode without gradients. Each part gets its own mode back."""
        modes = {part: part.training for part in self.module.modules()}
        try:
            self.module.eval()
            with torch.no_grad():
                yield
        finally:
            for part, mode in modes.items():
                part.training = mode

    def _moved(self, inputs: Any) -> Any:
        if isinstance(inputs, Tensor):
            return inputs.to(self._like) if inputs.is_floating_point() else inputs.to(self.device)
        if isinstance(inputs, Mapping):
            return {name: self._moved(value) for name, value in inputs.items()}
        return [self._moved(value) for value in inputs] if isinstance(inputs, list | tuple) else inputs


def train_encoder(
    modules: nn.Module,
    descents: Sequence[Descent],
    losses: Losses,
    fitting: Examples,
    validation: Examples,
    epochs: int,
    history: History,
    adjacency: Tensor,
) -> None:
    """Leave the modules, in evaluation mode, as they were after the best epoch on the validation rows."""

    def own_losses(example: Example) -> dict[str, Tensor]:
        if ranks.count() == 1:
            return losses(example, slice(None))
        with ranks.own_part(len(example[2]), adjacency.device) as (part, weight):
            return {name: weight * loss for name, loss in losses(example, part).items()}

    history.begin("encoder", 0)
    stopper, training = EarlyStopper(modules, descents, 1e-4, slow_every=3), Meter()
    for _ in range(epochs):
        modules.train()
        for example in fitting.batches(True):
            training.add(learn(modules, functools.partial(own_losses, example), *descents))
            history.advance()
        modules.eval()
        held_out = _validate(own_losses, validation)
        history.record(training.read(), held_out, adjacency)
        stopper.keep_if_best(held_out)
        if stopper.stops(held_out):
            break
    stopper.restore_best()


@torch.no_grad()
def _validate(losses: Callable[[Example], dict[str, Tensor]], examples: Examples) -> dict[str, float]:
    meter, sizes = Meter(), []
    for example in examples.batches(False):
        sizes.append(len(example[2]))
        meter.add({name: loss * sizes[-1] for name, loss in losses(example).items()})
    return {name: loss * len(sizes) / sum(sizes) for name, loss in meter.read().items()}
