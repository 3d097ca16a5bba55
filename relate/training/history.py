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

#: The trace of the probabilities is thinned to stay under this many numbers: a coarser plot, a smaller file.
MOST_TRACE_VALUES = 2_000_000


def _shows_bar(progress: bool | str) -> bool:
    """With "auto", there is a bar in a notebook or a terminal. Under torchrun only one rank has it."""
    if not ranks.writes():
        return False
    if progress != "auto":
        return bool(progress)
    in_notebook = "ipykernel" in sys.modules
    in_terminal = sys.stderr is not None and sys.stderr.isatty()
    return in_notebook or in_terminal


class History(Stateful):
    """Counts a fit's steps over all its phases, and records its losses and edge probabilities."""

    state = ("_records", "_trace", "step")

    def __init__(self, progress: bool | str = False, checkpoints: Checkpoints | None = None) -> None:
        self._bar = tqdm(disable=not _shows_bar(progress), unit=" steps", leave=False)
        self._records: list[dict[str, Any]] = []
        self._trace: dict[int, Tensor] = {}
        self._phase = ""
        self.step = 0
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
        """Save the finished network; a fit that resumes from that checkpoint gets it back here."""
        if self._checkpoints is not None:
            self._checkpoints.finish([self, network])

    def begin(self, phase: str, most_steps: int, unit: str = " steps") -> None:
        """Name the present phase, and start the progress bar again."""
        self._phase = phase
        self._bar.unit = unit
        self._bar.set_description(phase, refresh=False)
        self._bar.reset(most_steps)

    def advance(self) -> None:
        self.step += 1
        self._bar.update()

    def record(self, training: Mapping[str, float], held_out: Mapping[str, float], adjacency: Tensor) -> None:
        """Add a row of losses and the number of edges. ``adjacency`` is ``[graphs, nodes, nodes]``."""
        linked = (adjacency + adjacency.mT > 0.5).any(0)  # [nodes, nodes]: in any graph, in either direction
        figures = {"edges": int(linked.triu(1).sum()), **training}
        figures |= {f"held_out_{name}": loss for name, loss in held_out.items()}
        self._records.append({"step": self.step, "phase": self._phase, **figures})
        shown = {key: figures[key] for key in ("edges", "held_out_task") if key in figures}
        self._bar.set_postfix(shown)

    def trace(self, probabilities: Tensor) -> None:
        """Keep a snapshot of the edge probabilities at this step."""
        # It stays on its device, since a copy to the host would wait for every step so far.
        self._trace[self.step] = probabilities.detach().to(torch.float32, copy=True)
        steps = list(self._trace)
        if len(steps) > 3 and len(steps) * probabilities.numel() > MOST_TRACE_VALUES:
            for step in steps[1:-1:2]:  # every other one, but never the first or the last
                del self._trace[step]

    def traced(self) -> tuple[np.ndarray | None, tuple[int, ...]]:
        """The snapshots, ``[snapshots, graphs, nodes, nodes]`` or None, and the step of each."""
        if not self._trace:
            return None, ()
        snapshots = [snapshot.cpu().numpy() for snapshot in self._trace.values()]
        return np.stack(snapshots), tuple(self._trace)

    def table(self) -> pd.DataFrame:
        """A row for each record: an estimator's ``history_``."""
        if not self._records:
            return pd.DataFrame([], columns=["step", "phase", "edges"])
        return pd.DataFrame(self._records)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
