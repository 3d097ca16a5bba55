"""Stability selection: would an edge appear again?

After Meinshausen and Bühlmann, with the complementary halves of Shah and Samworth.
"""

import contextlib
import dataclasses
import numbers
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from relate.data.rows import Rows
from relate.errors import RelateError
from relate.inference.dependence.survey import Survey
from relate.interfaces.structure import MeasuresDependence, Structure
from relate.interfaces.task import Task
from relate.results.graph import Graph
from relate.runtime.interrupts import UNFINISHED, keeps_work
from relate.runtime.jobs import run_jobs
from relate.runtime.seeds import job_seed, seeded
from relate.storage.checkpoints import Folder
from relate.training.effects import measure_edges
from relate.training.history import History
from relate.training.phases import train
from relate.training.preparation import FEWEST_ROWS, Prepared
from relate.training.steps import Schedule

#: The strength's middle value over the refits, and the ends of its interval.
QUANTILES = (0.5, 0.05, 0.95)

#: ``kept``, ``score`` and, where it was measured, ``dependence``: each ``[graphs, nodes, nodes]``.
Found = dict[str, np.ndarray]


def check_count(stability: Any) -> None:
    if not isinstance(stability, numbers.Integral) or stability < 0 or stability == 1:
        raise RelateError(
            f"stability must be a number of refits from 2 up, or 0 for none, not {stability!r}."
        )


def check_rows(data: Prepared) -> None:
    """Each half must have enough to be split again, into fitting and validation rows."""
    if len(data.rows) < 2 * FEWEST_ROWS:
        raise RelateError(
            f"Stability halves the rows, so it needs at least {2 * FEWEST_ROWS}, not {len(data.rows)}."
        )
    if data.rows.repeats is not None and len(data.rows.repeats.unique()) < 4:
        raise RelateError("Stability refits on half of the groups, so it needs at least 4; use finer groups.")


@dataclass(frozen=True)
class Refit:
    """Learns the graph from one half of the rows. The encoding is the whole fit's, so the nodes are too."""

    structure: Structure
    task: Task | None
    rows: Rows
    validation_fraction: float
    schedule: Schedule
    seed: int

    def __call__(self, number: int) -> Found:
        seed = job_seed(self.seed, 1, number)
        parts = self.positions(number)
        fitting, validation, half = (
            self.rows.subset(torch.from_numpy(part).to(self.rows.device))
            for part in (*parts, np.union1d(*parts))
        )
        survey = Survey(half)
        with seeded(seed, self.rows.device), History() as history:
            network = train(
                self.structure,
                self.task,
                fitting,
                validation,
                self.schedule,
                history,
                graph_only=True,
                survey=survey,
            )
        found = {"kept": network.edges.joined().cpu().numpy() > 0, "score": network.scores().cpu().numpy()}
        # Any other structure is judged on its own score, which is what it chooses its edges by.
        if self.structure.needs_validation and isinstance(network.structure, MeasuresDependence):
            figures = measure_edges(network, survey, None, self.schedule.max_steps)
            found["dependence"] = figures["dependence"].astype(np.float32)
        return found

    def positions(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """A refit's fitting and validation rows. Refits 2k and 2k + 1 share none."""
        half = self._split(np.arange(len(self.rows)), 0.5, job_seed(self.seed, 0, number // 2))[number % 2]
        if not self.structure.needs_validation:
            return half, half
        return self._split(half, self.validation_fraction, job_seed(self.seed, 2, number))

    def _split(self, positions: np.ndarray, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rows = self.rows.subset(torch.from_numpy(positions).to(self.rows.device))
        first, second = (part.cpu().numpy() for part in rows._split(fraction, seed))
        return positions[first], positions[second]


def with_stability(
    graph: Graph, refit: Refit, count: int, n_jobs: int | None, folder: Folder | None, history: History
) -> tuple[Graph, list[str]]:
    """The graph with each edge's frequency and strength over the refits, and notices of those it lacks."""
    saved = {number: folder.read(f"refit-{number}") for number in range(count)} if folder else {}
    found: dict[int, Found] = {number: arrays for number, arrays in saved.items() if arrays is not None}
    waiting, failures, notices = [n for n in range(count) if n not in found], {}, []
    history.begin("stability", len(waiting), unit=" refits")
    try:
        with contextlib.closing(run_jobs(refit, waiting, n_jobs)) as outcomes:
            for number, arrays, failure in outcomes:
                history.advance()
                if failure is not None:
                    failures[number] = failure
                    continue
                if folder:
                    folder.write(f"refit-{number}", arrays)
                found[number] = arrays
    except KeyboardInterrupt:
        if not keeps_work():
            raise
        notices.append(
            f"{UNFINISHED}: stability selection was interrupted after {len(found)} of {count} refits."
        )
    if failures:
        reason, times = Counter(failures[number] for number in sorted(failures)).most_common(1)[0]
        which = "The cause" if times == len(failures) else "The commonest cause"
        notices.append(
            f"{len(failures)} of {count} stability refits failed and are not counted. {which}: {reason}"
        )
    if len(found) < 2:
        return graph, [*notices, "The graph has no edge frequencies, since fewer than two refits finished."]
    return summarised(graph, [found[number] for number in sorted(found)]), notices


def summarised(graph: Graph, refits: list[Found]) -> Graph:
    kept = np.stack([found["kept"] for found in refits])  # [refits, graphs, nodes, nodes]
    measured = all(
        "dependence" in found and np.isfinite(found["dependence"][found["kept"]]).all() for found in refits
    )
    strength = np.stack([found["dependence" if measured else "score"] for found in refits])
    if measured:  # deleting an edge that is not there costs nothing
        strength = np.where(kept, strength, 0)
    if graph.labels:  # the classes together come last, joined as Graph.edges joins them
        kept = np.concatenate([kept, kept.any(1, keepdims=True)], 1)
        joined = strength.sum(1, keepdims=True) if measured else strength.max(1, keepdims=True)
        strength = np.concatenate([strength, joined], 1)
    figures = np.concatenate([kept.mean(0)[None], np.quantile(strength, QUANTILES, axis=0)])
    return dataclasses.replace(
        graph, refits=len(refits), strength="dependence" if measured else graph.score, _stability=figures
    )
