"""Stability selection: would an edge appear again?

After Meinshausen and Bühlmann, with the complementary halves of Shah and Samworth.
"""

import contextlib
import dataclasses
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from relate.data.rows import Rows
from relate.errors import RelateError, check_number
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
#: A frequency or an interval needs at least this many refits.
FEWEST_REFITS = 2
#: Each half needs one group to fit and one to validate on.
FEWEST_GROUPS = 4
#: A refit's three independent streams of random numbers.
HALVING_STREAM, TRAINING_STREAM, VALIDATION_STREAM = range(3)

#: ``kept``, ``score`` and, where it was measured, ``dependence``: each ``[graphs, nodes, nodes]``.
Found = dict[str, np.ndarray]


def check_count(stability: Any) -> None:
    """Refuse a number of refits that gives no frequency."""
    least = 0 if stability == 0 else FEWEST_REFITS
    check_number("stability (the number of refits, or 0 for none)", stability, whole=True, least=least)


def check_rows(data: Prepared) -> None:
    """Each half must have enough to be split again, into fitting and validation rows."""
    if len(data.rows) < 2 * FEWEST_ROWS:
        raise RelateError(
            f"Stability halves the rows, so it needs at least {2 * FEWEST_ROWS}, not {len(data.rows)}."
        )
    if data.rows.repeats is not None and len(data.rows.repeats.unique()) < FEWEST_GROUPS:
        raise RelateError(
            f"Stability refits on half of the groups, so it needs at least {FEWEST_GROUPS}; use finer groups."
        )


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
        """Run the refit of this number. It depends on no other, so they may run in any order."""
        fitting, validation = self.positions(number)
        survey = Survey(self._subset(np.union1d(fitting, validation)))
        seed = job_seed(self.seed, TRAINING_STREAM, number)
        with seeded(seed, self.rows.device), History() as history:
            network = train(
                self.structure,
                self.task,
                self._subset(fitting),
                self._subset(validation),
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
        pair, side = divmod(number, 2)
        halves = self._split(np.arange(len(self.rows)), 0.5, job_seed(self.seed, HALVING_STREAM, pair))
        half = halves[side]
        if not self.structure.needs_validation:
            return half, half
        return self._split(half, self.validation_fraction, job_seed(self.seed, VALIDATION_STREAM, number))

    def _subset(self, positions: np.ndarray) -> Rows:
        return self.rows.subset(torch.from_numpy(positions).to(self.rows.device))

    def _split(self, positions: np.ndarray, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Of some rows' positions, those that are kept and a share that is set aside. Groups stay whole."""
        kept, aside = self._subset(positions)._split(fraction, seed)
        return positions[kept.cpu().numpy()], positions[aside.cpu().numpy()]


def with_stability(
    graph: Graph, refit: Refit, count: int, n_jobs: int | None, folder: Folder | None, history: History
) -> tuple[Graph, list[str]]:
    """The graph with each edge's frequency and strength over the refits, and notices of those it lacks."""
    finished = _saved_refits(folder, count)
    waiting = [number for number in range(count) if number not in finished]
    failures: dict[int, str] = {}
    notices = []

    history.begin("stability", len(waiting), unit=" refits")
    try:
        with contextlib.closing(run_jobs(refit, waiting, n_jobs)) as outcomes:
            for number, found, failure in outcomes:
                history.advance()
                if failure is not None:
                    failures[number] = failure
                    continue
                if folder is not None:
                    folder.write(f"refit-{number}", found)
                finished[number] = found
    except KeyboardInterrupt:
        if not keeps_work():
            raise
        notices.append(
            f"{UNFINISHED}: stability selection was interrupted after {len(finished)} of {count} refits."
        )

    if failures:
        notices.append(_failure_notice(failures, count))
    if len(finished) < FEWEST_REFITS:
        notices.append("The graph has no edge frequencies, since fewer than two refits finished.")
        return graph, notices
    in_order = [finished[number] for number in sorted(finished)]
    return summarised(graph, in_order), notices


def _saved_refits(folder: Folder | None, count: int) -> dict[int, Found]:
    """The refits that an earlier run left in the checkpoint, by number."""
    if folder is None:
        return {}
    saved = {number: folder.read(f"refit-{number}") for number in range(count)}
    return {number: found for number, found in saved.items() if found is not None}


def _failure_notice(failures: dict[int, str], count: int) -> str:
    """How many refits failed, and mostly why. Of causes that tie, it names the earliest refit's."""
    causes = Counter(failures[number] for number in sorted(failures))
    cause, _ = causes.most_common(1)[0]
    which = "The cause" if len(causes) == 1 else "The commonest cause"
    return f"{len(failures)} of {count} stability refits failed and are not counted. {which}: {cause}"


def summarised(graph: Graph, refits: list[Found]) -> Graph:
    """The graph with each edge's selection frequency, and the quantiles of its strength over the refits.

    The strength is the dependence if every refit measured it, and otherwise the structure's score.
    """
    kept = np.stack([found["kept"] for found in refits])  # [refits, graphs, nodes, nodes]
    if all(_has_dependence(found) for found in refits):
        strength_name = "dependence"
        dependence = np.stack([found["dependence"] for found in refits])
        strength = np.where(kept, dependence, 0)  # deleting an edge that is not there costs nothing
        over_classes = strength.sum(1, keepdims=True)
    else:
        strength_name = graph.score
        strength = np.stack([found["score"] for found in refits])
        over_classes = strength.max(1, keepdims=True)

    if graph.labels:  # the classes together come last, joined as Graph.edges joins them
        kept = np.concatenate([kept, kept.any(1, keepdims=True)], 1)
        strength = np.concatenate([strength, over_classes], 1)

    frequency = kept.mean(0, keepdims=True)  # [1, graphs, nodes, nodes]
    quantiles = np.quantile(strength, QUANTILES, axis=0)  # [3, graphs, nodes, nodes]
    figures = np.concatenate([frequency, quantiles])
    return dataclasses.replace(graph, refits=len(refits), strength=strength_name, _stability=figures)


def _has_dependence(found: Found) -> bool:
    """Whether a refit measured the dependence of every edge that it kept."""
    if "dependence" not in found:
        return False
    return bool(np.isfinite(found["dependence"][found["kept"]]).all())
