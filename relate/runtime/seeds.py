"""Choosing a seed, and seeding torch with it."""

import contextlib
import numbers
import secrets
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from relate.errors import RelateError

_GENERATOR_LOCK = threading.RLock()


@contextlib.contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's generators, which plugins draw from as usual, and put them back afterwards."""
    gpus = [device] if device is not None and device.type not in ("cpu", "meta") else []
    kind = gpus[0].type if gpus else "cuda"
    # The generators are the process's, so fits in threads take turns.
    with _GENERATOR_LOCK, torch.random.fork_rng(gpus, device_type=kind), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            module = torch.get_device_module(kind)
            with module.device(gpu) if hasattr(module, "device") else contextlib.nullcontext():  # mps has one
                module.manual_seed(seed)
        yield


def choose_seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(31)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    if isinstance(random_state, numbers.Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    raise RelateError(
        f"random_state must be None or a whole number from 0 to 2**32 - 1, not {random_state!r}."
    )


def job_seed(*key: int) -> int:
    """A seed that depends on the job alone, not on who runs it or when."""
    return int(np.random.SeedSequence(key).generate_state(1)[0])
