"""The one sequence of phases: from encoded rows to a fitted network and its graph."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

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
    if train_graph := _search_of(network):
        task, search = network.task, Search(network, fitting, schedule, history, survey or Survey(fitting))
        # A task that ignores the graph has nothing to tell the search.
        network.task = (copy.deepcopy(task) if spare_task else task) if network.uses_graph else None
        train_graph(search)
        network.freeze()
        if network.task_plugin is not None and not (spare_task or search.keep_predictor):
            task = network.task_plugin.build(network.schema).to(fitting.device)
        network.task = task
    finish_structure(network, fitting, validation, schedule, history)


def _search_of(network: Network) -> Callable[[Search], None] | None:
    if isinstance(network.structure, TrainsGraph):
        return network.structure.train_graph
    return gate_search() if network.structure.gate_parameters() else None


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
    searcher = network.task if network.uses_graph and _search_of(network) else None
    try:
        settle_graph(network, fitting, validation, schedule, history, survey=survey)
        if task is not None and not graph_only:
            # Members start afresh, so a predictor that the search has kept stays single.
            finish = finish_task if network.task is searcher else finish_members
            finish(network, fitting, validation, schedule, history)
        history.finish(network)
    except KeyboardInterrupt:
        if history.resumed_in in SETTLED:  # a resumed fit has not trained it
            searcher = None
        final = network.task if history.phase == "predictor" else None
        trained = [(p, t) for p, t in ((task, searcher), (network.task_plugin, final)) if t is not None]
        if not history.step or (task is not None and not trained) or not keeps_work():
            raise
        history.interrupted = history.phase
        network.freeze()
        if trained:
            keep_best_task(network, trained, validation)
    return network.eval()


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
    structure, schema = network.structure, network.schema
    trace, steps = history.traced() if history else (None, ())
    tested = network.tested_pairs()
    if survey is not None:
        tested &= ~survey.untestable() | (network.adjacency > 0).any(0).cpu().numpy()
    return Graph(
        schema.names,
        network.scores().cpu().numpy(),
        network.edges.joined().cpu().numpy() > 0,
        method=name_of(network.structure_plugin),
        score=structure.score,
        directed=structure.directed,
        labels=classes if schema.graphs > 1 else (),
        target=schema.target.name if schema.target and network.target_edges is not None else None,
        _effects=measure_edges(network, survey, validation, max_steps),
        _redundancy=None if survey is None else survey.redundancy(),
        _trace=trace,
        _trace_steps=steps,
        _tested=tested,
    )
