"""Checkpoints of a fit, from which it goes on to the very result that it would have had.

A resumed fit runs the same code from the start, with the same seed. The phases before the saved one
take no steps; the saved one gets back its weights, optimizers, batches and random numbers.
"""

import math
import time
from collections.abc import Iterator
from typing import Any

import torch

from relate.storage.checkpoints import Folder
from relate.training.states import capture, restore

#: The time between two checkpoints. Less loses less work in a crash, and spends more on writing.
SECONDS_APART = 30.0
NAME = "training"


class Checkpoints:
    """Saves the ``parts`` that a phase changes, and puts them back when a fit resumes."""

    def __init__(self, folder: Folder, device: torch.device) -> None:
        self._folder = folder
        self._device = device
        self._saved = folder.read(NAME)
        self.phase: str | None = None if self._saved is None else self._saved["phase"]

    @property
    def skipping(self) -> bool:
        """Whether the saved phase is still ahead."""
        return self._saved is not None

    def steps(self, phase: str, limit: int, parts: list[Any]) -> Iterator[int]:
        """The steps of a phase, counted from 1, that are still to be taken."""
        done = 0
        if self._saved is not None:
            if self._saved["phase"] != phase:
                return
            done = self._resume(parts)

        due = -math.inf  # a phase's first step is always saved
        for step in range(done + 1, limit + 1):
            yield step
            if time.monotonic() >= due:
                self._save(phase, step, parts)
                due = time.monotonic() + SECONDS_APART

    def finish(self, parts: list[Any]) -> None:
        """Save the end of the fit. If that is what was saved, every phase was skipped: restore it."""
        if self._saved is None:
            self._save("finished", 0, parts)
        else:
            self._resume(parts)

    def _save(self, phase: str, step: int, parts: list[Any]) -> None:
        gpu = torch.cuda.get_rng_state(self._device) if self._device.type == "cuda" else None
        state = {
            "phase": phase,
            "step": step,
            "parts": capture(parts),
            "random": [torch.get_rng_state(), gpu],
        }
        self._folder.write(NAME, state)

    def _resume(self, parts: list[Any]) -> int:
        """Restore the parts and the random generators, and return the number of steps already taken."""
        saved = self._saved
        self._saved = None
        restore(parts, saved["parts"])
        cpu, gpu = saved["random"]
        torch.set_rng_state(cpu)
        if gpu is not None:
            torch.cuda.set_rng_state(gpu, self._device)
        return int(saved["step"])
