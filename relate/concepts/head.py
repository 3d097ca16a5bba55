"""GraphHead: a structure and a task as one module, for a training loop of the user's."""

import copy
import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from relate.concepts.corrections.applying import CorrectionState, Corrector, Spread, read_corrections
from relate.concepts.corrections.inference import Inference
from relate.concepts.corrections.policies import Policy, find_policy
from relate.concepts.corrections.suggestions import suggestion_table
from relate.concepts.corrections.target_evidence import Labelled
from relate.concepts.encoder.beliefs import FEWEST_TELLING_ROWS, Reader, Reading
from relate.concepts.encoder.examples import check_count
from relate.concepts.encoder.gathering import concept_outputs
from relate.concepts.heads.calibration import distil, measure_graph
from relate.concepts.heads.linear_start import LinearFit, LinearStart
from relate.concepts.heads.tabular import ConceptEncoding, Target, as_estimator, outputs_of, schema_of
from relate.concepts.heads.task_gain import temper_task
from relate.concepts.spec import Concepts, ConceptsLike
from relate.data.rows import Batch, Rows
from relate.data.splitting import split_rows
from relate.data.target import ClassTarget, NumberTarget
from relate.errors import RelateError, warn
from relate.inference.dependence.survey import Survey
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
from relate.training.phases import describe_graph, settle_graph
from relate.training.preparation import FEWEST_ROWS, announce, check_structure
from relate.training.steps import Schedule

GATE_RATE = 0.05
REMEMBERED_ROWS = 4096
MEASURED_SHARE, TRIED_SHARE = 0.15, 0.35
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

    Examples
    --------
    >>> head = GraphHead(["wings", "beak", "fur"], n_classes=4)
    >>> head(torch.randn(8, 3)).shape
    torch.Size([8, 4])
    """

    seed: Tensor
    batches: Tensor
    effects: Tensor
    measured: Tensor
    memory: Tensor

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
        self._target: Target = NumberTarget("target", 0.0, 1.0, None)
        if n_classes is not None:
            if not isinstance(n_classes, numbers.Integral) or n_classes < 2:
                raise RelateError(f"n_classes must be 2 or more, or None for regression, not {n_classes!r}.")
            self._target = ClassTarget("target", tuple(range(n_classes)))
        self.reader = Reader(Concepts(concepts), inputs)
        self._adapter: Adapter = resolve("adapter", adapter, **({"passes": passes} if passes else {}))
        self._schema = schema_of(self.reader, self._target)
        plugins = resolve("structure", structure), resolve("task", task)
        check_structure(*plugins, interventions=None)
        self.network = Network(self._schema, *plugins)
        shape = (len(EFFECTS), *self.network.edges.joined().shape)
        self.register_buffer("seed", torch.tensor(-1))  # the calibration's, once there has been one
        self.register_buffer("batches", torch.tensor(0))
        self.register_buffer("effects", torch.zeros(shape))
        self.register_buffer("measured", torch.zeros(shape, dtype=torch.bool))
        memory = torch.zeros(REMEMBERED_ROWS, len(self._schema), self._schema.width)
        self.register_buffer("memory", memory, persistent=False)
        self._seen, self._calibrated = 0, False
        self._sampled: Edges | None = None
        self.register_load_state_dict_pre_hook(_pad_effects)
        self._checked_rows = 0
        self.inference: Inference | None = None
        self.register_load_state_dict_pre_hook(_make_room)
        self.register_load_state_dict_post_hook(_follow_state)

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
            with torch.autocast(self.memory.device.type, enabled=False):
                return self._state(concepts, corrections, "target")._result[1].to(self.memory)
        learning = self.training and not self._calibrated
        beliefs = self.reader(concepts)
        self._check_logits(concepts)
        # A linear start was fitted to the continuous concepts' scales, so those then stay.
        follows = self.reader.concepts.continuous and not isinstance(self.network.task, LinearStart)
        if learning and len(beliefs) and follows:
            self.batches += 1
            self.reader.follow(self.reader.to_labels(beliefs), max(0.02, 1 / int(self.batches)))
            beliefs = self.reader(concepts)
        if self.training:
            self._remember(beliefs)
        self._sampled = self.network.structure.sample() if learning else None
        return self.network(self._adapter.features(beliefs, self._schema), self._edges())

    def auxiliary_loss(self, concepts: Tensor, y: Tensor) -> Tensor:
        """The structure's losses on the last forward's graph. They send no gradient to the encoder."""
        with torch.autocast(self.memory.device.type, enabled=False):
            beliefs = self.reader(concepts).detach()
            losses = self.network.structure.losses(Batch(beliefs, self._labels(y, beliefs)), self._edges())
            return sum(losses.values(), beliefs.new_zeros(()))

    def parameter_groups(self, lr: float) -> list[dict[str, Any]]:
        """Groups for an optimizer: the weights at ``lr``, and the gates at a larger rate with no decay."""
        groups: list[dict[str, Any]] = [
            {"params": self.network.weights(), "lr": lr},
            {
                "params": self.network.structure.gate_parameters(),
                "lr": max(lr, GATE_RATE),
                "weight_decay": 0.0,
            },
        ]
        return [group for group in groups if group["params"]]

    @torch.inference_mode(False)  # buffers that were made in that mode could not be trained with
    def start_linear(self, concepts: Tensor, y: Tensor, *, random_state: int | None = 0) -> Self:
        """Before training, make the head a logistic or ridge regression on these rows.

        That part then stays fixed. The task starts afresh and learns what it leaves, and ``calibrate``
        keeps as much of that as helps. ``concepts`` are a trained encoder's outputs.
        """
        if self._calibrated:
            raise RelateError("This head is calibrated; call start_linear on a new one, before training.")
        seed, device, network = choose_seed(random_state), self.memory.device, self.network
        with seeded(seed, device), torch.autocast(device.type, enabled=False), torch.no_grad():
            concepts = _as_outputs(concepts)
            beliefs = self.reader(concepts)
            labels = self._labels(y, beliefs.float())
            self._check_logits(concepts)
            parts = self._split(labels, "start_linear", seed)
            self.reader.follow(self.reader.to_labels(beliefs))
            features = self._adapter.features(self.reader(concepts).float(), self._schema)
            standard, center, scale = _standardised(labels)
            linear = LinearFit(*map(Rows(self._schema, features, standard).subset, parts))
            linear.use_all_rows()
            assert network.task_plugin is not None
            start = self._use_linear_start()
            start.task.load_state_dict(network.task_plugin.build(network.schema).state_dict())
            linear.write_to(start)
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
        """Settle and freeze the gates, on rows that neither the encoder nor the head was trained on.

        The graph is searched for anew, as the estimators do it. The task then learns to give its
        earlier outputs on the new graph, from these rows and the last 4,096 that it was trained on.
        The rows also show how a correction spreads, best if their ``concept_labels`` are given.
        """
        schedule, seed, device = Schedule(max_steps), choose_seed(random_state), self.memory.device
        with seeded(seed, device), torch.autocast(device.type, enabled=False), History(progress) as history:
            beliefs = self.reader(_as_outputs(concepts)).detach().float()
            cells = None if concept_labels is None else self.reader.concepts.read_labels(concept_labels)
            truth = None if cells is None else self._truth(cells, len(beliefs))
            labels = self._labels(y, beliefs)
            searched, measured = self._split(labels, "calibrate", seed)
            classifies, teacher = self._schema.classifies, self._frozen()
            rows = Rows(self._schema, beliefs, _standardised(labels)[0])
            network = Network(self._schema, teacher.structure_plugin, teacher.task_plugin).to(device)
            network.task = copy.deepcopy(teacher.task)
            survey = Survey(rows)
            settle_graph(
                network,
                rows.subset(searched),
                rows.subset(measured),
                schedule,
                history,
                spare_task=True,
                survey=survey,
            )

            lessons = torch.cat([beliefs[searched], self.memory[: self._seen].float()])
            if network.uses_graph:
                distil(network, teacher, self._adapter.features(lessons, self._schema), schedule, history)
            features = Rows(self._schema, self._adapter.features(beliefs, self._schema), labels)
            if isinstance(network.task, LinearStart):
                temper_task(network, features)
            before, after = (_errors(candidate.eval(), features) for candidate in (teacher, network))
            network.log_variance.data.fill_(0 if classifies else math.log(max(float(after.mean()), 1e-12)))
            graph = measure_graph(network, survey, features.subset(measured), self._classes())
            inference = self._fit_inference(network, beliefs.cpu(), truth, labels.cpu(), seed)
        self._adopt(network, graph, seed)
        self.inference = inference.to(device)
        announce(network.structure)
        _warn_if_worse(before, after, "error rate" if classifies else "squared error")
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
        given, reader = concept_outputs(_as_outputs(concepts), self.reader.concepts), self.reader
        if isinstance(spread, str):
            raise RelateError("To inform the target too, pass the corrections to the head itself.")
        truth = self._truth(corrections, len(given)).to(self.memory.device)
        chosen = reader.by_column((truth[..., -1:] == 0).expand(-1, *reader.used.shape)).to(given.device)
        if spread:
            with torch.autocast(self.memory.device.type, enabled=False):
                state = self._state(given, corrections, spread)
                old, new = (
                    reader.as_outputs(rows.beliefs.to(truth)) for rows in (state._before, state._after)
                )
            given = given + (new - old).to(given)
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
        with torch.autocast(self.memory.device.type, enabled=False):
            state = self._state(concepts, {} if corrections is None else corrections, spread, random_state)
            return suggestion_table(find_policy(policy), state, count, None)

    def graph(self) -> Graph:
        """The graph that the head predicts on. Until ``calibrate``, its ``method`` says "uncalibrated"."""
        graph = describe_graph(self._frozen(), None, self._classes())
        if not self._calibrated:
            return dataclasses.replace(graph, method=f"{graph.method}, uncalibrated")
        effects = self.effects.double().where(self.measured, torch.nan).cpu().numpy()
        return dataclasses.replace(graph, _effects=dict(zip(EFFECTS, effects, strict=True)))

    def __getstate__(self) -> dict[str, Any]:
        """A sample is part of an autograd graph, which cannot be copied."""
        return {**super().__getstate__(), "_sampled": None}

    def _concept_head(self) -> Any:
        notices = [] if self._calibrated else [UNCALIBRATED]
        seed = max(int(self.seed), 0)
        network, history = self._frozen().cpu(), pd.DataFrame()
        return as_estimator(FittedModel(network, self._encoding(), self.graph(), history, notices, seed))

    def _concept_table(self, values: Any) -> pd.DataFrame:
        encoding = self._encoding()
        if isinstance(values, pd.DataFrame):
            return encoding.table(encoding.read(values), values.index)
        return encoding.table(Reading.of(encoding.reader(_as_outputs(values)).detach()))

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
        check_count(count, cells := self.reader.concepts.read_labels(labels), "concept labels")
        return self._encoding().reader.truth(cells)

    def _state(
        self, concepts: Any, corrections: Any, spread: Spread, seed: int | None = 0
    ) -> CorrectionState:
        if spread and self.inference is None:
            raise RelateError("Corrections spread only after calibrate; call it, or set spread=False.")
        encoding = self._encoding()
        beliefs = encoding.reader(_as_outputs(concepts)).detach()
        truth, rng = self._truth(corrections, len(beliefs)), np.random.default_rng(choose_seed(seed))
        inference, unexplained = copy.deepcopy(self.inference), torch.ones(len(self._schema))
        if inference is not None:
            unexplained = inference.cpu().float().get_buffer("noise").square().clamp(max=1)
        corrector = Corrector(self._frozen().cpu(), encoding, self.graph(), inference, unexplained)
        return CorrectionState(corrector, Reading.of(beliefs), truth, truth[..., -1] == 0, spread, rng)

    def _fit_inference(
        self, network: Network, beliefs: Tensor, truth: Tensor | None, y: Tensor, seed: int
    ) -> Inference:
        rows, encoding = Labelled(beliefs, beliefs if truth is None else truth, y), self._encoding()
        parts = split_rows(len(y), TRIED_SHARE, labels=y if self._schema.classifies else None, seed=seed)
        seen, unseen = (Labelled(*(values[part] for values in rows)) for part in parts)
        network = copy.deepcopy(network).cpu()

        def head(beliefs: Tensor, _rows: Tensor) -> Tensor:
            return outputs_of(network, encoding, Reading.of(beliefs))

        return Inference.fit(encoding.reader, seen, unseen, head, network.adjacency, labels=truth is not None)

    def _check_logits(self, concepts: Any) -> None:
        """Warn, once, if the first rows that can tell hold probabilities."""
        if self._checked_rows < FEWEST_TELLING_ROWS:
            outputs = concept_outputs(concepts, self.reader.concepts)
            self._checked_rows = len(outputs)
            doubt, probabilities = self.reader.doubts_logits(outputs)
            if probabilities:
                warn(f"{doubt}, but the head reads logits; if they are not, set inputs='probabilities'.")

    def _encoding(self) -> ConceptEncoding:
        return ConceptEncoding(copy.deepcopy(self.reader).cpu().float(), self._adapter, self._target)

    def _classes(self) -> list[int]:
        return list(range(self._schema.outputs))

    def _edges(self) -> Edges:
        if self._calibrated:
            return self.network.edges
        if self.training and self._sampled is not None:
            return self._sampled
        # Nothing is stored here: a buffer that was made in inference mode could never be loaded into.
        adjacency, target = (
            edges if edges is None else edges.to(self.memory) for edges in self.network.structure.kept()
        )
        assert adjacency is not None
        return Edges(adjacency * (1 - torch.eye(adjacency.shape[-1]).to(adjacency)), target)

    def _frozen(self) -> Network:
        """A copy of the network in single precision, as it predicts in evaluation mode."""
        network = copy.deepcopy(self.network).float().eval().requires_grad_()
        if not self._calibrated:
            network.freeze()
        return network

    def _labels(self, y: Any, beliefs: Tensor) -> Tensor:
        try:
            labels = torch.as_tensor(
                y if isinstance(y, Tensor) else np.array(y), device=beliefs.device
            ).detach()
        except TypeError:
            raise RelateError("A GraphHead's y holds numbers: class positions from 0, or values.") from None
        if labels.shape not in ((len(beliefs),), (len(beliefs), 1)):
            raise RelateError(
                f"y has shape {list(labels.shape)}; give one value for each of {len(beliefs):,} rows."
            )
        labels, classes = labels.flatten(), self._schema.outputs
        if not self._schema.classifies:
            if not labels.isfinite().all():
                raise RelateError("y holds NaN or infinity; leave those rows out.")
            return labels.to(beliefs)
        if ((labels < 0) | (labels >= classes) | (labels != labels.long())).any():
            raise RelateError(
                f"y must hold whole numbers from 0 to {classes - 1}, since n_classes is {classes}."
            )
        return labels.long()

    @torch.no_grad()
    def _remember(self, beliefs: Tensor) -> None:
        latest = beliefs[-REMEMBERED_ROWS:]
        places = torch.arange(self._seen, self._seen + len(latest), device=latest.device) % REMEMBERED_ROWS
        self.memory[places] = latest.to(self.memory)
        self._seen += len(latest)

    def _adopt(self, network: Network, graph: Graph, seed: int) -> None:
        """Copy in place, so that the user's optimizer still holds the head's parameters."""
        self.network.load_state_dict(network.state_dict())
        effects = torch.tensor(np.stack([graph._effects[name] for name in EFFECTS]))
        self.effects.copy_(effects.nan_to_num())
        self.measured.copy_(effects.isfinite())
        self.seed.fill_(seed)
        _follow_state(self)


def _pad_effects(_head: GraphHead, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A state that was saved with fewer figures for each edge lacks the last ones."""
    for key in {f"{prefix}effects", f"{prefix}measured"} & state.keys():
        state[key] = nn.functional.pad(state[key], (0,) * 7 + (len(EFFECTS) - len(state[key]),))


def _as_outputs(values: Any) -> Any:
    """An array or a list of rows as a tensor. What an encoder may give is left as it is."""
    of_tensors = isinstance(values, list | tuple) and any(isinstance(part, Tensor) for part in values)
    return values if of_tensors or isinstance(values, Mapping) else torch.as_tensor(values)


def _standardised(y: Tensor) -> tuple[Tensor, float, float]:
    """With the centre and the scale that were taken out. Classes stay as they are."""
    if not y.is_floating_point():
        return y, 0.0, 1.0
    center, scale = float(y.mean()), max(float(y.std()), 1e-12)
    return (y - center) / scale, center, scale


def _make_room(head: GraphHead, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A state may have a linear start, and only a calibrated head's says how corrections spread."""
    if f"{prefix}seed" not in state:  # it is of other parts of the user's model
        return
    if {f"{prefix}network.task.{name}" for name in ("adds", "weight")} <= state.keys():
        head._use_linear_start()
    elif isinstance(head.network.task, LinearStart):
        head.network.task = head.network.task.task
    saved = under(f"{prefix}inference.", state)
    head.inference = Inference(saved).to(head.memory.device) if saved else None


def _follow_state(head: GraphHead, _keys: Any = None) -> None:
    head._calibrated, head._sampled = bool(head.seed >= 0), None
    for gate in head.network.structure.gate_parameters():
        gate.requires_grad_(not head._calibrated).grad = None


@torch.no_grad()
def _errors(network: Network, rows: Rows) -> Tensor:
    """For each row, whether its class is missed, or its squared error."""
    outputs = torch.cat([network(batch.features) for batch in rows.batches(256)])
    target = rows.target
    assert target is not None
    return (
        (outputs.argmax(1) != target).float() if rows.schema.classifies else (outputs[:, 0] - target).square()
    )


def _warn_if_worse(before: Tensor, after: Tensor, measure: str) -> None:
    lost = after - before
    if lost.mean() > 3 * lost.std() / len(lost) ** 0.5 + 0.05 * before.mean():
        warn(
            f"Calibration raised the {measure} on its rows from {before.mean():.3g} to {after.mean():.3g}; "
            "more rows would support more of the edges that the head used."
        )
