"""The one sequence of phases: from encoded rows to a fitted network and its graph."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from relate.data.rows import Rows
from relate.inference.dependence.survey import Survey
from relate.interfaces.plugin import name_of
from relate.interfaces.registry import gate_search
from relate.interfaces.structure import Structure, TrainsGraph
from relate.interfaces.task import Task
from relate.model.network import Network
from relate.results.graph import Graph
from relate.runtime.interrupts import keeps_work
from relate.training.effects import measure_edges
from relate.training.finish import finish_members, finish_structure, finish_task, keep_best_task
from relate.training.history import History
from relate.training.search import Search
from relate.training.steps import Schedule

#: The phases in which the graph no longer changes.
SETTLED = ("reconstruction", "predictor")


def settle_graph(
    network: Network,
    fitting: Rows,
    validation: Rows,
    schedule: Schedule,
    history: History,
    *,
    spare_task: bool = False,
    survey: Survey | None = None,
) -> None:
    """Find the graph, freeze it, and finish the structure's weights on it.

    With ``spare_task`` the search trains only a copy of the task. The ``survey`` is of all the rows; by
    default, of the fitting ones.
    """
    network.structure.fit(fitting)
    network.freeze()
    train_graph = _graph_trainer(network)
    if train_graph is not None:
        search = Search(network, fitting, schedule, history, survey or Survey(fitting))
        _run_search(train_graph, search, spare_task=spare_task)
    finish_structure(network, fitting, validation, schedule, history)


def _run_search(train_graph: Callable[[Search], None], search: Search, *, spare_task: bool) -> None:
    """Train the graph and freeze it. Leave in the network the task from which the predictor will start."""
    network = search.network
    task = network.task
    if not network.uses_graph:  # such a task has nothing to tell the search
        network.task = None
    elif spare_task:
        network.task = copy.deepcopy(task)

    train_graph(search)
    network.freeze()

    # A task that took part in the search may have memorised its rows.
    starts_afresh = not (spare_task or search.keep_predictor)
    if starts_afresh and network.task_plugin is not None:
        task = network.task_plugin.build(network.schema).to(search.rows.device)
    network.task = task


def _graph_trainer(network: Network) -> Callable[[Search], None] | None:
    """The structure's own search, or the default one for gates; None if its ``fit`` settles the graph."""
    if isinstance(network.structure, TrainsGraph):
        return network.structure.train_graph
    if network.structure.gate_parameters():
        return gate_search()
    return None


def train(
    structure: Structure,
    task: Task | None,
    fitting: Rows,
    validation: Rows,
    schedule: Schedule,
    history: History,
    *,
    graph_only: bool = False,
    survey: Survey | None = None,
) -> Network:
    """Settle the graph, and fit the predictor on it.

    With ``graph_only`` the task has its say on the graph, but is not fitted on it. After Ctrl-C the
    result is the best so far, and ``history.interrupted`` says so.
    """
    network = Network(fitting.schema, structure, task).to(fitting.device)
    search_task = None  # the module that the search trains, if it trains any
    if network.uses_graph and _graph_trainer(network) is not None:
        search_task = network.task

    try:
        settle_graph(network, fitting, validation, schedule, history, survey=survey)
        if task is not None and not graph_only:
            if network.task is search_task:  # members would start afresh, so a kept predictor stays single
                finish_task(network, fitting, validation, schedule, history)
            else:
                finish_members(network, fitting, validation, schedule, history)
        history.finish(network)
    except KeyboardInterrupt:
        trained = _trained_tasks(network, task, search_task, history)
        lacks_predictor = task is not None and not trained
        if history.step == 0 or lacks_predictor or not keeps_work():
            raise
        history.interrupted = history.phase
        network.freeze()
        if trained:
            keep_best_task(network, trained, validation)
    return network.eval()


def _trained_tasks(
    network: Network, task: Task | None, search_task: nn.Module | None, history: History
) -> list[tuple[Task | None, nn.Module]]:
    """The predictors that an interrupted fit has trained so far, each with the plugin that built it."""
    trained = []
    skipped_search = history.resumed_in in SETTLED
    if search_task is not None and not skipped_search:
        trained.append((task, search_task))
    if history.phase == "predictor" and network.task is not None:
        trained.append((network.task_plugin, network.task))
    return trained


def describe_graph(
    network: Network,
    validation: Rows | None,
    classes: Sequence[Any] = (),
    history: History | None = None,
    *,
    survey: Survey | None = None,
    max_steps: int | None = None,
) -> Graph:
    """The network's frozen graph, with the survey's figures, and with task use on the validation rows."""
    structure = network.structure
    schema = network.schema
    trace, steps = history.traced() if history else (None, ())
    class_labels = classes if schema.graphs > 1 else ()
    target_node = None
    if schema.target is not None and network.target_edges is not None:
        target_node = schema.target.name

    tested = network.tested_pairs()  # [nodes, nodes]
    if survey is not None:
        # A pair that the rows cannot test counts as tested only where it has an edge all the same.
        has_edge = (network.adjacency > 0).any(0).cpu().numpy()
        tested &= ~survey.untestable() | has_edge

    origins = structure.edge_origins()
    return Graph(
        schema.names,
        network.scores().cpu().numpy(),
        network.edges.joined().cpu().numpy() > 0,
        method=name_of(network.structure_plugin),
        score=structure.score,
        directed=structure.directed,
        labels=class_labels,
        target=target_node,
        _effects=measure_edges(network, survey, validation, max_steps),
        _redundancy=None if survey is None else survey.redundancy(),
        _trace=trace,
        _trace_steps=steps,
        _tested=tested,
        _origin_names=tuple(origins),
        _origins=_first_marks(list(origins.values())),
    )


def _first_marks(marks: Sequence[Tensor]) -> np.ndarray | None:
    """For each pair, the place of the first mark that it has, or their number."""
    if not marks:
        return None
    stacked = torch.stack([*marks, torch.ones_like(marks[0])])
    return stacked.cpu().numpy().argmax(0).astype(np.uint8)
