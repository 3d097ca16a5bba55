"""dGAP: gates on the edges, trained by reconstruction and by the task."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from relate import Batch, Edges, RelateError, Rows, Schema, Search, Structure, StructureModule
from relate_plugins.structures.common.acyclicity import CyclePenalty, without_cycles
from relate_plugins.structures.common.pairs import Pairs, known_edges
from relate_plugins.structures.common.reconstruction import Reconstruction
from relate_plugins.structures.gate_search.cross_fitting import search_gates
from relate_plugins.structures.gate_search.gates import (
    EXPLORATION,
    MOST_EFFECTIVE_ROWS,
    OPEN_LOGIT,
    Gates,
    edge_price,
)
from relate_plugins.structures.gate_search.screened import search_screened
from relate_plugins.validation import check_counts, check_setting

#: The rows from which each network's starting output is estimated. More is steadier, and slower.
MARGINAL_ROWS = 4096


@dataclass(frozen=True)
class DGAP(Structure):
    """Learns which columns help to reconstruct each other, or to predict (Sekhon, Wang and Qi).

    Parameters
    ----------
    sparsity : float
        Multiplies the penalty on an edge, which is (log n + 2 log p) / n nats a row for n fitting
        rows and p columns, and the evidence that the screens ask of a clear edge. Larger is stricter;
        0 is no penalty.
    required, forbidden : sequence of (source, target)
        Edges that are always or never kept, by column name.
    per_class : bool
        Learn one graph for each class (M-dGAP).
    target_node : bool
        Make the target a node (Y-dGAP).
    directed : bool
        Give each direction its own gate.
    acyclic : bool
        Learn a directed graph without cycles, under the constraint of NOTEARS. Implies ``directed``.
    two_cycle_penalty : float
        In a directed graph, the weight of the penalty on keeping both directions.
    self_supervision : float
        The weight of the reconstruction loss. With 0, only the task opens edges (dGAP-NSS).
    fixed_penalty : float, optional
        Use the paper's recipe, with this weight on the sum of the probabilities (there, 0.001):
        gates and weights train on the same rows, by squared error and Gumbel-softmax gradients.
        On small tables it keeps false edges.
    pretrain : bool
        Train the weights on the full graph before the gates move.
    shared_network : bool
        Reconstruct every column with the same network, told apart by a bias.
    hidden : int
        Hidden units in each reconstruction network.
    screen : bool
        Start from the closed-form screens, and give networks only to the columns that follow others
        jointly. Their gates close the edges that they explain away, and open those that no screen sees.
        Without it every pair has a gate, at a cost that grows with the square of the columns; so it is
        too with ``per_class``, ``target_node``, ``directed``, ``acyclic``, ``fixed_penalty``,
        ``shared_network``, ``pretrain=False`` or ``self_supervision`` other than 1.
    """

    name: ClassVar[str] = "dgap"
    former_defaults: ClassVar[Mapping[str, Any]] = {"screen": False}
    sparsity: float = 1.0
    required: Pairs = ()
    forbidden: Pairs = ()
    per_class: bool = False
    target_node: bool = False
    directed: bool = False
    acyclic: bool = False
    two_cycle_penalty: float = 0.01
    self_supervision: float = 1.0
    fixed_penalty: float | None = None
    pretrain: bool = True
    shared_network: bool = False
    hidden: int = 16
    screen: bool = True

    @property
    def uses_interventions(self) -> bool:
        return (self.directed or self.acyclic) and bool(self.self_supervision)

    @property
    def _screened(self) -> bool:
        variant = self.per_class or self.target_node or self.directed or self.acyclic or self.shared_network
        plain = self.fixed_penalty is None and self.pretrain and self.self_supervision == 1
        return bool(self.screen and plain and not variant)

    def build(self, schema: Schema) -> StructureModule:
        for setting in ("sparsity", "two_cycle_penalty", "self_supervision", "fixed_penalty"):
            check_setting(self, setting, optional=True)
        check_counts(self, "hidden")
        if self.acyclic and self.fixed_penalty is not None:
            raise RelateError("dgap's acyclic=True does not work with fixed_penalty; leave one of them out.")
        if self.per_class and not schema.classifies:
            raise RelateError("per_class=True needs a target with classes.")
        if schema.target is None and (self.target_node or not self.self_supervision):
            raise RelateError("target_node=True and self_supervision=0 need a target; use relate.fit.")
        return _Module(self, schema)


class _Module(StructureModule):
    """Where the target is a node, it is the last one in the gates and in the networks."""

    def __init__(self, settings: DGAP, schema: Schema) -> None:
        super().__init__()
        self.settings, self.schema = settings, schema
        self.directed, self.warm_up = settings.directed or settings.acyclic, settings.pretrain
        self.cross_fit = settings.fixed_penalty is None
        self.rows = MOST_EFFECTIVE_ROWS
        self._found: dict[str, Tensor] = {}
        nodes = (
            [*schema.nodes, schema.target] if settings.target_node and schema.target else list(schema.nodes)
        )
        names = [node.name for node in nodes]
        required, forbidden = known_edges(settings.required, settings.forbidden, names, self.directed)
        if (
            settings.acyclic
            and (without_cycles(required.int().numpy(), required.numpy()) != required.numpy()).any()
        ):
            raise RelateError("The required edges form a cycle, which acyclic=True forbids; remove one.")
        self.cycles = CyclePenalty() if settings.acyclic else None
        graphs = schema.outputs if settings.per_class else 1
        self.gates = Gates(
            graphs, required, forbidden, self.directed, OPEN_LOGIT if settings.pretrain else 0.0
        )
        self.width = max(node.width for node in nodes) + 1
        # A class's own network knows its label, so the target's edges are judged by one more, for all rows.
        networks = graphs + (settings.per_class and settings.target_node) if settings.self_supervision else 0
        if settings._screened and not schema.reconstructed:  # the search has smaller ones of its own
            networks = 0
        self.networks = nn.ModuleList(
            Reconstruction(nodes, self.width, settings.hidden, settings.shared_network)
            for _ in range(networks)
        )

    def probabilities(self) -> Tensor:
        return self._split(self.gates.probabilities()).adjacency

    def target_probabilities(self) -> Tensor | None:
        return self._split(self.gates.probabilities()).target

    def kept(self) -> Edges:
        edges = super().kept()
        if self.cycles is None:
            return edges
        graphs = [without_cycles(p, p > 0.5) for p in self.probabilities().detach().cpu().numpy()]
        return Edges(torch.stack(list(map(torch.from_numpy, graphs))).to(edges.adjacency), edges.target)

    def tested_pairs(self) -> Tensor:
        allowed = (self.gates.free + self.gates.required)[: len(self.schema), : len(self.schema)] > 0
        return allowed & bool(self.settings.self_supervision)

    def edge_origins(self) -> dict[str, Tensor]:
        # Weights that were copied from a screened search do not show which of its steps found an edge.
        found = self._found if self.settings._screened else {"gates": self.gates.free > 0}
        return {"required": self.gates.required > 0, **found}

    def gate_parameters(self) -> list[nn.Parameter]:
        beliefs = [p for network in self._networks() for p in (network.gain, network.log_variance)]
        return [self.gates.edge_logits, *beliefs, *(self.cycles.parameters() if self.cycles else ())]

    def fit(self, rows: Rows) -> None:
        self.rows = min(len(rows), MOST_EFFECTIVE_ROWS)
        batch = rows.draw(MARGINAL_ROWS).batch()
        for network, features, _, _ in self._parts(batch):
            if len(features):
                network.start_from(features)
        if batch.intervened is not None and self.cycles is None:
            self.notices = [
                "Without acyclic=True, dgap may keep both directions of an edge that the interventions "
                "could orient."
            ]

    def train_graph(self, search: Search) -> None:
        if (settings := self.settings)._screened:
            self._found = search_screened(
                search, self.gates, sparsity=settings.sparsity, hidden=settings.hidden
            )
        else:
            search_gates(search)

    def sample(self) -> Edges:
        floor = EXPLORATION if self.training and self.cross_fit else 0.0
        return self._split(self.gates.sample(gumbel=not self.cross_fit, floor=floor))

    def losses(self, batch: Batch, edges: Edges) -> dict[str, Tensor]:
        settings, graphs = self.settings, self._joined(edges)
        losses = {"sparsity": self._penalty()}
        if self.cycles is not None:
            losses["acyclicity"] = self.cycles(self.probabilities())
        for network, features, graph, members in self._parts(batch):
            cells = self._counted(network, network(features, graphs[graph], self.cross_fit))
            if batch.intervened is not None:
                cells = cells * self._left_alone(batch.intervened)[members].T
            loss = settings.self_supervision * cells.sum() / len(batch.features)
            losses["reconstruction"] = losses.get("reconstruction", 0) + loss
            if self.training and self.cross_fit:
                share: Tensor | float = (len(features) / len(batch.features)) ** 0.5
                if batch.whole_target is not None and isinstance(members, Tensor):  # roots do not average
                    share = (batch.whole_target == graph).float().mean().sqrt()
                losses["shrinkage"] = losses.get("shrinkage", 0) + share * network.shrinkage(
                    graphs[graph], self.rows
                )
        return losses

    def deletion_losses(self, batch: Batch, edges: Edges, links: Tensor) -> Tensor:
        graphs = self._joined(edges)
        gains = batch.features.new_full((len(batch.features), len(links)), 0.0 if self.networks else math.nan)
        for network, features, graph, members in self._parts(batch):
            counted = self._counted(network, torch.ones_like(graphs[0, :, :1]))[links[:, 2], 0] > 0
            own = (counted & (links[:, 0] == graph)).nonzero()[:, 0]
            rows = torch.arange(len(gains), device=gains.device)[members]
            gains[rows[:, None], own] = network.deletion_losses(features, graphs[graph], links[own, 1:])
        return (
            gains if batch.intervened is None else gains * self._left_alone(batch.intervened)[:, links[:, 2]]
        )

    def reconstruct(self, batch: Batch, edges: Edges) -> Tensor:
        graphs, (_, nodes, width) = self._joined(edges), batch.features.shape
        outputs = torch.full_like(batch.features[..., :-1], math.nan)
        for network, features, graph, members in self._parts(batch)[: len(graphs)]:
            outputs[members] = network.predict(features, graphs[graph])[:, :nodes, : width - 1]
        return outputs

    def price(self) -> float:
        return self.settings.sparsity * edge_price(self.rows, len(self.schema))

    def close(self, edges: Tensor) -> None:
        self.gates.close(edges)

    def _penalty(self) -> Tensor:
        settings, probabilities = self.settings, self.gates.probabilities()
        fixed = settings.fixed_penalty
        # A pair counts twice in the sum.
        penalty = (self.price() / 2 if fixed is None else settings.sparsity * fixed) * probabilities.sum()
        if self.directed:
            penalty = (
                penalty + settings.two_cycle_penalty * ((probabilities * probabilities.mT).cosh() - 1).sum()
            )
        return penalty

    def _networks(self) -> list[Reconstruction]:
        return list(self.networks)  # type: ignore[arg-type]

    def _parts(self, batch: Batch) -> list[tuple[Reconstruction, Tensor, int, Tensor | slice]]:
        """Each network with its rows' features, the graph that it runs on, and which rows those are."""
        features, parts = self._with_target(batch), []
        for index, network in enumerate(self._networks()):
            own_class = self.settings.per_class and index < self.schema.outputs
            members = torch.eq(batch.target, index) if own_class and batch.target is not None else slice(None)
            parts.append((network, features[members], index if own_class else 0, members))
        return parts

    def _counted(self, network: Reconstruction, cells: Tensor) -> Tensor:
        """With class graphs and a target node, the last network answers for the target alone."""
        if not (self.settings.per_class and self.settings.target_node):
            return cells
        is_target = torch.arange(len(cells), device=cells.device)[:, None] == len(self.schema)
        return cells * (is_target if network is self.networks[-1] else ~is_target)

    def _left_alone(self, intervened: Tensor) -> Tensor:
        """A cell that an experiment set does not come from its parents, so it is not reconstructed."""
        return ~functional.pad(intervened, (0, int(self.settings.target_node)))

    def _with_target(self, batch: Batch) -> Tensor:
        features, target = batch.features, batch.target
        if not self.settings.target_node:
            return features
        assert target is not None
        values = functional.pad(features[..., :-1], (0, self.width - features.shape[-1]))
        label = functional.one_hot(target, self.width) if self.schema.classifies else target[:, None]
        label = functional.pad(label.to(features), (0, self.width - label.shape[-1]))
        return torch.cat([torch.cat([values, features[..., -1:]], -1), label[:, None]], 1)

    def _split(self, graphs: Tensor) -> Edges:
        if not self.settings.target_node:
            return Edges(graphs)
        return Edges(graphs[:, :-1, :-1], graphs[:1, :-1, -1].expand(len(graphs), -1))

    def _joined(self, edges: Edges) -> Tensor:
        graphs = edges.joined()
        # With a graph for each class, the networks of the columns know the label already.
        if edges.target is not None and (self.directed or self.settings.per_class):
            return functional.pad(graphs[:, :-1], (0, 0, 0, 1))
        return graphs
