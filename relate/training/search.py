"""Search: what the core lends to a structure that trains its own graph."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from relate.data.rows import Batch, Rows
from relate.inference.dependence.joint_parents import Reconstruct
from relate.inference.dependence.survey import Survey
from relate.inference.interactions.evidence import target_evidence
from relate.model.network import Network
from relate.runtime import ranks
from relate.training.effects import measure_effects
from relate.training.history import History
from relate.training.steps import Descent, Losses, Meter, Schedule, ShuffledBatches, learn, own_losses
from relate.training.stopping import Plateau

Value = TypeVar("Value")


class Search:
    """The rows, steps, history and checkpoints of a fit, as ``train_graph`` receives them.

    A search that goes through these methods gets the progress bar, ``max_steps``, checkpoints,
    Ctrl-C and torchrun. The core makes this object.

    Attributes
    ----------
    network : nn.Module
        Holds ``structure``, and ``task`` unless there is none that uses the graph. It gives the
        joint ``losses(batch, edges)``, and its ``weights()`` are all parameters but the gates.
    rows : Rows
        The fitting rows.
    learning_rate : float
    keep_predictor : bool
        Set it to go on from the task's weights. By default the predictor starts afresh on the
        final graph, since the one that searched may have memorised its rows.
    """

    def __init__(
        self, network: Network, rows: Rows, schedule: Schedule, history: History, survey: Survey
    ) -> None:
        self.network = network
        self.rows = rows
        self.learning_rate = schedule.learning_rate
        self.keep_predictor = False
        self._schedule = schedule
        self._history = history
        self._survey = survey
        self._training = Meter()
        self._held_out = Meter()

    @property
    def resuming(self) -> bool:
        """Whether a checkpoint lies further on, so that work outside ``steps`` can be skipped."""
        return self._history.skipping

    def limit(self, usual: int, share: float) -> int:
        """A phase's most steps: its usual number, or its share of ``max_steps``. A search has 0.55."""
        return self._schedule.limit(usual, share)

    def batches(self, rows: Rows, most: int | None = None) -> Iterator[Batch]:
        """Shuffled batches of the user's size, or of ``most`` rows if that is less, without end."""
        return ShuffledBatches(rows, min(self._schedule.batch_size, most or len(rows)))

    def optimizer(self, parameters: Iterable[nn.Parameter], rate: float) -> Descent:
        """Adam, for ``descend``. It has ``parameters``, ``rate`` and ``slow_to(share)``."""
        return Descent(parameters, rate)

    def plateau(self, tolerance: float) -> Plateau:
        """An object whose ``update(losses)`` counts the checks since any loss fell by this much."""
        return Plateau(tolerance)

    def steps(self, phase: str, limit: int, state: Sequence[Any] | None = None) -> Iterator[int]:
        """Begin a phase, whose name is its own, and count from 1 the steps that are still to take.

        ``state`` lists all that they change: tensors, modules, and the batches, optimizers and
        plateaus made here. Without it the phase writes no checkpoint.
        """
        if state is not None:
            return self._history.steps(phase, limit, [*state, self._training, self._held_out])
        self._history.begin(phase, limit)
        return iter(range(1, limit + 1))

    def descend(
        self,
        module: nn.Module,
        losses: Callable[[], dict[str, Tensor]],
        *optimizers: Descent,
        held_out: bool = False,
    ) -> None:
        """One step on the sum of some named losses. Held-out ones are recorded apart, as no step."""
        values = learn(module, losses, *optimizers)
        if held_out:
            self._held_out.add(values)
        else:
            self._training.add(values)
            self._history.advance()

    def on_batch(self, losses: Losses, batch: Batch) -> dict[str, Tensor]:
        """``losses(batch)``, which under torchrun is computed on this rank's part of the rows."""
        return own_losses(losses, batch)

    def agreed(self, decide: Callable[[], Value]) -> Value:
        """``decide()``, which under torchrun is the first rank's on all, so that they take one path."""
        return ranks.from_first(decide)

    def record(self) -> dict[str, float]:
        """Add the mean losses since the last call to ``history_``, and return the held-out ones."""
        held_out = self._held_out.read()
        self._history.record(self._training.read(), held_out, self.network.structure.kept().adjacency)
        return held_out

    def trace(self) -> None:
        """Add the present probabilities to those that ``Graph.plot_training`` draws."""
        self._history.trace(self.network.scores())

    def evidence(self, *, target: bool = False, reconstruct: Reconstruct | None = None) -> Tensor:
        """``[nodes, nodes]``, in closed form: that a pair is dependent, given the other columns.

        It is -log p, divided by what a pair needs so that unrelated columns have a 5% chance of any
        that reaches 1. It rests on all the rows. With ``target``, it is the evidence in the fitting
        rows that the pair, alone or with a third column, predicts the target beyond an additive model.

        Without ``reconstruct``, the other columns are allowed for one by one. With it, a column that
        follows others jointly gets a model, which is allowed for too, here and in the graph's figures.
        ``reconstruct(output, inputs, held_out, clear)`` fits one. It is given standard numbers or
        booleans; a list of ``[rows, channels]`` arrays, of which the first ``clear`` are known
        neighbours; and a mark on the rows that are to judge. It returns the places of the inputs that it
        keeps, its output for every row, and, by the place of each other input that it keeps, what each
        judged row's log-likelihood gains from it.
        """
        if target:
            found = self.agreed(lambda: target_evidence(self.rows))
        else:
            own = self._survey.evidence(reconstruct)  # on every rank, since the survey keeps the models
            found = self.agreed(lambda: own)
        return torch.tensor(found, dtype=torch.float32, device=self.rows.device)

    def effects(
        self, rows: Rows, *, task_use: bool = True, only: Tensor | None = None
    ) -> dict[str, np.ndarray]:
        """What deleting each edge of the frozen graph, or ``only`` some, costs these rows, with no refit.

        The arrays are ``task_use``, ``dependence`` if the structure has ``deletion_losses``, and errors.
        """
        return measure_effects(self.network, rows, task_use=task_use, only=only)
