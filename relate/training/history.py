"""What happened during a fit, and its progress bar."""

import sys
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm.auto import tqdm

# The trace of the probabilities is thinned to stay under this many numbers.
MOST_TRACE_VALUES = 2_000_000


class History:
    def __init__(self, progress: bool | str = False) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        shown = watched if progress == "auto" else bool(progress)
        self._bar = tqdm(disable=not shown, unit=" steps", leave=False)
        self._records: list[dict[str, Any]] = []
        self._trace: dict[int, np.ndarray] = {}
        self._phase, self.step = "", 0

    def begin(self, phase: str, most_steps: int) -> None:
        self._phase = phase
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
        self._trace[self.step] = probabilities.detach().to("cpu", torch.float32).numpy().copy()
        if len(self._trace) > 3 and len(self._trace) * probabilities.numel() > MOST_TRACE_VALUES:
            for step in list(self._trace)[1:-1:2]:
                del self._trace[step]

    def traced(self) -> tuple[np.ndarray | None, tuple[int, ...]]:
        return np.stack(list(self._trace.values())) if self._trace else None, tuple(self._trace)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._records, columns=None if self._records else ["step", "phase", "edges"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
