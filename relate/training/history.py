"""What happened during a fit, with its progress bar and its checkpoints."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm.auto import tqdm

from relate.runtime import ranks
from relate.training.resuming import Checkpoints
from relate.training.states import Stateful

# The trace of the probabilities is thinned to stay under this many numbers.
MOST_TRACE_VALUES = 2_000_000


class History(Stateful):
    state = ("_records", "_trace", "step")

    def __init__(self, progress: bool | str = False, checkpoints: Checkpoints | None = None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        shown = watched if progress == "auto" else bool(progress)
        self._bar = tqdm(disable=not (shown and ranks.writes()), unit=" steps", leave=False)
        self._records: list[dict[str, Any]] = []
        self._trace: dict[int, Tensor] = {}
        self._phase, self.step = "", 0
        self._checkpoints = checkpoints
        #: The phase in which Ctrl-C ended the fit.
        self.interrupted: str | None = None
        #: The phase that a checkpoint takes the fit to.
        self.resumed_in = None if checkpoints is None else checkpoints.phase

    @property
    def phase(self) -> str:
        return self._phase

    @property
    def skipping(self) -> bool:
        """Whether a resumed fit is still passing over what it did before."""
        return self._checkpoints is not None and self._checkpoints.skipping

    def steps(self, phase: str, limit: int, parts: list[Any]) -> Iterator[int]:
        """Begin a phase and count its steps from 1. ``parts`` are all that they change, for checkpoints."""
        self.begin(phase, limit)
        if self._checkpoints is None:
            return iter(range(1, limit + 1))
        return self._checkpoints.steps(phase, limit, [self, *parts])

    def finish(self, network: torch.nn.Module) -> None:
        if self._checkpoints is not None:
            self._checkpoints.finish([self, network])

    def begin(self, phase: str, most_steps: int, unit: str = " steps") -> None:
        self._phase, self._bar.unit = phase, unit
        self._bar.set_description(phase, refresh=False)
        self._bar.reset(most_steps)

    def advance(self) -> None:
        self.step += 1
        self._bar.update()

    def record(self, training: Mapping[str, float], held_out: Mapping[str, float], adjacency: Tensor) -> None:
        linked = (adjacency + adjacency.mT > 0.5).any(0)
        figures = {"edges": int(linked.triu(1).sum()), **training}
        figures |= {f"held_out_{name}": loss for name, loss in held_out.items()}
        self._records.append({"step": self.step, "phase": self._phase, **figures})
        self._bar.set_postfix({key: figures[key] for key in ("edges", "held_out_task") if key in figures})

    def trace(self, probabilities: Tensor) -> None:
        # It stays on its device, since a copy to the host would wait for every step so far.
        self._trace[self.step] = probabilities.detach().to(torch.float32, copy=True)
        if len(self._trace) > 3 and len(self._trace) * probabilities.numel() > MOST_TRACE_VALUES:
            for step in list(self._trace)[1:-1:2]:
                del self._trace[step]

    def traced(self) -> tuple[np.ndarray | None, tuple[int, ...]]:
        snapshots = [snapshot.cpu().numpy() for snapshot in self._trace.values()]
        return np.stack(snapshots) if snapshots else None, tuple(self._trace)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._records, columns=None if self._records else ["step", "phase", "edges"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
