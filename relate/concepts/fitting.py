"""Fitting a ConceptModel: the graph on the concept labels, then the encoder and the task by the mode."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import joblib
import pandas as pd
import torch
from torch import Tensor, nn

from relate.concepts.corrections.inference import Inference
from relate.concepts.corrections.spreading import Spreading
from relate.concepts.corrections.target_evidence import Labelled
from relate.concepts.encoder.beliefs import Reader, Reading
from relate.concepts.encoder.examples import (
    Example,
    Examples,
    check_count,
    part_of,
    read_examples,
    split_examples,
)
from relate.concepts.encoder.running import Encoded, Encoder, train_encoder
from relate.concepts.heads import attaching
from relate.concepts.heads.calibration import class_examples, measure_graph, task_schedule
from relate.concepts.heads.linear_start import LinearFit, LinearStart
from relate.concepts.heads.own_head import OwnHead, OwnHeadModule, find_head
from relate.concepts.heads.tabular import ConceptEncoding, Target, as_estimator, outputs_of
from relate.concepts.heads.task_gain import row_losses, task_helps
from relate.concepts.settings import ConceptSettings, check_number, check_settings
from relate.concepts.spec import Concepts
from relate.data.rows import Rows
from relate.data.target import ClassTarget, NumberTarget, guess_problem, target_classes
from relate.errors import RelateError, listing, warn
from relate.inference.dependence.survey import Survey
from relate.interfaces.registry import resolve
from relate.model.fitted import FittedModel
from relate.model.network import Network
from relate.runtime import ranks
from relate.runtime.seeds import choose_seed, seeded
from relate.training.finish import finish_task
from relate.training.history import History
from relate.training.phases import settle_graph
from relate.training.preparation import check_structure
from relate.training.steps import Descent, Schedule


class Fitted(NamedTuple):
    head: Any  # an estimator over tables of concepts
    spreading: Inference | Spreading | None
    unexplained: Tensor  # [concepts]: the share of a continuous concept's variance that the encoder misses


class Part(NamedTuple):
    """The fitting or the validation rows, from one pass of the encoder, so that they match."""

    encoded: Encoded
    labels: Tensor | None
    y: Tensor


class Fit:
    """One fit. Whatever can be refused is refused before the encoder is changed."""

    def __init__(self, model: ConceptSettings) -> None:
        check_settings(model)
        self.model, self.seed = model, ranks.from_first(lambda: choose_seed(model.random_state))
        concepts = Concepts(model.concepts, model.concept_groups)
        self.encoder = Encoder(model, concepts)
        self.reader = Reader(concepts, model.encoder_gives).to(self.encoder.device)
        self.own = None if model.head is None else find_head(model.encoder, model.head)
        passes = {"passes": model.passes} if model.passes and self.own is None else {}
        self.adapter = resolve("adapter", model.adapter, **passes)
        self.structure, self.task = resolve("structure", model.structure), resolve("task", model.task)
        check_structure(
            self.structure, self.task if self.own is None else OwnHead(self.own, self.reader), None
        )
        self.schedule = Schedule(model.max_steps, model.batch_size)
        trainable = any(p.requires_grad for p in model.encoder.parameters())
        self.trains = model.train_encoder and trainable and self.own is None
        if model.mode == "joint" and not self.trains:
            raise RelateError(
                "Joint training needs an encoder to train; for a frozen one use mode='sequential'."
            )
        self.notices: list[str] = []

    def run(self, given: tuple[Any, Any, Any], validation: Any, groups: Any) -> Fitted:
        model, reader, device = self.model, self.reader, self.encoder.device
        with seeded(self.seed, device), History(model.progress) as history:
            examples = self._read(given, validation, groups)
            if ranks.count() > 1:
                seen = [(None if p.labels is None else p.labels.numpy(), p.y.tolist()) for p in examples]
                ranks.check_same({"labels": joblib.hash(seen), "mode": model.mode, "epochs": model.epochs})
                ranks.share_state(model.encoder)
            parts = [] if self.trains else self._encode(examples)
            labelled = self._labelled(examples, parts)
            marginal = reader.marginal(labelled[0].batch().features)
            weights = self._concept_weights(marginal)
            if self.own is not None:
                self._attach(examples[1], parts)
            network, survey = self._learn_graph(labelled, history)
            if self.trains:
                # Seeded afresh, so that the encoder does not depend on how many draws the head has made.
                with seeded(self.seed, device):
                    self._train_encoder(network, examples, weights, history)
                parts = self._encode(examples)

            readings = [self.encoding.of_encoder(part.encoded) for part in parts]
            predicted = [self._passed(reading, part.y) for reading, part in zip(readings, parts, strict=True)]
            lessons = predicted
            if model.mode == "independent":
                lessons = [self._passed(Reading.of(rows.batch().features), rows.target) for rows in labelled]
            linear = self._fit_head(network, lessons, readings[0], history)
            graph = measure_graph(network.eval(), survey, predicted[1], self.encoding.classes or (), history)
            inference, unexplained = self._fit_inference(network.cpu(), parts, readings, marginal.cpu())
            if linear and validation is None:  # the validation rows have now scored all that they will
                assert isinstance(network.task, LinearStart)
                linear.use_all_rows()
                linear.write_to(network.task)
            fitted = FittedModel(network, self.encoding, graph, history.table(), self.notices, self.seed)
            head = as_estimator(fitted, max_steps=model.max_steps, batch_size=model.batch_size)
        for notice in self.notices:
            warn(notice)
        return Fitted(head, inference, unexplained)

    def _read(self, given: tuple[Any, Any, Any], validation: Any, groups: Any) -> list[Examples]:
        """The fitting and the validation examples. It also sets ``encoding``."""
        model, concepts = self.model, self.reader.concepts
        parts = [read_examples(concepts, model, *given)]
        if validation is not None:
            if groups is not None:
                raise RelateError(
                    "groups decide which rows are set aside; leave them out if you pass validation."
                )
            triple = validation if isinstance(validation, tuple | list) else (validation,)
            parts.append(read_examples(concepts, model, *triple))
            if (parts[0].labels is None) != (parts[1].labels is None):
                raise RelateError(
                    "Give concept labels for both the training and the validation rows, or neither."
                )
        if parts[0].labels is None and (self.trains or model.mode == "independent"):
            raise RelateError("Without concept labels, use mode='sequential' and train_encoder=False.")
        y, outputs = pd.concat([part.y for part in parts]).rename(parts[0].y.name), 0
        encoded, received = self._probe(parts[-1])
        self.reader(encoded.outputs)
        if self.own is not None:
            outputs = attaching.count_outputs(self.own, self.reader, encoded, received)
        problem, notice = model.problem or ("classification" if outputs > 1 else None), None
        if problem is None and outputs and y.nunique() > 2:
            problem = "regression"
        elif problem is None:
            problem, notice = guess_problem(y)
        self.notices += [notice] if notice else []
        classifies = problem == "classification"
        if validation is None:
            parts = list(split_examples(parts[0], model.validation_fraction, classifies, groups, self.seed))
        target: Target
        if outputs:
            target = attaching.head_target(outputs, y, classifies)
        elif classifies:
            target = ClassTarget.fit(str(y.name), target_classes(y))
        else:
            target, clipped = NumberTarget.fit(str(y.name), parts[0].y)
            self.notices += clipped
        self.encoding = ConceptEncoding(self.reader, self.adapter, target)
        return parts

    def _probe(self, examples: Examples) -> tuple[Encoded, tuple[Any, ...] | None]:
        """One batch's concepts, and what the model itself passes to the user's head for it."""
        inputs = next(iter(examples.batches(False)))[0]
        with self.encoder.evaluating():
            return self.encoder(inputs), None if self.own is None else self.encoder.received_by(
                self.own, inputs
            )

    def _attach(self, examples: Examples, parts: list[Part]) -> None:
        """Make the user's head the task."""
        assert self.own is not None
        heads = attaching.possible_heads(self.own, self.reader, self.model.passes, *self._probe(examples))
        self.task, notices = attaching.settle_head(heads, parts[0].encoded, parts[0].y)
        self.notices += notices
        typical = attaching.typical_extras(attaching.head_reading(self.task, parts[0].encoded))
        self.encoding = ConceptEncoding(self.reader, self.adapter, self.encoding.target, typical)

    def _learn_graph(self, labelled: list[Rows], history: History) -> tuple[Network, Survey]:
        network = Network(self.encoding.schema, self.structure, self.task).to(self.encoder.device)
        task, examples = network.task, class_examples(labelled[0])
        # A linear head tells any such classes apart, so the target needs no product of concepts.
        self.linear_suffices = examples is not None and not self.structure.needs_task
        rows = examples if examples is not None and self.linear_suffices else labelled[0]
        network.task, survey = None if self.linear_suffices else task, Survey(rows)
        settle_graph(network, rows, labelled[1], self.schedule, history, spare_task=True, survey=survey)
        network.task = task
        self.notices += network.structure.notices
        return network, survey

    def _fit_head(
        self, network: Network, rows: list[Rows], reading: Reading, history: History
    ) -> LinearFit | None:
        """Returns the linear fit, if the head starts from one."""
        fitting, validation = rows
        schedule = task_schedule(network, self.schedule)
        if isinstance(network.task, OwnHeadModule):
            network.task.follow(reading.beliefs)
            _set_variance(network, row_losses(network, validation))
        elif not network.uses_graph:
            finish_task(network, fitting, validation, schedule, history)
        else:
            network.task = self.task.build(network.schema)
            linear, network.task = LinearFit(fitting, validation), LinearStart(network)
            linear.write_to(network.task)
            if not self.linear_suffices:
                finish_task(network, fitting, validation, schedule, history)
            helps = not self.linear_suffices and task_helps(network, fitting, validation, schedule)
            network.task.adds.fill_(helps)
            _set_variance(network, row_losses(network, validation))
            return linear
        return None

    def _fit_inference(
        self, network: Network, parts: list[Part], readings: list[Reading], marginal: Tensor
    ) -> tuple[Inference, Tensor]:
        """On the CPU, where the reader is left. Also each concept's unexplained share."""
        reader, labels, extras = self.reader.cpu(), parts[0].labels is not None, readings[1].extras.cpu()
        seen, unseen = (
            Labelled(beliefs.cpu(), beliefs.cpu() if cells is None else reader.truth(cells), y.cpu())
            for (beliefs, _), (_, cells, y) in zip(readings, parts, strict=True)
        )

        def head(beliefs: Tensor, rows: Tensor) -> Tensor:
            return outputs_of(network, self.encoding, Reading(beliefs, extras[rows]))

        inference = Inference.fit(reader, seen, unseen, head, network.adjacency, labels=labels)
        return inference, self._unexplained(unseen, marginal) if labels else torch.ones(len(marginal))

    def _labelled(self, examples: list[Examples], parts: list[Part]) -> list[Rows]:
        """The rows that the graph is learned from: the labels, or without any, the encoder's beliefs."""
        reader, schema, labels = self.reader, self.encoding.schema, examples[0].labels
        if labels is None:
            self.notices.append("With no concept labels, the graph is between the encoder's own predictions.")
            reader.follow(reader.to_labels(reader(parts[0].encoded.outputs)))
            return [Rows(schema, reader(part.encoded.outputs), part.y) for part in parts]
        values = reader.to_labels(reader.truth(labels))
        if bare := [reader.concepts.names[j] for j in values.isnan().all(0).nonzero()[:, 0].tolist()]:
            raise RelateError(
                f"No fitting row has a label for {listing(bare)}; label some, or drop the concept."
            )
        reader.follow(values)
        return [Rows(schema, reader.truth(part.labels), self._target(part.y)) for part in examples]  # type: ignore[arg-type]

    def _concept_weights(self, marginal: Tensor) -> Tensor:
        """The weight of each concept's loss for each of its values, ``[concepts, width]``."""
        given, concepts, weights = self.model.concept_weights, self.reader.concepts, torch.ones_like(marginal)
        if isinstance(given, Mapping):
            for name, weight in given.items():
                check_number(f"The weight of {name!r}", weight)
                weights[concepts.position(name)] = weight
        elif given == "balanced":
            seen = (marginal > 0).sum(1, keepdim=True)
            weights = (1 / (seen * marginal)).where(self.reader.discrete[:, None] & (marginal > 0), 1)
        elif given is not None:
            raise RelateError(f"concept_weights must be 'balanced' or map names to weights, not {given!r}.")
        return weights

    def _train_encoder(
        self, network: Network, parts: list[Examples], weights: Tensor, history: History
    ) -> None:
        model, reader, joint = self.model, self.reader, self.model.mode == "joint"

        def losses(example: Example, part: slice) -> dict[str, Tensor]:
            inputs, labels, y = example
            assert labels is not None
            truth = reader.truth(labels)
            # Labels are counted over the whole batch, so that the ranks' losses average to the batch's.
            labelled = (truth[..., -1] == 0).sum().clamp(min=1) * (len(truth[part]) / len(truth))
            beliefs, truth = reader(self.encoder(part_of(inputs, part)).outputs), truth[part]
            weight = (truth * weights).sum(2).where(reader.discrete, weights[:, 0])
            concepts = (reader.losses(beliefs, truth) * weight).sum() / labelled
            if not joint:
                return {"concepts": concepts}
            outputs = network(self.adapter.features(beliefs, network.schema))
            task = network.task_losses(outputs, self._target(y)[part]).mean()
            return {"concepts": model.joint_weight * concepts, "task": task}

        assert network.task is not None
        modules, rates = nn.ModuleList([model.encoder]), [model.learning_rate]
        if joint:
            network.log_variance.data.zero_()
            modules.append(network.task)
            rates.append(task_schedule(network, self.schedule).learning_rate)
        descents = [Descent(module.parameters(), rate) for module, rate in zip(modules, rates, strict=True)]
        train_encoder(modules, descents, losses, parts[0], parts[1], model.epochs, history, network.adjacency)

    def _encode(self, examples: list[Examples]) -> list[Part]:
        """It also reads as probabilities, from now on, outputs that cannot be logits."""
        parts = [self._pass(own) for own in examples]
        self.notices += self.reader.recognise(torch.cat([part.encoded.outputs for part in parts]))
        return parts

    def _pass(self, examples: Examples) -> Part:
        found, labels, targets = [], [], []
        with self.encoder.evaluating():
            for inputs, cells, y in examples.batches(False):
                found.append(self.encoder(inputs))
                self.reader(found[-1].outputs)
                check_count(len(y), found[-1].outputs, "the encoder's outputs")
                labels += [] if cells is None else [cells]
                targets.append(y)
        outputs, vectors = zip(*found, strict=True)
        encoded = Encoded(torch.cat(outputs), None if vectors[0] is None else torch.cat(vectors))
        return Part(encoded, torch.cat(labels) if labels else None, self._target(pd.concat(targets)))

    def _passed(self, reading: Reading, y: Tensor | None) -> Rows:
        return Rows(self.encoding.schema, self.encoding.passed(reading), y)

    def _target(self, y: pd.Series) -> Tensor:
        return torch.from_numpy(self.encoding.target.encode(y)).to(self.encoder.device)

    def _unexplained(self, rows: Labelled, marginal: Tensor) -> Tensor:
        """Each continuous concept's squared error over its variance, with a notice where that exceeds 1."""
        beliefs, truth, _ = rows
        own, plain = (self.reader.losses(b, truth).sum(0) for b in (beliefs, marginal.expand_as(beliefs)))
        poor = ((own > plain) & ~self.reader.discrete).nonzero()[:, 0].tolist()
        if poor:
            self.notices.append(
                f"The encoder predicts {listing(self.reader.concepts.names[j] for j in poor)} worse "
                "than a constant; it gives the labels' own units, so rescale large labels or train longer."
            )
        return (own / plain).nan_to_num(1).clamp(max=1)


def _set_variance(network: Network, losses: Tensor) -> None:
    if not network.schema.classifies:
        network.log_variance.data.fill_((2 * losses.mean()).clamp(min=1e-12).log())
