"""GraphHead: a structure and a task as one module, for a training loop of the user's."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from relate.concepts import recalibration
from relate.concepts.corrections.corrector import Corrector, Spread, read_corrections
from relate.concepts.corrections.policies import Policy, find_policy
from relate.concepts.corrections.posterior import Inference
from relate.concepts.corrections.row_state import CorrectionState
from relate.concepts.corrections.suggestions import suggestion_table
from relate.concepts.encoder.beliefs import MIN_ROWS_TO_DIAGNOSE, Reader, Reading, is_known
from relate.concepts.encoder.examples import check_count
from relate.concepts.encoder.gathering import concept_outputs
from relate.concepts.heads.distillation import distil
from relate.concepts.heads.graph_rows import measure_graph
from relate.concepts.heads.linear_start import LinearFit, LinearStart
from relate.concepts.heads.tabular import ConceptEncoding, Target, as_estimator, schema_of
from relate.concepts.spec import Concepts, ConceptsLike
from relate.concepts.tensor_arguments import as_outputs, as_target, standardise
from relate.data.rows import Batch, Rows
from relate.data.splitting import split_rows
from relate.data.target import ClassTarget, NumberTarget
from relate.errors import RelateError, check_number, warn
from relate.interfaces.adapter import Adapter
from relate.interfaces.registry import resolve
from relate.interfaces.structure import Edges, Structure
from relate.interfaces.task import Task
from relate.model.fitted import FittedModel
from relate.model.network import Network
from relate.results.graph import EFFECTS, Graph
from relate.runtime.seeds import choose_seed, seeded
from relate.storage.container import under
from relate.training.history import History
from relate.training.phases import describe_graph
from relate.training.preparation import FEWEST_ROWS, announce, check_structure
from relate.training.steps import Schedule

#: The least learning rate of the gates. Higher decides them in a shorter training, and more noisily.
GATE_LEARNING_RATE = 0.05
#: The latest training rows that are kept for distillation: memory against a more faithful task.
REPLAY_ROWS = 4096
#: The share of the given rows that validate and measure, and so are not fitted on.
MEASURED_SHARE = 0.15
#: The least momentum of the continuous concepts' running scale. More follows the encoder faster, with noise.
SCALING_MOMENTUM = 0.02
UNCALIBRATED = "The head is not calibrated, so its graph may hold false edges; call calibrate on unseen rows."


class GraphHead(nn.Module):
    """Predicts from concept values through a graph that it learns between them.

    Parameters
    ----------
    concepts : sequence of str, or mapping
        The names of binary concepts; or for each name "binary", "continuous" or a list of categories.
        The head takes one column for each concept, or one for each of its categories, in this order.
    n_classes : int or None
        The head gives a logit for each class or, with None, one number.
    inputs : {"logits", "probabilities"}
        What the columns of the binary and categorical concepts hold.
    passes : {"probabilities", "logits", "hard"}, optional
        What the task receives; by default, probabilities.
    structure, task, adapter : str or plugin object
        As in ``ConceptModel``.

    Examples
    --------
    >>> head = GraphHead(["wings", "beak", "fur"], n_classes=4)
    >>> head(torch.randn(8, 3)).shape
    torch.Size([8, 4])
    """

    seed: Tensor  # the calibration's; -1 until there has been one
    batches: Tensor  # how many have updated the continuous concepts' scale
    effects: Tensor  # [EFFECTS, graphs, nodes, nodes]: each edge's figures, from the calibration
    measured: Tensor  # the same shape: false where a figure is unknown
    memory: Tensor  # [REPLAY_ROWS, concepts, width]: a ring buffer, which has the head's device and type

    def __init__(
        self,
        concepts: ConceptsLike,
        n_classes: int | None,
        *,
        inputs: str = "logits",
        passes: str | None = None,
        structure: str | Structure = "dgap",
        task: str | Task = "gat",
        adapter: str | Adapter = "concept-bottleneck",
    ) -> None:
        super().__init__()
        check_number("n_classes (None for regression)", n_classes, whole=True, least=2, optional=True)
        self._target: Target = NumberTarget("target", 0.0, 1.0, None)
        if n_classes is not None:
            self._target = ClassTarget("target", tuple(range(n_classes)))
        self.reader = Reader(Concepts(concepts), inputs)
        adapter_settings = {"passes": passes} if passes else {}
        self._adapter: Adapter = resolve("adapter", adapter, **adapter_settings)
        self._schema = schema_of(self.reader, self._target)
        plugins = resolve("structure", structure), resolve("task", task)
        check_structure(*plugins, interventions=None)
        self.network = Network(self._schema, *plugins)

        shape = (len(EFFECTS), *self.network.edges.joined().shape)
        self.register_buffer("seed", torch.tensor(-1))
        self.register_buffer("batches", torch.tensor(0))
        self.register_buffer("effects", torch.zeros(shape))
        self.register_buffer("measured", torch.zeros(shape, dtype=torch.bool))
        memory = torch.zeros(REPLAY_ROWS, len(self._schema), self._schema.width)
        self.register_buffer("memory", memory, persistent=False)

        self.inference: Inference | None = None
        self._calibrated = False
        self._sampled: Edges | None = None  # the graph of the last training step
        self._seen = 0  # rows that have been written to the memory
        self._checked_rows = 0

        self.register_load_state_dict_pre_hook(_pad_effects)
        self.register_load_state_dict_pre_hook(_match_saved_parts)
        self.register_load_state_dict_post_hook(_sync_calibration)

    @property
    def calibrated(self) -> bool:
        """Whether the gates are settled and frozen."""
        return self._calibrated

    def forward(self, concepts: Tensor, corrections: Any = None) -> Tensor:
        """``[rows, n_classes]`` logits or ``[rows, 1]`` values. Training samples a graph until calibrated.

        ``corrections`` are as in ``intervene``. They inform the other concepts and the target, which
        needs ``calibrate`` and gives outputs with no gradient.
        """
        if corrections is not None:
            with self._full_precision():
                return self._state(concepts, corrections, "target")._outputs.to(self.memory)

        learning = self.training and not self._calibrated
        beliefs = self.reader(concepts)
        self._check_logits(concepts)
        # A linear start was fitted to the continuous concepts' scales, so those then stay.
        tracks_scale = self.reader.concepts.continuous and not isinstance(self.network.task, LinearStart)
        if learning and len(beliefs) and tracks_scale:
            self.batches += 1
            momentum = max(SCALING_MOMENTUM, 1 / int(self.batches))  # a plain mean over the first batches
            self.reader.update_scaling(self.reader.to_labels(beliefs), momentum)
            beliefs = self.reader(concepts)
        if self.training:
            self._remember(beliefs)
        self._sampled = self.network.structure.sample() if learning else None
        return self.network(self._features(beliefs), self._edges())

    def auxiliary_loss(self, concepts: Tensor, y: Tensor) -> Tensor:
        """The structure's losses on the last forward's graph. They send no gradient to the encoder."""
        with self._full_precision():
            beliefs = self.reader(concepts).detach()
            batch = Batch(beliefs, as_target(y, self._schema, beliefs))
            losses = self.network.structure.losses(batch, self._edges())
            return sum(losses.values(), beliefs.new_zeros(()))

    def parameter_groups(self, lr: float) -> list[dict[str, Any]]:
        """Groups for an optimizer: the weights at ``lr``, and the gates at a larger rate with no decay."""
        groups: list[dict[str, Any]] = [
            {"params": self.network.weights(), "lr": lr},
            {
                "params": self.network.structure.gate_parameters(),
                "lr": max(lr, GATE_LEARNING_RATE),
                "weight_decay": 0.0,
            },
        ]
        return [group for group in groups if group["params"]]

    @torch.inference_mode(False)  # buffers that were made in that mode could not be trained with
    def start_linear(self, concepts: Tensor, y: Tensor, *, random_state: int | None = 0) -> Self:
        """Before training, make the head a logistic or ridge regression on these rows.

        That part then stays fixed. The task starts afresh and learns what it leaves, and ``calibrate``
        keeps as much of that as helps. ``concepts`` are a trained encoder's outputs, and
        ``random_state`` picks the rows on which the regression's penalty is chosen.
        """
        if self._calibrated:
            raise RelateError("This head is calibrated; call start_linear on a new one, before training.")
        seed = choose_seed(random_state)
        with seeded(seed, self.memory.device), self._full_precision(), torch.no_grad():
            concepts = as_outputs(concepts)
            beliefs = self.reader(concepts)
            target = as_target(y, self._schema, beliefs.float())
            self._check_logits(concepts)
            fitting, validation = self._split(target, "start_linear", seed)

            self.reader.update_scaling(self.reader.to_labels(beliefs))
            rescaled = self.reader(concepts).float()
            standard_target, center, scale = standardise(target)
            rows = Rows(self._schema, self._features(rescaled), standard_target)
            linear = LinearFit(rows.subset(fitting), rows.subset(validation))
            linear.use_all_rows()

            assert self.network.task_plugin is not None
            start = self._use_linear_start()
            fresh_task = self.network.task_plugin.build(self.network.schema)
            start.task.load_state_dict(fresh_task.state_dict())
            linear.write_to(start)
            # The head predicts in the user's units.
            start.weight.mul_(scale)
            start.bias.mul_(scale).add_(center)
        return self

    @torch.inference_mode(False)
    def calibrate(
        self,
        concepts: Tensor,
        y: Tensor,
        *,
        concept_labels: Any = None,
        max_steps: int | None = None,
        random_state: int | None = 0,
        progress: bool | str = "auto",
    ) -> Self:
        """Choose the final graph, on rows that neither the encoder nor the head was trained on.

        The graph is searched for anew, as the estimators do it. The task then learns to give its
        earlier outputs on the new graph, from these rows and the last 4,096 that it was trained on.
        The rows also calibrate its outputs, and show how a correction spreads,
        best if their ``concept_labels`` are given. ``max_steps``, ``random_state`` and ``progress``
        are as in ``RelateClassifier``.
        """
        schedule = Schedule(max_steps)
        seed = choose_seed(random_state)
        with seeded(seed, self.memory.device), self._full_precision(), History(progress) as history:
            beliefs = self.reader(as_outputs(concepts)).detach().float()
            truth = None
            if concept_labels is not None:
                truth = self._truth(self.reader.concepts.read_labels(concept_labels), len(beliefs))
            target = as_target(y, self._schema, beliefs)
            # The positions of the rows that choose the edges, and of those that measure them.
            searched, measured = self._split(target, "calibrate", seed)

            teacher = self._frozen()
            standard_target, _, _ = standardise(target)
            graph_rows = Rows(self._schema, beliefs, standard_target)
            network, survey = recalibration.search_graph(
                teacher, graph_rows, searched, measured, schedule, history
            )
            if network.uses_graph:
                replayed = torch.cat([beliefs[searched], self.memory[: self._seen].float()])
                distil(network, teacher, self._features(replayed), schedule, history)

            # The graph was sought between the concepts' probabilities; the task reads them as features.
            task_rows = Rows(self._schema, self._features(beliefs), target)
            errors_before = recalibration.row_errors(teacher, task_rows)
            errors_after = recalibration.calibrate_outputs(network, task_rows)
            graph = measure_graph(network, survey, task_rows.subset(measured), self._classes())
            inference = recalibration.fit_corrections(network, self._encoding(), beliefs, truth, target, seed)

        self._adopt(network, graph, seed)
        self.inference = inference.to(self.memory.device)
        announce(network.structure)
        recalibration.warn_if_worse(errors_before, errors_after, self._schema.classifies)
        return self

    def intervene(self, concepts: Tensor, corrections: Any, *, spread: bool = False) -> Tensor:
        """The head's inputs with some concepts set, to pass to the head. The others keep their gradient.

        Parameters
        ----------
        corrections : mapping, DataFrame or tensor
            For each concept's name, one value or one for each row; or ``[rows, concepts]`` labels.
            NaN leaves a cell alone.
        spread : bool
            Let them update the other concepts. It needs ``calibrate``.
        """
        reader = self.reader
        given = concept_outputs(as_outputs(concepts), reader.concepts)
        if isinstance(spread, str):
            raise RelateError("To inform the target too, pass the corrections to the head itself.")
        truth = self._truth(corrections, len(given)).to(self.memory.device)
        chosen_channels = is_known(truth)[..., None].expand(-1, *reader.used.shape)
        chosen = reader.by_column(chosen_channels).to(given.device)  # [rows, columns]
        if spread:
            with self._full_precision():
                state = self._state(given, corrections, spread)
                before = reader.as_outputs(state._before.beliefs.to(truth))
                after = reader.as_outputs(state._after.beliefs.to(truth))
            given = given + (after - before).to(given)  # added as a constant, which keeps the gradient
        return reader.as_outputs(truth).to(given).where(chosen, given)

    def suggest(
        self,
        concepts: Tensor,
        corrections: Any = None,
        *,
        count: int = 3,
        policy: str | Policy = "gain",
        spread: Spread = "target",
        random_state: int | None = 0,
    ) -> pd.DataFrame:
        """Which concepts to check next in each row, as in ``ConceptModel.suggest``."""
        if corrections is None:
            corrections = {}
        with self._full_precision():
            state = self._state(concepts, corrections, spread, random_state)
            return suggestion_table(find_policy(policy), state, count, None)

    def graph(self) -> Graph:
        """The graph that the head predicts on. Until ``calibrate``, its ``method`` says "uncalibrated"."""
        graph = describe_graph(self._frozen(), None, self._classes())
        if not self._calibrated:
            return dataclasses.replace(graph, method=f"{graph.method}, uncalibrated")
        effects = self.effects.where(self.measured, torch.nan).cpu().double().numpy()
        return dataclasses.replace(graph, _effects=dict(zip(EFFECTS, effects, strict=True)))

    def __getstate__(self) -> dict[str, Any]:
        """A sample is part of an autograd graph, which cannot be copied."""
        return {**super().__getstate__(), "_sampled": None}

    def _concept_head(self) -> Any:
        notices = [] if self._calibrated else [UNCALIBRATED]
        seed = max(int(self.seed), 0)
        network = self._frozen().cpu()
        history = pd.DataFrame()
        return as_estimator(FittedModel(network, self._encoding(), self.graph(), history, notices, seed))

    def _concept_table(self, values: Any) -> pd.DataFrame:
        encoding = self._encoding()
        if isinstance(values, pd.DataFrame):
            return encoding.table(encoding.read(values), values.index)
        return encoding.table(Reading.of(encoding.reader(as_outputs(values)).detach()))

    def _full_precision(self) -> torch.autocast:
        """Switches off any mixed precision of the user's loop."""
        return torch.autocast(self.memory.device.type, enabled=False)

    def _features(self, beliefs: Tensor) -> Tensor:
        """What the task receives."""
        return self._adapter.features(beliefs, self._schema)

    def _split(self, labels: Tensor, caller: str, seed: int) -> list[Tensor]:
        """The positions of the rows to fit on, and of those to measure on."""
        if len(labels) < FEWEST_ROWS:
            raise RelateError(f"{caller} needs at least {FEWEST_ROWS} rows, not {len(labels)}.")
        strata = labels.cpu() if self._schema.classifies else None
        parts = split_rows(len(labels), MEASURED_SHARE, labels=strata, seed=seed)
        return [torch.from_numpy(part).to(labels.device) for part in parts]

    def _use_linear_start(self) -> LinearStart:
        """It has no parameters of its own, so the user's optimizer still holds them all."""
        if not isinstance(self.network.task, LinearStart):
            self.network.task = LinearStart(self.network).to(self.memory).train(self.training)
        return self.network.task

    def _truth(self, labels: Any, count: int) -> Tensor:
        """On the CPU. A concept that a mapping leaves out has no label."""
        if isinstance(labels, Mapping | pd.DataFrame):
            labels = read_corrections(self.reader.concepts, labels, None, count)
        cells = self.reader.concepts.read_labels(labels)
        check_count(count, cells, "concept labels")
        return self._encoding().reader.truth(cells)

    def _state(
        self, concepts: Any, corrections: Any, spread: Spread, seed: int | None = 0
    ) -> CorrectionState:
        if spread and self.inference is None:
            raise RelateError("Corrections spread only after calibrate; call it, or set spread=False.")
        encoding = self._encoding()
        beliefs = encoding.reader(as_outputs(concepts)).detach()
        truth = self._truth(corrections, len(beliefs))
        rng = np.random.default_rng(choose_seed(seed))
        return CorrectionState(
            self._corrector(encoding), Reading.of(beliefs), truth, is_known(truth), spread, rng
        )

    def _corrector(self, encoding: ConceptEncoding) -> Corrector:
        """It holds copies, on the CPU and in single precision."""
        inference = None
        unexplained = torch.ones(len(self._schema))
        if self.inference is not None:
            inference = copy.deepcopy(self.inference).cpu().float()
            unexplained = inference.target_evidence.noise.square().clamp(max=1)
        return Corrector(self._frozen().cpu(), encoding, self.graph(), inference, unexplained)

    def _check_logits(self, concepts: Any) -> None:
        """Warn, once, if the first rows that can tell hold probabilities."""
        if self._checked_rows < MIN_ROWS_TO_DIAGNOSE:
            outputs = concept_outputs(concepts, self.reader.concepts)
            self._checked_rows = len(outputs)
            sign, are_probabilities = self.reader.diagnose_logits(outputs)
            if are_probabilities:
                warn(f"{sign}, but the head reads logits; if they are not, set inputs='probabilities'.")

    def _encoding(self) -> ConceptEncoding:
        return ConceptEncoding(copy.deepcopy(self.reader).cpu().float(), self._adapter, self._target)

    def _classes(self) -> list[int]:
        return list(range(self._schema.outputs))

    def _edges(self) -> Edges:
        """The frozen graph; or in training, the last sample; or else the edges that the gates now keep."""
        if self._calibrated:
            return self.network.edges
        if self.training and self._sampled is not None:
            return self._sampled
        # Nothing is stored here: a buffer that was made in inference mode could never be loaded into.
        adjacency, target_edges = self.network.structure.kept()
        adjacency = adjacency.to(self.memory)
        if target_edges is not None:
            target_edges = target_edges.to(self.memory)
        off_diagonal = 1 - torch.eye(adjacency.shape[-1]).to(adjacency)
        return Edges(adjacency * off_diagonal, target_edges)

    def _frozen(self) -> Network:
        """A copy of the network in single precision, as it predicts in evaluation mode."""
        network = copy.deepcopy(self.network).float().eval().requires_grad_()
        if not self._calibrated:
            network.freeze()
        return network

    @torch.no_grad()
    def _remember(self, beliefs: Tensor) -> None:
        latest = beliefs[-REPLAY_ROWS:]
        places = torch.arange(self._seen, self._seen + len(latest), device=latest.device) % REPLAY_ROWS
        self.memory[places] = latest.to(self.memory)
        self._seen += len(latest)

    def _adopt(self, network: Network, graph: Graph, seed: int) -> None:
        """Copy in place, so that the user's optimizer still holds the head's parameters."""
        self.network.load_state_dict(network.state_dict())
        effects = torch.tensor(np.stack([graph._effects[name] for name in EFFECTS]))
        self.effects.copy_(effects.nan_to_num())
        self.measured.copy_(effects.isfinite())
        self.seed.fill_(seed)
        _sync_calibration(self)


def _pad_effects(_head: GraphHead, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A state that was saved with fewer figures for each edge lacks the last ones."""
    for key in {f"{prefix}effects", f"{prefix}measured"} & state.keys():
        saved = state[key]
        missing = saved.new_zeros(max(0, len(EFFECTS) - len(saved)), *saved.shape[1:])
        state[key] = torch.cat([saved[: len(EFFECTS)], missing])


def _match_saved_parts(head: GraphHead, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Before a state is loaded, give the head the optional modules that the state has, and no others.

    Those are the linear start, and the model of how corrections spread, which calibration adds.
    """
    if f"{prefix}seed" not in state:  # it is of other parts of the user's model
        return
    has_linear_start = all(f"{prefix}network.task.{name}" in state for name in ("adds", "weight"))
    if has_linear_start:
        head._use_linear_start()
    elif isinstance(head.network.task, LinearStart):
        head.network.task = head.network.task.task
    saved = under(f"{prefix}inference.", state)
    head.inference = Inference(saved).to(head.memory.device) if saved else None


def _sync_calibration(head: GraphHead, _keys: Any = None) -> None:
    """A head is calibrated if it has a seed. Its gates are then frozen."""
    head._calibrated = bool(head.seed >= 0)
    head._sampled = None
    for gate in head.network.structure.gate_parameters():
        gate.requires_grad_(not head._calibrated)
        gate.grad = None
