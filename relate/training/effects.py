"""What each kept edge is worth."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from relate.data.rows import Batch, Rows
from relate.inference.dependence.survey import MOST_EDGES, Survey
from relate.interfaces.structure import Edges, MeasuresDependence
from relate.interfaces.task import Decomposes
from relate.model.network import Network

BATCH = 512
#: Dependence is measured for this many edges at a time, which bounds its memory on a dense graph.
EDGES_AT_ONCE = 16_384
#: ``task_use`` runs the predictor again for each edge. Past this many nodes times rows it is not measured.
MOST_TASK_WORK = 500_000_000
#: With many edges, ``task_use`` takes as many validation rows as make this work, down to so few.
USUAL_TASK_WORK, FEWEST_TASK_ROWS = 4_000_000, 256
#: What each of ``max_steps`` allows the measuring: edges, and whole predictions for a row.
EDGES_PER_STEP, PREDICTIONS_PER_STEP = 5, 2000
#: The errors of rows that are not independent come from this many sets of them.
SETS = 30


def measure_edges(
    network: Network, survey: Survey | None, validation: Rows | None, max_steps: int | None = None
) -> dict[str, np.ndarray]:
    """The figures of ``Graph.edges``, as far as there are rows for them and ``max_steps`` allows."""
    figures: dict[str, np.ndarray] = {}
    edges, work = MOST_EDGES, MOST_TASK_WORK
    if max_steps is not None:
        edges = min(edges, EDGES_PER_STEP * max_steps)
        work = min(work, PREDICTIONS_PER_STEP * max_steps * len(network.schema))
    if survey is not None:
        figures |= survey.measure(network.edges.joined().cpu().numpy() > 0, edges)
    if validation is not None and network.task is not None:
        each = _task_work(network, network.edges.joined().nonzero()) // (2 - network.structure.directed)
        count = min(len(validation), max(USUAL_TASK_WORK // max(each, 1), FEWEST_TASK_ROWS))
        validation = validation.subset(
            torch.arange(count, device=validation.device) * len(validation) // count
        )
        figures |= measure_effects(network, validation, dependence=False, most_work=work)
    return figures


@torch.no_grad()
def measure_effects(
    network: Network,
    rows: Rows,
    *,
    dependence: bool = True,
    task_use: bool = True,
    only: Tensor | None = None,
    most_work: int = MOST_TASK_WORK,
) -> dict[str, np.ndarray]:
    """What deleting an edge costs the structure's own networks and the task, laid out like ``Edges.joined``.

    ``only`` marks the pairs of columns to measure, ``[nodes, nodes]``; by default, all that are kept.
    """
    network.eval()
    kept = network.edges.joined() > 0
    if only is not None:
        kept &= functional.pad(only, (0, kept.shape[1] - len(only)) * 2)
    directed = network.structure.directed
    links = (kept if directed else kept.triu(1)).nonzero()
    if network.target_edges is not None and directed:
        links = links[links[:, 1] < len(network.schema)]
    measures = {}
    if dependence and isinstance(network.structure, MeasuresDependence):
        measures["dependence"] = _dependence
    if task_use and network.task is not None and _task_work(network, links) * len(rows) <= most_work:
        measures["task_use"] = _task_use
    effects, sets = {}, _sets(rows)
    for name, measure in measures.items():
        total, squares = torch.zeros(2, len(links), dtype=torch.float64)
        sums = total.new_zeros(int(sets.max()) + 1, len(links))
        size = EDGES_AT_ONCE if name == "dependence" else max(len(links), 1)
        for part in (slice(start, start + size) for start in range(0, len(links), size)):
            for batch, at in zip(rows.batches(BATCH), sets.split(BATCH), strict=True):
                gains = measure(network, batch, links[part]).cpu().double()
                total[part] += gains.sum(0)
                squares[part] += gains.square().sum(0)
                sums[:, part].index_add_(0, at, gains)
        mean = total / len(rows)
        error = ((squares / len(rows) - mean.square()).clamp(min=0) / (len(rows) - 1)).sqrt()
        if len(sums) > 1:
            between = (sums - sets.bincount()[:, None] * mean).square().sum(0) * len(sums) / (len(sums) - 1)
            error = torch.maximum(error, between.sqrt() / len(rows))
        for key, values in {name: mean, f"{name}_stderr": error}.items():
            effects[key] = np.full(kept.shape, np.nan)
            graph, source, receiver = links.cpu().numpy().T
            effects[key][graph, source, receiver] = values.numpy()
            if not directed:
                effects[key][graph, receiver, source] = values.numpy()
    return effects


def _sets(rows: Rows) -> Tensor:
    """Each row's set, with repeats together and a series in blocks. Independent rows are all in one."""
    sets = torch.zeros(len(rows), dtype=torch.long)
    if rows.repeats is not None or rows.order is not None:
        for number, fold in enumerate(rows.folds(min(SETS, len(rows)))):
            sets[fold.cpu()] = number
    return sets


def _dependence(network: Network, batch: Batch, links: Tensor) -> Tensor:
    structure = network.structure
    assert isinstance(structure, MeasuresDependence)
    if structure.directed:
        return structure.deletion_losses(batch, network.edges, links)
    gains = structure.deletion_losses(batch, network.edges, torch.cat([links, links[:, [0, 2, 1]]]))
    return gains.unflatten(1, (2, -1)).sum(1)


def _task_work(network: Network, links: Tensor) -> int:
    """Roughly how many nodes are computed, for each row, in deleting each link in turn."""
    if not network.uses_graph:
        return 0
    nodes, pairs = len(network.schema), links[:, 1:].unique(dim=0).tolist()
    if not isinstance(network.task, Decomposes):
        return nodes * len(pairs)
    widest = [1] * nodes + [nodes]  # a link to the target changes every term
    for scope in network.task.scopes(network.edges):
        widest[scope[0]] = max(widest[scope[0]], len(scope))
    return sum(2 * (widest[source] + widest[receiver]) for source, receiver in pairs)


def _task_use(network: Network, batch: Batch, links: Tensor) -> Tensor:
    gains = batch.features.new_zeros(len(batch.features), len(links))
    if not network.uses_graph:
        return gains
    outputs = network(batch.features)
    before = network.task_losses(outputs, batch.target)
    scopes, pairs = _scopes(network, network.edges), defaultdict(list)
    for position, pair in enumerate(links[:, 1:].tolist()):
        pairs[tuple(pair)].append(position)
    terms: dict[tuple[int, ...], Tensor] = {}
    # A task may read any class's graph, so a pair is deleted from all that hold it, and they share the loss.
    for (source, receiver), holders in pairs.items():
        edges = _without(network.edges, source, receiver, network.structure.directed)
        changed = _outputs_on(network, batch.features, outputs, scopes, terms, edges, (source, receiver))
        gains[:, holders] = ((network.task_losses(changed, batch.target) - before) / len(holders))[:, None]
    return gains


def _without(edges: Edges, source: int, receiver: int, directed: bool) -> Edges:
    if edges.target is not None and receiver == edges.target.shape[1]:
        return Edges(edges.adjacency, edges.target.index_fill(1, edges.target.new_tensor([source]).long(), 0))
    adjacency = edges.adjacency.clone()
    adjacency[:, source, receiver] = 0
    if not directed:
        adjacency[:, receiver, source] = 0
    return Edges(adjacency, edges.target)


def _scopes(network: Network, edges: Edges) -> set[tuple[int, ...]]:
    return set(map(tuple, network.task.scopes(edges))) if isinstance(network.task, Decomposes) else set()


def _outputs_on(
    network: Network,
    features: Tensor,
    outputs: Tensor,
    old: set[tuple[int, ...]],
    terms: dict[tuple[int, ...], Tensor],
    edges: Edges,
    link: tuple[int, int],
) -> Tensor:
    """The outputs on a graph that lacks one link, from only the terms that change where that is possible.

    ``terms`` keeps those of the whole graph, whose scopes are ``old``, from one link to the next.
    """
    task = network.task
    if not isinstance(task, Decomposes) or len(network.schema) in link:
        return network(features, edges)
    if old == (new := _scopes(network, edges)):
        return network(features, edges)
    for scope in sorted(old - new):
        if scope not in terms:
            terms[scope] = task.term(list(scope), features[:, list(scope)], network.edges)
        outputs = outputs - terms[scope]
    for added in map(list, sorted(new - old)):
        outputs = outputs + task.term(added, features[:, added], edges)
    return outputs
