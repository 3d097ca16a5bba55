"""The variational graph auto-encoder (Kipf and Welling, 2016), with the columns as its nodes."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from relate import (
    Edges,
    Graph,
    Registry,
    RelateError,
    Rows,
    Schema,
    Search,
    Structure,
    StructureModule,
    TrainsGraph,
)
from relate_plugins.structures.common.pairs import pair_mask
from relate_plugins.validation import check_counts

#: Rows at a time, which bounds the memory.
BATCH = 4096
#: Adam's rate. Faster needs fewer steps, and leaves noisier embeddings.
RATE = 0.01
#: The pairs' own weights learn faster, so that the embeddings do not learn by heart what those explain.
PAIR_LEARNING_RATE_FACTOR = 10
#: By default one edge is suggested for so many known ones. Fewer find more missing edges, and false ones.
KNOWN_PER_SUGGESTION = 5
#: The least ridge on the correlations. More steadies the partial ones, and blurs them into the plain ones.
LEAST_RIDGE = 0.01
#: An embedding's log standard deviation is capped, so that its exponential cannot overflow.
MOST_LOG_SPREAD = 10


@dataclass(frozen=True)
class VGAE(Structure):
    """Given some edges, scores the missing ones with a variational graph auto-encoder.

    The graph keeps the known edges, with a score of 1, and the likeliest of the others, with up to 0.5.

    Parameters
    ----------
    edges : pairs of column names, Graph, table with ``source`` and ``target``, Structure or its name
        What is known; direction is ignored. A structure finds its graph first, and must be one
        without gates. For any other, such as dgap, pass its Graph.
    suggest : int, optional
        How many missing edges to keep; by default, one for every five known ones.
    direct : bool
        Let a pair's own correlation and partial correlation add to its score, as far as they set the known
        edges apart. False is the paper's decoder, which sees the two embeddings alone.
    hidden, latent : int
        The width of the first graph convolution, and the size of a column's embedding.
    steps : int
        Adam's steps, each on the whole graph.
    """

    name: ClassVar[str] = "vgae"
    yields_name: ClassVar[bool] = True
    needs_validation: ClassVar[bool] = False
    edges: Any = "screen"
    suggest: int | None = None
    direct: bool = True
    hidden: int = 32
    latent: int = 16
    steps: int = 200

    def __post_init__(self) -> None:
        # As plain pairs, the edges can be compared and saved.
        table = self.edges.edges() if isinstance(self.edges, Graph) else self.edges
        if isinstance(table, pd.DataFrame) and {"source", "target"} <= set(table.columns):
            object.__setattr__(self, "edges", tuple(zip(table["source"], table["target"], strict=True)))

    def build(self, schema: Schema) -> StructureModule:
        check_counts(self, "hidden", "latent", "steps")
        check_counts(self, "suggest", least=0, optional=True)
        return Completion(self, schema)


class Completion(StructureModule):
    score = "likeness to the known edges"
    scores: Tensor
    graph: Tensor

    def __init__(self, settings: VGAE, schema: Schema) -> None:
        super().__init__()
        self.settings = settings
        for name in ("scores", "graph"):
            self.register_buffer(name, torch.zeros(1, len(schema), len(schema)))

    def train_graph(self, search: Search) -> None:
        known = self._known_edges(search).to(search.rows.device)
        missing = (~known).triu(1)
        scores, kept = known.float(), known.clone()
        if not known.any():
            self.notices = [*self.notices, "vgae has no known edge to learn from, so it suggests none."]
        elif missing.any():
            logits = search.agreed(lambda: edge_logits(associations(search.rows), known, self.settings).cpu())
            logits = logits.to(known.device)
            count = self.settings.suggest
            count = math.ceil(int(known.sum()) / 2 / KNOWN_PER_SUGGESTION) if count is None else count
            best = missing.nonzero()[logits[missing].argsort(descending=True, stable=True)[:count]]
            kept[best[:, 0], best[:, 1]] = kept[best[:, 1], best[:, 0]] = True
            upper = logits.sigmoid() * missing / 2  # so that none rounds to a known edge's 1
            scores += upper + upper.T
        self.scores[0], self.graph[0] = scores, kept

    def probabilities(self) -> Tensor:
        return self.scores

    def kept(self) -> Edges:
        return Edges(self.graph)

    def tested_pairs(self) -> Tensor:
        return torch.zeros_like(self.graph[0], dtype=torch.bool)

    def _known_edges(self, search: Search) -> Tensor:
        source, rows = self.settings.edges, search.rows
        if isinstance(source, str):
            source = Registry().get("structure", source)()
        if not isinstance(source, Structure):
            if not pd.api.types.is_list_like(source):
                raise RelateError(f"vgae's edges must be pairs, a Graph or a structure, not {source!r}.")
            return pair_mask(source, rows.schema.names, False, "edges")
        module = source.build(rows.schema).to(rows.device)
        if module.gate_parameters():
            raise RelateError(
                f"vgae cannot start from {type(source).__name__}, which trains gates; learn its "
                "graph first, and pass that: VGAE(relate.learn_graph(X, ...))."
            )
        module.fit(rows)
        if isinstance(module, TrainsGraph):
            module.train_graph(search)
        self.notices = module.notices
        edges = module.kept().adjacency.any(0).fill_diagonal_(False)
        return edges | edges.T


def associations(rows: Rows) -> Tensor:
    """``[2, nodes, nodes]``: the absolute correlation, and partial correlation, of each two columns.

    Columns of several channels take the largest. A missing cell counts as its column's mean.
    """
    nodes = rows.schema.nodes
    owner = torch.tensor([j for j, node in enumerate(nodes) for _ in range(node.width)])
    channel = torch.cat([torch.arange(node.width) for node in nodes])

    def cells(features: Tensor) -> Tensor:
        features = features.cpu()  # not every GPU has double precision
        return features[:, owner, channel].double().masked_fill(features[:, owner, -1] > 0, torch.nan)

    sums = counts = gram = torch.zeros(())
    for batch in rows.batches(BATCH):
        values = cells(batch.features)
        sums, counts = sums + values.nansum(0), counts + values.isfinite().sum(0)
    for batch in rows.batches(BATCH):
        centred = (cells(batch.features) - sums / counts).nan_to_num()
        gram = gram + centred.T @ centred
    correlation = _unit_diagonal(gram)
    # The ridge makes one-hot channels, and more channels than rows, invertible.
    ridge = (LEAST_RIDGE + len(gram) / len(rows)) * torch.eye(len(gram))
    sizes = torch.stack([correlation, _unit_diagonal(torch.linalg.inv(correlation + ridge))]).abs().flatten(1)
    pair = (owner[:, None] * len(nodes) + owner).flatten().expand_as(sizes)
    largest = sizes.new_zeros(2, len(nodes) ** 2).scatter_reduce(1, pair, sizes, "amax")
    return largest.view(2, len(nodes), len(nodes)).float().to(rows.device)


def _unit_diagonal(matrix: Tensor) -> Tensor:
    spread = matrix.diagonal().sqrt().clamp(min=1e-9)
    return matrix / spread / spread[:, None]


class AutoEncoder(nn.Module):
    """Two graph convolutions give each node a Gaussian embedding, and inner products give the edges.

    A node's features are its correlations with all the nodes.
    """

    def __init__(self, sizes: Tensor, known: Tensor, settings: VGAE) -> None:
        super().__init__()
        loops = known + torch.eye(len(known), device=known.device)
        scale = loops.sum(1).rsqrt()
        self.mixing = scale[:, None] * loops * scale
        self.mixed_features = self.mixing @ sizes[0]
        self.known, self.missing = known.triu(1), (~known).triu(1)
        self.first = nn.Linear(len(known), settings.hidden)
        self.second = nn.Linear(settings.hidden, 2 * settings.latent)
        for layer in (self.first, self.second):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        pairs = sizes[:, self.known | self.missing]
        standard = (sizes.permute(1, 2, 0) - pairs.mean(1)) / pairs.std(1).clamp(min=1e-6)
        self.pair_features = functional.pad(standard, (0, 1), value=1) * settings.direct
        self.pair_weights = nn.Parameter(torch.zeros(3))

    def encode(self) -> tuple[Tensor, Tensor]:
        """Each node's mean and log standard deviation, ``[nodes, latent]``."""
        mean, log_spread = self.second(self.mixing @ self.first(self.mixed_features).relu()).chunk(2, 1)
        return mean, log_spread.clamp(max=MOST_LOG_SPREAD)

    def decode(self, embedding: Tensor) -> Tensor:
        """Each pair's logit, ``[nodes, nodes]``."""
        return embedding @ embedding.T + self.pair_features @ self.pair_weights

    def loss(self, noise: Tensor) -> Tensor:
        """The negative bound. Edges are rare, so they weigh as much in all as the other pairs do."""
        mean, log_spread = self.encode()
        logits = self.decode(mean + noise * log_spread.exp())
        surprise = (functional.softplus(-logits) * self.known).sum() / self.known.sum()
        surprise += (functional.softplus(logits) * self.missing).sum() / self.missing.sum()
        divergence = 0.5 * (mean.square() + (2 * log_spread).exp() - 2 * log_spread - 1).sum(1).mean()
        return surprise + divergence / len(mean)


def edge_logits(sizes: Tensor, known: Tensor, settings: VGAE) -> Tensor:
    """``[nodes, nodes]``, from the means of the trained embeddings."""
    model = AutoEncoder(sizes, known, settings).to(known.device)
    optimizer = torch.optim.Adam([*model.first.parameters(), *model.second.parameters()], RATE)
    optimizer.add_param_group({"params": [model.pair_weights], "lr": PAIR_LEARNING_RATE_FACTOR * RATE})
    for _ in range(settings.steps):
        optimizer.zero_grad()
        model.loss(torch.randn(len(known), settings.latent, device=known.device)).backward()
        optimizer.step()
    return model.decode(model.encode()[0]).detach()
