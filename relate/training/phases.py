"""The one training loop: from encoded rows to a fitted network and its graph."""

from collections.abc import Sequence
from typing import Any

from relate.data.rows import Rows
from relate.interfaces.plugin import name_of
from relate.interfaces.structure import Edges, Structure
from relate.interfaces.task import Task
from relate.model.network import Network
from relate.results.graph import Graph
from relate.runtime.interrupts import keeps_work
from relate.training.effects import measure_effects
from relate.training.finish import finish_structure, finish_task, keep_best_task
from relate.training.history import History
from relate.training.search import Search
from relate.training.steps import Schedule


def train(
    structure: Structure,
    task: Task | None,
    fitting: Rows,
    validation: Rows,
    schedule: Schedule,
    history: History,
    *,
    graph_only: bool = False,
) -> Network:
    """Warm up, move the gates, freeze the graph, and fit the weights on it.

    With ``graph_only`` the task has its say on the graph, but is not fitted on it. After Ctrl-C the
    result is the best so far, and ``history.interrupted`` says so.
    """
    network = Network(fitting.schema, structure, task).to(fitting.device)
    network.structure.fit(fitting)
    network.freeze()
    searcher = None
    try:
        if network.structure.gate_parameters():
            predictor = network.task
            if not network.uses_graph:  # it has nothing to tell the gates
                network.task = None
            searcher = network.task
            Search(network, fitting, schedule, history).run()
            if history.skipping:  # a resumed fit has not trained it
                searcher = None
            # The copy that searched has seen only half the rows, and may have memorised them.
            fresh = task is not None and network.structure.cross_fit
            network.task = task.build(network.schema).to(fitting.device) if task and fresh else predictor
        finish_structure(network, fitting, validation, schedule, history)
        if task is not None and not graph_only:
            finish_task(network, fitting, validation, schedule, history)
        history.finish(network)
    except KeyboardInterrupt:
        trained = [
            t for t in (searcher, network.task if history.phase == "predictor" else None) if t is not None
        ]
        if not history.step or (task is not None and not trained) or not keeps_work():
            raise
        history.interrupted = history.phase
        network.freeze()
        if trained:
            keep_best_task(network, trained, validation)
    return network.eval()


def describe_graph(
    network: Network, validation: Rows | None, classes: Sequence[Any] = (), history: History | None = None
) -> Graph:
    """The network's frozen graph, with effect sizes if there are rows to measure them on."""
    structure, schema = network.structure, network.schema
    scores = Edges(structure.probabilities(), structure.target_probabilities()).joined()
    trace, steps = history.traced() if history else (None, ())
    return Graph(
        schema.names,
        scores.detach().cpu().numpy(),
        network.edges.joined().cpu().numpy() > 0,
        method=name_of(network.structure_plugin),
        score=structure.score,
        directed=structure.directed,
        labels=classes if schema.graphs > 1 else (),
        target=schema.target.name if schema.target and network.target_edges is not None else None,
        _effects={} if validation is None else measure_effects(network, validation),
        _trace=trace,
        _trace_steps=steps,
        _tested=network.tested_pairs(),
    )
