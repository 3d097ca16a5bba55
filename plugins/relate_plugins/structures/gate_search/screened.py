"""The search that starts from the screens: clear edges are open, and gates settle the next likeliest.

The screens find plain effects with all the rows, so the gates are there for what those cannot see,
such as three columns of which no two are related. Their networks learn on one half of the rows, beside
the task. A gate opens if its edge helps on the other half by more than chance could explain.
"""

import functools

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor, nn

from relate import Batch, Edges, Rows, Schema, Search, StructureModule
from relate_plugins.structures.common.reconstruction import Reconstruction
from relate_plugins.structures.gate_search.cross_fitting import TrustedTask, halves_of
from relate_plugins.structures.gate_search.detours import (
    REFIT_STEPS,
    SEARCH_LEARNING_RATE_FACTOR,
    refitted_losses,
)
from relate_plugins.structures.gate_search.gates import EXPLORATION, LOGIT_BOUND, OPEN_LOGIT, Gates
from relate_plugins.structures.gate_search.triples import pairs_in_triples

#: Each phase's most steps. More find weaker edges, and every fit pays for them.
WARM_UP_STEPS, GATE_STEPS = 40, 20
#: The shares of ``max_steps`` that those phases have, and each of the two refits.
WARM_UP_SHARE, GATE_SHARE, REFIT_SHARE = 0.3, 0.2, 0.025
#: With so few steps, the gates and the reconstruction networks must learn fast, at the price of noise.
GATE_RATE, RECONSTRUCTION_LEARNING_RATE_FACTOR = 0.25, 6
#: Steps between two records of the losses, and between two snapshots for the plot. Fewer cost time.
CHECK_EVERY, TRACE_EVERY = 20, 5
#: The logit of a pair with no evidence. Up to 1 is added, so that no doubtful pair is kept untested.
DOUBTFUL_LOGIT = -4
#: The evidence that a neighbour in common counts for. More turns the gates from other pairs to those.
NEIGHBOUR_EVIDENCE = 0.25
#: The chance that any useless edge passes the test of its gain. More finds weaker edges, and false ones.
LEVEL = 0.02
#: A step takes as many rows as make this many cells, within the user's batch size.
CELLS_PER_STEP, FEWEST_STEP_ROWS = 2500, 32
#: Each column offers this many doubtful pairs, so that a small table has a gate on every pair.
OFFERS = 3
#: Up to this many doubtful pairs all get a gate. More miss fewer, and make the test of each stricter.
FEWEST_CANDIDATES = 28
#: The most neighbours that a column's network reads. More suit a dense graph, and slow every step.
MOST_SOURCES = 16
#: In nats a row. So short a training leaves errors of this size, which any related column helps to mend.
LEAST_GAIN = 0.02
#: They are larger by this share of what the two columns' networks explain.
LEAST_SHARE = 0.2
#: The rows on which an opened edge is tested. More confirm weaker edges, and take longer.
JUDGING_ROWS = 2048
#: An edge whose worth in so many of them falls short by so many errors is not measured on the rest.
FIRST_ROWS, HOPELESS = 256, 4


def search_screened(search: Search, gates: Gates, *, sparsity: float, price: float, hidden: int) -> None:
    """Set the gates' logits: clear edges by their evidence, and the others by a short training."""
    free, required = gates.free > 0, gates.required > 0
    screens = [search.evidence()]
    if search.network.task is not None:
        screens.append(search.evidence(target=True))
    evidence = torch.stack(screens).amax(0)
    clear = free & (evidence >= sparsity)
    # The probabilities rank the pairs by their evidence; each screen that finds a pair clear adds to it.
    ratios = (torch.stack(screens) + 1e-3) / (sparsity + 1e-3)
    beyond = ratios.clamp(min=1).log().sum(0)
    logits = torch.where(clear, OPEN_LOGIT + beyond, ratios.amax(0) + DOUBTFUL_LOGIT).clamp(
        max=2 * LOGIT_BOUND
    )
    gates.edge_logits.data[0] = logits
    search.trace()
    doubtful = torch.zeros_like(clear)
    # In a series, the networks would take columns that drift together for related ones.
    if search.rows.order is None and search.limit(GATE_STEPS, GATE_SHARE):
        evidence = evidence + search.agreed(lambda: pairs_in_triples(search.rows).cpu()).to(evidence)
        doubtful = _candidates(evidence, clear | required, free & ~clear)
    if doubtful.any():
        trial = _Trial(search.rows.schema, clear | required, doubtful, evidence, price, hidden)
        opened = _Settling(search, trial.to(search.rows.device)).run()
        gates.edge_logits.data[0] = logits.masked_fill(opened, OPEN_LOGIT)
    search.trace()


def _candidates(evidence: Tensor, clear: Tensor, allowed: Tensor) -> Tensor:
    """The likeliest pairs that are not clear. Two columns with a neighbour in common count for more."""
    near = clear.float() @ clear.float() > 0
    room = clear.sum(0) <= MOST_SOURCES - OFFERS
    promise = (evidence + NEIGHBOUR_EVIDENCE * near).masked_fill(~(allowed & room & room[:, None]), -1)
    offers = len(promise) if allowed.sum() <= 2 * FEWEST_CANDIDATES else OFFERS
    offered = torch.zeros_like(clear).scatter(1, promise.topk(min(offers, len(promise))).indices, True)
    return (offered | offered.T) & (promise >= 0)


class _Trial(StructureModule):
    """Stands in for the structure while the gates move. Each network reads its candidates alone."""

    def __init__(
        self, schema: Schema, clear: Tensor, doubtful: Tensor, evidence: Tensor, price: float, hidden: int
    ) -> None:
        super().__init__()
        self.price, clear, doubtful = price, clear.cpu(), doubtful.cpu()
        self.gates = Gates(1, clear, ~(clear | doubtful), directed=False, start=0.0)
        # A column that has no doubtful pair needs no network.
        read = (clear | doubtful) & doubtful.any(0)
        best = (evidence.cpu() + 1e6 * clear).masked_fill(~read, -1).topk(min(MOST_SOURCES, len(read)), 0)
        read &= torch.zeros_like(read).scatter(0, best.indices, True)
        self.network = Reconstruction(schema.nodes, schema.width, hidden, sources=read)

    def probabilities(self) -> Tensor:
        return self.gates.probabilities()

    def gate_parameters(self) -> list[nn.Parameter]:
        return [self.gates.edge_logits, self.network.gain, self.network.log_variance]

    def sample(self) -> Edges:
        return Edges(self.gates.sample(floor=EXPLORATION if self.training else 0.0))

    def losses(self, batch: Batch, edges: Edges) -> dict[str, Tensor]:
        cells = self.network(batch.features, edges.adjacency[0])
        return {
            "sparsity": self.price / 2 * self.probabilities().sum(),
            "reconstruction": cells.sum() / len(batch.features),
        }

    def deletion_losses(self, batch: Batch, edges: Edges, links: Tensor) -> Tensor:
        return self.network.deletion_losses(batch.features, edges.adjacency[0], links[:, 1:])


class _Settling:
    def __init__(self, search: Search, trial: _Trial) -> None:
        self.search, self.trial, self.network = search, trial, search.network
        self.seen, self.unseen = halves_of(search.rows)
        trial.network.start_from(self.seen.batch(slice(JUDGING_ROWS)).features)
        self.task = TrustedTask(self.network, search.rows)

    def run(self) -> Tensor:
        """The doubtful pairs that the gates open."""
        structure, self.network.structure = self.network.structure, self.trial
        try:
            self._train()
            if self.search.resuming:
                return torch.zeros_like(self.trial.gates.free, dtype=torch.bool)
            self.network.freeze()
            return self._confirmed()
        finally:  # also after Ctrl-C, which leaves the clear edges
            self.network.structure = structure

    def _train(self) -> None:
        search, network, trial = self.search, self.network, self.trial
        weights = search.optimizer(
            trial.network.weights(), RECONSTRUCTION_LEARNING_RATE_FACTOR * search.learning_rate
        )
        task = search.optimizer(
            [] if network.task is None else network.task.parameters(),
            SEARCH_LEARNING_RATE_FACTOR * search.learning_rate,
        )
        gates = search.optimizer([*trial.gate_parameters(), network.log_variance, self.task.trust], GATE_RATE)
        size = max(CELLS_PER_STEP // len(search.rows.schema), FEWEST_STEP_ROWS)
        own, other = (search.batches(rows, size) for rows in (self.seen, self.unseen))
        parts = [network, weights, task, gates, own, other, self.task.trust]
        phases = {
            "warm-up": search.limit(WARM_UP_STEPS, WARM_UP_SHARE),
            "gates": search.limit(GATE_STEPS, GATE_SHARE),
        }
        for (phase, limit), usual in zip(phases.items(), (WARM_UP_STEPS, GATE_STEPS), strict=True):
            limit = min(limit, usual)
            for step in search.steps(phase, limit, parts):
                with torch.no_grad():
                    losses = functools.partial(network.train().losses, edges=trial.sample())
                search.descend(network, functools.partial(search.on_batch, losses, next(own)), weights, task)
                if phase == "gates":
                    judge = functools.partial(self.task.losses, edges=network.eval().structure.sample())
                    judged = functools.partial(search.on_batch, judge, next(other))
                    search.descend(network, judged, gates, held_out=True)
                    if step % TRACE_EVERY == 0:
                        search.trace()
                if step % CHECK_EVERY == 0 or step == limit:
                    search.record()

    def _effects(self, rows: Rows, opened: Tensor, least: float) -> dict[str, np.ndarray]:
        """Each edge costs a run of the networks, so the figures are NaN for those far below ``least``."""
        if len(rows) < 2 * FIRST_ROWS:
            return self.search.effects(rows, only=opened)
        effects = self.search.effects(rows.subset(torch.arange(FIRST_ROWS)), only=opened)
        for name in [name for name in ("dependence", "task_use") if name in effects]:
            value, error = effects.pop(name)[0], effects.pop(stderr := f"{name}_stderr")[0]
            hopeful = torch.from_numpy(value + HOPELESS * error > least).to(opened)
            whole = self.search.effects(rows, task_use=name == "task_use", only=hopeful)
            effects |= {key: whole[key] for key in (name, stderr) if key in whole}
        return effects

    def _confirmed(self) -> Tensor:
        search, free = self.search, self.trial.gates.free > 0
        opened = free & (self.network.adjacency[0] > 0)
        if not opened.any():
            return opened
        rows = self.unseen.draw(JUDGING_ROWS)
        errors, least = -ndtri(LEVEL / int(free.sum())), max(self.trial.price, LEAST_GAIN)
        effects = search.agreed(lambda: self._effects(rows, opened, least))
        explained = (-self.trial.network.log_variance.detach().cpu().numpy() / 2).clip(min=0)
        floors = {"dependence": least + LEAST_SHARE * (explained + explained.T), "task_use": least}
        dependent, used = (
            torch.from_numpy(effects[name][0] - errors * effects[f"{name}_stderr"][0] > floor).to(opened)
            if name in effects
            else torch.zeros_like(opened)
            for name, floor in floors.items()
        )
        used &= ~dependent
        steps = min(search.limit(REFIT_STEPS, REFIT_SHARE), REFIT_STEPS)
        if not used.any() or not steps:
            return dependent
        # A task can lean on an edge that it does not need, which only a refit shows.
        with_them, without = (
            refitted_losses(search, (self.seen, rows), self.task.row_losses, steps, opened & ~kept)
            for kept in (dependent | used, dependent)
        )
        lost = without - with_them
        needed = lost.mean() - errors * lost.std() / len(lost) ** 0.5 > least * used.sum() / 2
        return dependent | used if search.agreed(needed.item) else dependent
