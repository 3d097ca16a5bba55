"""PyTorch."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from relate import ModelCalls, ModelFacts, ModelLibrary, RelateError

Forward = Callable[[Tensor], Any]

#: Outputs that differ by up to so many times their rounding are the same.
ROUNDING_MARGIN = 4
#: Fewer outputs between 0 and 1 may be chance, and get no note that they look like probabilities.
LEAST_ROWS_FOR_DOUBT = 8
#: Outputs are probabilities if each row's add up to 1 so nearly.
SUM_TOLERANCE = 1e-5
#: The least probability: near the smallest number of single precision, so that hardly any is raised.
PROBABILITY_FLOOR = 1e-30
#: Two calls that differ by more, relatively and absolutely, show dropout and not just rounding.
REPEAT_TOLERANCES = (1e-3, 1e-5)

SQUASHES = {
    "sigmoid": "sigmoid",
    "sigmoid_": "sigmoid",
    "special_expit": "sigmoid",
    "softmax": "softmax",
    "_softmax": "softmax",
    "log_softmax": "log-softmax",
    "_log_softmax": "log-softmax",
}

_lock = threading.Lock()
#: For each part that was in training mode, how many calls now hold it in evaluation mode.
_holds: Counter[int] = Counter()


class PyTorch(ModelLibrary):
    """PyTorch's modules: plain, traced, scripted or exported."""

    name = package = "torch"

    def facts(self, model: Any, offered: list[str]) -> ModelFacts:
        if isinstance(model, torch.export.ExportedProgram):
            return ModelFacts(inner=model.module())
        if not isinstance(model, nn.Module):
            return ModelFacts()
        if isinstance(getattr(model, "_orig_mod", None), nn.Module):  # from torch.compile
            return ModelFacts(inner=model._orig_mod)
        name = getattr(model, "original_name", type(model).__name__)
        return ModelFacts(form="array", description=f"the module {name}")

    def calls(self, model: Any, rows: Any) -> ModelCalls:
        if not isinstance(model, nn.Module):
            if not callable(model):
                raise RelateError(f"A {type(model).__name__} is not a model; pass a module or a function.")
            return ModelCalls(model, model)
        through, found = _runner(model, rows)
        whole = through(model)
        if not isinstance(found, Tensor) or found.ndim not in (1, 2) or not found.is_floating_point():
            return ModelCalls(whole, whole)
        dtypes = {found.dtype, *(weight.dtype for weight in model.parameters() if weight.is_floating_point())}
        outputs, precision = _columns(found), max(torch.finfo(dtype).eps for dtype in dtypes)
        several, in_range = outputs.shape[1] > 1, bool(((outputs >= 0) & (outputs <= 1)).all())

        def equals(other: Tensor) -> bool:
            relative = ROUNDING_MARGIN * precision
            return other.shape == outputs.shape and torch.allclose(other, outputs, relative, precision)

        watch = _LastSquash()
        through(lambda inputs: watch.logits_of(model, inputs))(rows)
        if watch.name:
            logits = through(lambda inputs: _LastSquash().logits_of(model, inputs))
            shared: dict[str, Any] = {"raw": whole, "precision": precision}
            scores, ending = _columns(logits(rows)), f"The module ends in a {watch.name}, so it was read as"
            notes = [f"{ending} a classifier; scale='raw' takes its outputs as they are."]
            if equals(scores.sigmoid()):
                if several:
                    notes = [f"{ending} giving several labels; scale='raw' takes its outputs as they are."]
                return ModelCalls(logits, whole, "logits", separate=several, notes=notes, **shared)
            if several and equals(scores.softmax(1)):
                return ModelCalls(logits, whole, "logits", notes=notes, **shared)
            if several and equals(scores.log_softmax(1)):
                chances = through(lambda inputs: model(inputs).cpu().double().exp())
                return ModelCalls(logits, chances, "logits", notes=notes, **shared)
            if equals(torch.hstack([-scores, scores]).sigmoid()) and scores.shape[1] == 1:
                both = through(lambda inputs: _LastSquash().logits_of(model, inputs) * _halves(inputs))
                return ModelCalls(both, whole, "logits", notes=notes, **shared)
        if not several:
            doubt = (
                "The module's outputs lie between 0 and 1. If they are probabilities, even a logistic "
                "regression seems to interact on them; pass a function that returns their logit."
            )
            notes = [doubt] if in_range and len(outputs) >= LEAST_ROWS_FOR_DOUBT else []
            return ModelCalls(whole, whole, precision=precision, notes=notes)
        note = "The module's outputs were read as class {}; scale='raw' takes them as they are."
        if in_range and (outputs.sum(1) - 1).abs().max() < SUM_TOLERANCE:
            notes = [note.format("probabilities")]
            return ModelCalls(
                whole, whole, "probabilities", floor=PROBABILITY_FLOOR, precision=precision, notes=notes
            )
        chances = through(lambda inputs: model(inputs).cpu().double().softmax(1))
        return ModelCalls(whole, chances, "logits", precision=precision, notes=[note.format("logits")])


class _LastSquash(TorchDispatchMode):
    """Keeps what goes into a module's last sigmoid or softmax, since what comes out rounds to 0 or 1.

    It watches operators and not layers, so it sees into any ``forward``, and into traced modules.
    """

    name = ""
    logits: Tensor

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if name := SQUASHES.get(func.overloadpacket.__name__):
            self.name, self.logits = name, args[0].clone()
        return func(*args, **(kwargs or {}))

    def logits_of(self, module: nn.Module, inputs: Tensor) -> Tensor:
        with torch.jit.optimized_execution(False), self:  # a fused sigmoid would go unseen
            outputs = module(inputs)
        if self.name and self.logits.numel() % len(inputs):
            self.name = ""  # it squashed a weight, and not the rows
        return self.logits.reshape(len(inputs), -1) if self.name else outputs


def _halves(inputs: Tensor) -> Tensor:
    return torch.tensor([-0.5, 0.5], device=inputs.device)


def _columns(outputs: Tensor) -> Tensor:
    return outputs.reshape(len(outputs), -1).cpu().double()


def _runner(module: nn.Module, rows: Any) -> tuple[Callable[[Forward], Callable[[Any], Any]], Any]:
    """What turns a function of tensors into one of rows as this module needs them; and its first outputs."""
    tensors = [*module.parameters(), *module.buffers()]
    like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(0))
    parts, size = list(module.modules()), _fixed_batch(module)

    def through_as(dtype: torch.dtype) -> Callable[[Forward], Callable[[Any], Any]]:
        def through(forward: Forward) -> Callable[[Any], Any]:
            def call(rows: Any) -> Any:
                inputs = _tensor(rows, dtype).to(like.device)
                with _evaluating(parts), torch.no_grad():
                    if size is None:
                        return forward(inputs)
                    padded = torch.cat([inputs, inputs[[0] * (-len(inputs) % size)]])
                    return torch.cat([forward(batch) for batch in padded.split(size)])[: len(inputs)]

            return call

        return through

    # Nothing tells whether a module's forward wants numbers or positions, so both are tried.
    dtypes = [like.dtype, torch.long, torch.float64]
    if np.asarray(_dense(rows)).dtype.kind in "iu" and any(
        isinstance(part, nn.Embedding | nn.EmbeddingBag) for part in parts
    ):
        dtypes.insert(0, torch.long)
    recorded = isinstance(module, torch.jit.ScriptModule | torch.fx.GraphModule)
    before = [(buffer, buffer.clone()) for buffer in module.buffers()] if recorded else []
    errors = []
    for dtype in dict.fromkeys(dtypes):
        try:
            outputs = through_as(dtype)(module)(rows)
        except (RuntimeError, TypeError, IndexError, AssertionError, RelateError) as error:
            errors.append(error)
            continue
        if recorded and isinstance(outputs, Tensor):
            _check_recorded(before, outputs, through_as(dtype)(module)(rows))
        return through_as(dtype), outputs
    if isinstance(errors[0], RelateError):
        raise errors[0]
    # With the right type, an embedding says that a position is out of its range.
    cause = next((error for error in errors if isinstance(error, IndexError)), errors[0])
    raise RelateError(
        f"The module does not take the table as one tensor ({str(cause).strip().splitlines()[-1]}); "
        "pass a function that takes rows, prepares the module's inputs and calls it."
    ) from cause


def _check_recorded(before: list[tuple[Tensor, Tensor]], first: Tensor, second: Tensor) -> None:
    changed = [(buffer, old) for buffer, old in before if not torch.allclose(buffer, old, 0, 0, True)]
    for buffer, old in changed:
        buffer.detach().copy_(old)
    if changed or not torch.allclose(first, second, *REPEAT_TOLERANCES, equal_nan=True):
        raise RelateError(
            "The module was traced or exported in training mode, and cannot leave it; "
            "call eval() on the original, and trace or export that again."
        )


def _fixed_batch(module: nn.Module) -> int | None:
    """The one number of rows that an exported module takes, unless that was left free."""
    if not isinstance(module, torch.fx.GraphModule):
        return None
    example = next((node.meta.get("val") for node in module.graph.nodes if node.op == "placeholder"), None)
    return example.shape[0] if isinstance(example, Tensor) and type(example.shape[0]) is int else None


def _dense(rows: Any) -> Any:
    if isinstance(rows, Tensor):
        return rows.cpu().double() if rows.is_floating_point() else rows.cpu()
    return rows.toarray() if hasattr(rows, "toarray") else rows


def _tensor(rows: Any, dtype: torch.dtype) -> Tensor:
    array = np.asarray(_dense(rows))
    try:
        array = array.copy() if array.dtype.kind in "fiub" else array.astype(float)
    except (TypeError, ValueError):
        raise RelateError(
            "An nn.Module takes numbers, but the table holds other values; "
            "encode them, or pass a function that encodes rows and calls the module."
        ) from None
    if not dtype.is_floating_point and array.dtype.kind == "f" and (array % 1 != 0).any():
        raise RelateError("The module looks its inputs up in an embedding, so they must be whole numbers.")
    return torch.as_tensor(array, dtype=dtype)


@contextlib.contextmanager
def _evaluating(parts: list[nn.Module]) -> Iterator[None]:
    """Evaluation mode until the last thread that needs it has finished."""
    with _lock:
        # A frozen module has no mode.
        held = [part for part in parts if getattr(part, "training", False) or id(part) in _holds]
        for part in held:
            _holds[id(part)] += 1
            part.training = False
    try:
        yield
    finally:
        with _lock:
            for part in held:
                _holds[id(part)] -= 1
                if not _holds[id(part)]:
                    del _holds[id(part)]
                    part.training = True
