"""Around the loop: the seed and the device, the other ranks, checkpoints, Ctrl-C and stability."""

import dataclasses
import hashlib
import itertools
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
        """``prepare(device=, seed=)`` gives the rows."""
        stability.check_count(self.stability)
        check_n_jobs(self.n_jobs)
        with ranks.together():
            folder = None if self.checkpoint is None else Folder(self.checkpoint)
            given = folder.seed if folder and self.random_state is None else self.random_state
            seed = ranks.from_first(lambda: choose_seed(given))
            device = choose_device(self.device)
            data = prepare(device=device, seed=seed)
            if self.stability:
                stability.check_rows(data)
            if folder or ranks.count() > 1:
                description = self._description(data, seed)
                ranks.check_same(description | {"stability": self.stability})
                if folder:
                    folder.claim(description)
            with History(self.progress, Checkpoints(folder, device) if folder else None) as history:
                with seeded(seed, device):
                    network, graph, notices = self._train(data, history)
                if self.stability and not notices:
                    refit = stability.Refit(
                        self.structure, self.task, data.rows, data.fraction, self.schedule, seed
                    )
                    graph, notices = stability.with_stability(
                        graph, refit, self.stability, self.n_jobs, folder, history
                    )
        announced = announce(network.structure)
        if not unfinished(notices):
            notices += self._unmeasured(graph)
        for notice in notices:
            warn(notice)
        notices = [*data.notices, *announced, *notices]
        return FittedModel(network.cpu(), data.encoding, graph, history.table(), notices, seed, data.classes)

    def _train(self, data: Prepared, history: History) -> tuple[Network, Graph, list[str]]:
        """The network, its graph, and a notice if they are unfinished."""
        survey, steps = Survey(data.rows), self.schedule.max_steps
        network = train(
            self.structure, self.task, data.fitting, data.validation, self.schedule, history, survey=survey
        )
        classes, phase = data.encoding.classes or (), history.interrupted
        lacks = "Its graph is not settled, so its edges may be false, and none is measured."
        if phase is None or phase in SETTLED:
            try:
                blind = blind_to_validation(network)
                graph = describe_graph(
                    blind, data.validation, classes, history, survey=survey, max_steps=steps
                )
                if phase is None:
                    return network, graph, []
                return network, graph, [self._unfinished(history, "Its graph is final, but not its weights.")]
            except KeyboardInterrupt:
                if phase is not None or not keeps_work():
                    raise
                lacks = "Its graph and weights are final, but its edges are not measured."
        return network, describe_graph(network, None, classes, history), [self._unfinished(history, lacks)]

    def _unmeasured(self, graph: Graph) -> list[str]:
        edges, notices = graph.edges(), []
        remedy = "a sparser graph" + ("" if self.schedule.max_steps is None else ", or a larger max_steps,")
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

    def _unfinished(self, history: History, lacks: str) -> str:
        return (
            f"{UNFINISHED}: the fit was interrupted after {history.step:,} steps; this is the best so far. "
            + lacks
            + (" Stability was not measured." if self.stability else "")
            + (" Run it again with the same checkpoint to resume." if self.checkpoint else "")
        )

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
    """Of the rows as the loop sees them, so it also covers the columns' kinds and the split."""
    digest = hashlib.sha256(json.dumps(data.encoding.to_json(), default=str).encode())
    parts: Iterable[torch.Tensor | None] = (
        part for rows in (data.fitting, data.validation) for batch in rows.batches(1024) for part in batch
    )
    for part in itertools.chain(parts, (data.rows.repeats, data.rows.order)):
        digest.update(b"" if part is None else part.cpu().numpy().tobytes())
    return digest.hexdigest()


def _described(plugin: Plugin) -> dict[str, Any]:
    try:
        return {"name": name_of(plugin), **_plain(plugin.get_params())}
    except Exception as error:
        raise RelateError(
            f"The settings of {name_of(plugin)!r} cannot be compared between runs or ranks ({error}); "
            "give it plain values."
        ) from error


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    """What JSON cannot hold, such as an array, stands there as its hash."""

    def written(value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(value)
        return value.item() if isinstance(value, np.generic) else joblib.hash(value)

    return dict(json.loads(json.dumps(settings, default=written)))
