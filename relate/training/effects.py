"""What each kept edge is worth on the validation rows."""

import numpy as np
import torch
from torch import Tensor

from relate.data.rows import Batch, Rows
from relate.interfaces.structure import Edges, MeasuresDependence
from relate.interfaces.task import Decomposes
from relate.training.network import Network

BATCH = 512


@torch.no_grad()
def measure_effects(network: Network, rows: Rows, *, task_use: bool = True) -> dict[str, np.ndarray]:
    """``dependence`` and ``task_use``, with their standard errors, laid out like ``Edges.joined``."""
    network.eval()
    kept = network.edges.joined() > 0
    directed = network.structure.directed
    links = (kept if directed else kept.triu(1)).nonzero()
    if network.target_edges is not None and directed:
        links = links[links[:, 1] < len(network.schema)]
    measures = {}
    if isinstance(network.structure, MeasuresDependence):
        measures["dependence"] = _dependence
    if task_use and network.task is not None:
        measures["task_use"] = _task_use
    effects = {}
    for name, measure in measures.items():
        total, squares = torch.zeros(2, len(links), dtype=torch.float64)
        for batch in rows.batches(BATCH) if len(links) else ():
            gains = measure(network, batch, links).cpu().double()
            total += gains.sum(0)
            squares += gains.square().sum(0)
        mean = total / len(rows)
        error = ((squares / len(rows) - mean.square()).clamp(min=0) / (len(rows) - 1)).sqrt()
        for key, values in {name: mean, f"{name}_stderr": error}.items():
            effects[key] = np.full(kept.shape, np.nan)
            graph, source, receiver = links.cpu().numpy().T
            effects[key][graph, source, receiver] = values.numpy()
            if not directed:
                effects[key][graph, receiver, source] = values.numpy()
    return effects


def _dependence(network: Network, batch: Batch, links: Tensor) -> Tensor:
    structure = network.structure
    assert isinstance(structure, MeasuresDependence)
    if structure.directed:
        return structure.deletion_losses(batch, network.edges, links)
    gains = structure.deletion_losses(batch, network.edges, torch.cat([links, links[:, [0, 2, 1]]]))
    return gains.unflatten(1, (2, -1)).sum(1)


def _task_use(network: Network, batch: Batch, links: Tensor) -> Tensor:
    gains = batch.features.new_zeros(len(batch.features), len(links))
    if not network.uses_graph:
        return gains
    outputs = network(batch.features)
    before = network.task_losses(outputs, batch.target)
    pairs = links[:, 1:].tolist()
    # A task may read any class's graph, so a pair is deleted from all that hold it, and they share the loss.
    for source, receiver in set(map(tuple, pairs)):
        holders = [k for k, pair in enumerate(pairs) if pair == [source, receiver]]
        edges = _without(network.edges, source, receiver, network.structure.directed)
        changed = _outputs_on(network, batch.features, outputs, edges, (source, receiver))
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


def _outputs_on(
    network: Network, features: Tensor, outputs: Tensor, edges: Edges, link: tuple[int, int]
) -> Tensor:
    """The outputs on a graph that lacks one link, from only the terms that change where that is possible."""
    task = network.task
    if not isinstance(task, Decomposes) or len(network.schema) in link:
        return network(features, edges)
    old, new = ({tuple(scope) for scope in task.scopes(graph)} for graph in (network.edges, edges))
    if old == new:
        return network(features, edges)
    for sign, graph, scopes in ((-1, network.edges, old - new), (1, edges, new - old)):
        for scope in map(list, sorted(scopes)):
            outputs = outputs + sign * task.term(scope, features[:, scope], graph)
    return outputs
