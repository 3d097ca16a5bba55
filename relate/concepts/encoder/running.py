"""Running a user's encoder, as a whole or up to one of its layers."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from relate.concepts.encoder.diagnosis import failed_layer, layers_of_width
from relate.concepts.encoder.gathering import concept_embeddings, concept_outputs
from relate.concepts.settings import ConceptSettings
from relate.concepts.spec import Concepts
from relate.errors import RelateError, listing


class Encoded(NamedTuple):
    outputs: Tensor  # [rows, columns]
    embeddings: Tensor | None  # [rows, concepts, any]: as ``concept_embeddings`` gives them


class _StopForward(Exception):
    """Stops a model once its concepts are known, since what follows is a head."""


class _LayerRecorder:
    """Records a layer's outputs by forward hooks.

    A list or a dict of layers is never called itself, so its members are recorded. A layer that the
    concepts share is called once for each, until there are ``width`` outputs.
    """

    def __init__(self, model: nn.Module, name: str, width: int) -> None:
        self.name = name
        self._width = width
        self._layer = layer_of(model, name)
        is_container = isinstance(self._layer, nn.ModuleList | nn.ModuleDict)
        self._members = dict(self._layer.named_children()) if is_container else {"": self._layer}
        self._recorded: dict[str, list[Any]] = {key: [] for key in self._members}

    def attach(self, hooks: contextlib.ExitStack, after_each: Callable[[], None]) -> None:
        def record(key: str, _layer: nn.Module, _inputs: Any, outputs: Any) -> None:
            # The model goes on, and may change them in place.
            self._recorded[key].append(outputs.clone() if isinstance(outputs, Tensor) else outputs)
            after_each()

        for key, member in self._members.items():
            hooks.enter_context(member.register_forward_hook(functools.partial(record, key)))

    @property
    def complete(self) -> bool:
        if not all(self._recorded.values()):
            return False
        parts = self._parts()
        if not all(isinstance(part, Tensor) for part in parts):  # a tuple or a dict holds all at once
            return True
        return sum(part.shape[1:].numel() for part in parts) >= self._width

    def outputs(self) -> Any:
        parts = self._parts()
        if not parts:
            raise RelateError(f"The model never calls its layer {self.name!r}; name one that it does.")
        each_called_once = all(len(calls) == 1 for calls in self._recorded.values())
        if isinstance(self._layer, nn.ModuleDict) and each_called_once:
            return dict(zip(self._recorded, parts, strict=True))
        return parts[0] if len(parts) == 1 else parts

    def _parts(self) -> list[Any]:
        return [part for calls in self._recorded.values() for part in calls]


class Encoder:
    """A user's module, up to one of its layers or as a whole, on the device where it already is."""

    def __init__(self, model: ConceptSettings, concepts: Concepts) -> None:
        if not isinstance(model.encoder, nn.Module):
            raise RelateError(f"The encoder must be an nn.Module, not a {type(model.encoder).__name__}.")
        self.module = model.encoder
        self._concepts = concepts
        self._layer = model.layer
        self._output_key = model.encoder_output
        embeddings = model.embeddings
        self._embedding_layers = [embeddings] if isinstance(embeddings, str) else list(embeddings or ())
        for name in (self._layer, *self._embedding_layers):
            if name is not None:
                layer_of(self.module, name)  # refuses a wrong name before anything runs

        tensors = (*self.module.parameters(), *self.module.buffers())
        # Inputs are given the type and the device of this tensor.
        self._like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(0))
        self.device = self._like.device

    def __call__(self, inputs: Any) -> Encoded:
        embedding_layers = [_LayerRecorder(self.module, name, 1) for name in self._embedding_layers]
        if self._layer is None:
            given = self._run(inputs, embedding_layers, stop_early=False)
        else:
            concept_layer = _LayerRecorder(self.module, self._layer, len(self._concepts.columns))
            self._run(inputs, [concept_layer, *embedding_layers], stop_early=True)
            given = concept_layer.outputs()

        outputs = concept_outputs(given, self._concepts, self._output_key, self._layer)
        if not embedding_layers:
            return Encoded(outputs, None)
        vectors = [(layer.name, layer.outputs()) for layer in embedding_layers]
        return Encoded(outputs, concept_embeddings(vectors, self._concepts))

    def first_call(self, inputs: Any) -> Encoded:
        """As a call, but a failure says where it happened and what to try."""
        try:
            return self(inputs)
        except RelateError as error:
            width = len(self._concepts.columns)
            fitting = layers_of_width(self.module, lambda: self.module(self._moved(inputs)), width)
            if not fitting or self._layer in fitting:
                raise
            raise RelateError(
                f"{error} Layers that give {width} numbers a row: {listing(fitting, 5)}."
            ) from None
        except Exception as error:
            layer = failed_layer(self.module, error)
            where = "its own forward" if layer is None else f"its layer {layer!r}"
            raise RelateError(
                f"The {type(self.module).__name__} failed in {where} ({type(error).__name__}: {error}). "
                "It is called as model(inputs), on a batch of rows. Check the inputs' shape and type; if it "
                "needs other arguments, attach a module whose forward(inputs) supplies them."
            ) from error

    def received_by(self, head: nn.Module, inputs: Any) -> tuple[Any, ...] | None:
        """The arguments that the model itself passes to one of its layers, if it calls it."""
        received = []

        def stop(_head: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
            in_order = inspect.signature(head.forward).bind(*arguments, **named)
            received.append((*in_order.args, *in_order.kwargs.values()))
            raise _StopForward

        if any(part is head for part in self.module.modules()):
            with head.register_forward_pre_hook(stop, with_kwargs=True), contextlib.suppress(_StopForward):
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

    def _run(self, inputs: Any, recorders: list[_LayerRecorder], *, stop_early: bool) -> Any:
        """The module's outputs; or None, if it stops early once the recorders have all that they need."""

        def stop_if_complete() -> None:
            if stop_early and all(recorder.complete for recorder in recorders):
                raise _StopForward

        with contextlib.ExitStack() as hooks, contextlib.suppress(_StopForward):
            for recorder in recorders:
                recorder.attach(hooks, stop_if_complete)
            return self.module(self._moved(inputs))
        return None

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
