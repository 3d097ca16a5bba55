"""Where a user's model failed, and which of its layers could be the concepts, for error messages."""

import contextlib
import functools
import traceback
from collections import Counter
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn


def name_in(model: nn.Module, layer: nn.Module) -> str | None:
    """The layer's name in the model, if it is a part of it."""
    return next((name for name, part in model.named_modules() if part is layer), None)


def failed_layer(model: nn.Module, error: BaseException) -> str | None:
    """The innermost of the model's layers that was running when the error was raised."""
    owners = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    names = [name_in(model, owner) for owner in owners if isinstance(owner, nn.Module)]
    return next(filter(None, reversed(names)), None)


def layers_of_width(model: nn.Module, run: Callable[[], Any], width: int) -> list[str]:
    """The layers that give ``width`` numbers a row during ``run``, over all their calls or members."""
    widths: Counter[str] = Counter()

    def record(name: str, _layer: nn.Module, _inputs: Any, outputs: Any) -> None:
        if isinstance(outputs, Tensor):
            widths[name] += outputs.shape[1:].numel()

    # What follows the concepts may fail, and is of no interest here.
    with contextlib.ExitStack() as hooks, contextlib.suppress(Exception):
        for name, layer in model.named_modules():
            is_container = isinstance(layer, nn.ModuleList | nn.ModuleDict)
            for member in layer.children() if is_container else [layer]:
                hooks.enter_context(member.register_forward_hook(functools.partial(record, name)))
        run()
    return [name for name, total in widths.items() if name and total == width]
