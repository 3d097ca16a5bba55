"""What each kept edge is worth, by ablation: delete the edge, refit nothing, and see the loss rise.

``dependence`` is the rise in the structure's reconstruction loss, and ``task_use`` that in the predictor's.
A link is one edge as ``(graph, source, receiver)``, and ``links`` is a ``[links, 3]`` tensor of them.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from relate.data.rows import Batch, Rows
from relate.inference.dependence.survey import MOST_EDGES, Survey
from relate.interfaces.structure import Edges, MeasuresDependence
from relate.interfaces.task import Decomposes
from relate.model.network import Network

#: Rows at a time. More is faster, and takes more memory.
BATCH = 512
#: Dependence is measured for this many edges at a time, which bounds its memory on a dense graph.
EDGES_AT_ONCE = 16_384
#: ``task_use`` runs the predictor again for each edge. Past this many nodes times rows it is not measured.
MOST_TASK_WORK = 500_000_000
#: With many edges, ``task_use`` takes only the rows that make this much work: faster, with larger errors.
USUAL_TASK_WORK = 4_000_000
#: It takes this many rows whatever they cost, since with fewer the errors would hide every effect.
FEWEST_TASK_ROWS = 256
#: What each of ``max_steps`` allows the measuring, so that a short fit stays short: edges whose
#: dependence is measured, and whole predictions for a row.
EDGES_PER_STEP = 5
PREDICTIONS_PER_STEP = 2000
#: Rows that are not independent are put in this many clusters. More steady the standard error; fewer
#: make longer blocks of a series, which depend less on each other.
CLUSTERS = 30

#: From a network, a batch and links to the rise in each row's loss when a link is deleted, ``[rows, links]``.
LossIncreases = Callable[[Network, Batch, Tensor], Tensor]
#: The columns that one term of a decomposable task reads.
Scope = tuple[int, ...]


def measure_edges(
    network: Network, survey: Survey | None, validation: Rows | None, max_steps: int | None = None
) -> dict[str, np.ndarray]:
    """The figures of ``Graph.edges``, as far as there are rows for them and ``max_steps`` allows.

    Dependence comes from the survey, in closed form, and ``task_use`` from the validation rows.
    """
    most_edges = MOST_EDGES
    most_work = MOST_TASK_WORK
    if max_steps is not None:
        most_edges = min(most_edges, EDGES_PER_STEP * max_steps)
        most_work = min(most_work, PREDICTIONS_PER_STEP * max_steps * len(network.schema))

    figures: dict[str, np.ndarray] = {}
    if survey is not None:
        kept = network.edges.joined().cpu().numpy() > 0
        figures |= survey.measure(kept, most_edges)
    if validation is not None and network.task is not None:
        rows = _affordable_rows(network, validation)
        figures |= measure_effects(network, rows, dependence=False, most_work=most_work)
    return figures


def _affordable_rows(network: Network, rows: Rows) -> Rows:
    """Evenly spaced rows, as many as ``task_use`` can be measured on with the usual work."""
    work_per_row = _task_work(network, network.edges.joined().nonzero())
    if not network.structure.directed:  # each edge was counted in both directions
        work_per_row //= 2
    affordable = USUAL_TASK_WORK // max(work_per_row, 1)
    count = min(len(rows), max(affordable, FEWEST_TASK_ROWS))
    positions = torch.arange(count, device=rows.device) * len(rows) // count
    return rows.subset(positions)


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
    links = _kept_links(network, only)

    effects = {}
    if dependence and isinstance(network.structure, MeasuresDependence):
        mean, stderr = _mean_increase(_reconstruction_increases, network, rows, links, EDGES_AT_ONCE)
        effects["dependence"] = _as_matrices(network, links, mean)
        effects["dependence_stderr"] = _as_matrices(network, links, stderr)
    if task_use and network.task is not None and _task_work(network, links) * len(rows) <= most_work:
        # All links go at once, since those of one pair in several graphs share its loss.
        mean, stderr = _mean_increase(_task_increases, network, rows, links, max(len(links), 1))
        effects["task_use"] = _as_matrices(network, links, mean)
        effects["task_use_stderr"] = _as_matrices(network, links, stderr)
    return effects


def _kept_links(network: Network, only: Tensor | None) -> Tensor:
    """The links to measure. An undirected edge is listed once, and a link from the target not at all."""
    kept = network.edges.joined() > 0  # [graphs, nodes, nodes]; the target may be one more node
    if only is not None:
        target_nodes = kept.shape[1] - len(only)
        kept &= functional.pad(only, (0, target_nodes, 0, target_nodes))
    if not network.structure.directed:
        return kept.triu(1).nonzero()
    links = kept.nonzero()
    from_column = links[:, 1] < len(network.schema)
    return links[from_column]


def _as_matrices(network: Network, links: Tensor, values: Tensor) -> np.ndarray:
    """A value for each link, put in its place in ``[graphs, nodes, nodes]``. All other places are NaN."""
    matrices = np.full(network.edges.joined().shape, np.nan)
    graph, source, receiver = links.cpu().numpy().T
    matrices[graph, source, receiver] = values.numpy()
    if not network.structure.directed:
        matrices[graph, receiver, source] = values.numpy()
    return matrices


def _mean_increase(
    increases_of: LossIncreases, network: Network, rows: Rows, links: Tensor, links_at_once: int
) -> tuple[Tensor, Tensor]:
    """Each link's mean rise in loss over the rows, and that mean's standard error. Both are ``[links]``.

    Only sums are kept, so the memory does not grow with the rows.
    """
    clusters = _clusters(rows)
    cluster_sizes = clusters.bincount()
    cluster_sums = torch.zeros(len(cluster_sizes), len(links), dtype=torch.float64)
    sums = torch.zeros(len(links), dtype=torch.float64)
    sums_of_squares = torch.zeros_like(sums)
    for start in range(0, len(links), links_at_once):
        part = slice(start, start + links_at_once)
        for batch, batch_clusters in zip(rows.batches(BATCH), clusters.split(BATCH), strict=True):
            increases = increases_of(network, batch, links[part]).cpu().double()  # [rows, links]
            sums[part] += increases.sum(0)
            sums_of_squares[part] += increases.square().sum(0)
            cluster_sums[:, part].index_add_(0, batch_clusters, increases)

    mean = sums / len(rows)
    variance = (sums_of_squares / len(rows) - mean.square()).clamp(min=0)
    stderr = (variance / (len(rows) - 1)).sqrt()
    if len(cluster_sizes) > 1:
        stderr = torch.maximum(stderr, _clustered_stderr(mean, cluster_sums, cluster_sizes))
    return mean, stderr


def _clustered_stderr(mean: Tensor, cluster_sums: Tensor, cluster_sizes: Tensor) -> Tensor:
    """The cluster-robust standard error of a mean of n rows in G clusters.

    It is sqrt(G / (G - 1) * sum over g of (sum_g - size_g * mean)^2) / n.
    """
    count = len(cluster_sizes)
    residuals = cluster_sums - cluster_sizes[:, None] * mean  # [clusters, links]
    variance_of_sum = residuals.square().sum(0) * count / (count - 1)
    return variance_of_sum.sqrt() / int(cluster_sizes.sum())


def _clusters(rows: Rows) -> Tensor:
    """Each row's cluster, with repeats together and a series in blocks. Independent rows are all in one."""
    clusters = torch.zeros(len(rows), dtype=torch.long)
    dependence = rows._dependence().for_errors()
    if dependence.repeats is not None or dependence.order is not None:
        for number, fold in enumerate(dependence.folds(min(CLUSTERS, len(rows)))):
            clusters[fold] = number
    return clusters


def _reconstruction_increases(network: Network, batch: Batch, links: Tensor) -> Tensor:
    """The rise in each row's reconstruction loss, ``[rows, links]``; if undirected, at both ends together."""
    structure = network.structure
    assert isinstance(structure, MeasuresDependence)
    if structure.directed:
        return structure.deletion_losses(batch, network.edges, links)
    reversed_links = links[:, [0, 2, 1]]
    increases = structure.deletion_losses(batch, network.edges, torch.cat([links, reversed_links]))
    by_direction = increases.unflatten(1, (2, -1))  # [rows, 2, links]
    return by_direction.sum(1)


def _task_work(network: Network, links: Tensor) -> int:
    """Roughly how many nodes are computed, for each row, in deleting each link in turn."""
    if not network.uses_graph:
        return 0
    nodes = len(network.schema)
    pairs = links[:, 1:].unique(dim=0).tolist()
    if not isinstance(network.task, Decomposes):
        return nodes * len(pairs)

    # Only the terms at a link's two ends are computed, once with the link and once without it.
    widest_scope = [1] * nodes + [nodes]  # a link to the target, which is last, changes every term
    for scope in network.task.scopes(network.edges):
        centre = scope[0]
        widest_scope[centre] = max(widest_scope[centre], len(scope))
    return sum(2 * (widest_scope[source] + widest_scope[receiver]) for source, receiver in pairs)


def _task_increases(network: Network, batch: Batch, links: Tensor) -> Tensor:
    """The rise in each row's task loss, ``[rows, links]``.

    A task may read any class's graph, so a pair is deleted from all that hold it, and they share the rise.
    """
    increases = batch.features.new_zeros(len(batch.features), len(links))
    if not network.uses_graph:
        return increases
    links_of_pair = defaultdict(list)
    for position, (_, source, receiver) in enumerate(links.tolist()):
        links_of_pair[source, receiver].append(position)

    ablation = _EdgeAblation(network, batch.features)
    losses_before = network.task_losses(ablation.outputs, batch.target)
    for (source, receiver), positions in links_of_pair.items():
        losses_after = network.task_losses(ablation.outputs_without(source, receiver), batch.target)
        share = (losses_after - losses_before) / len(positions)
        increases[:, positions] = share[:, None]
    return increases


class _EdgeAblation:
    """The predictor's outputs for one batch, on the whole graph and with one edge deleted at a time."""

    def __init__(self, network: Network, features: Tensor) -> None:
        self._network = network
        self._features = features
        self.outputs = network(features)
        self._scopes = _scopes(network, network.edges)
        #: The whole graph's terms that were needed so far. Edges with an end in common need the same one.
        self._terms: dict[Scope, Tensor] = {}

    def outputs_without(self, source: int, receiver: int) -> Tensor:
        """``[rows, outputs]``. Where the task is a sum of terms, only those that change are computed."""
        network = self._network
        edges = _without_edge(network.edges, source, receiver, network.structure.directed)
        touches_target = len(network.schema) in (source, receiver)
        if not isinstance(network.task, Decomposes) or touches_target:
            return network(self._features, edges)
        scopes = _scopes(network, edges)
        if scopes == self._scopes:  # the scopes do not show which terms have changed
            return network(self._features, edges)

        outputs = self.outputs
        for removed in sorted(self._scopes - scopes):
            if removed not in self._terms:
                self._terms[removed] = self._term(network.task, removed, network.edges)
            outputs = outputs - self._terms[removed]
        for added in sorted(scopes - self._scopes):
            outputs = outputs + self._term(network.task, added, edges)
        return outputs

    def _term(self, task: Decomposes, scope: Scope, edges: Edges) -> Tensor:
        columns = list(scope)
        return task.term(columns, self._features[:, columns], edges)


def _without_edge(edges: Edges, source: int, receiver: int, directed: bool) -> Edges:
    """A copy of the graphs in which none has this edge. The node after the last column is the target."""
    if edges.target is not None and receiver == edges.target.shape[1]:
        target_edges = edges.target.clone()  # [graphs, nodes]
        target_edges[:, source] = 0
        return Edges(edges.adjacency, target_edges)
    adjacency = edges.adjacency.clone()
    adjacency[:, source, receiver] = 0
    if not directed:
        adjacency[:, receiver, source] = 0
    return Edges(adjacency, edges.target)


def _scopes(network: Network, edges: Edges) -> set[Scope]:
    """The scope of each of the task's terms on a graph; none if the task is no sum of terms."""
    if not isinstance(network.task, Decomposes):
        return set()
    return {tuple(scope) for scope in network.task.scopes(edges)}
