"""Around the loop: the seed and the device, the other ranks, checkpoints, Ctrl-C and stability."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any

import joblib
import numpy as np
import torch

from relate.errors import RelateError, warn
from relate.inference.dependence.survey import Survey
from relate.interfaces.plugin import Plugin, name_of
from relate.interfaces.structure import Structure
from relate.interfaces.task import Task
from relate.model.fitted import FittedModel
from relate.model.network import Network
from relate.results.graph import Graph
from relate.runtime import ranks
from relate.runtime.devices import choose_device
from relate.runtime.files import PathLike
from relate.runtime.interrupts import UNFINISHED, keeps_work, unfinished
from relate.runtime.jobs import check_n_jobs
from relate.runtime.seeds import choose_seed, seeded
from relate.runtime.version import VERSION
from relate.storage.checkpoints import Folder
from relate.training import stability
from relate.training.history import History
from relate.training.members import blind_to_validation
from relate.training.phases import SETTLED, describe_graph, train
from relate.training.preparation import Prepared, announce
from relate.training.resuming import Checkpoints
from relate.training.steps import Schedule

#: Rows that are hashed at a time, which bounds the memory.
DIGEST_BATCH = 1024


@dataclasses.dataclass(frozen=True)
class Run:
    """One call of ``fit`` or ``learn_graph``."""

    structure: Structure
    task: Task | None
    schedule: Schedule
    _: dataclasses.KW_ONLY
    stability: int
    n_jobs: int | None
    checkpoint: PathLike | None
    device: Any
    random_state: Any
    progress: bool | str

    def fit(self, prepare: Callable[..., Prepared]) -> FittedModel:
        """Prepare the rows, train on them, measure the graph, and refit for its stability if asked.

        ``prepare(device=, seed=)`` gives the rows.
        """
        stability.check_count(self.stability)
        check_n_jobs(self.n_jobs)
        with ranks.together():
            folder = None if self.checkpoint is None else Folder(self.checkpoint)
            seed = self._seed(folder)
            device = choose_device(self.device)
            data = prepare(device=device, seed=seed)
            if self.stability:
                stability.check_rows(data)
            self._check_same_fit(data, seed, folder)

            checkpoints = None if folder is None else Checkpoints(folder, device)
            with History(self.progress, checkpoints) as history:
                with seeded(seed, device):
                    network, graph, notices = self._train(data, history)
                if self.stability and not unfinished(notices):
                    graph, notices = self._with_stability(graph, data, seed, folder, history)

        structure_notices = announce(network.structure)
        if not unfinished(notices):
            notices += self._unmeasured_notices(graph)
        for notice in notices:
            warn(notice)
        notices = [*data.notices, *structure_notices, *notices]
        return FittedModel(network.cpu(), data.encoding, graph, history.table(), notices, seed, data.classes)

    def _seed(self, folder: Folder | None) -> int:
        """The user's seed, or else the checkpoint's, or else a new one. All ranks get the same."""
        given = self.random_state
        if given is None and folder is not None:
            given = folder.seed
        return ranks.from_first(lambda: choose_seed(given))

    def _check_same_fit(self, data: Prepared, seed: int, folder: Folder | None) -> None:
        """Refuse to go on if another rank, or the checkpoint, has other data or settings."""
        if folder is None and ranks.count() == 1:
            return
        description = self._description(data, seed)
        ranks.check_same(description | {"stability": self.stability})
        if folder is not None:
            folder.claim(description)

    def _train(self, data: Prepared, history: History) -> tuple[Network, Graph, list[str]]:
        """The network, its graph, and a notice if Ctrl-C left them unfinished."""
        survey = Survey(data.rows)
        network = train(
            self.structure, self.task, data.fitting, data.validation, self.schedule, history, survey=survey
        )
        classes = data.encoding.classes or ()

        def unmeasured(state: str) -> tuple[Network, Graph, list[str]]:
            graph = describe_graph(network, None, classes, history)
            return network, graph, [self._unfinished_notice(history, state)]

        interrupted = history.interrupted is not None
        if interrupted and history.interrupted not in SETTLED:
            return unmeasured("Its graph is not settled, so its edges may be false, and none is measured.")
        try:
            blind = blind_to_validation(network)
            graph = describe_graph(
                blind, data.validation, classes, history, survey=survey, max_steps=self.schedule.max_steps
            )
        except KeyboardInterrupt:
            if interrupted or not keeps_work():  # a second Ctrl-C means stop
                raise
            return unmeasured("Its graph and weights are final, but its edges are not measured.")

        notices = []
        if interrupted:
            notices.append(self._unfinished_notice(history, "Its graph is final, but not its weights."))
        return network, graph, notices

    def _with_stability(
        self, graph: Graph, data: Prepared, seed: int, folder: Folder | None, history: History
    ) -> tuple[Graph, list[str]]:
        refit = stability.Refit(self.structure, self.task, data.rows, data.fraction, self.schedule, seed)
        return stability.with_stability(graph, refit, self.stability, self.n_jobs, folder, history)

    def _unmeasured_notices(self, graph: Graph) -> list[str]:
        """A notice for each of ``task_use`` and ``dependence`` that some kept edges lack."""
        edges = graph.edges()
        remedy = "a sparser graph"
        if self.schedule.max_steps is not None:
            remedy += ", or a larger max_steps,"

        notices = []
        if self.task is not None and len(edges) and np.isnan(graph._effects["task_use"]).all():
            notices.append(
                f"task_use is not measured: deleting each of {len(edges):,} edges in turn would take too "
                f"long; {remedy} has it."
            )
        if missing := int(edges["dependence"].isna().sum()):
            notices.append(
                f"dependence is not measured for {missing:,} of {len(edges):,} edges: their columns share "
                f"too few rows, or they are the least likely of too many; {remedy} has fewer such."
            )
        return notices

    def _unfinished_notice(self, history: History, state: str) -> str:
        """The notice of an interrupted fit. ``state`` is a sentence on how far it got."""
        sentences = [
            f"{UNFINISHED}: the fit was interrupted after {history.step:,} steps; this is the best so far.",
            state,
        ]
        if self.stability:
            sentences.append("Stability was not measured.")
        if self.checkpoint:
            sentences.append("Run it again with the same checkpoint to resume.")
        return " ".join(sentences)

    def _description(self, data: Prepared, seed: int) -> dict[str, Any]:
        """All that decides the result. The number of refits does not decide any one of them."""
        return {
            "relate": VERSION,
            "seed": seed,
            "data": _digest(data),
            "structure": _described(self.structure),
            "task": None if self.task is None else _described(self.task),
            **_plain(dataclasses.asdict(self.schedule)),
            "validation_fraction": data.fraction,
            "device": data.rows.device.type,
        }


def _digest(data: Prepared) -> str:
    """A hash of the rows as the loop sees them, so it also covers the columns' kinds and the split."""
    digest = hashlib.sha256(json.dumps(data.encoding.to_json(), default=str).encode())

    def add(tensors: Iterable[torch.Tensor | None]) -> None:
        for tensor in tensors:
            if tensor is not None:
                digest.update(tensor.cpu().numpy().tobytes())

    for rows in (data.fitting, data.validation):
        for batch in rows.batches(DIGEST_BATCH):
            add(batch)
    add([data.rows.repeats, data.rows.order])
    return digest.hexdigest()


def _described(plugin: Plugin) -> dict[str, Any]:
    """A plugin's name and settings, as JSON values."""
    try:
        return {"name": name_of(plugin), **_plain(plugin.get_params())}
    except Exception as error:
        raise RelateError(
            f"The settings of {name_of(plugin)!r} cannot be compared between runs or ranks ({error}); "
            "give it plain values."
        ) from error


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings as JSON values. What JSON cannot hold, such as an array, stands there as its hash."""

    def written(value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(value)
        if isinstance(value, np.generic):
            return value.item()
        return joblib.hash(value)

    return dict(json.loads(json.dumps(settings, default=written)))
