"""One fit on the processes that torchrun starts.

Every rank holds the whole table and follows one stream of random numbers, so all draw the same
batch and the same graph. Each then computes on its own part of the batch. Outside ``together``
everything here does what a single process would.
"""

import atexit
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from relate.errors import RelateError, listing
from relate.runtime.nesting import part_of_larger_work

Value = TypeVar("Value")

_TOGETHER = ContextVar("together", default=False)


def _launched() -> tuple[int, int]:
    """This process's rank, and how many there are."""
    if os.environ.get("RELATE_DATA_PARALLEL") == "0" or not distributed.is_available():
        return 0, 1
    if distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    if distributed.is_torchelastic_launched():
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1


def writes() -> bool:
    """Whether this is the process that writes models and shows progress."""
    return _launched()[0] == 0


def rank() -> int:
    return distributed.get_rank() if _TOGETHER.get() else 0


def count() -> int:
    return distributed.get_world_size() if _TOGETHER.get() else 1


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Work with the other ranks, if there are any."""
    joins = _launched()[1] > 1 and not part_of_larger_work()
    if joins and not distributed.is_initialized():
        gpus = torch.cuda.is_available() and distributed.is_nccl_available()
        distributed.init_process_group("cpu:gloo,cuda:nccl" if gpus else "gloo")
        atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
    token = _TOGETHER.set(joins)
    try:
        yield
    finally:
        _TOGETHER.reset(token)


def gathered(value: Value) -> list[Value]:
    """Every rank's value, in the order of the ranks."""
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values


def from_first(work: Callable[[], Value]) -> Value:
    """What the first rank finds. Its refusal is raised on all, so that none is left waiting."""
    if count() == 1:
        return work()
    message: list[Any] = [None]
    if rank() == 0:
        try:
            message = [work()]
        except RelateError as error:
            message = [error]
    distributed.broadcast_object_list(message, 0)
    if isinstance(message[0], RelateError):
        raise message[0]
    return message[0]


def check_same(description: dict[str, Any]) -> None:
    """Refuse to go on where the ranks were given different work."""
    first, *others = gathered(description)
    if differing := [key for key in first if any(other[key] != first[key] for other in others)]:
        raise RelateError(
            f"The ranks differ in {listing(differing)}; give every rank the same settings and all the "
            "rows, which relate shares out itself."
        )


@contextlib.contextmanager
def own_part(rows: int, device: torch.device) -> Iterator[tuple[slice, float]]:
    """This rank's rows of a batch, and the weight that makes the ranks' mean loss that of the batch.

    Inside, random numbers (dropout's) are the rank's own, and leave the common stream where it was.
    """
    own = len(range(rank(), rows, count()))
    seed = int(torch.randint(2**31 - count(), (), device="cpu")) + rank()
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        # A rank that is left without rows still has to take part, with a row of no weight.
        yield slice(rank(), None, count()) if own else slice(1), own * count() / rows


class _Trained(nn.Module):
    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        super().__init__()
        self.trained = nn.ParameterList(parameters)

    def forward(self, losses: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        return losses()


def replicated(parameters: Iterable[nn.Parameter]) -> nn.Module:
    """Calls a function for its losses, whose gradients in these parameters are averaged over the ranks.

    Weights and gates are trained in turn, so it is a set of parameters that is wrapped, not the network.
    """
    return DistributedDataParallel(_Trained(parameters), find_unused_parameters=True)


@torch.no_grad()
def share_state(module: nn.Module, *, parameters: bool = True) -> None:
    """Give every rank the first one's buffers, such as running statistics, and parameters."""
    state = [value for value in module.state_dict(keep_vars=True).values() if isinstance(value, Tensor)]
    shared = [value for value in state if parameters or not isinstance(value, nn.Parameter)]
    for dtype in dict.fromkeys(value.dtype for value in shared):
        alike = [value for value in shared if value.dtype == dtype]
        message = torch.cat([value.flatten() for value in alike])
        distributed.broadcast(message, 0)
        for value, sent in zip(alike, message.split([value.numel() for value in alike]), strict=True):
            value.copy_(sent.view(value.shape))
