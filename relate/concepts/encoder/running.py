"""Running a user's encoder, and training it."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from relate.concepts.encoder.examples import Example, Examples
from relate.concepts.encoder.gathering import concept_embeddings, concept_outputs
from relate.concepts.settings import ConceptSettings
from relate.concepts.spec import Concepts
from relate.errors import RelateError, listing
from relate.runtime import ranks
from relate.training.history import History
from relate.training.steps import Descent, Meter, learn
from relate.training.stopping import EarlyStopper

#: The losses of some rows of a batch.
Losses = Callable[[Example, slice], dict[str, Tensor]]


class Encoded(NamedTuple):
    outputs: Tensor  # [rows, columns]
    embeddings: Tensor | None  # [rows, concepts, 2 * size]: the vector if present, then if absent


class _Reached(Exception):
    """Stops a model once its concepts are known, since what follows is a head."""


class _Tap:
    """Gathers what a layer gives. A list or a dict of layers is never called, so its members are heard."""

    def __init__(self, model: nn.Module, name: str, width: int) -> None:
        self.name, self._layer, self._width = name, layer_of(model, name), width
        holds = isinstance(self._layer, nn.ModuleList | nn.ModuleDict)
        self._members = dict(self._layer.named_children()) if holds else {"": self._layer}
        self._heard: dict[str, list[Any]] = {key: [] for key in self._members}

    def listen(self, hooks: contextlib.ExitStack, then: Callable[[], None]) -> None:
        def hear(key: str, _layer: nn.Module, _inputs: Any, outputs: Any) -> None:
            # The model goes on, and may change them in place.
            self._heard[key].append(outputs.clone() if isinstance(outputs, Tensor) else outputs)
            then()

        for key, member in self._members.items():
            hooks.enter_context(member.register_forward_hook(functools.partial(hear, key)))

    @property
    def complete(self) -> bool:
        """A layer that the concepts share is called once for each, until there are ``width`` outputs."""
        widths = (
            part.shape[1:].numel() if isinstance(part, Tensor) else self._width for part in self._parts()
        )
        return all(self._heard.values()) and sum(widths) >= self._width

    def outputs(self) -> Any:
        if not (parts := self._parts()):
            raise RelateError(f"The model never calls its layer {self.name!r}; name one that it does.")
        if isinstance(self._layer, nn.ModuleDict) and all(len(own) == 1 for own in self._heard.values()):
            return dict(zip(self._heard, parts, strict=True))
        return parts[0] if len(parts) == 1 else parts

    def _parts(self) -> list[Any]:
        return [part for own in self._heard.values() for part in own]


class Encoder:
    """A user's module, up to one of its layers or as a whole, on the device where it already is."""

    def __init__(self, model: ConceptSettings, concepts: Concepts) -> None:
        self.module, self._layer, self._output = model.encoder, model.layer, model.encoder_output
        if not isinstance(self.module, nn.Module):
            raise RelateError(f"The encoder must be an nn.Module, not a {type(self.module).__name__}.")
        self._concepts, given = concepts, model.embeddings
        self._embeddings = [given] if isinstance(given, str) else list(given or ())
        self._taps()
        tensors = (*self.module.parameters(), *self.module.buffers())
        self._like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(0))
        self.device = self._like.device

    def __call__(self, inputs: Any) -> Encoded:
        own, vectors = self._taps()
        taps, given = [*own, *vectors], None

        def stop() -> None:
            if own and all(tap.complete for tap in taps):
                raise _Reached

        with contextlib.ExitStack() as hooks, contextlib.suppress(_Reached):
            for tap in taps:
                tap.listen(hooks, stop)
            given = self.module(self._moved(inputs))
        outputs = concept_outputs(own[0].outputs() if own else given, self._concepts, self._output)
        parts = [tap.outputs() for tap in vectors]
        return Encoded(outputs, concept_embeddings(parts, self._concepts) if parts else None)

    def received_by(self, head: nn.Module, inputs: Any) -> tuple[Any, ...] | None:
        """The arguments that the model itself passes to one of its layers, if it calls it."""
        received = []

        def stop(_head: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
            received.append((*arguments, *named.values()))
            raise _Reached

        if any(part is head for part in self.module.modules()):
            with head.register_forward_pre_hook(stop, with_kwargs=True), contextlib.suppress(_Reached):
                self.module(self._moved(inputs))
        return received[0] if received else None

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

    def _taps(self) -> tuple[list[_Tap], list[_Tap]]:
        own = [] if self._layer is None else [_Tap(self.module, self._layer, len(self._concepts.columns))]
        return own, [_Tap(self.module, name, 1) for name in self._embeddings]

    def _moved(self, inputs: Any) -> Any:
        if isinstance(inputs, Tensor):
            return inputs.to(self._like) if inputs.is_floating_point() else inputs.to(self.device)
        if isinstance(inputs, Mapping):
            return {name: self._moved(value) for name, value in inputs.items()}
        return [self._moved(value) for value in inputs] if isinstance(inputs, list | tuple) else inputs


def layer_of(model: nn.Module, name: str) -> nn.Module:
    try:
        return model.get_submodule(name)
    except AttributeError:
        names = [known for known, _ in model.named_modules(remove_duplicate=False) if known]
        outer_first = sorted(names, key=lambda known: known.count("."))
        raise RelateError(
            f"The model has no layer {name!r}; its layers are {listing(outer_first)}."
        ) from None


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
